//! The pass rule.
//!
//! The scheduler asks the [`Judge`] what to launch next, and the report asks it for verdicts, so
//! the two cannot disagree. The scheduler asks after every block. Each such *look* is a chance of a
//! false pass, which makes this a sequential test.
//!
//! A *gain* is a difference in log performance from the parent, and a *share* is one from the
//! human. Their exponentials are speedups.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use statrs::distribution::{ContinuousCDF, Normal};

use super::estimate::{Difference, Series};
use super::evidence::{PRIMARY_WORKLOAD, Sitting};
use super::guards::{Finding, Guards};
use super::{Reason, Rule};
use crate::foundation::outcome::Caveat;
use crate::trees::git::TreeId;

/// The fewest launches on which a sample can pass, or fail on speed. One alone may have been
/// disturbed.
pub const MIN_LAUNCHES: usize = 2;

/// The level of the one-sided t-test that fails a sample as short of the human: the chance, at one
/// look, of failing a sample that lies exactly on the threshold.
const SHORTFALL_ALPHA: f64 = 0.05;

/// The statistical power that [`Judge::launches_needed`] aims for.
const POWER: f64 = 0.8;

/// A gain must be over this to look like one. On a task where the human's own gain does not show, a
/// sample with less gets no more launches.
const SMALLEST_GAIN: f64 = 0.01;

/// A gain by the human that is this large will almost surely show. Samples do not wait for it to,
/// because that would cost another block.
const OBVIOUS_GAIN: f64 = 0.2;

/// An arm that does not even look faster after this many blocks is given up.
const BLOCKS_BEFORE_GIVING_UP: usize = 3;

/// A speedup over the human is far above it if it passes the square of the human's own speedup,
/// held within these bounds.
const FAR_ABOVE: RangeInclusive<f64> = 1.5..=4.0;

/// What the launches so far say about one sample.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Judgement {
    pub reason: Reason,
    pub over_parent: Option<Speedup>,
    /// The estimated speedup over the human, if the human's commit ran and is correct.
    pub over_human: Option<f64>,
    pub next: Next,
}

/// A ratio of performance. Above 1 is better.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Speedup {
    /// The geometric mean of the ratios in the blocks that both arms were in.
    pub estimate: f64,
    /// Student's t interval, with a Bonferroni correction for the looks, so that stopping early
    /// does not spoil it. `None` while the noise is unknown.
    pub interval: Option<(f64, f64)>,
}

/// What could still change a verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    Nothing,
    /// Another launch of the sample.
    Launch,
    /// More launches of the parent and the human, which may yet show that the task can judge.
    References,
}

/// Applies a [`Rule`] to the launches that a sitting has so far.
pub struct Judge<'s> {
    sitting: &'s Sitting,
    rule: Rule,
    /// The log performance on the primary workload's metric.
    primary: Series<'s>,
    /// The chance of a false pass at one look.
    alpha: f64,
    task_can_judge: bool,
    /// Fitted when the first sample is about to pass, since most never are.
    guards: OnceCell<Guards<'s>>,
}

impl<'s> Judge<'s> {
    pub fn new(sitting: &'s Sitting, rule: Rule) -> Self {
        let metric = sitting.task.primary().metric();
        let mut judge = Self {
            sitting,
            rule,
            primary: Series::log_performance(sitting, PRIMARY_WORKLOAD, metric),
            alpha: alpha_per_look(rule.false_pass_rate, sitting.max_launches),
            task_can_judge: false,
            guards: OnceCell::new(),
        };
        if let Some(human_gain) = judge.human_gain() {
            judge.task_can_judge = judge.is_shown_faster(human_gain);
        }
        judge
    }

    /// Whether the human's commit is correct and shown to be faster than the parent.
    pub fn task_can_judge(&self) -> bool {
        self.task_can_judge
    }

    /// The relative standard deviation of one launch.
    pub fn noise(&self) -> Option<f64> {
        self.primary.noise()
    }

    /// An arm's speedup over the parent. `None` if they share no block.
    pub fn speedup(&self, arm: &TreeId) -> Option<Speedup> {
        let gain = self.gain(arm)?;
        let interval = if self.noise().is_some() {
            let low = gain.lower_bound(self.alpha).exp();
            let high = gain.upper_bound(self.alpha).exp();
            Some((low, high))
        } else {
            None
        };
        Some(Speedup {
            estimate: gain.mean.exp(),
            interval,
        })
    }

    /// The number of launches after which a gain like the human's is shown four times out of five.
    ///
    /// This is the sample size of a one-sided two-sample z-test, which takes the noise as known:
    /// `2 * ((z(1 - alpha) + z(power)) * noise / gain)^2`.
    pub fn launches_needed(&self) -> Option<usize> {
        let gain = self.human_gain().filter(|gain| gain.mean > 0.0)?;
        let noise = self.noise()?;

        let z_alpha = Normal::standard().inverse_cdf(1.0 - self.alpha);
        let z_power = Normal::standard().inverse_cdf(POWER);
        let launches = 2.0 * ((z_alpha + z_power) * noise / gain.mean).powi(2);
        Some((launches.ceil() as usize).max(MIN_LAUNCHES))
    }

    /// Whether more launches of the references alone may still show the human's gain.
    pub fn human_gain_may_show(&self) -> bool {
        if self.task_can_judge {
            return false;
        }
        let Some(gain) = self.human_gain() else {
            return false;
        };
        let is_promising = gain.blocks < BLOCKS_BEFORE_GIVING_UP || gain.mean > gain.standard_error;
        is_promising && self.allows_more_than(gain.blocks)
    }

    /// The caveats that were stored with the sitting, and those that its launches now show.
    pub(crate) fn caveats(&self, mut stored: BTreeSet<Caveat>) -> BTreeSet<Caveat> {
        if stored.contains(&Caveat::SameProcess) && !self.guards().checks_clock() {
            stored.insert(Caveat::ClockUnchecked);
        }
        stored
    }

    /// Such a gain may be real, but is a reason to read the patch.
    pub(crate) fn is_far_above_human(&self, arm: &TreeId) -> bool {
        let (Some(share), Some(humans)) = (self.share_of_human(arm), self.human_gain()) else {
            return false;
        };
        let bar = (2.0 * humans.mean).clamp(FAR_ABOVE.start().ln(), FAR_ABOVE.end().ln());
        share.mean > bar
    }

    pub fn judge(&self, arm: &TreeId) -> Judgement {
        let share = self.share_of_human(arm);
        let (reason, mut next) = self.decide(arm, share);

        let launches = self.sitting.of(arm).timed.len();
        if !self.allows_more_than(launches) {
            next = Next::Nothing;
        }

        Judgement {
            reason,
            over_parent: self.speedup(arm),
            over_human: share.map(|share| share.mean.exp()),
            next,
        }
    }

    /// The rule itself. The first case that applies decides.
    fn decide(&self, arm: &TreeId, share: Option<Difference>) -> (Reason, Next) {
        let Some(gain) = self.gain(arm) else {
            return (Reason::TooClose, Next::Launch);
        };
        if !self.sitting.is_correct(arm) {
            return (self.reason_for_wrong_answer(), Next::Nothing);
        }
        let Some(share) = share else {
            return (Reason::HumanFailed, Next::Nothing);
        };

        if self.is_shown_slower(gain) {
            return (Reason::Slower, Next::Nothing);
        }

        let is_faster = self.is_shown_faster(gain);
        if is_repeated(gain) && self.is_shown_short_of_human(share) {
            let reason = if is_faster || looks_faster(gain) {
                Reason::BelowHuman
            } else {
                Reason::NotFaster
            };
            return (reason, Next::Nothing);
        }

        if is_faster && share.mean >= self.share_threshold() {
            return self.confirm_pass(arm, share);
        }

        if !self.task_can_judge && !is_faster {
            let next = self.next_while_task_cannot_judge(gain);
            return (Reason::TaskCannotJudge, next);
        }

        let is_hopeless = gain.blocks >= BLOCKS_BEFORE_GIVING_UP && gain.mean <= 0.0;
        if is_hopeless {
            (Reason::TooClose, Next::Nothing)
        } else {
            (Reason::TooClose, Next::Launch)
        }
    }

    /// A check that the human's commit fails too says nothing about the sample.
    fn reason_for_wrong_answer(&self) -> Reason {
        let human = &self.sitting.human;
        let human_answered = self.sitting.of(human).answer.is_some();
        if human_answered && !self.sitting.is_correct(human) {
            Reason::HumanFailed
        } else {
            Reason::Incorrect
        }
    }

    /// Decides on a sample that passes on the primary metric, by asking the guards.
    fn confirm_pass(&self, arm: &TreeId, share: Difference) -> (Reason, Next) {
        let objection = self.guards().strongest_objection(arm);

        // Stopping as soon as the estimate crosses the threshold would favour the samples that lie
        // just under it. So a pass by less than one standard error gets another launch.
        let is_narrow = share.mean - share.standard_error < self.share_threshold();

        match objection.finding {
            Finding::Clear => (objection.reason, Next::Nothing),
            Finding::Likely => (objection.reason, Next::Launch),
            Finding::Suspected => (Reason::ReachesHuman, Next::Launch),
            Finding::Nothing if is_narrow => (Reason::ReachesHuman, Next::Launch),
            Finding::Nothing => (Reason::ReachesHuman, Next::Nothing),
        }
    }

    fn guards(&self) -> &Guards<'s> {
        self.guards
            .get_or_init(|| Guards::fit(self.sitting, self.rule))
    }

    /// Until the human's gain shows, most samples wait while the references alone are launched.
    fn next_while_task_cannot_judge(&self, gain: Difference) -> Next {
        if looks_faster(gain) {
            return Next::Launch;
        }
        if !is_repeated(gain) && self.human_gain_is_obvious() {
            return Next::Launch;
        }
        Next::References
    }

    fn gain(&self, arm: &TreeId) -> Option<Difference> {
        self.primary.difference(arm, &self.sitting.parent)
    }

    /// `None` if the human's commit has no launch or is not correct.
    fn human_gain(&self) -> Option<Difference> {
        if !self.sitting.is_correct(&self.sitting.human) {
            return None;
        }
        self.gain(&self.sitting.human)
    }

    fn human_gain_is_obvious(&self) -> bool {
        self.human_gain()
            .is_some_and(|gain| gain.mean > OBVIOUS_GAIN)
    }

    /// `None` if the human's commit shares no block with the arm or is not correct.
    fn share_of_human(&self, arm: &TreeId) -> Option<Difference> {
        if !self.sitting.is_correct(&self.sitting.human) {
            return None;
        }
        self.primary.difference(arm, &self.sitting.human)
    }

    /// The share that a sample must reach, on the log scale.
    fn share_threshold(&self) -> f64 {
        self.rule.human_share.ln()
    }

    fn is_shown_faster(&self, gain: Difference) -> bool {
        is_repeated(gain) && gain.mean > 0.0 && gain.lower_bound(self.alpha) > 0.0
    }

    fn is_shown_slower(&self, gain: Difference) -> bool {
        is_repeated(gain) && gain.mean < 0.0 && gain.upper_bound(self.alpha) < 0.0
    }

    fn is_shown_short_of_human(&self, share: Difference) -> bool {
        let threshold = self.share_threshold();
        share.mean < threshold && share.upper_bound(SHORTFALL_ALPHA) < threshold
    }

    fn allows_more_than(&self, launches: usize) -> bool {
        launches < self.sitting.max_launches as usize
    }
}

/// The Bonferroni correction: the false-pass rate, divided equally among the looks at which a
/// sample can pass. There is one for each launch from [`MIN_LAUNCHES`] to `max_launches`.
fn alpha_per_look(false_pass_rate: f64, max_launches: u32) -> f64 {
    let looks = (max_launches as usize + 1).saturating_sub(MIN_LAUNCHES);
    false_pass_rate / looks.max(1) as f64
}

fn is_repeated(gain: Difference) -> bool {
    gain.blocks >= MIN_LAUNCHES
}

/// A sign of a gain, far short of proof: the estimate is over [`SMALLEST_GAIN`] and, once the arm
/// has been repeated and the noise is known, over one standard error.
fn looks_faster(gain: Difference) -> bool {
    if is_repeated(gain) && gain.standard_error.is_finite() {
        gain.mean > SMALLEST_GAIN.max(gain.standard_error)
    } else {
        gain.mean > SMALLEST_GAIN
    }
}
