//! The `kubectl-work` program, which kubectl runs as `kubectl work`.

fn main() -> std::process::ExitCode {
    kubectl_work::commands::main()
}
