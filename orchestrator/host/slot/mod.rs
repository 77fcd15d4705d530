//! The hardware that a launch has to itself: finding it, sharing it out, and watching it.

mod cores;
mod layout;
mod nvml;
mod pool;
mod telemetry;

use serde::{Deserialize, Serialize};

pub use self::cores::Cores;
pub use self::layout::{Layout, Requirements, SlotOptions};
pub use self::nvml::{Gpu, Gpus};
pub use self::pool::{Pool, SlotLease};
pub use self::telemetry::{Monitor, Spread, Telemetry};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Slot {
    pub gpus: Vec<Gpu>,
    pub cores: Cores,
    /// In bytes. Only a container is held to it.
    pub memory: u64,
}

/// What results are keyed by: slots that are alike in this are interchangeable.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hardware {
    pub cpu: String,
    pub cores: usize,
    pub gpus: Vec<String>,
    pub driver: Option<String>,
}

impl std::fmt::Display for Slot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.gpus
            .iter()
            .try_for_each(|gpu| write!(f, "GPU {}, ", gpu.index))?;
        write!(f, "cores {}", self.cores)
    }
}
