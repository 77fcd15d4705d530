//! A comparison as text: the answer, the scores, and the tasks on which the agents differ.

use std::fmt::{self, Display, Formatter};

use super::randomisation::smallest_p_value;
use super::{Comparison, PairedTask, SIGNIFICANCE};
use crate::results::report::table::{columns, percent};

impl Display for Comparison {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} (p = {:.3}).", self.answer(), self.p_value)?;
        writeln!(f, "{}.", self.scores())?;

        let differing: Vec<_> = self
            .tasks
            .iter()
            .filter(|task| task.pass_at_k[0] != task.pass_at_k[1])
            .collect();
        if smallest_p_value(differing.len()) >= SIGNIFICANCE {
            writeln!(
                f,
                "Their scores differ on {} task(s), and it takes 6 for any difference to show.",
                differing.len()
            )?;
        }
        if !differing.is_empty() {
            write!(f, "\n{}", self.table(&differing))?;
        }
        Ok(())
    }
}

impl Comparison {
    fn answer(&self) -> String {
        let [first, second] = &self.agents;
        if !self.differ {
            format!("{first} and {second} are not shown to differ")
        } else if self.difference > 0.0 {
            format!("{first} does better than {second}")
        } else {
            format!("{second} does better than {first}")
        }
    }

    fn scores(&self) -> String {
        let k = self.k;
        let task_count = self.tasks.len();
        let first = percent(Some(&self.pass_at_k[0]));
        let second = percent(Some(&self.pass_at_k[1]));
        let points = 100.0 * self.difference;

        let mut text = format!(
            "pass@{k} on {task_count} common task(s): {first} against {second}, {points:+.1} points"
        );
        if let Some((low, high)) = self.interval {
            text += &format!(" (95%: {:+.1} to {:+.1})", 100.0 * low, 100.0 * high);
        }
        text
    }

    fn table(&self, tasks: &[&PairedTask]) -> String {
        let [first, second] = &self.agents;
        let header = ["task".into(), first.to_string(), second.to_string()];
        let lines = tasks.iter().map(|task| {
            vec![
                task.task_id.clone(),
                percent(Some(&task.pass_at_k[0])),
                percent(Some(&task.pass_at_k[1])),
            ]
        });
        columns(header, lines)
    }
}
