use std::io::{self, IsTerminal, Write};

use evalk::error::Result;
use evalk::git::TreeId;
use evalk::home::Home;
use evalk::observation::Phase;
use evalk::outcome::Status;
use evalk::parse::Lines;
use evalk::store::{RunId, Store, StoredLaunch, StoredSample, StoredStep};
use evalk::text::one_line;
use serde::Serialize;

use super::output;
use super::results::{Filter, no_such_sample};

/// How much of each log is shown when no one sample was asked for.
const TAIL_LINES: usize = 15;

/// Show why a sample ended as it did, and the output of the launch that decided it
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  evalk logs                           the end of every sample's logs
  evalk logs --task demo --sample 6    one sample's logs, byte for byte
  evalk logs --task demo --arm parent --all")]
pub struct Args {
    #[command(flatten)]
    filter: Filter,
    /// Only the samples with this index
    #[arg(long, value_name = "N")]
    sample: Option<u32>,
    /// Show a reference that the samples were measured beside
    #[arg(long, value_enum)]
    arm: Option<Reference>,
    /// Only the samples whose status is not `success`
    #[arg(long)]
    failed: bool,
    /// Show every launch
    #[arg(long)]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Reference {
    Parent,
    Human,
}

#[derive(Serialize)]
struct Entry {
    task_id: String,
    arm: String,
    status: Option<Status>,
    error: Option<String>,
    launches: Vec<Launch>,
}

#[derive(Serialize)]
struct Launch {
    of_parent: bool,
    #[serde(flatten)]
    launch: StoredLaunch,
    steps: Vec<StoredStep>,
}

impl Args {
    pub async fn run(self, home: &Home) -> Result<()> {
        let store = Store::open_or_empty(home).await?;
        let mut samples = self.filter.samples(&store).await?;
        evalk::report::leave_out_demo(&mut samples);
        samples.retain(|sample| self.sample.is_none_or(|index| index == sample.sample_index));
        if samples.is_empty() {
            return Err(no_such_sample());
        }
        samples.retain(|sample| !self.failed || sample.status != Status::Success);
        samples.sort_by(|a, b| (a.run_id, &a.agent, a.sample_index).cmp(&(b.run_id, &b.agent, b.sample_index)));
        if self.arm.is_some() {
            samples.dedup_by_key(|sample| sample.run_id);
        }
        let whole = self.sample.is_some() || self.arm.is_some() || self.all;
        let mut entries = Vec::new();
        for sample in samples {
            let entry = self.entry(&store, sample).await?;
            if self.json { entries.push(entry) } else { output::write(|out| entry.print(out, whole))? }
        }
        if self.json { output::json(&entries) } else { Ok(()) }
    }

    async fn entry(&self, store: &Store, sample: StoredSample) -> Result<Entry> {
        let run = store.run(sample.run_id).await?;
        let (arm, tree, status, error) = match self.arm {
            Some(Reference::Parent) => ("parent".into(), Some(run.parent_tree.clone()), None, None),
            Some(Reference::Human) => ("human".into(), Some(run.human_tree), None, None),
            None => {
                let tree = sample.tree.filter(|_| sample.status != Status::EmptyPatch);
                (sample.agent.sample_label(sample.sample_index), tree, Some(sample.status), sample.error)
            }
        };
        let mut launches = match tree {
            Some(tree) => self.launches(store, run.id, &tree, false).await?,
            None => Vec::new(),
        };
        if status == Some(Status::InfraError) {
            let parents = self.launches(store, run.id, &run.parent_tree, true).await?;
            launches.extend(parents.into_iter().filter(|parents| parents.launch.cause.is_some()));
        }
        Ok(Entry { task_id: sample.task_id, arm, status, error, launches })
    }

    /// All of an arm's launches, or the one that tells most: its last failure, or else the one with its check.
    async fn launches(&self, store: &Store, run: RunId, arm: &TreeId, of_parent: bool) -> Result<Vec<Launch>> {
        let mut stored = store.launches(run, arm).await?;
        if !self.all {
            let last_failed = stored.last().is_some_and(|launch| launch.cause.is_some());
            stored =
                stored.into_iter().rfind(|launch| last_failed || launch.phase == Phase::Untimed).into_iter().collect();
        }
        let mut launches = Vec::new();
        for launch in stored {
            launches.push(Launch { of_parent, steps: store.steps(launch.id).await?, launch });
        }
        Ok(launches)
    }
}

impl Entry {
    fn print(&self, out: &mut dyn Write, whole: bool) -> io::Result<()> {
        let outcome = self
            .status
            .iter()
            .map(|status| format!(": {status}"))
            .chain(self.error.iter().map(|why| format!(": {why}")));
        writeln!(out, "==== {}, {}{}", one_line(&self.task_id, 200), self.arm, outcome.collect::<String>())?;
        for Launch { of_parent, launch, steps } in &self.launches {
            let whose = if *of_parent { "the parent's " } else { "" };
            let failure = launch.cause.zip(launch.error.as_ref()).map(|(cause, error)| format!(": {cause}: {error}"));
            writeln!(
                out,
                "==== {whose}{} launch at {}{}",
                launch.phase,
                launch.started_at,
                failure.unwrap_or_default()
            )?;
            for step in steps {
                writeln!(
                    out,
                    "---- {} ({}, {:.1} s): {}",
                    step.role,
                    step.ending,
                    step.elapsed_s,
                    one_line(&step.command, 400)
                )?;
                [&step.log, &step.answer].into_iter().try_for_each(|output| print_output(out, output, whole))?;
            }
        }
        writeln!(out)
    }
}

/// A pipe gets a whole log byte for byte. A terminal never gets a patch's control sequences.
fn print_output(out: &mut dyn Write, output: &[u8], whole: bool) -> io::Result<()> {
    if whole && !io::stdout().is_terminal() {
        out.write_all(output)?;
        return if output.is_empty() || output.ends_with(b"\n") { Ok(()) } else { writeln!(out) };
    }
    let plain = Lines::new(output);
    let lines: Vec<_> = plain.text().lines().map(|line| line.rsplit('\r').next().unwrap_or(line)).collect();
    let hidden = if whole { 0 } else { lines.len().saturating_sub(TAIL_LINES) };
    if hidden > 0 {
        writeln!(out, "[{hidden} earlier lines; --sample shows them]")?;
    }
    lines[hidden..].iter().try_for_each(|line| writeln!(out, "{}", line.replace(char::is_control, " ")))
}
