//! The guard against a reported time that the runner's clock does not confirm.
//!
//! An offline benchmark shares its process with the patch, which can therefore replace its timer or
//! its output. The runner's wall time is out of the patch's reach, but includes the start-up. So
//! this compares savings over the parent, in which the start-up cancels out. All times are in
//! seconds.

use super::{ALPHA, Finding};
use crate::analysis::verdict::estimate::{Difference, Series};
use crate::analysis::verdict::evidence::{PRIMARY_WORKLOAD, Round, Sitting};
use crate::foundation::command_line::CommandLine;
use crate::foundation::metric::Metric;
use crate::input::task::Workload;
use crate::trees::git::TreeId;

/// The share of a reported saving that must show in the wall time. An honest saving shows in full
/// and an invented one not at all, so the line is drawn halfway.
const REQUIRED_SHARE: f64 = 0.5;

/// A reported time may be this many times the wall time. It can be derived from a rate, and the
/// tools round their rates.
const ROUNDING_ALLOWANCE: f64 = 1.1;

/// Finds whether an arm reported more time than it took, or a saving that the wall time lacks.
pub fn find_clock_mismatch(arm: &TreeId, clock: Option<&Clock>) -> Finding {
    let Some(clock) = clock else {
        return Finding::Nothing;
    };
    if clock.reports_more_than_it_took(arm) {
        return Finding::Clear;
    }
    let Some(Saving { required, surplus }) = clock.saving(arm) else {
        return Finding::Nothing;
    };
    if surplus.mean >= 0.0 {
        return Finding::Nothing;
    }

    if surplus.upper_bound(ALPHA) < 0.0 {
        Finding::Clear
    } else if required > 2.0 * surplus.standard_error {
        // A saving this far above the noise would seldom be missed if it were real.
        Finding::Likely
    } else {
        Finding::Suspected
    }
}

/// The primary workload's reported times, set against its wall times.
pub struct Clock<'s> {
    sitting: &'s Sitting,
    work: Work,
    /// The reported time, scaled to the part that must show in the wall time.
    required: Series<'s>,
    /// `required` minus the wall time. It falls when a reported saving does not show.
    required_minus_wall: Series<'s>,
}

/// An arm's saving of time over the parent.
struct Saving {
    /// How much the wall time must fall, given what the arm reported.
    required: f64,
    /// How much further than that it fell. Below 0, the reported saving does not show.
    surplus: Difference,
}

impl<'s> Clock<'s> {
    /// `None` if there is nothing to check, or if the parent or the human fails the check, which
    /// shows that it does not suit the tool.
    pub fn fit(sitting: &'s Sitting) -> Option<Self> {
        let work = match sitting.task.primary_workload() {
            Workload::Offline(benchmark) => Work::of_command(benchmark.command),
            // These are timed outside the patch's process.
            Workload::Client(_) | Workload::Probe(_) | Workload::Script(_) => return None,
        };

        let scale = REQUIRED_SHARE * repeats(sitting, work)?;
        let required = Series::new(sitting, PRIMARY_WORKLOAD, |round| {
            Some(scale * work.reported_s(round)?)
        });
        let required_minus_wall = Series::new(sitting, PRIMARY_WORKLOAD, |round| {
            Some(scale * work.reported_s(round)? - round.wall_s)
        });
        let clock = Self {
            sitting,
            work,
            required,
            required_minus_wall,
        };

        if clock.confirms(&sitting.parent) && clock.confirms(&sitting.human) {
            Some(clock)
        } else {
            None
        }
    }

    fn confirms(&self, arm: &TreeId) -> bool {
        if self.reports_more_than_it_took(arm) {
            return false;
        }
        match self.saving(arm) {
            Some(saving) => saving.surplus.mean >= 0.0,
            None => true,
        }
    }

    fn reports_more_than_it_took(&self, arm: &TreeId) -> bool {
        for round in self.sitting.primary_rounds(arm) {
            if let Some(reported_s) = self.work.reported_s(round)
                && reported_s > round.wall_s * ROUNDING_ALLOWANCE
            {
                return true;
            }
        }
        false
    }

    /// `None` if the arm reports no saving that could show through the wall time's noise.
    fn saving(&self, arm: &TreeId) -> Option<Saving> {
        let parent = &self.sitting.parent;
        let required = self.required.difference(parent, arm)?.mean;
        let surplus = self.required_minus_wall.difference(arm, parent)?;
        if required > surplus.standard_error {
            Some(Saving { required, surplus })
        } else {
            None
        }
    }
}

/// A cautious estimate of how many times a round does the work whose time it reports.
///
/// A command need not say so, but the human's commit shows it: its saving in wall time is that many
/// times its reported saving. `None` if the parent reports no time.
fn repeats(sitting: &Sitting, work: Work) -> Option<f64> {
    let Sitting { parent, human, .. } = sitting;
    let reported = Series::new(sitting, PRIMARY_WORKLOAD, |round| work.reported_s(round));
    let wall = Series::new(sitting, PRIMARY_WORKLOAD, |round| Some(round.wall_s));

    let mut repeats = 1.0;
    if let Some(wall_saving) = wall.difference(parent, human)
        && let Some(reported_saving) = reported.difference(parent, human)
        && reported_saving.lower_bound(ALPHA) > 0.0
    {
        repeats = (wall_saving.mean - wall_saving.standard_error) / reported_saving.mean;
    }

    let most_that_fit_in_a_round = wall.mean(parent)? / reported.mean(parent)?;
    Some(repeats.min(most_that_fit_in_a_round).max(1.0))
}

/// How much work a command asks for. Each count is 1 if the command does not give it.
#[derive(Clone, Copy)]
struct Work {
    iterations: f64,
    prompts: f64,
}

impl Work {
    fn of_command(command: &str) -> Self {
        let command = CommandLine::new(command);
        Self {
            iterations: number_of(&command, "--num-iters").unwrap_or(1.0),
            prompts: number_of(&command, "--num-pro|mpts").unwrap_or(1.0),
        }
    }

    /// The least time that a round must have taken, if what it reported is true.
    fn reported_s(self, round: &Round) -> Option<f64> {
        if let Some(elapsed_s) = round.metric(Metric::ElapsedTimeS) {
            return Some(elapsed_s);
        }
        if let Some(latency_ms) = round.metric(Metric::LatencyAvgMs) {
            return Some(latency_ms / 1000.0 * self.iterations);
        }
        if let Some(tokens) = &round.reading.generated_tokens
            && let Some(tokens_per_s) = round.metric(Metric::OutputTokenThroughputTokS)
        {
            return Some(tokens.value as f64 / tokens_per_s);
        }
        let requests_per_s = round.metric(Metric::RequestThroughputReqS)?;
        Some(self.prompts / requests_per_s)
    }
}

fn number_of(command: &CommandLine, option: &str) -> Option<f64> {
    command.value(option)?.parse().ok()
}
