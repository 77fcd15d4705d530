//! Writes an entry of `evalk logs` as text: a heading for it, for each launch, and for each step.

use std::io::{self, IsTerminal, Write};

use super::entry::{Entry, Launch};
use crate::analysis::parse::Lines;
use crate::foundation::text::one_line;
use crate::storage::StoredStep;
use crate::storage::observation::Role;

/// How much of each step's output is shown, unless the whole is asked for.
const TAIL_LINES: usize = 15;

pub struct Printer {
    pub whole_output: bool,
    /// evalk's own steps are shown too.
    pub every_step: bool,
}

impl Printer {
    pub fn print(&self, out: &mut dyn Write, entry: &Entry) -> io::Result<()> {
        write!(out, "==== {}, {}", one_line(&entry.task_id, 200), entry.arm)?;
        if let Some(status) = entry.status {
            write!(out, ": {status}")?;
        }
        if let Some(error) = &entry.error {
            write!(out, ": {error}")?;
        }
        writeln!(out)?;

        for launch in &entry.launches {
            self.print_launch(out, launch)?;
        }
        writeln!(out)
    }

    fn print_launch(&self, out: &mut dyn Write, shown: &Launch) -> io::Result<()> {
        let launch = &shown.launch;
        let whose = if shown.of_parent { "the parent's " } else { "" };
        write!(
            out,
            "==== {whose}{} launch at {}",
            launch.phase, launch.started_at
        )?;
        if let Some(cause) = launch.cause
            && let Some(error) = &launch.error
        {
            write!(out, ": {cause}: {error}")?;
        }
        writeln!(out)?;

        // evalk's own steps matter only when the launch got no further than them.
        let shows_own_steps = self.every_step || shown.steps.iter().all(is_evalks_own);
        for step in &shown.steps {
            if shows_own_steps || !is_evalks_own(step) {
                self.print_step(out, step)?;
            }
        }
        Ok(())
    }

    fn print_step(&self, out: &mut dyn Write, step: &StoredStep) -> io::Result<()> {
        writeln!(
            out,
            "---- {} ({}, {:.1} s): {}",
            step.role,
            step.ending,
            step.elapsed_s,
            one_line(&step.command, 400)
        )?;
        self.print_output(out, &step.log)?;
        self.print_output(out, &step.answer)
    }

    /// A pipe gets a whole output byte for byte. A terminal never gets a patch's control sequences.
    fn print_output(&self, out: &mut dyn Write, output: &[u8]) -> io::Result<()> {
        if self.whole_output && !io::stdout().is_terminal() {
            return print_bytes(out, output);
        }

        let plain = Lines::new(output);
        let lines: Vec<_> = plain.text().lines().collect();
        let hidden = if self.whole_output {
            0
        } else {
            lines.len().saturating_sub(TAIL_LINES)
        };
        if hidden > 0 {
            writeln!(out, "[{hidden} earlier lines; --all shows them]")?;
        }
        for line in &lines[hidden..] {
            // A progress bar redraws its line after each carriage return.
            let as_last_drawn = line.rsplit('\r').next().unwrap_or(line);
            writeln!(out, "{}", as_last_drawn.replace(char::is_control, " "))?;
        }
        Ok(())
    }
}

fn is_evalks_own(step: &StoredStep) -> bool {
    matches!(
        step.role,
        Role::Import | Role::Trace | Role::Reset | Role::Result
    )
}

/// Ends an unfinished last line, so that the next heading starts a line.
fn print_bytes(out: &mut dyn Write, output: &[u8]) -> io::Result<()> {
    out.write_all(output)?;
    if !output.is_empty() && !output.ends_with(b"\n") {
        writeln!(out)?;
    }
    Ok(())
}
