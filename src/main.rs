fn main() -> std::process::ExitCode {
    fabtop::cli::main()
}
