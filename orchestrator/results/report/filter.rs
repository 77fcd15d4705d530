//! Chooses among the stored results, measured and imported.

use std::collections::{BTreeSet, HashSet};

use super::Row;
use crate::analysis::verdict::Rule;
use crate::foundation::error::{Error, Result};
use crate::foundation::outcome::Flag;
use crate::foundation::text::Pattern;
use crate::input::samples::{Agent, AgentFilter};
use crate::input::task::catalogue;
use crate::storage::{Store, StoredRun, StoredSample};

#[derive(Default, clap::Args)]
pub struct Filter {
    /// Only this task, by its id, an item_id or a glob; may be given again
    #[arg(long, value_name = "ID")]
    task: Vec<String>,
    /// Only this agent, by name or glob; may be given again
    #[arg(long, value_name = "AGENT[/MODEL]")]
    agent: Vec<AgentFilter>,
    /// Only the workload with this name, such as audited; `focused` means every script
    #[arg(long, value_name = "NAME")]
    workload: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Demo {
    Keep,
    /// Unless there is nothing else.
    LeaveOut,
}

impl Filter {
    /// A sample that was measured here hides an imported row for it.
    pub(crate) async fn matching_rows(
        &self,
        store: &Store,
        rule: Rule,
        demo: Demo,
    ) -> Result<Vec<Row>> {
        let mut rows = super::rows(store, self.admitted(store).await?, rule).await?;
        let (mut imported, admits) = (store.imported_rows::<Row>().await?, self.admits());
        if !imported.is_empty() {
            let measured: HashSet<_> = rows.iter().map(Row::sample_key).collect();
            imported.retain(|row| {
                admits(&row.task_id, &row.item_id, &row.agent)
                    && !measured.contains(&row.sample_key())
            });
            imported.retain(|row| self.admits_workload(row.workload.as_deref(), row.is_focused()));
            rows.append(&mut imported);
            Row::sort(&mut rows);
        }
        if demo == Demo::LeaveOut {
            leave_out_demo(&mut rows, |row| row.has_flag(Flag::Demo));
        }
        if rows.is_empty() && !self.is_empty() {
            Err(nothing_matches())
        } else {
            Ok(rows)
        }
    }

    /// Those that were measured here, with the given index if there is one. Never none.
    pub async fn samples(&self, store: &Store, index: Option<u32>) -> Result<Vec<StoredSample>> {
        let mut samples = self.admitted(store).await?;
        leave_out_demo(&mut samples, |sample| sample.is_demo);
        samples.retain(|sample| index.is_none_or(|index| index == sample.sample_index));
        if samples.is_empty() {
            Err(nothing_matches())
        } else {
            Ok(samples)
        }
    }

    /// For each task, the last run that launched anything.
    pub async fn latest_runs(&self, store: &Store) -> Result<Vec<StoredRun>> {
        let (mut runs, names) = (store.latest_runs().await?, self.names());
        runs.retain(|run| names(&run.task.id, &run.task.id) && self.admits_run(run));
        if runs.is_empty() {
            Err(nothing_matches())
        } else {
            Ok(runs)
        }
    }

    pub fn is_empty(&self) -> bool {
        self.task.is_empty() && self.agent.is_empty() && self.workload.is_none()
    }

    async fn admitted(&self, store: &Store) -> Result<Vec<StoredSample>> {
        let (mut samples, admits) = (store.current_samples().await?, self.admits());
        samples.retain(|sample| admits(&sample.task_id, &sample.item_id, &sample.agent));
        if self.workload.is_some() {
            let runs: BTreeSet<_> = store
                .runs()
                .await?
                .iter()
                .filter(|run| self.admits_run(run))
                .map(|run| run.id)
                .collect();
            samples.retain(|sample| runs.contains(&sample.run_id));
        }
        Ok(samples)
    }

    fn admits_run(&self, run: &StoredRun) -> bool {
        self.admits_workload(Some(&run.task.primary().name), run.task.is_focused())
    }

    fn admits_workload(&self, name: Option<&str>, is_focused: bool) -> bool {
        self.workload
            .as_deref()
            .is_none_or(|wanted| name == Some(wanted) || wanted == "focused" && is_focused)
    }

    fn admits(&self) -> impl Fn(&str, &str, &Agent) -> bool {
        let names = self.names();
        move |task_id, item_id, agent| {
            names(task_id, item_id) && AgentFilter::any_admits(&self.agent, agent)
        }
    }

    fn names(&self) -> impl Fn(&str, &str) -> bool + use<> {
        let aliased = self
            .task
            .iter()
            .filter_map(|name| catalogue::all().find(|task| task.aliases.contains(name)));
        let patterns: Vec<_> = self
            .task
            .iter()
            .chain(aliased.map(|task| &task.id))
            .map(|name| Pattern::new(name))
            .collect();
        move |task_id, item_id| {
            patterns.is_empty()
                || patterns
                    .iter()
                    .any(|name| name.matches(task_id) || name.matches(item_id))
        }
    }
}

fn leave_out_demo<T>(results: &mut Vec<T>, is_demo: impl Fn(&T) -> bool) {
    if !results.iter().all(&is_demo) {
        results.retain(|result| !is_demo(result));
    }
}

fn nothing_matches() -> Error {
    Error::Usage {
        problem: "no stored sample matches".into(),
        hint: "`evalk report` lists the tasks and agents in this home".into(),
    }
}
