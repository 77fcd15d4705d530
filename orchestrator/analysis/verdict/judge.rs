//! The pass rule. The scheduler asks it what to launch next and the report asks it for verdicts, so they cannot differ.

use std::cell::OnceCell;

use statrs::distribution::{ContinuousCDF, Normal};

use super::estimate::{Difference, Series};
use super::evidence::Sitting;
use super::guards::{self, Clock, Finding, OtherMetrics};
use super::{Reason, Rule};
use crate::trees::git::TreeId;

/// One launch may have been disturbed, so neither a pass nor a fail on speed rests on fewer than this.
pub const MIN_LAUNCHES: usize = 2;
/// The chance, at one look, of failing a sample that lies just on the human's threshold.
const SHORTFALL_ALPHA: f64 = 0.05;
/// A smaller gain is not followed up on a task where the human's own does not show.
const SMALLEST_GAIN: f64 = 0.01;
/// A human's gain this large is all but sure to show, so no sample waits for it: that would cost another block.
const PLAIN_GAIN: f64 = 0.2;
/// After this many launches, an arm that does not even look faster is given up.
const BLOCKS_BEFORE_GIVING_UP: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Judgement {
    pub reason: Reason,
    pub over_parent: Option<Speedup>,
    pub over_human: Option<f64>,
    pub next: Next,
}

/// Above 1 is better.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Speedup {
    pub estimate: f64,
    /// Holds at every look at once, so stopping early does not spoil it. `None` while the noise is unknown.
    pub interval: Option<(f64, f64)>,
}

/// What could still change a verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    Nothing,
    Launch,
    /// More launches of the parent and the human, which may yet show that the task can judge.
    References,
}

pub struct Judge<'s> {
    sitting: &'s Sitting,
    rule: Rule,
    primary: Series<'s>,
    /// The false-pass rate, shared out over the looks that a sample can have.
    alpha: f64,
    task_can_judge: bool,
    guards: OnceCell<(OtherMetrics<'s>, Option<Clock<'s>>)>,
}

impl<'s> Judge<'s> {
    pub fn new(sitting: &'s Sitting, rule: Rule) -> Self {
        let looks = (sitting.max_launches as usize + 1)
            .saturating_sub(MIN_LAUNCHES)
            .max(1);
        let primary = guards::performance(sitting, 0, sitting.task.primary().metric());
        let alpha = rule.false_pass_rate / looks as f64;
        let mut judge = Self {
            sitting,
            rule,
            primary,
            alpha,
            task_can_judge: false,
            guards: OnceCell::new(),
        };
        judge.task_can_judge = judge.human_gain().is_some_and(|gain| judge.is_shown(gain));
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

    pub fn speedup(&self, arm: &TreeId) -> Option<Speedup> {
        let gain = self.primary.difference(arm, &self.sitting.parent)?;
        let interval = self
            .noise()
            .map(|_| (gain.low(self.alpha).exp(), gain.high(self.alpha).exp()));
        Some(Speedup {
            estimate: gain.mean.exp(),
            interval,
        })
    }

    /// The launches after which a gain like the human's is shown four times out of five, were the noise known.
    pub fn launches_needed(&self) -> Option<usize> {
        let gain = self.human_gain().filter(|gain| gain.mean > 0.0)?;
        let quantile = |chance| Normal::standard().inverse_cdf(chance);
        let launches = 2.0
            * ((quantile(1.0 - self.alpha) + quantile(0.8)) * self.noise()? / gain.mean).powi(2);
        Some((launches.ceil() as usize).max(MIN_LAUNCHES))
    }

    /// Whether more launches of the references alone may still show the human's gain.
    pub fn human_gain_may_show(&self) -> bool {
        let may_show = |gain: Difference| {
            gain.blocks < BLOCKS_BEFORE_GIVING_UP || gain.mean > gain.standard_error
        };
        !self.task_can_judge
            && self
                .human_gain()
                .is_some_and(|gain| self.has_room(gain.blocks) && may_show(gain))
    }

    pub fn judge(&self, arm: &TreeId) -> Judgement {
        let gain = self.primary.difference(arm, &self.sitting.parent);
        let share = self.against_human(arm);
        let (reason, next) = match gain {
            None => (Reason::TooClose, Next::Launch),
            // A check that the human's commit fails too says nothing about the sample.
            Some(_) if !self.sitting.is_correct(arm) => {
                match self.sitting.of(&self.sitting.human).answer {
                    Some(_) if !self.sitting.is_correct(&self.sitting.human) => {
                        (Reason::HumanFailed, Next::Nothing)
                    }
                    _ => (Reason::Incorrect, Next::Nothing),
                }
            }
            Some(gain) => self.weigh(arm, gain, share),
        };
        let has_room = self.has_room(self.sitting.of(arm).timed.len());
        let next = if has_room { next } else { Next::Nothing };
        Judgement {
            reason,
            over_parent: self.speedup(arm),
            over_human: share.map(|share| share.mean.exp()),
            next,
        }
    }

    fn weigh(&self, arm: &TreeId, gain: Difference, share: Option<Difference>) -> (Reason, Next) {
        let Some(share) = share else {
            return (Reason::HumanFailed, Next::Nothing);
        };
        let threshold = self.rule.human_share.ln();
        let (repeated, is_faster) = (gain.blocks >= MIN_LAUNCHES, self.is_shown(gain));
        let noise = if gain.standard_error.is_finite() && repeated {
            gain.standard_error
        } else {
            0.0
        };
        let looks_faster = gain.mean > SMALLEST_GAIN.max(noise);

        if repeated && gain.mean < 0.0 && gain.high(self.alpha) < 0.0 {
            (Reason::Slower, Next::Nothing)
        } else if repeated && share.mean < threshold && share.high(SHORTFALL_ALPHA) < threshold {
            (
                if is_faster || looks_faster {
                    Reason::BelowHuman
                } else {
                    Reason::NotFaster
                },
                Next::Nothing,
            )
        } else if is_faster && share.mean >= threshold {
            // Stopping the moment the estimate crosses the threshold would favour samples that lie just under it.
            self.confirm(arm, share.mean - share.standard_error < threshold)
        } else if !self.task_can_judge && !is_faster {
            let human_gain_is_plain = !repeated
                && self
                    .human_gain()
                    .is_some_and(|human| human.mean > PLAIN_GAIN);
            (
                Reason::TaskCannotJudge,
                if looks_faster || human_gain_is_plain {
                    Next::Launch
                } else {
                    Next::References
                },
            )
        } else {
            (
                Reason::TooClose,
                if gain.blocks >= BLOCKS_BEFORE_GIVING_UP && gain.mean <= 0.0 {
                    Next::Nothing
                } else {
                    Next::Launch
                },
            )
        }
    }

    /// Puts a sample that passes on the primary metric before the guards.
    fn confirm(&self, arm: &TreeId, is_narrow: bool) -> (Reason, Next) {
        let (others, clock) = self
            .guards
            .get_or_init(|| (OtherMetrics::new(self.sitting), Clock::new(self.sitting)));
        let regression = others.regression(self.sitting, arm, self.rule.allowed_loss);
        let mismatch = clock
            .as_ref()
            .map_or(Finding::Nothing, |clock| clock.mismatch(self.sitting, arm));
        match (regression, mismatch) {
            (Finding::Clear, _) => (Reason::Regression, Next::Nothing),
            (_, Finding::Clear) => (Reason::ClockMismatch, Next::Nothing),
            (_, Finding::Likely) => (Reason::ClockMismatch, Next::Launch),
            (Finding::Nothing, Finding::Nothing) if !is_narrow => {
                (Reason::ReachesHuman, Next::Nothing)
            }
            _ => (Reason::ReachesHuman, Next::Launch),
        }
    }

    fn human_gain(&self) -> Option<Difference> {
        let Sitting { human, parent, .. } = self.sitting;
        self.primary
            .difference(human, parent)
            .filter(|_| self.sitting.is_correct(human))
    }

    fn against_human(&self, arm: &TreeId) -> Option<Difference> {
        self.primary
            .difference(arm, &self.sitting.human)
            .filter(|_| self.sitting.is_correct(&self.sitting.human))
    }

    fn is_shown(&self, gain: Difference) -> bool {
        gain.blocks >= MIN_LAUNCHES && gain.mean > 0.0 && gain.low(self.alpha) > 0.0
    }

    fn has_room(&self, launches: usize) -> bool {
        launches < self.sitting.max_launches as usize
    }
}
