//! Plans and work in progress, as text for a terminal.

mod sweep;
mod task;

pub use self::sweep::{forecast, outlook, slots, sweep};
pub(crate) use self::task::validation_of;
pub use self::task::{preview, task, validation};
