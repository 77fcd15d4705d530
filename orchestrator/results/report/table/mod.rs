//! Rows and reports as tables, in plain text or Markdown. The HTML page shows some of them too.

mod agents;
mod cells;
mod samples;
mod tasks;
mod warnings;

pub(super) use self::agents::{other_scores, quadrants, ranking};
pub(super) use self::cells::yes_or_no;
pub use self::cells::{figure, or_nothing, percent, speedup};
pub use self::samples::samples;
pub use self::warnings::unfinished;
pub(super) use self::warnings::warnings;
pub use super::style::{columns, paragraphs};
use super::{Report, Style};

/// A list of task ids in a note is cut off at this many characters.
const TASK_LIST_WIDTH: usize = 2000;

/// The whole report: the agents' scores, a line for each task, and the warnings.
pub fn report(report: &Report, style: Style) -> String {
    if report.agents.is_empty() {
        return "There are no results yet. `evalk demo` or `evalk run` makes some.\n".into();
    }

    let opening = format!(
        "{} of {} task(s) can judge: the human's commit is correct and shown to be faster than the \
         parent.\n",
        report.tasks_that_can_judge, report.task_count
    );
    paragraphs([
        opening,
        leaderboard(report, style),
        style.section(other_scores(report)),
        style.section(quadrants(report)),
        tasks::table(report, style),
        style.notes(warnings(report)),
    ])
}

/// The table of pass@k alone, with its notes.
pub fn leaderboard(report: &Report, style: Style) -> String {
    style.section(ranking(report))
}
