//! Reasons not to believe a gain: it was bought with a loss elsewhere, or the runner's clock did not see it.

use super::estimate::{Difference, Series};
use super::evidence::{Round, Sitting};
use crate::foundation::command_line::CommandLine;
use crate::foundation::metric::Metric;
use crate::input::task::WorkloadEntry;
use crate::trees::git::TreeId;

/// The chance that one guard wrongly objects at one look.
const ALPHA: f64 = 0.01;
/// How much of a reported saving must show on the runner's clock. Half is as far from honest as from invented.
const SHARE_ON_THE_CLOCK: f64 = 0.5;
/// The tools round their rates, from which a duration is worked out.
const ROUNDING: f64 = 1.1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Finding {
    Nothing,
    /// Worth another launch.
    Suspected,
    /// Worth another launch, and enough to withhold a pass if there is none.
    Likely,
    Clear,
}

impl Finding {
    fn that_it_is_below(difference: Option<Difference>, limit: f64) -> Self {
        match difference {
            Some(found) if found.mean >= limit => Self::Nothing,
            Some(found) if found.high(ALPHA) < limit => Self::Clear,
            Some(found) if found.mean + found.standard_error < limit => Self::Suspected,
            _ => Self::Nothing,
        }
    }
}

/// Every metric of every workload, but the primary one.
pub struct OtherMetrics<'s>(Vec<Series<'s>>);

impl<'s> OtherMetrics<'s> {
    pub fn new(sitting: &'s Sitting) -> Self {
        let rounds = sitting
            .of(&sitting.parent)
            .timed
            .values()
            .next()
            .into_iter()
            .flatten();
        let all = rounds.enumerate().flat_map(|(at, round)| {
            round
                .reading
                .metrics
                .keys()
                .map(move |metric| (at, *metric))
        });
        let others = all.filter(|figure| *figure != (0, sitting.task.primary().metric()));
        Self(
            others
                .map(|(workload, metric)| performance(sitting, workload, metric))
                .collect(),
        )
    }

    /// A trade that the human made too is no regression.
    pub fn regression(&self, sitting: &Sitting, arm: &TreeId, allowed_loss: f64) -> Finding {
        let loses_to = |series: &Series, to| {
            Finding::that_it_is_below(series.difference(arm, to), (1.0 - allowed_loss).ln())
        };
        let findings = self
            .0
            .iter()
            .map(|series| loses_to(series, &sitting.parent).min(loses_to(series, &sitting.human)));
        findings.max().unwrap_or(Finding::Nothing)
    }
}

pub fn performance(sitting: &Sitting, workload: usize, metric: Metric) -> Series<'_> {
    Series::new(sitting, workload, |round| {
        Some(metric.log_performance(*round.reading.metrics.get(&metric)?))
    })
}

/// An offline benchmark shares its process with the patch, which can therefore replace its timer or its output.
pub struct Clock<'s> {
    /// The part of the reported time that must show on the runner's clock.
    due: Series<'s>,
    /// That, less the wall time. It falls when a reported saving does not show.
    borne_out: Series<'s>,
}

impl<'s> Clock<'s> {
    /// `None` where there is nothing to check, or where the references show that the check does not fit the tool.
    pub fn new(sitting: &'s Sitting) -> Option<Self> {
        let Sitting {
            parent,
            human,
            task,
            ..
        } = sitting;
        let workload = Some(task.primary())
            .filter(|workload| !task.is_served(workload) && !workload.is_script())?;
        let reported = Series::new(sitting, 0, |round| reported_s(workload, round));
        let wall = Series::new(sitting, 0, |round| Some(round.wall_s));
        // A command need not say how often it repeats what it reports on, but the human's saving on both clocks does.
        let repeats = match (
            wall.difference(parent, human),
            reported.difference(parent, human),
        ) {
            (Some(wall), Some(reported)) if reported.low(ALPHA) > 0.0 => {
                (wall.mean - wall.standard_error) / reported.mean
            }
            _ => 1.0,
        };
        let weight = SHARE_ON_THE_CLOCK
            * repeats
                .min(wall.mean(parent)? / reported.mean(parent)?)
                .max(1.0);
        let due = |round: &Round| Some(weight * reported_s(workload, round)?);
        let borne_out = Series::new(sitting, 0, |round| Some(due(round)? - round.wall_s));
        let clock = Self {
            due: Series::new(sitting, 0, due),
            borne_out,
        };
        let fits = |arm| {
            !outlasts_its_round(sitting, arm)
                && clock
                    .balance(sitting, arm)
                    .is_none_or(|found| found.mean >= 0.0)
        };
        (fits(parent) && fits(human)).then_some(clock)
    }

    pub fn mismatch(&self, sitting: &Sitting, arm: &TreeId) -> Finding {
        let is_plain =
            |balance: Difference| self.saving(sitting, arm) > Some(2.0 * balance.standard_error);
        match self
            .balance(sitting, arm)
            .filter(|balance| balance.mean < 0.0)
        {
            _ if outlasts_its_round(sitting, arm) => Finding::Clear,
            None => Finding::Nothing,
            Some(balance) if balance.high(ALPHA) < 0.0 => Finding::Clear,
            Some(balance) if is_plain(balance) => Finding::Likely,
            Some(_) => Finding::Suspected,
        }
    }

    fn saving(&self, sitting: &Sitting, arm: &TreeId) -> Option<f64> {
        Some(self.due.difference(&sitting.parent, arm)?.mean)
    }

    /// Below 0 if the reported saving does not show. `None` if it is too small to show through the wall time's noise.
    fn balance(&self, sitting: &Sitting, arm: &TreeId) -> Option<Difference> {
        let saving = self.saving(sitting, arm)?;
        self.borne_out
            .difference(arm, &sitting.parent)
            .filter(|balance| saving > balance.standard_error)
    }
}

/// Whether a round reported more time than it took.
fn outlasts_its_round(sitting: &Sitting, arm: &TreeId) -> bool {
    sitting.primary_rounds(arm).any(|round| {
        reported_s(sitting.task.primary(), round).is_some_and(|time| time > round.wall_s * ROUNDING)
    })
}

/// The least time that a round must have taken if what it reported is true.
fn reported_s(workload: &WorkloadEntry, round: &Round) -> Option<f64> {
    let command = CommandLine::new(&workload.command);
    let option = |name| command.value(name)?.parse::<f64>().ok();
    let metric = |metric| round.reading.metrics.get(&metric).copied();
    let tokens = round
        .reading
        .generated_tokens
        .as_ref()
        .map(|tokens| tokens.value as f64);
    let from_latency =
        || Some(metric(Metric::LatencyAvgMs)? / 1000.0 * option("--num-iters").unwrap_or(1.0));
    let from_tokens = || Some(tokens? / metric(Metric::OutputTokenThroughputTokS)?);
    let from_requests =
        || Some(option("--num-pro|mpts").unwrap_or(1.0) / metric(Metric::RequestThroughputReqS)?);
    metric(Metric::ElapsedTimeS)
        .or_else(from_latency)
        .or_else(from_tokens)
        .or_else(from_requests)
}
