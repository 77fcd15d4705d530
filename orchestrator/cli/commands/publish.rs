use std::path::PathBuf;

use serde_json::json;

use crate::cli::options::scoring::Scoring;
use crate::cli::output;
use crate::foundation::error::{Error, Result};
use crate::foundation::home::Home;
use crate::foundation::text::one_line;
use crate::input::hub::{self, DATASET_SCHEME, Hub};
use crate::results::dataset::{self, Publication};
use crate::results::mask::Mask;
use crate::results::report::table;
use crate::storage::Store;

/// Publish the results, their launches and a card as a Hugging Face data set, in one commit
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  evalk publish my-lab/results --dry-run --output preview\n  evalk publish my-lab/results --public"
)]
pub struct Args {
    #[arg(value_name = "OWNER/NAME")]
    repo: String,
    /// Make the repository public, or commit to one that is [default: private]
    #[arg(long)]
    public: bool,
    /// Drop the published rows that this home lacks [default: they are kept]
    #[arg(long)]
    replace: bool,
    /// Make the files from this home alone, and send nothing
    #[arg(long)]
    dry_run: bool,
    /// The folder for a dry run's files
    #[arg(long, short, value_name = "DIR", requires = "dry_run")]
    output: Option<PathBuf>,
    #[command(flatten)]
    scoring: Scoring,
}

impl Args {
    pub async fn run(self, home: &Home) -> Result<()> {
        let usage = |problem: String, hint: &str| Error::Usage {
            problem,
            hint: hint.into(),
        };
        let unnamed = || {
            usage(
                format!(
                    "`{}` is not the name of a data set",
                    one_line(&self.repo, 80)
                ),
                "give OWNER/NAME",
            )
        };
        let (owner, name) =
            hub::split_dataset(self.repo.trim_start_matches(DATASET_SCHEME)).ok_or_else(unnamed)?;
        let store = Store::open_or_empty(home).await?;
        let rows = self.scoring.rows(&store).await?;
        if rows.is_empty() {
            return Err(usage(
                "there are no results to publish".into(),
                "`evalk run` or `evalk import` makes some",
            ));
        }
        if let Some(warning) = table::unfinished(&store.unfinished().await?) {
            output::note(format_args!("warning: {warning}"));
        }
        let (repo, mask) = (format!("{owner}/{name}"), Mask::new(home, &store).await?);
        let publication =
            Publication::new(repo.clone(), rows, self.scoring.rule, &store, &mask).await?;
        if self.dry_run {
            return self.preview(publication, home);
        } else if !hub::has_token() {
            return Err(usage(
                "no Hugging Face token is set".into(),
                "set HF_TOKEN to one with write access, or run `hf auth login`",
            ));
        }
        let hub = Hub::new(home).map_err(|error| Error::Publish { repo, error })?;
        let published = dataset::publish(publication, &hub, self.public, self.replace).await?;
        if published.kept_rows > 0 {
            output::note(format_args!(
                "kept {} published row(s) that are not among these; --replace drops them",
                published.kept_rows
            ));
        }
        let what = if published.committed {
            "Published"
        } else {
            "No commit was needed: it already has these"
        };
        let (rows, url, access) = (
            published.rows,
            &published.url,
            if published.private {
                "private"
            } else {
                "public"
            },
        );
        if self.scoring.json {
            output::json(&published)
        } else {
            output::text(format_args!("{what} {rows} row(s) at {url} ({access}).\n"))
        }
    }

    fn preview(&self, mut publication: Publication, home: &Home) -> Result<()> {
        let rows = publication.rows.len();
        let files = publication.files();
        for (path, bytes) in self
            .output
            .iter()
            .flat_map(|folder| files.iter().map(|(path, bytes)| (folder.join(path), bytes)))
        {
            std::fs::create_dir_all(path.parent().unwrap_or(&path))
                .map_err(Error::writing(&path))?;
            output::file(Some(&path), home, |out| out.write_all(bytes))?;
        }
        if self.scoring.json {
            return output::json(
                &json!({"committed": false, "rows": rows, "files": Vec::from_iter(files.keys())}),
            );
        }
        output::text(table::columns(
            ["file", "bytes"],
            files
                .iter()
                .map(|(path, bytes)| vec![path.to_string(), bytes.len().to_string()]),
        ))
    }
}
