use std::path::{Path, PathBuf};

use serde_json::json;

use crate::cli::output;
use crate::cli::progress::Notes;
use crate::foundation::error::{Error, Result};
use crate::foundation::home::Home;
use crate::foundation::text::one_line;
use crate::input::hub::{DATASET_SCHEME, Hub};
use crate::results::dataset::TASK_FILES_FOLDER;
use crate::results::import::Import;
use crate::storage::Store;

/// Read results, a serving study, an llm-inference-bench run, a prefix-cache probe or a reference table
#[derive(clap::Args)]
#[command(
    after_help = "If any file has a fault, none is stored. Importing a file again changes nothing.

Examples:\n  evalk import results.parquet\n  evalk import hf://datasets/Inferencebench/pass-at-k-benchmark-results"
)]
pub struct Args {
    /// JSON Lines, JSON, CSV or Parquet, told apart by content; or hf://datasets/OWNER/NAME
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub async fn run(self, home: &Home) -> Result<()> {
        let mut imports = Vec::new();
        for file in &self.files {
            match file
                .to_str()
                .and_then(|name| name.strip_prefix(DATASET_SCHEME))
            {
                Some(id) => imports.extend(from_hub(file, id, home).await?),
                None => imports.push(Import::read(file)?),
            }
        }
        let (store, mut stored) = (Store::open(home).await?, Vec::new());
        for import in &imports {
            let is_new = import.store(&store).await?;
            let name = one_line(&import.file, 200);
            if !import.unknown_columns.is_empty() {
                let columns = one_line(&import.unknown_columns.join(", "), 300);
                output::note(format_args!(
                    "warning: {name}: these columns are kept in the stored file, and left out of the rows: {columns}"
                ));
            }
            if !self.json {
                let what = if is_new { "imported" } else { "already had" };
                output::text(format_args!(
                    "{name}: {what} {} row(s) of this {}\n",
                    import.rows, import.kind
                ))?;
            }
            stored.push(json!({"file": import.file, "kind": import.kind, "rows": import.rows, "new": is_new}));
        }
        store.close().await;
        if self.json {
            output::json(&stored)
        } else {
            Ok(())
        }
    }
}

async fn from_hub(address: &Path, id: &str, home: &Home) -> Result<Vec<Import>> {
    let files = async { Hub::new(home)?.parquet_files(id, &Notes).await }.await;
    let files = files.map_err(|error| Error::Hub {
        what: address.display().to_string(),
        error,
    })?;
    let read = |(name, copy): (String, PathBuf)| {
        let bad = |problem| Error::BadFile {
            path: address.join(&name),
            kind: "file to import",
            problem,
        };
        Import::new(
            name.clone(),
            std::fs::read(copy)
                .map_err(|error| bad(error.to_string()))?
                .into(),
        )
        .map_err(bad)
    };
    let imports: Vec<_> = files
        .into_iter()
        .filter(|(name, _)| !name.starts_with("launches/") && !name.starts_with(TASK_FILES_FOLDER))
        .map(read)
        .collect::<Result<_>>()?;
    let empty = || Error::BadFile {
        path: address.into(),
        kind: "data set to import",
        problem: "it has no Parquet file".into(),
    };
    if imports.is_empty() {
        Err(empty())
    } else {
        Ok(imports)
    }
}
