fn main() -> std::process::ExitCode {
    assnetes::ctl_main()
}
