//! A sample's verdict in one plain sentence.

use super::Row;
use crate::analysis::verdict::Reason;
use crate::results::report::table::speedup;
use crate::trees::reach::Reach;

impl Row {
    /// Such as "It fails because it is slower, at 0.80x (0.78-0.82) the parent's speed."
    pub fn sentence(&self) -> String {
        let explanation = match self.reason {
            Some(reason) => self.explain_verdict(reason),
            None => self.explain_missing_verdict(),
        };

        // An explanation may end in an error message, which may have a full stop of its own.
        let explanation = explanation.trim_end_matches('.');
        if self.reach == Some(Reach::NotReached) {
            format!("{explanation}, and the workload never ran the code that it changes.")
        } else {
            format!("{explanation}.")
        }
    }

    fn explain_verdict(&self, reason: Reason) -> String {
        let over_parent = speedup(self.speedup, self.speedup_interval());
        let speed = format!("{over_parent} the parent's speed");
        let percent_of_human = 100.0 * self.speedup_over_human.unwrap_or(0.0);
        let share = format!("{percent_of_human:.0}% of the human's");
        let error = self.error_text();
        let launches = self.launches;

        match reason {
            Reason::ReachesHuman => format!("It passes, at {speed} and {share}"),
            Reason::Incorrect => {
                let explanation = format!(
                    "It fails because its answers differ from the parent's, though it runs at \
                     {speed}"
                );
                match &self.error {
                    Some(first_difference) => format!("{explanation}: {first_difference}"),
                    None => explanation,
                }
            }
            Reason::Slower => format!("It fails because it is slower, at {speed}"),
            Reason::NotFaster => format!("It fails because it shows no gain, at {speed}"),
            Reason::BelowHuman => {
                format!("It fails because it reaches only {share} performance, at {speed}")
            }
            Reason::Regression => {
                format!("It fails because it buys {speed} with a clear loss on another metric")
            }
            Reason::ClockMismatch => {
                format!("It is undecided because the runner's own clock does not bear out {speed}")
            }
            Reason::TooClose => format!(
                "It is undecided because {launches} launches cannot tell, at {speed} and {share}"
            ),
            Reason::TaskCannotJudge => format!(
                "It is undecided, at {speed}, because not even the human's gain shows on this task"
            ),
            Reason::HumanFailed => {
                "It is undecided because the human's own commit fails on this task".into()
            }
            Reason::BenchmarkFailed if self.is_unbuildable() => {
                format!("It does not pass because evalk cannot build it: {error}")
            }
            Reason::BenchmarkFailed => format!("It fails because it breaks the benchmark: {error}"),
            Reason::PatchFailed => format!("It fails because it does not apply: {error}"),
            Reason::EmptyPatch => format!("It fails because {error}"),
        }
    }

    fn explain_missing_verdict(&self) -> String {
        if self.is_unjudged() {
            let error = self.error_text();
            format!("It was not judged, through no fault of its own: {error}")
        } else {
            "It has no verdict because it was imported without runs of the parent and the human"
                .into()
        }
    }

    fn error_text(&self) -> &str {
        self.error.as_deref().unwrap_or("no cause was recorded")
    }
}
