//! Files in the repository that are made from the code or from an API server.

/// Requires the file to hold `content`. With `UPDATE_DOCS=1`, writes it instead.
#[track_caller]
pub fn assert_current(path: &str, content: &str) {
    let file = harness::repository().join(path);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return userfiles::write_atomic(file, content).unwrap();
    }
    assert!(
        std::fs::read_to_string(file).is_ok_and(|stored| stored == content),
        "{path} is out of date; run `UPDATE_DOCS=1 cargo test --release --test e2e generated`"
    );
}
