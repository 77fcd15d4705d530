//! `evalk label` has a model compare each patch with the human's. Its older name is `evalk judge`.

use std::env;

use crate::cli::output;
use crate::cli::progress::Notes;
use crate::foundation::error::{Error, Result};
use crate::foundation::home::Home;
use crate::results::label::{Endpoint, Labeller};
use crate::results::report::Filter;
use crate::storage::Store;

/// Ask a model whether each patch aims at the human's bottleneck. It is sent both diffs, and
/// changes no verdict
#[derive(clap::Args)]
#[command(after_help = "The key, if one is needed, comes from OPENAI_API_KEY.

Example:
  evalk label --endpoint http://127.0.0.1:8000/v1 --model Qwen/Qwen3-32B")]
pub struct Args {
    /// The base URL of an OpenAI-compatible API
    #[arg(
        long,
        value_name = "URL",
        env = "OPENAI_BASE_URL",
        hide_env_values = true
    )]
    endpoint: String,
    /// The model's name there. It is stored with each label
    #[arg(long, value_name = "NAME")]
    model: String,
    /// Show the model at most this much of each diff
    #[arg(long, value_name = "N", default_value_t = 40_000)]
    max_chars: usize,
    #[command(flatten)]
    filter: Filter,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub async fn run(self, home: &Home) -> Result<()> {
        let api_key = env::var("OPENAI_API_KEY").ok();
        let endpoint = Endpoint::new(&self.endpoint, self.model, api_key)?;
        let store = Store::open_or_empty(home).await?;
        let samples = self.filter.samples(&store, None).await?;

        let labeller = Labeller {
            store: &store,
            endpoint: &endpoint,
            max_chars: self.max_chars,
            listener: &Notes,
        };
        let counts = labeller.label_all(samples).await?;

        if self.json {
            output::json(&counts)?;
        } else {
            output::text(format_args!(
                "{} patch(es) were model-labelled, and {} had been. `evalk report` shows the \
                 quadrants.\n",
                counts.labelled, counts.cached
            ))?;
        }
        if counts.failed > 0 {
            let problem = format!("{} patch(es) got no label", counts.failed);
            return Err(Error::Unlabelled(problem));
        }
        Ok(())
    }
}
