//! Watches a slot during a launch: how hard it works, and whether anything else gets in its way.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::fs;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use super::nvml::Gauges;
use super::{Gpu, Slot};
use crate::foundation::outcome::{Cause, Failure};

/// NVML's own figures are averages over up to a second.
const INTERVAL: Duration = Duration::from_millis(250);
/// How long the last launch's memory may take to be given back.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(60);
/// A GPU counts as free up to this much, or a twentieth of its memory: the driver and a display take some.
const IDLE_MEMORY: u64 = 1 << 30;
/// Not the power cap, at which any GPU under full load runs, nor the general `hw_slowdown`, which NVML may also report
/// for a mere change of clocks.
const DISTURBING: [&str; 3] = [
    "sw_thermal_slowdown",
    "hw_thermal_slowdown",
    "hw_power_brake_slowdown",
];
/// The inode that Linux gives the host's own PID namespace.
const HOST_PID_NAMESPACE: u64 = 0xEFFF_FFFC;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spread {
    pub avg: f64,
    pub max: f64,
}

/// Over a whole launch. Memory and power are summed over the slot's GPUs, and the rest is their mean.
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

pub struct Monitor<'s> {
    gpus: &'s [Gpu],
    looks: Vec<Look>,
    intruders: BTreeSet<u32>,
}

struct Look {
    at: Instant,
    gauges: Vec<Gauges>,
    /// Since boot, in microseconds.
    cpu_stall: Option<f64>,
}

impl Slot {
    /// Waits until the memory of the slot's GPUs has been given back.
    pub async fn until_free(&self) -> Result<(), Failure> {
        let occupied = |gpu: &Gpu| {
            let (used, total) = gpu.gauges()?.memory?;
            (used > IDLE_MEMORY.max(total / 20))
                .then(|| format!("GPU {} has {} in use", gpu.index, ByteSize(used)))
        };
        let started = Instant::now();
        while let Some(problem) = self.gpus.iter().find_map(occupied) {
            if started.elapsed() > RELEASE_TIMEOUT {
                return Err(Failure::new(
                    Cause::GpuBusy,
                    format!("{problem}, by a process that is not evalk's"),
                ));
            }
            tokio::time::sleep(INTERVAL / 5).await;
        }
        Ok(())
    }
}

impl<'s> Monitor<'s> {
    /// Whatever is on a GPU before the launch begins is not the launch's.
    pub fn new(slot: &'s Slot) -> Self {
        let mut monitor = Self {
            gpus: &slot.gpus,
            looks: Vec::new(),
            intruders: BTreeSet::new(),
        };
        monitor.look(|_| true);
        monitor
    }

    /// Looks again and again, until it is dropped. `sandbox` is the id of the one that has the GPUs.
    pub async fn watch(&mut self, sandbox: &str) -> Infallible {
        loop {
            tokio::time::sleep(INTERVAL).await;
            self.look(|process| is_foreign(process, sandbox) == Some(true));
        }
    }

    /// The slot's mean power over a stretch of the launch.
    pub fn power_w(&self, stretch: Range<Instant>) -> Option<f64> {
        let looks = self.looks.iter().filter(|look| stretch.contains(&look.at));
        Some(spread(looks.filter_map(|look| look.total(|gauges| gauges.power_w)))?.avg)
    }

    pub fn summary(&self) -> Telemetry {
        let totals = |figure: fn(&Gauges) -> Option<f64>| {
            self.looks.iter().filter_map(move |look| look.total(figure))
        };
        let mean = |figure| spread(totals(figure).map(|total| total / self.gpus.len() as f64));
        let pressure = self.looks.windows(2).filter_map(|pair| {
            let stalled = pair[1].cpu_stall? - pair[0].cpu_stall?;
            Some((100.0 * stalled / (pair[1].at - pair[0].at).as_micros() as f64).min(100.0))
        });
        // The first look is from before the launch.
        let gauges = self.looks[1..].iter().flat_map(|look| &look.gauges);
        Telemetry {
            gpu_utilisation_percent: mean(|gauges| gauges.utilisation_percent),
            gpu_memory_mib: spread(totals(|gauges| Some((gauges.memory?.0 >> 20) as f64))),
            gpu_power_w: spread(totals(|gauges| gauges.power_w)),
            gpu_temperature_c: mean(|gauges| gauges.temperature_c),
            gpu_sm_clock_mhz: mean(|gauges| gauges.sm_clock_mhz),
            gpu_memory_clock_mhz: mean(|gauges| gauges.memory_clock_mhz),
            gpu_throttle_reasons: gauges
                .flat_map(|gauges| gauges.throttle_reasons.clone())
                .collect(),
            cpu_pressure_percent: spread(pressure),
            intruders: self.intruders.clone(),
        }
    }

    fn look(&mut self, is_intruder: impl Fn(u32) -> bool) {
        let gauges: Vec<_> = self.gpus.iter().filter_map(Gpu::gauges).collect();
        self.intruders.extend(
            gauges
                .iter()
                .flat_map(|gauges| &gauges.processes)
                .filter(|id| is_intruder(**id)),
        );
        self.looks.push(Look {
            at: Instant::now(),
            gauges,
            cpu_stall: cpu_stall(),
        });
    }
}

impl Look {
    fn total(&self, figure: impl Fn(&Gauges) -> Option<f64>) -> Option<f64> {
        self.gauges
            .iter()
            .map(figure)
            .sum::<Option<f64>>()
            .filter(|_| !self.gauges.is_empty())
    }
}

impl Telemetry {
    /// Why the launch says nothing about its arm. Heat only slows a launch, but an intruder can also make it fail.
    pub fn disturbance(&self, is_timed: bool, has_failed: bool) -> Option<Failure> {
        let intruder = self.intruders.first().filter(|_| is_timed || has_failed);
        let heat = DISTURBING
            .iter()
            .find(|reason| is_timed && !has_failed && self.gpu_throttle_reasons.contains(**reason));
        let what = intruder.map(|id| format!("another process ({id}) was on the GPU"));
        Some(Failure::new(
            Cause::Disturbed,
            what.or(heat.map(|reason| format!("the GPU was throttled ({reason})")))?,
        ))
    }
}

fn spread(values: impl Iterator<Item = f64>) -> Option<Spread> {
    let (sum, max, count) = values.fold((0.0, f64::MIN, 0.0), |(sum, max, n), value| {
        (sum + value, max.max(value), n + 1.0)
    });
    (count > 0.0).then(|| Spread {
        avg: sum / count,
        max,
    })
}

fn cpu_stall() -> Option<f64> {
    fs::read_to_string("/proc/pressure/cpu")
        .ok()?
        .lines()
        .next()?
        .rsplit_once("total=")?
        .1
        .parse()
        .ok()
}

/// `None` where it cannot be told: the process has ended, or evalk is in a container and NVML's numbers are the host's.
fn is_foreign(mut process: u32, sandbox: &str) -> Option<bool> {
    fs::metadata("/proc/self/ns/pid")
        .ok()
        .filter(|namespace| namespace.ino() == HOST_PID_NAMESPACE)?;
    if fs::read_to_string(format!("/proc/{process}/cgroup"))
        .ok()?
        .contains(sandbox)
    {
        return Some(false);
    }
    while process > 1 && process != std::process::id() {
        let status = fs::read(format!("/proc/{process}/status")).ok()?;
        process = String::from_utf8_lossy(&status)
            .lines()
            .find_map(|line| line.strip_prefix("PPid:"))?
            .trim()
            .parse()
            .ok()?;
    }
    Some(process != std::process::id())
}
