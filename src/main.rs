fn main() -> std::process::ExitCode {
    fabtop::cli::main(std::env::args_os())
}
