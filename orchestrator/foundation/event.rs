//! The events that an evaluation reports while it runs, and the trait that receives them.

use crate::foundation::metric::Metric;
use crate::foundation::outcome::{Failure, Status};
use crate::foundation::phase::Phase;

#[derive(Clone, Debug)]
pub enum Event<'a> {
    /// Something that may take a while has begun.
    Preparing(&'a str),
    Warning(&'a str),
    /// How many samples are to be evaluated, and how many have a stored result that is reused.
    Planned {
        to_do: usize,
        reused: usize,
    },
    LaunchStarted {
        arm: &'a str,
        phase: Phase,
        block: u32,
    },
    LaunchEnded {
        arm: &'a str,
        phase: Phase,
        block: u32,
        seconds: f64,
        /// The primary metric and its value, if the launch measured one.
        result: Result<Option<(Metric, f64)>, &'a Failure>,
    },
    /// A sample has its status. This comes again for the sample if a later launch of it fails.
    Settled {
        sample: &'a str,
        status: Status,
        failure: Option<&'a Failure>,
    },
}

/// Receives events. The library prints nothing itself, so the listener decides what is shown.
pub trait Listener {
    fn on(&self, event: Event);
}
