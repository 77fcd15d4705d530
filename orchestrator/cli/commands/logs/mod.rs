//! `evalk logs` shows the stored output of launches and builds.
//!
//! [`entry`] gathers the launches of one sample or reference from the store, and [`print`] writes
//! them out. [`failed`] finds the references that `--failed` shows. The log file of a whole command
//! is another thing, which `cli/watch/` writes.

mod entry;
mod failed;
mod print;

use self::entry::{Entry, Reader, Reference};
use self::print::Printer;
use crate::cli::output;
use crate::foundation::error::{Error, Result};
use crate::foundation::home::Home;
use crate::foundation::outcome::Status;
use crate::results::report::Filter;
use crate::storage::{Store, StoredRun, StoredSample};

/// Show why a sample ended as it did, and the output of the launch that decided it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  evalk logs                           the end of every sample's logs
  evalk logs --failed --all            the whole output of all that failed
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
    /// Only the samples whose status is not `success`, and any reference or base image that failed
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

impl Subject {
    fn sample(sample: StoredSample) -> Self {
        Self::Sample(Box::new(sample))
    }

    fn reference(run: StoredRun, arm: Reference) -> Self {
        Self::Reference(Box::new(run), arm)
    }
}

impl Args {
    pub async fn run(self, home: &Home) -> Result<()> {
        let store = Store::open_or_empty(home).await?;
        let subjects = self.subjects(&store, home).await?;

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

    async fn subjects(&self, store: &Store, home: &Home) -> Result<Vec<Subject>> {
        if let Some(arm) = self.arm {
            let runs = self.filter.latest_runs(store).await?.into_iter();
            return Ok(runs.map(|run| Subject::reference(run, arm)).collect());
        }
        if self.failed && self.sample.is_none() {
            return self.all_that_failed(store, home).await;
        }
        let samples = self.samples(store).await?;
        Ok(samples.into_iter().map(Subject::sample).collect())
    }

    /// A task may have failed with no sample stored, as in `evalk validate` or a study.
    async fn all_that_failed(&self, store: &Store, home: &Home) -> Result<Vec<Subject>> {
        let samples = self.samples(store).await;
        let runs = self.filter.latest_runs(store).await;
        if is_no_match(&samples) && is_no_match(&runs) {
            return Err(Error::Usage {
                problem: "no stored sample matches".into(),
                hint: self.hint_for_no_match(home),
            });
        }
        let samples = or_empty(samples)?;

        let mut subjects = Vec::new();
        for run in or_empty(runs)? {
            for arm in failed::references(store, &run, &samples).await? {
                subjects.push(Subject::reference(run.clone(), arm));
            }
        }
        subjects.extend(samples.into_iter().map(Subject::sample));
        if subjects.is_empty() {
            output::note(format_args!(
                "No stored sample or reference has failed; {}",
                where_command_logs_are(home)
            ));
        }
        Ok(subjects)
    }

    fn hint_for_no_match(&self, home: &Home) -> String {
        if self.filter.is_empty() {
            where_command_logs_are(home)
        } else {
            "`evalk logs --failed` with no other option shows every failure".into()
        }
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

fn where_command_logs_are(home: &Home) -> String {
    format!(
        "if a command failed before it launched anything, read its log in {}",
        home.logs().display()
    )
}

/// The filter reports an empty result as an error of usage.
fn is_no_match<T>(result: &Result<T>) -> bool {
    matches!(result, Err(Error::Usage { .. }))
}

fn or_empty<T>(result: Result<Vec<T>>) -> Result<Vec<T>> {
    if is_no_match(&result) {
        return Ok(Vec::new());
    }
    result
}
