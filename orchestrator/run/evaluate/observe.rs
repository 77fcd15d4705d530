//! Takes from a launch's record the parts that the scheduler and the user need.

use std::collections::BTreeMap;

use crate::analysis::schedule::Observed;
use crate::analysis::verdict::{Answer, Round};
use crate::foundation::metric::Metric;
use crate::foundation::outcome::Failure;
use crate::host::executor::protocol::Ending;
use crate::input::task::Task;
use crate::storage::observation::{Launch, Role};

/// The rounds of each workload are combined into one, since the launch is the unit of statistics.
pub fn observe(launch: Launch) -> Result<Observed, Failure> {
    if let Some(failure) = launch.failure {
        return Err(failure);
    }
    let mut rounds_by_workload = BTreeMap::<usize, Vec<Round>>::new();
    let mut answer = None;
    for step in launch.steps {
        if let Some((workload, reading)) = step.round {
            let round = Round {
                reading,
                wall_s: step.finished.elapsed.as_secs_f64(),
                power_w: step.power_w,
            };
            rounds_by_workload.entry(workload).or_default().push(round);
        } else if step.role == Role::Check {
            answer = Some(Answer {
                exited_well: step.finished.ending == Ending::Exited(0),
                output: step.finished.answer.bytes,
            });
        }
    }
    Ok(Observed {
        rounds: rounds_by_workload
            .into_values()
            .map(Round::combine)
            .collect(),
        answer,
        trace: launch.trace,
    })
}

/// The figure of the primary workload's first round, to show as progress.
pub fn primary_figure(launch: &Launch, task: &Task) -> Option<(Metric, f64)> {
    let metric = task.primary().metric();
    for step in &launch.steps {
        if let Some((0, reading)) = &step.round {
            return Some((metric, *reading.metrics.get(&metric)?));
        }
    }
    None
}
