/// What the main thread has on Linux and macOS. Windows would give it 1 MiB.
const STACK: usize = 8 << 20;

fn main() {
    // `include_dir!` notices a changed file, but not a new one.
    println!("cargo::rerun-if-changed=../../packages");
    println!("cargo::rerun-if-changed=../../image/distros");

    let target = std::env::var("TARGET").unwrap_or_default();
    if target.ends_with("-windows-msvc") {
        println!("cargo::rustc-link-arg-bins=/STACK:{STACK}");
    } else if target.contains("-windows-") {
        println!("cargo::rustc-link-arg-bins=-Wl,--stack,{STACK}");
    }
}
