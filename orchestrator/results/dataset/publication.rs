//! The files of a published data set, and the one commit that puts them on the Hub.

use std::collections::{BTreeMap, HashSet};

use bytes::Bytes;
use serde::Serialize;
use serde_json::json;

use super::columns::{LAUNCHES, RESULTS};
use super::read::Results;
use super::write::record;
use super::{LAUNCHES_FILE, RESULTS_FILE, TASK_FILES_FOLDER, card, launches, parquet, task_files};
use crate::analysis::verdict::Rule;
use crate::foundation::digest;
use crate::foundation::error::{Error, HubError, Result};
use crate::input::hub::Hub;
use crate::input::tabular::{self, Record};
use crate::results::mask::Mask;
use crate::results::report::Row;
use crate::storage::Store;

const CARD_FILE: &str = "README.md";
const MANIFEST_FILE: &str = "manifest.json";

/// Masked, and with nothing in it that depends on when it was made.
pub struct Publication {
    pub repo: String,
    pub rows: Vec<Row>,
    launches: Vec<Record>,
    task_files: BTreeMap<String, Vec<u8>>,
    rule: Rule,
}

#[derive(Debug, Serialize)]
pub struct Published {
    pub url: String,
    pub committed: bool,
    pub private: bool,
    pub rows: usize,
    /// The published rows that the store lacks, and that are still there.
    pub kept_rows: usize,
}

impl Publication {
    pub async fn new(
        repo: String,
        rows: Vec<Row>,
        rule: Rule,
        store: &Store,
        mask: &Mask,
    ) -> Result<Self> {
        let mut launches = launches::of(&rows, store).await?;
        launches
            .iter_mut()
            .flat_map(|launch| launch.get_mut("error"))
            .for_each(|error| mask.value(error));
        let task_files = task_files::of(&rows, store, mask).await?;
        let masked = |mut row: Row| {
            let optional = [
                &mut row.error,
                &mut row.llm_model,
                &mut row.server_command,
                &mut row.labelled_by,
            ];
            optional
                .into_iter()
                .flatten()
                .chain([&mut row.perf_command])
                .for_each(|text| mask.text(text));
            row
        };
        Ok(Self {
            repo,
            rows: rows.into_iter().map(masked).collect(),
            launches,
            task_files,
            rule,
        })
    }

    /// By path in the data set.
    pub fn files(&mut self) -> BTreeMap<&str, Vec<u8>> {
        let mut files = self.generated_files();
        files.extend(
            self.task_files
                .iter()
                .map(|(path, bytes)| (path.as_str(), bytes.clone())),
        );
        files
    }

    /// The tables, the card and the manifest.
    pub fn generated_files(&mut self) -> BTreeMap<&'static str, Vec<u8>> {
        Row::sort(&mut self.rows);
        self.launches.sort_by_cached_key(|launch| {
            ["started_at", "launch_id"].map(|name| launch[name].to_string())
        });
        let (mut results, mut launches) = (Vec::new(), Vec::new());
        let written = parquet::write(RESULTS, self.rows.iter().map(record), &mut results);
        written
            .and(parquet::write(
                LAUNCHES,
                self.launches.iter().cloned(),
                &mut launches,
            ))
            .expect("memory takes any write");
        let card = card::write(&self.repo, &self.rows, self.launches.len(), self.rule).into_bytes();
        let mut files = BTreeMap::from([
            (RESULTS_FILE, results),
            (LAUNCHES_FILE, launches),
            (CARD_FILE, card),
        ]);
        let entry = |path: &str, bytes: &[u8]| json!({"path": path, "bytes": bytes.len(), "sha256": digest::sha256(bytes)});
        let mut entries: Vec<_> = files
            .iter()
            .map(|(path, bytes)| entry(path, bytes))
            .collect();
        entries.extend(
            self.task_files
                .iter()
                .map(|(path, bytes)| entry(path, bytes)),
        );
        let manifest =
            json!({"rows": self.rows.len(), "launches": self.launches.len(), "files": entries});
        files.insert(MANIFEST_FILE, format!("{manifest:#}\n").into_bytes());
        files
    }

    /// Adds what a published table has and this lacks. Returns how many results those were.
    fn keep(&mut self, path: &str, table: Bytes) -> Result<usize, String> {
        if path.starts_with("launches/") {
            let mut published = Vec::new();
            tabular::parquet::read(
                table,
                |_| true,
                tabular::collect(&mut published, |mut row| row.record(LAUNCHES)),
            )?;
            let ours: HashSet<_> = self
                .launches
                .iter()
                .map(|launch| launch["launch_id"].clone())
                .collect();
            self.launches.extend(
                published
                    .into_iter()
                    .filter(|launch| !ours.contains(&launch["launch_id"])),
            );
            return Ok(0);
        }
        let mut published = Results::default();
        tabular::parquet::read(table, |_| true, published.sink())?;
        if let Some(column) = published.unknown.first() {
            return Err(format!(
                "its column `{}` is not one of evalk's",
                crate::foundation::text::one_line(column, 60)
            ));
        }
        // A fault of the host never hides a result, here as in the store.
        let finished: HashSet<_> = published
            .rows
            .iter()
            .filter(|row| !row.is_unjudged())
            .map(Row::sample_key)
            .collect();
        self.rows
            .retain(|row| !row.is_unjudged() || !finished.contains(&row.sample_key()));
        let (ours, before): (HashSet<_>, _) = (
            self.rows.iter().map(Row::sample_key).collect(),
            self.rows.len(),
        );
        self.rows.extend(
            published
                .rows
                .into_iter()
                .filter(|row| !ours.contains(&row.sample_key())),
        );
        Ok(self.rows.len() - before)
    }
}

/// Unless `replace` is set, the rows that are published already and that the publication lacks stay.
pub async fn publish(
    mut publication: Publication,
    hub: &Hub,
    public: bool,
    replace: bool,
) -> Result<Published> {
    let repo = publication.repo.clone();
    let failed = |error: HubError| Error::Publish {
        repo: repo.clone(),
        error,
    };
    let (owner, name) = repo.split_once('/').expect("the name has been checked");
    let remote = hub
        .open_dataset(owner, name, !public)
        .await
        .map_err(failed)?;
    let is_table = |path: &&String| {
        let is_split = ["data/", "launches/", "train"]
            .iter()
            .any(|start| path.starts_with(start));
        is_split
            && [".parquet", ".jsonl", ".csv"]
                .iter()
                .any(|ending| path.ends_with(ending))
    };
    let (mut theirs, mut kept_rows) = (BTreeMap::new(), 0);
    for path in remote
        .paths
        .iter()
        .filter(|path| is_table(path) || [CARD_FILE, MANIFEST_FILE].contains(&path.as_str()))
    {
        let bytes = Bytes::from(remote.read(path).await.map_err(failed)?);
        if is_table(&path) && !replace {
            kept_rows += publication
                .keep(path, bytes.clone())
                .map_err(|problem| Error::Usage {
                    problem: format!(
                        "the rows in {repo}'s {path} cannot be carried over: {problem}"
                    ),
                    hint:
                        "nothing was published; --replace drops them, or choose another repository"
                            .into(),
                })?;
        }
        theirs.insert(path, bytes);
    }
    let rows = publication.rows.len();
    let mut files = publication.files();
    let removed: Vec<_> = theirs
        .keys()
        .copied()
        .filter(|path| !files.contains_key(path.as_str()))
        .collect();
    files.retain(|path, ours| {
        theirs
            .get(&path.to_string())
            .is_none_or(|published| published != ours)
    });
    // A task's files are in a folder that is named after their contents.
    files.retain(|path, _| {
        !path.starts_with(TASK_FILES_FOLDER) || !remote.paths.iter().any(|known| known == path)
    });
    let committed = !files.is_empty() || !removed.is_empty();
    if !public && !remote.is_private && committed {
        let problem = format!("{repo} is public, and --public was not given");
        return Err(Error::Usage {
            problem,
            hint: "nothing was published; add --public, or choose another repository".into(),
        });
    } else if committed {
        remote
            .commit(&files, &removed, &format!("Publish {rows} results"))
            .await
            .map_err(failed)?;
    }
    if public && remote.is_private {
        remote.make_public().await.map_err(failed)?;
    }
    Ok(Published {
        url: remote.url(),
        committed,
        private: remote.is_private && !public,
        rows,
        kept_rows,
    })
}
