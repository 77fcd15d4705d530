mod cli;

use std::process::ExitCode;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    match async { cli::Cli::read()?.run().await }.await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            cli::output::note(format_args!("error: {error}\nhint: {}", error.hint()));
            ExitCode::from(error.exit_code())
        }
    }
}
