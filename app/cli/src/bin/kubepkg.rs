fn main() -> std::process::ExitCode {
    assnetes::kubepkg_main()
}
