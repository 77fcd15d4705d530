//! A sample's verdict in one plain sentence.

use super::Row;
use super::table::speedup;
use crate::analysis::verdict::Reason;
use crate::foundation::outcome::Status;
use crate::trees::reach::Reach;

impl Row {
    pub fn sentence(&self) -> String {
        let speed = format!(
            "{} the parent's speed",
            speedup(self.speedup, self.speedup_low.zip(self.speedup_high))
        );
        let share = format!(
            "{:.0}% of the human's",
            100.0 * self.speedup_over_human.unwrap_or(0.0)
        );
        let error = self.error.as_deref().unwrap_or("no cause was recorded");
        let sentence = match self.reason {
            Some(Reason::ReachesHuman) => format!("It passes, at {speed} and {share}"),
            Some(Reason::Incorrect) => {
                let difference = self
                    .error
                    .as_ref()
                    .map(|first| format!(": {first}"))
                    .unwrap_or_default();
                format!(
                    "It fails because its answers differ from the parent's, though it runs at {speed}{difference}"
                )
            }
            Some(Reason::Slower) => format!("It fails because it is slower, at {speed}"),
            Some(Reason::NotFaster) => format!("It fails because it shows no gain, at {speed}"),
            Some(Reason::BelowHuman) => {
                format!("It fails because it reaches only {share} performance, at {speed}")
            }
            Some(Reason::Regression) => {
                format!("It fails because it buys {speed} with a clear loss on another metric")
            }
            Some(Reason::ClockMismatch) => {
                format!("It is undecided because the runner's own clock does not bear out {speed}")
            }
            Some(Reason::TooClose) => {
                format!(
                    "It is undecided because {} launches cannot tell, at {speed} and {share}",
                    self.launches
                )
            }
            Some(Reason::TaskCannotJudge) => {
                format!(
                    "It is undecided, at {speed}, because not even the human's gain shows on this task"
                )
            }
            Some(Reason::HumanFailed) => {
                "It is undecided because the human's own commit fails on this task".into()
            }
            Some(Reason::BenchmarkFailed) => {
                format!("It fails because it breaks the benchmark: {error}")
            }
            Some(Reason::PatchFailed) => format!("It fails because it does not apply: {error}"),
            Some(Reason::EmptyPatch) => format!("It fails because {error}"),
            None if self.status == Status::InfraError => {
                format!("It was not judged, through no fault of its own: {error}")
            }
            None => {
                "It has no verdict because it was imported without runs of the parent and the human"
                    .into()
            }
        };
        let unreached = if self.reach == Some(Reach::NotReached) {
            ", and the workload never ran the code that it changes"
        } else {
            ""
        };
        format!("{}{unreached}.", sentence.trim_end_matches('.'))
    }
}
