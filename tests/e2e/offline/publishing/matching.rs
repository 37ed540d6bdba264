use harness::User;

use super::assert_says;
use crate::Programs;

#[test]
fn match_prints_what_fits_as_typed_and_tells_none_from_invalid() {
    let user = User::new();
    let answer = |args: &[&str]| user.kubepkg(&[&["match"], args].concat()).run();
    let fitting = answer(&[">=1.2 <2", "v1.2.3", "2.0.0", "1.2", "1.3.0-rc.1"]);
    assert_eq!(
        (fitting.code, fitting.stdout.as_str()),
        (0, "v1.2.3\n1.2\n")
    );
    let none = answer(&["~0.2", "0.2.0-rc.2"]);
    assert_eq!((none.code, none.stdout.as_str()), (1, ""));
    assert_says(&none.stderr, "to take it, write ~0.2.0-rc.2");
    for invalid in [["-1.2.3", "1.0.0"], ["", "1.0.0"], ["1", "latest"]] {
        let refused = answer(&invalid);
        assert_eq!(
            (refused.code, refused.stdout.as_str()),
            (2, ""),
            "{refused}"
        );
        assert_says(&refused.stderr, "is not a version");
    }
}
