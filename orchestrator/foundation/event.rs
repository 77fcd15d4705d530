//! What an evaluation says about itself while it runs.

use crate::foundation::metric::Metric;
use crate::foundation::outcome::{Failure, Status};
use crate::foundation::phase::Phase;

#[derive(Clone, Debug)]
pub enum Event<'a> {
    /// Something that may take a while has begun.
    Preparing(&'a str),
    Warning(&'a str),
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
        result: Result<Option<(Metric, f64)>, &'a Failure>,
    },
    /// May come again for a sample, if a later launch of it fails.
    Settled {
        sample: &'a str,
        status: Status,
        failure: Option<&'a Failure>,
    },
}

pub trait Listener {
    fn on(&self, event: Event);
}
