//! What is stored of a slot's state during a launch, and whether it shows a disturbance.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::foundation::outcome::{Cause, Failure};

/// The throttle reasons that spoil a timing. The power cap is not one, since any GPU under full
/// load runs at it. Nor is the general `hw_slowdown`, which NVML may also report for a mere change
/// of clocks.
const DISTURBING_REASONS: [&str; 3] = [
    "sw_thermal_slowdown",
    "hw_thermal_slowdown",
    "hw_power_brake_slowdown",
];

/// The mean and the maximum of a figure over time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spread {
    pub avg: f64,
    pub max: f64,
}

/// A slot's figures over a whole launch.
///
/// Memory and power are summed over the slot's GPUs, and the other GPU figures are their mean.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Telemetry {
    pub gpu_utilisation_percent: Option<Spread>,
    pub gpu_memory_mib: Option<Spread>,
    pub gpu_power_w: Option<Spread>,
    pub gpu_temperature_c: Option<Spread>,
    pub gpu_sm_clock_mhz: Option<Spread>,
    pub gpu_memory_clock_mhz: Option<Spread>,
    pub gpu_throttle_reasons: BTreeSet<String>,
    /// The share of the time in which some process of the host waited for a core.
    pub cpu_pressure_percent: Option<Spread>,
    /// The processes that were on a GPU and were not the launch's.
    pub intruders: BTreeSet<u32>,
}

impl Spread {
    /// `None` if there are no values.
    pub(super) fn of(values: impl Iterator<Item = f64>) -> Option<Self> {
        let mut sum = 0.0;
        let mut max = f64::MIN;
        let mut count = 0_u32;
        for value in values {
            sum += value;
            max = max.max(value);
            count += 1;
        }
        if count == 0 {
            return None;
        }
        Some(Self {
            avg: sum / f64::from(count),
            max,
        })
    }
}

impl Telemetry {
    /// Why the launch says nothing about its arm, if something disturbed it.
    ///
    /// An intruder can slow a launch or make it fail. Throttling only slows it, so that never
    /// excuses a failure.
    pub fn disturbance(&self, is_timed: bool, has_failed: bool) -> Option<Failure> {
        if (is_timed || has_failed)
            && let Some(process) = self.intruders.first()
        {
            let problem = format!("another process ({process}) was on the GPU");
            return Some(Failure::new(Cause::Disturbed, problem));
        }
        if is_timed
            && !has_failed
            && let Some(reason) = self.disturbing_throttle_reason()
        {
            let problem = format!("the GPU was throttled ({reason})");
            return Some(Failure::new(Cause::Disturbed, problem));
        }
        None
    }

    fn disturbing_throttle_reason(&self) -> Option<&'static str> {
        DISTURBING_REASONS
            .into_iter()
            .find(|reason| self.gpu_throttle_reasons.contains(*reason))
    }
}
