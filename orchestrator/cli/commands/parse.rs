//! `evalk parse` shows what the parser reads in one benchmark's output.

use std::path::PathBuf;

use serde_json::json;

use crate::analysis::parse::{self, Expected, Parsed};
use crate::cli::output;
use crate::foundation::error::Result;
use crate::foundation::metric::{Kind, Metric};
use crate::foundation::text;

const SIZE_LIMIT: usize = 256 * text::MIB;

/// Read a benchmark's output or result file, and print what evalk makes of it as JSON
#[derive(clap::Args)]
#[command(after_help = "Example:
  evalk parse --kind serving --command 'vllm bench serve --num-prompts 100' bench.log")]
pub struct Args {
    #[arg(long, value_enum)]
    kind: Kind,
    /// The command that made it, which says how many requests and tokens were due
    #[arg(long, value_name = "CMD", allow_hyphen_values = true)]
    command: Option<String>,
    /// Fail unless this metric is there and above 0
    #[arg(long)]
    metric: Option<Metric>,
    /// Changes nothing: the output is always JSON
    #[arg(long)]
    json: bool,
    /// The log or JSON file; - is standard input
    file: PathBuf,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let command = self.command.unwrap_or_default();
        let expected = Expected {
            metric: self.metric,
            ..Expected::from_command(self.kind, &command)
        };
        let log = text::read_bytes(&self.file, SIZE_LIMIT)?;
        let Parsed { reading, failure } = parse::parse(self.kind, &log, &expected);

        output::json(&json!({
            "outcome": if failure.is_some() { "failed" } else { "ok" },
            "cause": failure.as_ref().map(|failure| failure.cause),
            "error": failure.map(|failure| failure.error),
            "successful_requests": reading.successful_requests.map(|count| count.value),
            "generated_tokens": reading.generated_tokens.map(|count| count.value),
            "metrics": reading.metrics,
        }))
    }
}
