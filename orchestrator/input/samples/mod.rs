//! The agents' patches: reading them from wherever they are, and choosing those that a run evaluates.

mod folder;
mod record;
mod select;

use std::path::Path;

use serde::{Deserialize, Serialize};

pub use self::select::{AgentFilter, Selection, select};
use crate::foundation::error::{Error, Result};
use crate::foundation::event::{Event, Listener};
use crate::foundation::home::Home;
use crate::foundation::text;
use crate::input::hub::{DATASET_SCHEME, Hub};
use crate::input::tabular::{self, Sink, parquet};

const SIZE_LIMIT: usize = 2048 * text::MIB;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, sqlx::FromRow)]
pub struct Agent {
    pub agent_name: String,
    pub model_name: String,
}

/// One patch by one agent for one task.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sample {
    /// The source's own name for the task.
    pub item_id: String,
    pub agent: Agent,
    pub index: u32,
    /// Only an alias ties it to the task, and aliases differ between collections.
    pub by_alias: bool,
    pub patch: Vec<u8>,
}

/// A sample as its source gave it, which may leave its task and its index unsaid.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub item_id: Option<String>,
    pub agent: Agent,
    pub index: Option<u32>,
    pub human_commit: Option<String>,
    /// ISO 8601. It only decides between duplicates.
    pub collected_at: Option<String>,
    pub patch: Vec<u8>,
}

impl std::fmt::Display for Agent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&text::one_line(
            &format!("{}/{}", self.agent_name, self.model_name),
            80,
        ))
    }
}

impl Agent {
    pub fn sample_label(&self, index: u32) -> String {
        format!("{self} #{index}")
    }
}

impl Sample {
    pub fn label(&self) -> String {
        self.agent.sample_label(self.index)
    }
}

/// Reads a data set on the Hub, a folder or a file, whose format is told from its contents.
pub async fn load(source: &Path, home: &Home, listener: &dyn Listener) -> Result<Vec<Record>> {
    let records = match source.to_str().filter(|source| source.starts_with("hf://")) {
        Some(address) => read_hub(address, home, listener).await?,
        None if source.is_dir() => folder::read(source)?,
        None => read_file(source)?,
    };
    if records.is_empty() {
        Err(bad(source)("it holds no patch".into()))
    } else {
        Ok(records)
    }
}

/// Nobody can mend another's data set, so its bad rows are counted aloud instead of stopping the run.
async fn read_hub(address: &str, home: &Home, listener: &dyn Listener) -> Result<Vec<Record>> {
    let id = address.strip_prefix(DATASET_SCHEME).unwrap_or_default();
    let files = async { Hub::new(home)?.parquet_files(id, listener).await }.await;
    let (mut records, mut problems) = (Vec::new(), Vec::new());
    for (name, copy) in files.map_err(|error| Error::Hub {
        what: address.into(),
        error,
    })? {
        let mut note =
            |problem: String| problems.push(format!("{}: {problem}", text::one_line(&name, 200)));
        let read = read_parquet(&copy, |place: &str, row| {
            record::read(row).map_or_else(
                |problem| note(format!("{place}: {problem}")),
                |record| records.push(record),
            );
            Ok(())
        });
        read.unwrap_or_else(note);
    }
    if let Some(first) = problems.first() {
        listener.on(Event::Warning(&format!(
            "{} unreadable row(s) or file(s) were left out, such as {first}",
            problems.len()
        )));
    }
    Ok(records)
}

fn read_file(path: &Path) -> Result<Vec<Record>> {
    if parquet::is_parquet(path) {
        let mut records = Vec::new();
        read_parquet(path, tabular::collect(&mut records, record::read)).map_err(bad(path))?;
        Ok(records)
    } else if folder::is_diff(path) {
        Ok(vec![folder::read_diff(
            path,
            path.parent().unwrap_or(path),
        )?])
    } else {
        read_json(&text::read(path, SIZE_LIMIT)?).map_err(bad(path))
    }
}

fn read_json(text: &str) -> Result<Vec<Record>, String> {
    let mut records = Vec::new();
    tabular::json::read(text, tabular::collect(&mut records, record::read))?;
    Ok(records)
}

fn read_parquet(path: &Path, sink: impl Sink) -> Result<(), String> {
    parquet::read(
        std::fs::File::open(path).map_err(|error| error.to_string())?,
        record::reads,
        sink,
    )
}

fn bad(path: &Path) -> impl Fn(String) -> Error + '_ {
    move |problem| Error::BadPatches {
        path: path.into(),
        problem,
    }
}
