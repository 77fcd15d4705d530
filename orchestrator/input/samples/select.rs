//! Chooses the samples of one task.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;

use super::{Agent, Record, Sample};
use crate::foundation::error::{Error, Result};
use crate::foundation::text::{Pattern, one_line};
use crate::input::tabular::normalised;
use crate::input::task::Task;

/// The shortest abbreviation of a commit that git itself prints.
const SHORT_HASH: usize = 7;

/// `AGENT` or `AGENT/MODEL`, or a glob for either. Either name may hold slashes of its own.
#[derive(Clone, Debug)]
pub struct AgentFilter(Pattern);

impl std::str::FromStr for AgentFilter {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(Self(Pattern::new(text)))
    }
}

impl std::fmt::Display for AgentFilter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&one_line(self.0.text(), 80))
    }
}

impl AgentFilter {
    /// With no filter, every agent is admitted.
    pub fn any_admits(
        filters: &[Self],
        Agent {
            agent_name,
            model_name,
        }: &Agent,
    ) -> bool {
        let admits = |Self(pattern): &Self| {
            pattern.matches(agent_name) || pattern.matches(&format!("{agent_name}/{model_name}"))
        };
        filters.is_empty() || filters.iter().any(admits)
    }
}

#[derive(Debug, Default)]
pub struct Selection {
    /// By agent, then by index.
    pub samples: Vec<Sample>,
    pub warnings: Vec<String>,
}

/// The first `limit` samples of each agent. `task.human_commit` must be a full hash.
pub fn select(
    all: &[Record],
    task: &Task,
    agents: &[AgentFilter],
    limit: Option<usize>,
) -> Result<Selection> {
    let (ours, others): (Vec<&Record>, Vec<_>) =
        all.iter().partition(|record| belongs(record, task));
    if ours.is_empty() {
        let found = listed(others.iter().filter_map(|record| {
            Some(one_line(
                record.item_id.as_ref().or(record.human_commit.as_ref())?,
                60,
            ))
        }));
        return Err(Error::Usage {
            problem: format!("none of the patches is for the task `{}`; they are for {found}", task.id),
            hint:
                "a row's human_commit decides its task; without one, its item_id must be the task's id or in `aliases`"
                    .into(),
        });
    }
    let (wanted, unwanted): (Vec<_>, Vec<_>) = ours
        .into_iter()
        .cloned()
        .partition(|record| AgentFilter::any_admits(agents, &record.agent));
    if wanted.is_empty() {
        return Err(Error::Usage {
            problem: format!(
                "no patch for the task `{}` is by the agent asked for",
                task.id
            ),
            hint: format!(
                "--agent can be {}",
                listed(unwanted.iter().map(|record| record.agent.to_string()))
            ),
        });
    }

    let rows = wanted.len();
    let by_agent = number(wanted);
    let duplicates = rows - by_agent.values().map(BTreeMap::len).sum::<usize>();
    let mut selection = Selection::default();
    for (agent, records) in by_agent {
        if let Some(limit) = limit.filter(|limit| records.len() < *limit) {
            selection.warnings.push(format!(
                "{agent} has only {} of the {limit} samples asked for",
                records.len()
            ));
        }
        selection
            .samples
            .extend(records.into_iter().take(limit.unwrap_or(usize::MAX)).map(
                |(index, record)| {
                    let item_id = record.item_id.unwrap_or_else(|| task.id.clone());
                    let by_alias =
                        record.human_commit.is_none() && !item_id.eq_ignore_ascii_case(&task.id);
                    Sample {
                        item_id,
                        agent: record.agent,
                        index,
                        by_alias,
                        patch: record.patch,
                    }
                },
            ));
    }
    let misnamed = others
        .iter()
        .filter(|record| record.item_id.is_some() && is_named(record, task))
        .count();
    let is_misspelt = |id: &String| names(task).any(|name| normalised(name) == normalised(id));
    let misspelt = others
        .iter()
        .filter(|record| {
            !is_named(record, task) && record.item_id.as_ref().is_some_and(is_misspelt)
        })
        .count();
    let by_alias = selection
        .samples
        .iter()
        .filter(|sample| sample.by_alias)
        .count();
    let counted = [
        (
            misnamed,
            "row(s) have this task's id but another human_commit, and were left out",
        ),
        (
            misspelt,
            "row(s) have an item_id that differs from this task's only in punctuation, and were left out",
        ),
        (
            duplicates,
            "duplicate row(s) were left out: a patch wins over a blank, then the latest",
        ),
        (
            by_alias,
            "sample(s) have no human_commit and match by an alias alone, which differs between collections",
        ),
    ];
    selection.warnings.extend(
        counted
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!("{count} {what}")),
    );
    Ok(selection)
}

/// Keeps one record for each agent and index. Those without an index follow the others, in the order read.
fn number(mut records: Vec<Record>) -> BTreeMap<Agent, BTreeMap<u32, Record>> {
    records.sort_by_key(|record| record.index.is_none());
    let mut by_agent = BTreeMap::<_, BTreeMap<u32, Record>>::new();
    for record in records {
        let numbered = by_agent.entry(record.agent.clone()).or_default();
        let index = record.index.unwrap_or(
            numbered
                .last_key_value()
                .map_or(0, |(last, _)| last.saturating_add(1)),
        );
        if numbered
            .get(&index)
            .is_none_or(|earlier| precedence(&record) >= precedence(earlier))
        {
            numbered.insert(index, record);
        }
    }
    by_agent
}

/// An `item_id` means different commits in different collections, so a commit outranks it.
fn belongs(record: &Record, task: &Task) -> bool {
    match &record.human_commit {
        Some(commit) => commit.len() >= SHORT_HASH && task.human_commit.starts_with(commit),
        None => is_named(record, task),
    }
}

fn is_named(record: &Record, task: &Task) -> bool {
    record
        .item_id
        .as_ref()
        .is_none_or(|id| names(task).any(|name| name.eq_ignore_ascii_case(id)))
}

fn names(task: &Task) -> impl Iterator<Item = &String> {
    task.aliases.iter().chain([&task.id])
}

fn precedence(record: &Record) -> (bool, Option<&String>) {
    (
        !record.patch.trim_ascii().is_empty(),
        record.collected_at.as_ref(),
    )
}

fn listed(names: impl Iterator<Item = String>) -> String {
    let names: BTreeSet<_> = names.collect();
    let shown: Vec<_> = names
        .iter()
        .take(5)
        .map(|name| format!("`{name}`"))
        .collect();
    shown.join(", ")
        + if names.len() > shown.len() {
            " and more"
        } else {
            ""
        }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn task() -> Task {
        let head = "id = 't'\naliases = ['old']\nrepo = 'r'\nparent_commit = 'a'\nhuman_commit = 'abcdef0123'\n";
        format!("{head}[[workload]]\nname = 'w'\nkind = 'latency'\ncommand = 'c'")
            .parse()
            .unwrap()
    }

    fn sample(item_id: &str, model: &str, index: u32, patch: &str) -> Record {
        let agent = Agent {
            agent_name: "a".into(),
            model_name: model.into(),
        };
        Record {
            item_id: Some(item_id.into()),
            agent,
            index: Some(index),
            human_commit: None,
            collected_at: None,
            patch: patch.into(),
        }
    }

    fn patches(selection: &Selection) -> Vec<&str> {
        selection
            .samples
            .iter()
            .map(|sample| str::from_utf8(&sample.patch).unwrap())
            .collect()
    }

    #[test]
    fn each_agent_gives_its_lowest_indexes() {
        let all = vec![
            sample("t", "m", 10, "late"),
            sample("t", "m", 2, "b"),
            sample("old", "m", 0, "a"),
            sample("t", "o/n", 5, "c"),
        ];
        let selection = select(&all, &task(), &[], Some(2)).unwrap();
        assert_eq!(patches(&selection), ["a", "b", "c"]);
        assert_eq!(
            selection.warnings[0],
            "a/o/n has only 1 of the 2 samples asked for"
        );
        assert!(
            selection.samples[0].by_alias
                && selection.warnings[1].starts_with("1 sample(s) have no human_commit")
        );
        assert_eq!(
            patches(&select(&all, &task(), &["a/o/n".parse().unwrap()], None).unwrap()),
            ["c"]
        );
    }

    #[test]
    fn letter_case_means_nothing_in_an_id_and_a_near_miss_is_counted_aloud() {
        let selection = select(
            &[sample("T", "m", 0, "ours"), sample("t.", "m", 1, "near")],
            &task(),
            &[],
            None,
        )
        .unwrap();
        assert_eq!(patches(&selection), ["ours"]);
        assert!(
            matches!(&selection.warnings[..], [warning] if warning.contains("only in punctuation"))
        );
    }

    #[test]
    fn the_commit_outranks_the_item_id() {
        let with = |commit: &str, sample| Record {
            human_commit: Some(commit.into()),
            ..sample
        };
        let all = vec![
            with("abcdef0", sample("other", "m", 0, "ours")),
            with("1234567", sample("t", "m", 1, "theirs")),
        ];
        let selection = select(&all, &task(), &[], None).unwrap();
        assert_eq!(
            (patches(&selection), selection.warnings.len()),
            (vec!["ours"], 1)
        );
    }

    #[test]
    fn among_duplicates_a_patch_beats_a_blank_and_then_the_latest_wins() {
        let at = |time: &str, patch| Record {
            collected_at: Some(time.into()),
            ..sample("t", "m", 0, patch)
        };
        let all = vec![
            at("2026-01-02", "newer"),
            at("2026-01-03", " \n"),
            at("2026-01-01", "older"),
        ];
        let selection = select(&all, &task(), &[], None).unwrap();
        assert_eq!(patches(&selection), ["newer"]);
        assert!(selection.warnings[0].starts_with("2 duplicate"));
    }
}
