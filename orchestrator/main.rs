fn main() -> std::process::ExitCode {
    evalk::main()
}
