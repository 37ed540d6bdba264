fn main() -> std::process::ExitCode {
    cli::ctl_main(assnetes::BUILT_IN)
}
