//! The released `dataset` module.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::row::{self, Row};
use crate::analysis::verdict::Rule;
use crate::foundation::error::Result;
use crate::input::hub::Hub;
use crate::results::dataset as working;
pub use crate::results::dataset::{Format, Published};
use crate::results::mask::Mask;
use crate::storage::Store;

pub fn export(rows: &[Row], format: Format, out: &mut (dyn Write + Send)) -> io::Result<()> {
    working::export(&row::to_working(rows), format, out)
}

pub struct Publication {
    pub repo: String,
    pub rows: Vec<Row>,
    working: working::Publication,
}

impl Publication {
    pub async fn new(
        repo: String,
        rows: Vec<Row>,
        rule: Rule,
        store: &Store,
        mask: &Mask,
    ) -> Result<Self> {
        let working =
            working::Publication::new(repo.clone(), row::to_working(&rows), rule, store, mask)
                .await?;
        Ok(Self {
            repo,
            rows: row::from_working(&working.rows),
            working,
        })
    }

    pub fn files(&mut self) -> BTreeMap<&'static str, Vec<u8>> {
        self.pass_on_changes();
        self.working.generated_files()
    }

    /// The caller may have changed the public fields.
    fn pass_on_changes(&mut self) {
        Row::sort(&mut self.rows);
        self.working.repo = self.repo.clone();
        self.working.rows = row::to_working(&self.rows);
    }
}

pub async fn publish(
    mut publication: Publication,
    hub: &Hub,
    public: bool,
    replace: bool,
) -> Result<Published> {
    publication.pass_on_changes();
    working::publish(publication.working, hub, public, replace).await
}

pub mod read {
    use std::collections::BTreeSet;

    use super::{Row, row, working};
    use crate::input::tabular::Sink;

    #[derive(Default)]
    pub struct Results {
        pub rows: Vec<Row>,
        pub unknown: BTreeSet<String>,
        working: working::read::Results,
    }

    impl Results {
        pub fn sink(&mut self) -> impl Sink {
            move |place: &str, fields| {
                let known = self.working.rows.len();
                let added = self.working.sink()(place, fields);
                self.rows
                    .extend(row::from_working(&self.working.rows[known..]));
                self.unknown.append(&mut self.working.unknown);
                added
            }
        }
    }
}
