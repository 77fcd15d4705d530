//! Tasks, plans and work in progress, as text for a terminal.

mod facts;
mod forecast;
mod preview;
mod rehearsal;
mod sweep;
mod task;
mod validation;

pub use self::forecast::forecast;
pub use self::preview::preview;
pub use self::rehearsal::rehearsal;
pub use self::sweep::{outlook, slots, sweep};
pub use self::task::task;
pub use self::validation::validation;
pub(crate) use self::validation::validation_of;

/// In the unit that suits its size: `90 s`, `45 min` or `2.5 h`.
fn duration(seconds: f64) -> String {
    let whole_seconds = seconds.round() as u64;
    match whole_seconds {
        ..120 => format!("{whole_seconds} s"),
        120..7200 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}
