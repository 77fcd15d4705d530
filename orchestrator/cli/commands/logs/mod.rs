use std::io::{self, IsTerminal, Write};

use serde::Serialize;

use crate::analysis::parse::Lines;
use crate::cli::output;
use crate::foundation::error::Result;
use crate::foundation::home::Home;
use crate::foundation::outcome::Status;
use crate::foundation::phase::Phase;
use crate::foundation::text::one_line;
use crate::results::report::Filter;
use crate::storage::observation::Role;
use crate::storage::{RunId, Store, StoredLaunch, StoredSample, StoredStep};
use crate::trees::git::TreeId;

/// How much of each log is shown when no one sample was asked for.
const TAIL_LINES: usize = 15;

/// Show why a sample ended as it did, and the output of the launch that decided it
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  evalk logs                           the end of every sample's logs
  evalk logs --task demo --sample 6    one sample's logs, byte for byte
  evalk logs --task demo --arm parent --all"
)]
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
        let mut entries = Vec::new();
        let whole = self.sample.is_some() || self.arm.is_some() || self.all;
        let mut show = |entry: Entry| match self.json {
            true => {
                entries.push(entry);
                Ok(())
            }
            false => output::write(|out| entry.print(out, whole, self.all)),
        };
        match self.arm {
            Some(arm) => {
                for run in self.filter.latest_runs(&store).await? {
                    let (arm, tree) = match arm {
                        Reference::Parent => ("parent".into(), &run.parent_tree),
                        Reference::Human => ("human".into(), &run.human_tree),
                    };
                    let launches = self.launches(&store, run.id, tree, false).await?;
                    show(Entry {
                        task_id: run.task.id,
                        arm,
                        status: None,
                        error: None,
                        launches,
                    })?;
                }
            }
            None => {
                for sample in self.samples(&store).await? {
                    show(self.entry(&store, sample).await?)?;
                }
            }
        }
        if self.json {
            output::json(&entries)
        } else {
            Ok(())
        }
    }

    async fn samples(&self, store: &Store) -> Result<Vec<StoredSample>> {
        let mut samples = self.filter.samples(store, self.sample).await?;
        samples.retain(|sample| !self.failed || sample.status != Status::Success);
        samples.sort_by(|a, b| {
            (&a.task_id, &a.agent, a.sample_index).cmp(&(&b.task_id, &b.agent, b.sample_index))
        });
        Ok(samples)
    }

    async fn entry(&self, store: &Store, sample: StoredSample) -> Result<Entry> {
        let StoredSample {
            run_id,
            task_id,
            agent,
            sample_index,
            tree,
            status,
            error,
            ..
        } = sample;
        let differences = store.differences(run_id).await?;
        let wrong_answer = tree
            .as_ref()
            .and_then(|tree| differences.get(tree))
            .map(|first| format!("a wrong answer: {first}"));
        let error = error.or(wrong_answer);
        let mut launches = match tree.filter(|_| status != Status::EmptyPatch) {
            Some(tree) => self.launches(store, run_id, &tree, false).await?,
            None => Vec::new(),
        };
        if status == Status::InfraError {
            let parents = self
                .launches(store, run_id, &store.run(run_id).await?.parent_tree, true)
                .await?;
            launches.extend(
                parents
                    .into_iter()
                    .filter(|parents| parents.launch.cause.is_some()),
            );
        }
        Ok(Entry {
            task_id,
            arm: agent.sample_label(sample_index),
            status: Some(status),
            error,
            launches,
        })
    }

    /// All of an arm's launches, or the one that tells most: its last failure, or else the one with its check.
    async fn launches(
        &self,
        store: &Store,
        run: RunId,
        arm: &TreeId,
        of_parent: bool,
    ) -> Result<Vec<Launch>> {
        let mut stored = store.launches(run, arm).await?;
        if !self.all {
            let last_failed = stored.last().is_some_and(|launch| launch.cause.is_some());
            stored = stored
                .into_iter()
                .rfind(|launch| last_failed || launch.phase == Phase::Untimed)
                .into_iter()
                .collect();
        }
        let mut launches = Vec::new();
        for launch in stored {
            launches.push(Launch {
                of_parent,
                steps: store.steps(launch.id).await?,
                launch,
            });
        }
        Ok(launches)
    }
}

impl Entry {
    fn print(&self, out: &mut dyn Write, whole: bool, every_step: bool) -> io::Result<()> {
        let outcome = self
            .status
            .iter()
            .map(|status| format!(": {status}"))
            .chain(self.error.iter().map(|why| format!(": {why}")));
        writeln!(
            out,
            "==== {}, {}{}",
            one_line(&self.task_id, 200),
            self.arm,
            outcome.collect::<String>()
        )?;
        for Launch {
            of_parent,
            launch,
            steps,
        } in &self.launches
        {
            let whose = if *of_parent { "the parent's " } else { "" };
            let failure = launch
                .cause
                .zip(launch.error.as_ref())
                .map(|(cause, error)| format!(": {cause}: {error}"));
            writeln!(
                out,
                "==== {whose}{} launch at {}{}",
                launch.phase,
                launch.started_at,
                failure.unwrap_or_default()
            )?;
            // evalk's own steps matter only when the launch ended in one.
            let is_routine =
                |step: &StoredStep| matches!(step.role, Role::Import | Role::Trace | Role::Reset);
            let shown = every_step || steps.iter().all(is_routine);
            for step in steps.iter().filter(|step| shown || !is_routine(step)) {
                writeln!(
                    out,
                    "---- {} ({}, {:.1} s): {}",
                    step.role,
                    step.ending,
                    step.elapsed_s,
                    one_line(&step.command, 400)
                )?;
                [&step.log, &step.answer]
                    .into_iter()
                    .try_for_each(|output| print_output(out, output, whole))?;
            }
        }
        writeln!(out)
    }
}

/// A pipe gets a whole log byte for byte. A terminal never gets a patch's control sequences.
fn print_output(out: &mut dyn Write, output: &[u8], whole: bool) -> io::Result<()> {
    if whole && !io::stdout().is_terminal() {
        out.write_all(output)?;
        return if output.is_empty() || output.ends_with(b"\n") {
            Ok(())
        } else {
            writeln!(out)
        };
    }
    let plain = Lines::new(output);
    let lines: Vec<_> = plain
        .text()
        .lines()
        .map(|line| line.rsplit('\r').next().unwrap_or(line))
        .collect();
    let hidden = if whole {
        0
    } else {
        lines.len().saturating_sub(TAIL_LINES)
    };
    if hidden > 0 {
        writeln!(out, "[{hidden} earlier lines; --sample shows them]")?;
    }
    lines[hidden..]
        .iter()
        .try_for_each(|line| writeln!(out, "{}", line.replace(char::is_control, " ")))
}
