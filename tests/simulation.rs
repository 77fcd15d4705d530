//! Measures how often the real scheduler and verdict code are right, on simulated launches.
//!
//! docs/method.md quotes the table that this prints:
//!
//! ```text
//! EVALK_SITTINGS=20000 cargo test --release --test simulation -- --nocapture --test-threads=1
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::env;

use evalk::error::Result;
use evalk::git::TreeId;
use evalk::metric::Metric;
use evalk::observation::Phase;
use evalk::outcome::{Failure, Status};
use evalk::parse::Reading;
use evalk::schedule::{Lab, Observed, Scheduler};
use evalk::verdict::{Judge, Round, Rule, Sitting, Verdict};
use futures_util::FutureExt;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use statrs::distribution::{ContinuousCDF, Normal};

const SAMPLES: usize = 8;
const DEFAULT_SITTINGS: u64 = 300;

// These four are on the log scale, so 0.02 is about 2%.

/// The standard deviation of one launch.
const NOISE: f64 = 0.02;
/// The standard deviation of one step in the random walk that the machine's speed takes, with one
/// step at each launch.
const WANDER: f64 = 0.003;
/// How much the machine slows at each launch. With the walk, it drifts about 4% over a sitting.
const TREND: f64 = 0.001;
/// How much slower an arm's first launch is.
const COLD_FIRST_LAUNCH: f64 = 0.5;

const TASK: &str = "
    id = 't'
    repo = 'r'
    parent_commit = 'a'
    human_commit = 'b'

    [server]
    command = 's'

    [[workload]]
    name = 'w'
    kind = 'serving'
    command = 'bench'
";

/// The distribution of a launch's noise.
#[derive(Clone, Copy, Debug)]
enum Tails {
    Normal,
    /// Student's t with three degrees of freedom, scaled to the same variance.
    Heavy,
}

/// What is true in a simulated sitting. Every sample has the same gain over the parent.
#[derive(Clone, Copy)]
struct Scenario {
    tails: Tails,
    human_gain: f64,
    sample_gain: f64,
}

struct Machine {
    scenario: Scenario,
    random: StdRng,
    drift: f64,
    /// The arms that have had their first launch.
    warm: BTreeSet<TreeId>,
    timed_launches: usize,
}

impl Machine {
    fn new(scenario: Scenario, seed: u64) -> Self {
        Self {
            scenario,
            random: StdRng::seed_from_u64(seed),
            drift: 0.0,
            warm: BTreeSet::new(),
            timed_launches: 0,
        }
    }

    /// Draws from the standard normal distribution, by inverse transform sampling.
    fn normal(&mut self) -> f64 {
        let uniform = self.random.random_range(f64::EPSILON..1.0);
        Normal::standard().inverse_cdf(uniform)
    }

    /// Draws noise with a variance of 1.
    fn noise(&mut self) -> f64 {
        let normal = self.normal();
        match self.scenario.tails {
            Tails::Normal => normal,
            Tails::Heavy => {
                // Student's t is `normal / sqrt(chi_squared / 3)`, and has a variance of 3.
                let chi_squared: f64 = (0..3).map(|_| self.normal().powi(2)).sum();
                normal / chi_squared.sqrt()
            }
        }
    }

    fn measure_ttft_ms(&mut self, arm: &TreeId) -> f64 {
        self.drift += TREND + WANDER * self.normal();

        let is_first_launch = self.warm.insert(arm.clone());
        let cold = if is_first_launch {
            COLD_FIRST_LAUNCH
        } else {
            0.0
        };
        let gain = match arm.0.as_str() {
            "parent" => 0.0,
            "human" => self.scenario.human_gain,
            _ => self.scenario.sample_gain,
        };

        let disturbance = self.drift + cold + NOISE * self.noise();
        100.0 / (1.0 + gain) * disturbance.exp()
    }
}

impl Lab for Machine {
    async fn launch(
        &mut self,
        arm: &TreeId,
        phase: Phase,
        _: u32,
    ) -> Result<Result<Observed, Failure>> {
        if phase == Phase::Timed {
            self.timed_launches += 1;
        }

        let reading = Reading {
            metrics: [(Metric::TtftMeanMs, self.measure_ttft_ms(arm))].into(),
            ..Reading::default()
        };
        let round = Round {
            reading,
            wall_s: 1.0,
            power_w: None,
        };
        Ok(Ok(Observed {
            rounds: vec![round],
            ..Observed::default()
        }))
    }

    async fn reject(&mut self, _: &TreeId, failure: &Failure) -> Result<()> {
        panic!("no simulated launch fails: {failure:?}")
    }

    async fn settle(&mut self, _: &TreeId, status: Status, _: Option<&Failure>) -> Result<()> {
        assert_eq!(status, Status::Success);
        Ok(())
    }
}

/// What happened in one sitting.
struct Counts {
    passes: usize,
    timed_launches: usize,
    /// The samples whose interval holds their true speedup.
    covered: usize,
}

/// Averages over all the sittings of a scenario.
#[derive(Default)]
struct Figures {
    /// The share of the samples that pass.
    passes: f64,
    /// The share of the sittings in which some sample passes.
    any_passes: f64,
    /// The timed launches for each sample, references included.
    launches: f64,
    /// The share of the samples whose interval holds their true speedup.
    covered: f64,
}

fn simulate(tails: Tails, human_gain: f64, sample_gain: f64) -> Figures {
    let scenario = Scenario {
        tails,
        human_gain,
        sample_gain,
    };
    let sittings = match env::var("EVALK_SITTINGS") {
        Ok(count) => count.parse().unwrap(),
        Err(_) => DEFAULT_SITTINGS,
    };
    let empty_sitting = Sitting {
        task: TASK.parse().unwrap(),
        parent: TreeId("parent".into()),
        human: TreeId("human".into()),
        max_launches: 6,
        arms: BTreeMap::new(),
    };

    let sample_weight = 1.0 / (sittings as f64 * SAMPLES as f64);
    let mut figures = Figures::default();
    for seed in 0..sittings {
        let counts = simulate_sitting(scenario, empty_sitting.clone(), seed);
        figures.passes += counts.passes as f64 * sample_weight;
        figures.launches += counts.timed_launches as f64 * sample_weight;
        figures.covered += counts.covered as f64 * sample_weight;
        if counts.passes > 0 {
            figures.any_passes += 1.0 / sittings as f64;
        }
    }

    print_table_row(scenario, &figures);
    figures
}

fn simulate_sitting(scenario: Scenario, empty_sitting: Sitting, seed: u64) -> Counts {
    let samples: Vec<_> = (0..SAMPLES)
        .map(|index| TreeId(index.to_string()))
        .collect();

    // The machine's seed differs from the scheduler's, so that the noise is unrelated to the order.
    let mut machine = Machine::new(scenario, !seed);
    let scheduler = Scheduler::new(
        &mut machine,
        empty_sitting,
        samples.clone(),
        Rule::DEFAULT,
        seed,
    );
    let conclusion = scheduler.run().now_or_never().expect("no launch waits");
    let sitting = conclusion.unwrap().sitting;

    let judge = Judge::new(&sitting, Rule::DEFAULT);
    let true_speedup = 1.0 + scenario.sample_gain;
    let mut counts = Counts {
        passes: 0,
        timed_launches: machine.timed_launches,
        covered: 0,
    };
    for sample in &samples {
        let judgement = judge.judge(sample);
        if judgement.reason.verdict() == Verdict::Pass {
            counts.passes += 1;
        }
        if let Some(speedup) = judgement.over_parent
            && let Some((low, high)) = speedup.interval
            && (low..=high).contains(&true_speedup)
        {
            counts.covered += 1;
        }
    }
    counts
}

fn print_table_row(scenario: Scenario, figures: &Figures) {
    println!(
        "| {:?} | {:.0}% | {:.0}% | {:.2}% | {:.1}% | {:.2} | {:.1}% |",
        scenario.tails,
        100.0 * scenario.human_gain,
        100.0 * scenario.sample_gain,
        100.0 * figures.passes,
        100.0 * figures.any_passes,
        figures.launches,
        100.0 * figures.covered,
    );
}

#[test]
fn a_patch_that_does_nothing_seldom_passes() {
    for human_gain in [0.0, 0.03, 0.1] {
        let figures = simulate(Tails::Normal, human_gain, 0.0);
        assert!(figures.passes <= 0.01);
        assert!(figures.any_passes <= 0.05);
        assert!(figures.covered >= 0.93);
    }
}

#[test]
fn a_patch_as_good_as_the_humans_passes_in_few_launches() {
    let figures = simulate(Tails::Normal, 0.1, 0.1);
    assert!(figures.passes >= 0.95);
    assert!(figures.launches <= 3.5);
    assert!(figures.covered >= 0.93);
    assert!(simulate(Tails::Normal, 0.03, 0.03).covered >= 0.93);
}

#[test]
fn heavy_tails_do_not_break_the_rule() {
    for human_gain in [0.0, 0.03, 0.1] {
        assert!(simulate(Tails::Heavy, human_gain, 0.0).passes <= 0.02);
    }
    assert!(simulate(Tails::Heavy, 0.1, 0.1).passes >= 0.9);
}
