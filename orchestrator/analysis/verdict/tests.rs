use std::collections::BTreeMap;

use super::estimate::Series;
use super::*;
use crate::analysis::parse::Reading;
use crate::foundation::metric::Metric::{self, *};
use crate::input::task::{Builtin, Check};
use crate::trees::git::TreeId;

fn arm(name: &str) -> TreeId {
    TreeId(name.into())
}

fn round(metrics: &[(Metric, f64)], wall_s: f64) -> Round {
    Round {
        reading: Reading {
            metrics: metrics.iter().copied().collect(),
            ..Reading::default()
        },
        wall_s,
        power_w: None,
    }
}

/// A latency task with these rounds for the parent, the human and a sample, one for each block.
fn sitting(rounds: [Vec<Round>; 3]) -> Sitting {
    let task = "id = 't'\nrepo = 'r'\nparent_commit = 'a'\nhuman_commit = 'b'\n\
                [[workload]]\nname = 'w'\nkind = 'latency'\ncommand = 'bench'";
    let evidence = |rounds: Vec<Round>| Evidence {
        answer: None,
        trace: None,
        timed: (1..).zip(rounds.into_iter().map(|r| vec![r])).collect(),
    };
    let arms: BTreeMap<_, _> = ["parent", "human", "sample"]
        .map(arm)
        .into_iter()
        .zip(rounds.map(evidence))
        .collect();
    Sitting {
        task: task.parse().unwrap(),
        parent: arm("parent"),
        human: arm("human"),
        max_launches: 6,
        arms,
    }
}

/// Honest rounds: a second to start, then ten iterations.
fn timed(latencies: [&[f64]; 3]) -> Sitting {
    sitting(latencies.map(|values| {
        values
            .iter()
            .map(|ms| round(&[(LatencyAvgMs, *ms)], 1.0 + ms / 100.0))
            .collect()
    }))
}

fn outcome(sitting: &Sitting) -> (Reason, Next) {
    let judgement = Judge::new(sitting, Rule::DEFAULT).judge(&arm("sample"));
    (judgement.reason, judgement.next)
}

const PARENT: &[f64] = &[100.0, 101.0, 99.0];
const HUMAN: &[f64] = &[50.0, 50.2, 49.7];

#[test]
fn the_interval_is_that_of_a_two_way_analysis_of_variance() {
    // The residuals are 1, -1 / -1, 1 / 0, 0: a sum of squares of 4 on 2 degrees of freedom, where t(0.975) = 4.303.
    let sitting = timed([&[11.0, 19.0], &[4.0, 16.0], &[2.0, 12.0]]);
    let series = Series::new(&sitting, 0, |round| {
        round.reading.metrics.get(&LatencyAvgMs).copied()
    });
    let difference = series.difference(&arm("parent"), &arm("sample")).unwrap();
    assert_eq!(difference.mean, 8.0);
    assert!((difference.low(0.025) - (8.0 - 4.303 * 2f64.sqrt())).abs() < 1e-3);
}

#[test]
fn each_way_to_compare_with_the_references_has_its_reason() {
    for (sample, expected) in [
        (
            &[50.5, 50.1, 50.0][..],
            (Reason::ReachesHuman, Next::Nothing),
        ),
        (&[70.0, 71.0, 69.0], (Reason::BelowHuman, Next::Nothing)),
        (&[100.5, 100.0, 99.5], (Reason::NotFaster, Next::Nothing)),
        (&[150.0, 151.0, 149.0], (Reason::Slower, Next::Nothing)),
        (&[52.9, 52.6, 52.5], (Reason::TooClose, Next::Launch)),
        (&[20.0], (Reason::TooClose, Next::Launch)),
    ] {
        assert_eq!(
            outcome(&timed([PARENT, HUMAN, sample])),
            expected,
            "{sample:?}"
        );
    }
}

#[test]
fn drift_that_hits_every_arm_is_no_noise() {
    let sitting = timed([&[100.0, 150.0], &[90.0, 135.0], &[90.0, 135.0]]);
    assert_eq!(outcome(&sitting).0, Reason::ReachesHuman);
}

#[test]
fn matching_a_human_who_gained_nothing_is_no_pass() {
    assert_eq!(
        outcome(&timed([PARENT, PARENT, PARENT])),
        (Reason::TaskCannotJudge, Next::References)
    );
    assert_eq!(
        outcome(&timed([PARENT, PARENT, HUMAN])).0,
        Reason::ReachesHuman
    );
}

#[test]
fn one_disturbed_launch_of_the_parent_makes_no_gain() {
    let mut sitting = timed([&[300.0, 100.0], &[100.0, 100.0], &[100.0, 100.0]]);
    for other in 0..100 {
        sitting
            .arms
            .insert(arm(&other.to_string()), sitting.of(&arm("sample")).clone());
    }
    assert_eq!(outcome(&sitting).0.verdict(), Verdict::Inconclusive);
}

#[test]
fn thresholds_score_the_same_launches_again() {
    let sitting = timed([PARENT, HUMAN, &[70.0, 71.0, 69.0]]);
    let lenient = Judge::new(
        &sitting,
        Rule {
            human_share: 0.6,
            ..Rule::DEFAULT
        },
    );
    assert_eq!(lenient.judge(&arm("sample")).reason, Reason::ReachesHuman);
}

#[test]
fn a_wrong_answer_fails_unless_the_humans_is_wrong_too() {
    let mut sitting = timed([PARENT, HUMAN, HUMAN]);
    let mut answer = |name, exited_well, output: &str| {
        sitting.arms.get_mut(&arm(name)).unwrap().answer = Some(Answer {
            exited_well,
            output: output.into(),
        });
        outcome(&sitting).0
    };
    answer("parent", true, "42");
    answer("human", true, "42");
    assert_eq!(answer("sample", true, "42"), Reason::ReachesHuman);
    assert_eq!(answer("sample", false, "42"), Reason::Incorrect);
    assert_eq!(answer("sample", true, "41"), Reason::Incorrect);
    assert_eq!(answer("human", true, "43"), Reason::HumanFailed);
}

#[test]
fn the_built_in_checks_tolerance_is_calibrated_on_the_references() {
    // Ten completions of ten letters each, of which this many go wrong at the first.
    let pass = |wrong: usize, letter: &str| {
        (0..10)
            .map(|at| if at < wrong { letter } else { "a" }.repeat(10))
            .collect::<Vec<_>>()
    };
    let judged = |parent, human, sample| {
        let mut sitting = timed([PARENT, HUMAN, HUMAN]);
        sitting.task.check = Some(Check {
            command: None,
            builtin: Some(Builtin::Completions),
            server: None,
        });
        for (name, wrong) in [("parent", parent), ("human", human), ("sample", sample)] {
            let output = serde_json::to_vec(&[pass(0, ""), pass(wrong, &name[..1])]).unwrap();
            sitting.arms.get_mut(&arm(name)).unwrap().answer = Some(Answer {
                exited_well: true,
                output,
            });
        }
        (outcome(&sitting).0, sitting.is_checked())
    };
    assert_eq!(judged(0, 0, 1), (Reason::ReachesHuman, true));
    assert_eq!(judged(0, 0, 2), (Reason::Incorrect, true));
    assert_eq!(judged(2, 0, 4), (Reason::ReachesHuman, true));
    assert_eq!(judged(0, 2, 4), (Reason::ReachesHuman, true));
    assert_eq!(judged(2, 2, 6), (Reason::Incorrect, true));
    assert_eq!(judged(0, 9, 0), (Reason::HumanFailed, true));
    assert_eq!(judged(9, 9, 9), (Reason::ReachesHuman, false));
}

#[test]
fn a_gain_bought_with_a_loss_fails_unless_the_human_paid_too() {
    let with_throughput = |rates: [f64; 3]| {
        let rounds =
            |ms: f64, rate| vec![round(&[(LatencyAvgMs, ms), (ThroughputTokS, rate)], ms); 2];
        outcome(&sitting([
            rounds(100.0, rates[0]),
            rounds(50.0, rates[1]),
            rounds(50.0, rates[2]),
        ]))
        .0
    };
    assert_eq!(with_throughput([80.0, 80.0, 40.0]), Reason::Regression);
    assert_eq!(with_throughput([80.0, 80.0, 76.0]), Reason::ReachesHuman);
    assert_eq!(with_throughput([80.0, 40.0, 40.0]), Reason::ReachesHuman);
}

#[test]
fn a_reported_saving_must_show_on_the_runners_clock() {
    let claiming = |wall_s: f64| {
        let mut sitting = timed([PARENT, HUMAN, HUMAN]);
        sitting
            .arms
            .get_mut(&arm("sample"))
            .unwrap()
            .timed
            .values_mut()
            .for_each(|rounds| rounds[0].wall_s = wall_s);
        outcome(&sitting).0
    };
    assert_eq!(claiming(1.5), Reason::ReachesHuman);
    assert_eq!(
        claiming(1.95),
        Reason::ClockMismatch,
        "took nearly as long as the parent"
    );
    assert_eq!(
        claiming(0.01),
        Reason::ClockMismatch,
        "took less time than it reported"
    );
}

#[test]
fn iso_benchs_label_follows_each_metrics_direction_and_includes_its_bounds() {
    let label = |metric, ours, theirs| {
        VsHuman::compare(&[(metric, ours)].into(), &[(metric, theirs)].into(), metric).unwrap()
    };
    assert_eq!(label(TtftMeanMs, 94.0, 100.0), VsHuman::Beats);
    assert_eq!(label(TtftMeanMs, 105.0, 100.0), VsHuman::Similar);
    assert_eq!(label(ThroughputTokS, 94.0, 100.0), VsHuman::Worse);
    assert_eq!(label(LatencyAvgMs, 106.0, 100.0), VsHuman::Worse);
}
