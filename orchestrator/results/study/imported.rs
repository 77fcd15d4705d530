//! Adds other people's files to the studies, each through the reader for its kind.

use std::collections::HashSet;

use serde_json::Value;

use super::reference::{self, Reference};
use super::{Studies, Study, bench_run, probe, serving_study};
use crate::foundation::error::Result;
use crate::foundation::{digest, text};
use crate::input::tabular::json;
use crate::storage::{ImportKind, Store};

impl Studies {
    pub(super) async fn add_stored_imports(&mut self, store: &Store) -> Result<()> {
        for import in store.imports().await? {
            if import.kind == ImportKind::Results {
                continue;
            }
            let bytes = store.blob(&import.file).await?;
            let text = text::decode(bytes).map_err(|problem| import.unreadable(problem))?;
            self.add(import.kind, &import.name, &text)
                .map_err(|problem| import.unreadable(problem))?;
        }
        Ok(())
    }

    /// Reads a file from elsewhere, whose name is `name`. Returns how many rounds, probes or rows
    /// it has, even if they were all known.
    pub fn add(&mut self, kind: ImportKind, name: &str, text: &str) -> Result<usize, String> {
        let study = match kind {
            ImportKind::Results => return Ok(0),
            ImportKind::ReferenceTable => {
                let rows = reference::read(text)?;
                let count = rows.len();
                self.add_references(rows);
                return Ok(count);
            }
            ImportKind::ServingStudy => serving_study::read(parse_json(text)?)?,
            ImportKind::BenchRun => bench_run::read(parse_json(text)?)?,
            ImportKind::PrefixProbe => Study {
                probes: probe::read(text, None)?,
                ..Study::default()
            },
        };
        let count = study.rounds.len() + study.probes.len();
        self.add_study(study, name);
        Ok(count)
    }

    /// Leaves out the rows that an earlier file had.
    fn add_references(&mut self, rows: Vec<Reference>) {
        let known: HashSet<String> = self.references.iter().map(digest::key).collect();
        for row in rows {
            if !known.contains(&digest::key(&row)) {
                self.references.push(row);
            }
        }
    }

    fn add_study(&mut self, mut study: Study, file_name: &str) {
        // The same figures, saved another way, are not a second study.
        let key = figures_key(&study);
        if self.studies.iter().any(|known| figures_key(known) == key) {
            return;
        }
        study.id = self.unused_id(file_name);
        study.is_imported = true;
        self.studies.push(study);
    }

    /// For `run.json`, the first of `run`, `run-2`, `run-3` and so on that no study has.
    fn unused_id(&self, file_name: &str) -> String {
        let stem = match file_name.rsplit_once('.') {
            Some((stem, _extension)) => stem,
            None => file_name,
        };
        let mut id = stem.to_owned();
        let mut number = 1;
        while self.studies.iter().any(|study| study.id == id) {
            number += 1;
            id = format!("{stem}-{number}");
        }
        id
    }
}

fn parse_json(text: &str) -> Result<Value, String> {
    serde_json::from_str(&json::mended(text)).map_err(|error| error.to_string())
}

fn figures_key(study: &Study) -> String {
    digest::key(&(&study.rounds, &study.probes))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_study_is_added_once_and_gets_an_id_of_its_own() {
        let mut all = Studies::default();
        for (name, requests) in [("a.json", 1), ("copy.json", 1), ("a.txt", 2), ("a", 3)] {
            let file = json!({"phases": [{"engine": "e", "case": "c", "requests": requests}]});
            let count = all.add(ImportKind::ServingStudy, name, &file.to_string());
            assert_eq!(count, Ok(1));
        }
        let ids: Vec<_> = all.studies.iter().map(|study| &study.id).collect();
        assert_eq!(ids, ["a", "a-2", "a-3"]);
    }
}
