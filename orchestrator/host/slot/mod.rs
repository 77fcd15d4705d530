//! The hardware that a launch has to itself: finding it, sharing it out, and watching it.
//!
//! A [`Layout`] divides the host into slots, and a [`Pool`] lends them to tasks. During a launch, a
//! [`Monitor`] watches the slot and sums up what it saw as [`Telemetry`].

mod cores;
mod idle;
mod layout;
mod monitor;
mod nvml;
mod pool;
pub mod procfs;
mod telemetry;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use self::cores::Cores;
pub use self::layout::{Layout, Requirements, SlotOptions};
pub use self::monitor::Monitor;
pub use self::nvml::{Gpu, Gpus};
pub use self::pool::{Pool, SlotLease};
pub use self::telemetry::{Spread, Telemetry};

/// The GPUs, cores and memory that a launch or a build may use.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Slot {
    pub gpus: Vec<Gpu>,
    pub cores: Cores,
    /// In bytes. Docker always enforces it, and the other executors if `--memory` gave it.
    pub memory: u64,
}

/// The part of a result's key that describes its slot. Slots that agree in it are interchangeable.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hardware {
    pub cpu: String,
    pub cores: usize,
    /// The model of each GPU.
    pub gpus: Vec<String>,
    pub driver: Option<String>,
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for gpu in &self.gpus {
            write!(f, "GPU {}, ", gpu.index)?;
        }
        write!(f, "cores {}", self.cores)
    }
}
