use crate::cli::output;
use crate::cli::progress::Notes;
use crate::foundation::error::{Error, Result};
use crate::foundation::home::Home;
use crate::results::label::{Endpoint, Labeller};
use crate::results::report::Filter;
use crate::storage::Store;

/// Ask a model whether each patch aims at the human's bottleneck. It is sent both diffs, and changes no verdict
#[derive(clap::Args)]
#[command(after_help = "The key, if one is needed, comes from OPENAI_API_KEY.

Example:\n  evalk label --endpoint http://127.0.0.1:8000/v1 --model Qwen/Qwen3-32B")]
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
        let endpoint = &Endpoint::new(
            &self.endpoint,
            self.model,
            std::env::var("OPENAI_API_KEY").ok(),
        )?;
        let store = &Store::open_or_empty(home).await?;
        let labeller = Labeller {
            store,
            endpoint,
            max_chars: self.max_chars,
            listener: &Notes,
        };
        let counts = labeller
            .label_all(self.filter.samples(store, None).await?)
            .await?;
        if self.json {
            output::json(&counts)?;
        } else {
            let (new, cached) = (counts.labelled, counts.cached);
            output::text(format_args!(
                "{new} patch(es) were model-labelled, and {cached} had been. `evalk report` shows the quadrants.\n"
            ))?;
        }
        if counts.failed == 0 {
            Ok(())
        } else {
            Err(Error::Unlabelled(format!(
                "{} patch(es) got no label",
                counts.failed
            )))
        }
    }
}
