//! What the commands that launch things share: their options, the choice of executor, and Ctrl-C.

use std::collections::BTreeSet;

use evalk::error::{Error, Result};
use evalk::evaluate::{Evaluation, Plan};
use evalk::executor::docker::{Client, DockerExecutor};
use evalk::executor::process::ProcessExecutor;
use evalk::executor::{Executor, ExecutorKind};
use evalk::home::Home;
use evalk::outcome::Status;
use evalk::report::{self, Report, table};
use evalk::schedule::Conclusion;
use evalk::slot::{Gpus, Slot};
use evalk::store::Store;
use evalk::task::Task;
use evalk::verdict::Rule;
use tokio::signal::unix::{SignalKind, signal};

use super::output;
use super::progress::Progress;

#[derive(clap::Args)]
pub struct Options {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// The most timed launches for one sample
    #[arg(long, value_name = "N", default_value_t = 6, value_parser = clap::value_parser!(u32).range(2..=1000))]
    pub max_launches: u32,
    /// The GPUs to choose from, by index or UUID [default: all that are visible]
    #[arg(long, value_name = "IDS", value_delimiter = ',')]
    gpus: Vec<String>,
    /// Seeds the order of the arms [default: random, and stored]
    #[arg(long)]
    seed: Option<u32>,
    #[command(flatten)]
    pub rule: Rule,
}

impl Options {
    pub fn slot(&self, task: &Task) -> Result<Slot> {
        let gpus = Gpus::detect();
        gpus.slot(&gpus.offered(&self.gpus), task.gpus)
    }

    /// Refuses an unfit host before time goes into fetching a repository or patches.
    pub async fn check_host(&self, task: &Task, executor: ExecutorKind) -> Result<()> {
        if executor == ExecutorKind::Docker {
            Client::connect().await?;
        }
        self.slot(task).map(drop)
    }
}

pub struct Job<'a> {
    pub plan: &'a Plan,
    pub home: &'a Home,
    pub options: &'a Options,
    pub executor: ExecutorKind,
    pub remeasure: bool,
    pub is_demo: bool,
}

impl Job<'_> {
    pub async fn measure(&self, store: &Store) -> Result<Option<Conclusion>> {
        match self.executor {
            ExecutorKind::Docker => self.measure_with(&DockerExecutor::connect(self.home).await?, store).await,
            ExecutorKind::Process => self.measure_with(&ProcessExecutor::new(self.home)?, store).await,
        }
    }

    /// Measures, then prints the samples and their pass@k.
    pub async fn measure_and_print(&self) -> Result<()> {
        let store = Store::open(self.home).await?;
        let result = async {
            let conclusion = self.measure(&store).await?;
            let Plan { task, samples, .. } = self.plan;
            let asked_for: BTreeSet<_> =
                samples.iter().map(|planned| (&planned.sample.agent, planned.sample.index)).collect();
            let mut stored = store.latest_samples(task).await?;
            stored.retain(|sample| asked_for.contains(&(&sample.agent, sample.sample_index)));
            Ok::<_, Error>((conclusion, report::rows(&store, &stored, self.options.rule).await?))
        }
        .await;
        store.close().await;
        let (conclusion, rows) = result?;

        let report = Report::new(&rows, self.options.rule);
        if self.options.json {
            output::json(&serde_json::json!({"samples": rows, "agents": report.agents, "tasks": report.tasks}))?;
        } else {
            output::text(table::paragraphs([table::samples(&rows), table::leaderboard(&report)]))?;
        }
        let unjudged: Vec<_> = rows.iter().filter(|row| row.status == Status::InfraError).collect();
        match (unjudged.first().and_then(|row| row.error.as_ref()), conclusion.and_then(|found| found.human_failure)) {
            (Some(error), _) => {
                Err(Error::Incomplete(format!("{} sample(s) could not be judged: {error}", unjudged.len())))
            }
            (None, Some(failure)) => Err(Error::Incomplete(format!("the human's commit failed: {}", failure.error))),
            (None, None) => Ok(()),
        }
    }

    async fn measure_with(&self, executor: &impl Executor, store: &Store) -> Result<Option<Conclusion>> {
        let Self { plan, home, options, remeasure, is_demo, .. } = *self;
        let evaluation = Evaluation {
            plan,
            home,
            store,
            slot: &options.slot(&plan.task)?,
            listener: &Progress::new(),
            rule: options.rule,
            max_launches: options.max_launches,
            seed: options.seed.unwrap_or_else(rand::random),
            remeasure,
            is_demo,
        };
        let result = tokio::select! {
            biased;
            () = interruption() => Err(Error::Interrupted),
            result = evaluation.run(executor) => result,
        };
        executor.clean_up().await;
        result
    }
}

async fn interruption() {
    let (Ok(mut interrupt), Ok(mut terminate)) = (signal(SignalKind::interrupt()), signal(SignalKind::terminate()))
    else {
        return std::future::pending().await;
    };
    tokio::select! {
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
}
