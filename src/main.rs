fn main() -> std::process::ExitCode {
    avior::run_command_line()
}
