//! `evalk logs` shows the stored output of launches and builds.
//!
//! [`entry`] gathers the launches of one sample or reference from the store, and [`print`] writes
//! them out. The log file of a whole command is another thing, which `cli/watch/` writes.

mod entry;
mod print;

use self::entry::{Entry, Reader, Reference};
use self::print::Printer;
use crate::cli::output;
use crate::foundation::error::Result;
use crate::foundation::home::Home;
use crate::foundation::outcome::Status;
use crate::results::report::Filter;
use crate::storage::{Store, StoredRun, StoredSample};

/// Show why a sample ended as it did, and the output of the launch that decided it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  evalk logs                           the end of every sample's logs
  evalk logs --task demo --sample 6    one sample's logs, byte for byte
  evalk logs --task demo --arm parent --all")]
pub struct Args {
    #[command(flatten)]
    filter: Filter,
    /// Only the samples with this index
    #[arg(long, value_name = "N")]
    sample: Option<u32>,
    /// Show a reference, from the last time that the task was measured
    #[arg(long, value_enum, conflicts_with_all = ["sample", "failed", "agent"])]
    arm: Option<Reference>,
    /// Only the samples whose status is not `success`
    #[arg(long)]
    failed: bool,
    /// Show every launch, with evalk's own steps
    #[arg(long)]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Something whose launches are to be shown.
enum Subject {
    Sample(Box<StoredSample>),
    Reference(Box<StoredRun>, Reference),
}

impl Args {
    pub async fn run(self, home: &Home) -> Result<()> {
        let store = Store::open_or_empty(home).await?;
        let subjects = self.subjects(&store).await?;

        let reader = Reader {
            store: &store,
            every_launch: self.all,
        };
        let printer = Printer {
            whole_output: self.sample.is_some() || self.arm.is_some() || self.all,
            every_step: self.all,
        };
        // Logs can be large, so text is printed entry by entry.
        let mut entries: Vec<Entry> = Vec::new();
        for subject in subjects {
            let entry = match subject {
                Subject::Sample(sample) => reader.sample(*sample).await?,
                Subject::Reference(run, arm) => reader.reference(&run, arm).await?,
            };
            if self.json {
                entries.push(entry);
            } else {
                output::write(|out| printer.print(out, &entry))?;
            }
        }
        if self.json {
            output::json(&entries)?;
        }
        Ok(())
    }

    async fn subjects(&self, store: &Store) -> Result<Vec<Subject>> {
        let mut subjects = Vec::new();
        if let Some(arm) = self.arm {
            for run in self.filter.latest_runs(store).await? {
                subjects.push(Subject::Reference(Box::new(run), arm));
            }
        } else {
            for sample in self.samples(store).await? {
                subjects.push(Subject::Sample(Box::new(sample)));
            }
        }
        Ok(subjects)
    }

    async fn samples(&self, store: &Store) -> Result<Vec<StoredSample>> {
        let mut samples = self.filter.samples(store, self.sample).await?;
        if self.failed {
            samples.retain(|sample| sample.status != Status::Success);
        }
        samples.sort_by(|a, b| {
            (&a.task_id, &a.agent, a.sample_index).cmp(&(&b.task_id, &b.agent, b.sample_index))
        });
        Ok(samples)
    }
}
