use super::Outcome;

/// Serve editors over standard input and output
#[derive(clap::Args)]
#[command(after_help = "Example, as an editor's server command:\n  avior lsp")]
pub struct Lsp {
    /// Accepted because some editors pass it
    #[arg(long, hide = true)]
    stdio: bool,
    /// Likewise. The server ends when its input does, so it need not watch the editor's process
    #[arg(long = "clientProcessId", hide = true)]
    client_process_id: Option<u32>,
}

impl Lsp {
    pub fn run(self) -> Outcome {
        let status =
            crate::lsp::serve().map_err(|error| format!("cannot start the server: {error}"))?;
        // Returning would wait for the thread that reads standard input, which editors leave open.
        std::process::exit(status)
    }
}
