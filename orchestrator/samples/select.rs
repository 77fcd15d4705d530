//! Chooses the samples of one task.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;

use super::{Agent, Sample};
use crate::error::{Error, Result};
use crate::task::Task;
use crate::text::one_line;

/// The shortest abbreviation of a commit that git itself prints.
const SHORT_HASH: usize = 7;

/// `AGENT` or `AGENT/MODEL`. Either name may hold slashes of its own.
#[derive(Clone, Debug)]
pub struct AgentFilter(String);

impl std::str::FromStr for AgentFilter {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(Self(text.into()))
    }
}

impl AgentFilter {
    /// With no filter, every agent is admitted.
    pub fn any_admits(filters: &[Self], Agent { agent_name, model_name }: &Agent) -> bool {
        filters.is_empty()
            || filters.iter().any(|Self(name)| name == agent_name || *name == format!("{agent_name}/{model_name}"))
    }
}

#[derive(Debug)]
pub struct Selection {
    /// By agent, then by index.
    pub samples: Vec<Sample>,
    pub warnings: Vec<String>,
}

/// The first `limit` samples of each agent. `task.human_commit` must be a full hash.
pub fn select(all: Vec<Sample>, task: &Task, agents: &[AgentFilter], limit: Option<usize>) -> Result<Selection> {
    let (ours, others): (Vec<_>, Vec<_>) = all.into_iter().partition(|sample| belongs(sample, task));
    if ours.is_empty() {
        let found = listed(others.iter().map(|sample| one_line(&sample.item_id, 60)));
        return Err(Error::NothingSelected {
            problem: format!("none of the patches is for the task `{}`; they are for {found}", task.id),
            hint:
                "a row's human_commit decides its task; without one, its item_id must be the task's id or in `aliases`"
                    .into(),
        });
    }
    let mut warnings = Vec::new();
    let misnamed = others.iter().filter(|sample| is_named(sample, task)).count();
    if misnamed > 0 {
        warnings.push(format!("{misnamed} row(s) have this task's id but another human_commit, and were left out"));
    }

    let (wanted, unwanted): (Vec<_>, Vec<_>) =
        ours.into_iter().partition(|s| AgentFilter::any_admits(agents, &s.agent));
    if wanted.is_empty() {
        return Err(Error::NothingSelected {
            problem: format!("no patch for the task `{}` is by the agent asked for", task.id),
            hint: format!("--agent can be {}", listed(unwanted.iter().map(|sample| sample.agent.to_string()))),
        });
    }
    let mut by_agent = BTreeMap::<Agent, BTreeMap<u32, Sample>>::new();
    let mut duplicates = 0;
    for sample in wanted {
        match by_agent.entry(sample.agent.clone()).or_default().entry(sample.index) {
            Entry::Vacant(free) => drop(free.insert(sample)),
            Entry::Occupied(mut taken) => {
                duplicates += 1;
                if precedence(&sample) >= precedence(taken.get()) {
                    taken.insert(sample);
                }
            }
        }
    }
    if duplicates > 0 {
        warnings
            .push(format!("{duplicates} duplicate row(s) were left out: a patch wins over a blank, then the latest"));
    }
    for (agent, samples) in &by_agent {
        if let Some(limit) = limit.filter(|limit| samples.len() < *limit) {
            warnings.push(format!("{agent} has only {} of the {limit} samples asked for", samples.len()));
        }
    }
    let first = |samples: BTreeMap<u32, Sample>| samples.into_values().take(limit.unwrap_or(usize::MAX));
    Ok(Selection { samples: by_agent.into_values().flat_map(first).collect(), warnings })
}

/// An `item_id` means different commits in different collections, so a commit outranks it.
fn belongs(sample: &Sample, task: &Task) -> bool {
    match &sample.human_commit {
        Some(commit) => commit.len() >= SHORT_HASH && task.human_commit.starts_with(commit),
        None => is_named(sample, task),
    }
}

fn is_named(sample: &Sample, task: &Task) -> bool {
    sample.item_id == task.id || task.aliases.contains(&sample.item_id)
}

fn precedence(sample: &Sample) -> (bool, Option<String>) {
    (!sample.patch.trim_ascii().is_empty(), sample.collected_at.as_ref().map(|time| time.replace(' ', "T")))
}

fn listed(names: impl Iterator<Item = String>) -> String {
    let names: BTreeSet<_> = names.collect();
    let shown: Vec<_> = names.iter().take(5).map(|name| format!("`{name}`")).collect();
    shown.join(", ") + if names.len() > shown.len() { " and more" } else { "" }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn task() -> Task {
        let head = "id = 't'\naliases = ['old']\nrepo = 'r'\nparent_commit = 'a'\nhuman_commit = 'abcdef0123'\n";
        format!("{head}[[workload]]\nname = 'w'\nkind = 'latency'\ncommand = 'c'").parse().unwrap()
    }

    fn sample(item_id: &str, model: &str, index: u32, patch: &str) -> Sample {
        let agent = Agent { agent_name: "a".into(), model_name: model.into() };
        Sample { item_id: item_id.into(), agent, index, human_commit: None, collected_at: None, patch: patch.into() }
    }

    fn patches(selection: &Selection) -> Vec<&str> {
        selection.samples.iter().map(|sample| str::from_utf8(&sample.patch).unwrap()).collect()
    }

    #[test]
    fn each_agent_gives_its_lowest_indexes() {
        let all = vec![
            sample("t", "m", 10, "late"),
            sample("t", "m", 2, "b"),
            sample("old", "m", 0, "a"),
            sample("t", "o/n", 5, "c"),
        ];
        let selection = select(all.clone(), &task(), &[], Some(2)).unwrap();
        assert_eq!(patches(&selection), ["a", "b", "c"]);
        assert_eq!(selection.warnings, ["a/o/n has only 1 of the 2 samples asked for"]);
        assert_eq!(patches(&select(all, &task(), &["a/o/n".parse().unwrap()], None).unwrap()), ["c"]);
    }

    #[test]
    fn the_commit_outranks_the_item_id() {
        let with = |commit: &str, sample| Sample { human_commit: Some(commit.into()), ..sample };
        let all =
            vec![with("abcdef0", sample("other", "m", 0, "ours")), with("1234567", sample("t", "m", 1, "theirs"))];
        let selection = select(all, &task(), &[], None).unwrap();
        assert_eq!((patches(&selection), selection.warnings.len()), (vec!["ours"], 1));
    }

    #[test]
    fn among_duplicates_a_patch_beats_a_blank_and_then_the_latest_wins() {
        let at = |time: &str, patch| Sample { collected_at: Some(time.into()), ..sample("t", "m", 0, patch) };
        let all = vec![at("2026-01-02", "newer"), at("2026-01-03", " \n"), at("2026-01-01", "older")];
        let selection = select(all, &task(), &[], None).unwrap();
        assert_eq!(patches(&selection), ["newer"]);
        assert!(selection.warnings[0].starts_with("2 duplicate"));
    }
}
