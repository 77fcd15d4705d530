//! `evalk import` stores results that were measured elsewhere.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::cli::output;
use crate::cli::progress::Notes;
use crate::foundation::error::{Error, HubError, Result};
use crate::foundation::home::Home;
use crate::foundation::text::one_line;
use crate::input::hub::{DATASET_SCHEME, Hub};
use crate::results::dataset::TASK_FILES_FOLDER;
use crate::results::import::Import;
use crate::storage::Store;

/// Read results, a serving study, an llm-inference-bench run, a prefix-cache probe or a reference
/// table
#[derive(clap::Args)]
#[command(
    after_help = "If any file has a fault, none is stored. Importing a file again changes nothing.

Examples:
  evalk import results.parquet
  evalk import hf://datasets/Inferencebench/pass-at-k-benchmark-results"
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
        // Every file is read before any is stored, so that a fault in one stores none.
        let mut imports = Vec::new();
        for file in &self.files {
            match dataset_id(file) {
                Some(id) => imports.extend(read_dataset(file, id, home).await?),
                None => imports.push(Import::read(file)?),
            }
        }

        let store = Store::open(home).await?;
        let mut summaries = Vec::new();
        for import in &imports {
            let is_new = import.store(&store).await?;
            warn_of_unknown_columns(import);
            if self.json {
                summaries.push(json!({
                    "file": import.file,
                    "kind": import.kind,
                    "rows": import.rows,
                    "new": is_new,
                }));
            } else {
                output::text(describe(import, is_new))?;
            }
        }
        store.close().await;

        if self.json {
            output::json(&summaries)?;
        }
        Ok(())
    }
}

fn describe(import: &Import, is_new: bool) -> String {
    let name = one_line(&import.file, 200);
    let verb = if is_new { "imported" } else { "already had" };
    format!(
        "{name}: {verb} {} row(s) of this {}\n",
        import.rows, import.kind
    )
}

fn warn_of_unknown_columns(import: &Import) {
    if import.unknown_columns.is_empty() {
        return;
    }
    let name = one_line(&import.file, 200);
    let columns = one_line(&import.unknown_columns.join(", "), 300);
    output::warn(format_args!(
        "{name}: these columns are kept in the stored file, and left out of the rows: {columns}"
    ));
}

/// `OWNER/NAME`, if this is the address of a data set on the Hub.
fn dataset_id(address: &Path) -> Option<&str> {
    address.to_str()?.strip_prefix(DATASET_SCHEME)
}

async fn read_dataset(address: &Path, id: &str, home: &Home) -> Result<Vec<Import>> {
    let files = download(id, home).await.map_err(|error| Error::Hub {
        what: address.display().to_string(),
        error,
    })?;

    let mut imports = Vec::new();
    for (name, copy) in files {
        // A data set that evalk published has these beside its results.
        if name.starts_with("launches/") || name.starts_with(TASK_FILES_FOLDER) {
            continue;
        }
        let import = read_copy(&name, &copy).map_err(|problem| Error::BadFile {
            path: address.join(&name),
            kind: "file to import",
            problem,
        })?;
        imports.push(import);
    }

    if imports.is_empty() {
        return Err(Error::BadFile {
            path: address.into(),
            kind: "data set to import",
            problem: "it has no Parquet file".into(),
        });
    }
    Ok(imports)
}

/// The name of each Parquet file in the data set, with the path of its local copy.
async fn download(id: &str, home: &Home) -> Result<Vec<(String, PathBuf)>, HubError> {
    Hub::new(home)?.parquet_files(id, &Notes).await
}

fn read_copy(name: &str, copy: &Path) -> Result<Import, String> {
    let bytes = fs::read(copy).map_err(|error| error.to_string())?;
    Import::new(name.into(), bytes.into())
}
