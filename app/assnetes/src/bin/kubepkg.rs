fn main() -> std::process::ExitCode {
    cli::kubepkg_main(assnetes::BUILT_IN)
}
