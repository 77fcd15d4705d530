//! The scheduler, driven by launches whose results are scripted.

use std::collections::BTreeSet;

use futures_util::FutureExt;

use super::*;
use crate::analysis::parse::{Count, Reading};
use crate::analysis::verdict::Round;
use crate::foundation::metric::Metric;
use crate::foundation::outcome::Cause;

/// Answers each launch from a script that sees the arm and how many launches of any arm came
/// before.
struct Scripted<F> {
    script: F,
    launches: Vec<(String, Phase, u32)>,
    settled: BTreeMap<String, (Status, Option<Cause>)>,
}

impl<F: FnMut(&str, usize) -> Result<Observed, Failure>> LaunchBackend for Scripted<F> {
    async fn launch(&mut self, arm: &TreeId, phase: Phase, block: u32) -> Result<Observed, Stop> {
        self.launches.push((arm.0.clone(), phase, block));
        Ok((self.script)(&arm.0, self.launches.len() - 1)?)
    }

    async fn reject(&mut self, _: &TreeId, _: &Failure) -> Result<()> {
        Ok(())
    }

    async fn settle(
        &mut self,
        arm: &TreeId,
        status: Status,
        failure: Option<&Failure>,
    ) -> Result<()> {
        self.settled.insert(
            arm.0.clone(),
            (status, failure.map(|failure| failure.cause)),
        );
        Ok(())
    }
}

impl<F> Scripted<F> {
    fn count(&self, arm: &str, phase: Phase) -> usize {
        self.launches
            .iter()
            .filter(|launch| launch.0 == arm && launch.1 == phase)
            .count()
    }
}

fn schedule<F: FnMut(&str, usize) -> Result<Observed, Failure>>(
    samples: &[&str],
    seed: u64,
    script: F,
) -> Scripted<F> {
    let task = "id = 't'\nrepo = 'r'\nparent_commit = 'a'\nhuman_commit = 'b'\n[server]\ncommand = 's'\n\
                [[workload]]\nname = 'w'\nkind = 'serving'\ncommand = 'bench'";
    let parent = TreeId("parent".into());
    let human = TreeId("human".into());
    let sitting = Sitting {
        task: task.parse().unwrap(),
        parent,
        human,
        max_launches: 6,
        arms: BTreeMap::new(),
    };
    let samples = samples
        .iter()
        .map(|name| TreeId(name.to_string()))
        .collect();
    let mut backend = Scripted {
        script,
        launches: Vec::new(),
        settled: BTreeMap::new(),
    };
    Scheduler::new(&mut backend, sitting, samples, Rule::DEFAULT, seed)
        .run()
        .now_or_never()
        .unwrap()
        .unwrap();
    backend
}

fn served(ttft_ms: f64, tokens: u64) -> Result<Observed, Failure> {
    let generated_tokens = Some(Count {
        value: tokens,
        line: String::new(),
    });
    let reading = Reading {
        metrics: [(Metric::TtftMeanMs, ttft_ms)].into(),
        generated_tokens,
        ..Reading::default()
    };
    Ok(Observed {
        rounds: vec![Round {
            reading,
            wall_s: 1.0,
            power_w: None,
        }],
        ..Observed::default()
    })
}

fn usual(arm: &str) -> Result<Observed, Failure> {
    match arm {
        "human" | "fix" => served(50.0, 100),
        "crash" => Err(Failure::new(Cause::Crashed, "x")),
        "short" => served(10.0, 97),
        _ => served(100.0, 100),
    }
}

const SUCCESS: (Status, Option<Cause>) = (Status::Success, None);

#[test]
fn clear_cases_take_two_blocks_and_share_the_references() {
    let backend = schedule(&["fix", "noop", "crash", "short"], 0, |arm, _| usual(arm));
    for (arm, timed) in [
        ("parent", 2),
        ("human", 2),
        ("fix", 2),
        ("noop", 2),
        ("crash", 0),
        ("short", 0),
    ] {
        assert_eq!(
            (
                backend.count(arm, Phase::Untimed),
                backend.count(arm, Phase::Timed)
            ),
            (1, timed),
            "{arm}"
        );
    }
    assert_eq!(backend.launches.len(), 14);
    assert_eq!(backend.settled["fix"], SUCCESS);
    assert_eq!(
        backend.settled["crash"],
        (Status::BenchmarkFailed, Some(Cause::Crashed))
    );
    assert_eq!(
        backend.settled["short"],
        (Status::BenchmarkFailed, Some(Cause::RequestsFailed))
    );
}

#[test]
fn blocks_are_shuffled_by_the_seed() {
    let order = |seed| schedule(&["fix", "noop"], seed, |arm, _| usual(arm)).launches;
    assert_eq!(order(1), order(1));
    let first_timed: BTreeSet<_> = (0..30).map(|seed| order(seed).swap_remove(4).0).collect();
    assert_eq!(first_timed.len(), 4);
}

#[test]
fn a_sample_on_the_threshold_stops_at_the_limit() {
    let backend = schedule(&["edge"], 0, |arm, _| {
        if arm == "edge" {
            served(50.0 / 0.95, 100)
        } else {
            usual(arm)
        }
    });
    assert_eq!(
        (backend.count("edge", Phase::Timed), backend.settled["edge"]),
        (6, SUCCESS)
    );
}

#[test]
fn where_the_human_gains_nothing_only_promising_samples_go_on() {
    let backend = schedule(&["fix", "noop"], 0, |arm, _| {
        usual(if arm == "human" { "parent" } else { arm })
    });
    assert_eq!(
        ["noop", "fix", "parent"].map(|arm| backend.count(arm, Phase::Timed)),
        [1, 2, 3]
    );
}

#[test]
fn a_sample_equal_to_the_humans_commit_is_not_launched_twice() {
    let backend = schedule(&["human"], 0, |arm, _| usual(arm));
    assert_eq!(
        (backend.launches.len(), backend.settled["human"]),
        (6, SUCCESS)
    );
}

#[test]
fn when_the_parent_fails_no_sample_is_launched_or_blamed() {
    let backend = schedule(&["fix", "crash"], 0, |_, _| usual("crash"));
    assert_eq!(backend.launches.len(), 1);
    assert_eq!(
        backend
            .settled
            .values()
            .map(|(status, _)| *status)
            .collect::<Vec<_>>(),
        [Status::InfraError; 2]
    );
}

#[test]
fn a_failure_is_the_patchs_only_if_the_parent_still_runs_afterwards() {
    let healthy = schedule(&["crash"], 0, |arm, _| usual(arm));
    assert_eq!(
        (
            healthy.count("parent", Phase::Control),
            healthy.settled["crash"].0
        ),
        (1, Status::BenchmarkFailed)
    );
    let host_breaks = schedule(&["fix"], 0, |arm, before| {
        usual(if before < 2 { arm } else { "crash" })
    });
    assert_eq!(host_breaks.settled["fix"].0, Status::InfraError);
}

#[test]
fn a_patch_cannot_excuse_itself_by_feigning_a_full_disk() {
    let full = || Err(Failure::new(Cause::DiskFull, "x"));
    let always = schedule(&["liar"], 0, |arm, _| {
        if arm == "liar" { full() } else { usual(arm) }
    });
    assert_eq!(
        (
            always.count("liar", Phase::Untimed),
            always.settled["liar"].0
        ),
        (2, Status::BenchmarkFailed)
    );
    let once = schedule(
        &["fix"],
        0,
        |arm, before| if before == 2 { full() } else { usual(arm) },
    );
    assert_eq!(once.settled["fix"], SUCCESS);
}

#[test]
fn an_executors_own_failure_is_never_the_patchs() {
    let refused = || Err(Failure::new(Cause::ExecutorFailed, "x"));
    let backend = schedule(&["fix", "noop"], 0, |arm, _| {
        if arm == "noop" { refused() } else { usual(arm) }
    });
    assert_eq!(
        (backend.settled["noop"].0, backend.settled["fix"]),
        (Status::InfraError, SUCCESS)
    );
}

#[test]
fn a_lost_engine_is_waited_for_and_then_ends_the_sitting() {
    let lost = || Err(Failure::new(Cause::ExecutorLost, "x"));
    let returns = schedule(&["fix"], 0, |arm, before| {
        if (4..10).contains(&before) {
            lost()
        } else {
            usual(arm)
        }
    });
    assert_eq!(
        (returns.settled["fix"], returns.launches.len()),
        (SUCCESS, 9 + 6)
    );
    let stays_away = schedule(&["fix", "noop"], 0, |arm, before| {
        if before >= 2 { lost() } else { usual(arm) }
    });
    assert_eq!(stays_away.launches.len(), 2 + 7);
    assert!(
        stays_away
            .settled
            .values()
            .eq([&(Status::InfraError, Some(Cause::ExecutorLost)); 2])
    );
}

#[test]
fn a_host_that_fails_the_human_settles_no_sample() {
    let disturbed = || Err(Failure::new(Cause::Disturbed, "x"));
    let backend = schedule(&["fix"], 0, |arm, _| {
        if arm == "human" {
            disturbed()
        } else {
            usual(arm)
        }
    });
    assert_eq!(
        backend.settled["fix"],
        (Status::InfraError, Some(Cause::Disturbed))
    );
}
