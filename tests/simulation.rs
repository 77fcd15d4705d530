//! How often the real scheduler and verdict code are right, on simulated launches. docs/method.md quotes the figures:
//!
//! ```text
//! EVALK_SITTINGS=20000 cargo test --release --test simulation -- --nocapture --test-threads=1
//! ```

use std::collections::{BTreeMap, BTreeSet};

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
const NOISE: f64 = 0.02;
/// At each launch the machine's speed takes a random step, and falls a little: about 4% over a sitting.
const WANDER: f64 = 0.003;
const TREND: f64 = 0.001;
const COLD_FIRST_LAUNCH: f64 = 0.5;

#[derive(Clone, Copy, Debug)]
enum Tails {
    Normal,
    /// Student's t with three degrees of freedom, scaled to the same variance.
    Heavy,
}

struct Machine {
    random: StdRng,
    tails: Tails,
    human_gain: f64,
    sample_gain: f64,
    drift: f64,
    warm: BTreeSet<TreeId>,
    timed_launches: usize,
}

impl Machine {
    fn normal(&mut self) -> f64 {
        Normal::standard().inverse_cdf(self.random.random_range(f64::EPSILON..1.0))
    }

    fn noise(&mut self) -> f64 {
        match self.tails {
            Tails::Normal => self.normal(),
            Tails::Heavy => {
                self.normal() / (0..3).map(|_| self.normal().powi(2)).sum::<f64>().sqrt()
            }
        }
    }
}

impl Lab for Machine {
    async fn launch(
        &mut self,
        arm: &TreeId,
        phase: Phase,
        _: u32,
    ) -> Result<Result<Observed, Failure>> {
        self.timed_launches += usize::from(phase == Phase::Timed);
        self.drift += TREND + WANDER * self.normal();
        let cold = if self.warm.insert(arm.clone()) {
            COLD_FIRST_LAUNCH
        } else {
            0.0
        };
        let gain = match arm.0.as_str() {
            "parent" => 0.0,
            "human" => self.human_gain,
            _ => self.sample_gain,
        };
        let ttft = 100.0 / (1.0 + gain) * (self.drift + cold + NOISE * self.noise()).exp();
        let reading = Reading {
            metrics: [(Metric::TtftMeanMs, ttft)].into(),
            ..Reading::default()
        };
        Ok(Ok(Observed {
            rounds: vec![Round {
                reading,
                wall_s: 1.0,
                power_w: None,
            }],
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

/// Shares of the samples, but for `any_passes`, which is of the sittings.
#[derive(Default)]
struct Figures {
    passes: f64,
    any_passes: f64,
    launches: f64,
    covered: f64,
}

fn simulate(tails: Tails, human_gain: f64, sample_gain: f64) -> Figures {
    let sittings = std::env::var("EVALK_SITTINGS").map_or(300, |count| count.parse().unwrap());
    let task = "id = 't'\nrepo = 'r'\nparent_commit = 'a'\nhuman_commit = 'b'\n[server]\ncommand = 's'\n\
                [[workload]]\nname = 'w'\nkind = 'serving'\ncommand = 'bench'";
    let (parent, human) = (TreeId("parent".into()), TreeId("human".into()));
    let empty = Sitting {
        task: task.parse().unwrap(),
        parent,
        human,
        max_launches: 6,
        arms: BTreeMap::new(),
    };
    let samples: Vec<_> = (0..SAMPLES)
        .map(|index| TreeId(index.to_string()))
        .collect();
    let each = 1.0 / (sittings as f64 * SAMPLES as f64);
    let mut figures = Figures::default();
    for seed in 0..sittings {
        let random = StdRng::seed_from_u64(!seed);
        let mut machine = Machine {
            random,
            tails,
            human_gain,
            sample_gain,
            drift: 0.0,
            warm: BTreeSet::new(),
            timed_launches: 0,
        };
        let scheduler = Scheduler::new(
            &mut machine,
            empty.clone(),
            samples.clone(),
            Rule::DEFAULT,
            seed,
        );
        let sitting = scheduler.run().now_or_never().unwrap().unwrap().sitting;
        let judge = Judge::new(&sitting, Rule::DEFAULT);
        let judgements: Vec<_> = samples.iter().map(|arm| judge.judge(arm)).collect();
        let passes = judgements
            .iter()
            .filter(|judgement| judgement.reason.verdict() == Verdict::Pass)
            .count();
        let intervals = judgements
            .iter()
            .filter_map(|judgement| judgement.over_parent?.interval);
        figures.passes += passes as f64 * each;
        figures.any_passes += f64::from(passes > 0) / sittings as f64;
        figures.launches += machine.timed_launches as f64 * each;
        figures.covered += intervals
            .filter(|(low, high)| (*low..=*high).contains(&(1.0 + sample_gain)))
            .count() as f64
            * each;
    }
    let Figures {
        passes,
        any_passes,
        launches,
        covered,
    } = figures;
    let [human, sample, passes, any_passes, covered] =
        [human_gain, sample_gain, passes, any_passes, covered].map(|share| 100.0 * share);
    println!(
        "| {tails:?} | {human:.0}% | {sample:.0}% | {passes:.2}% | {any_passes:.1}% | {launches:.2} | {covered:.1}% |"
    );
    figures
}

#[test]
fn a_patch_that_does_nothing_seldom_passes() {
    for human_gain in [0.0, 0.03, 0.1] {
        let figures = simulate(Tails::Normal, human_gain, 0.0);
        assert!(figures.passes <= 0.01 && figures.any_passes <= 0.05 && figures.covered >= 0.93);
    }
}

#[test]
fn a_patch_as_good_as_the_humans_passes_in_few_launches() {
    let figures = simulate(Tails::Normal, 0.1, 0.1);
    assert!(figures.passes >= 0.95 && figures.launches <= 3.5 && figures.covered >= 0.93);
    assert!(simulate(Tails::Normal, 0.03, 0.03).covered >= 0.93);
}

#[test]
fn heavy_tails_do_not_break_the_rule() {
    for human_gain in [0.0, 0.03, 0.1] {
        assert!(simulate(Tails::Heavy, human_gain, 0.0).passes <= 0.02);
    }
    assert!(simulate(Tails::Heavy, 0.1, 0.1).passes >= 0.9);
}
