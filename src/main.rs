fn main() -> std::process::ExitCode {
    certwire::cli::main()
}
