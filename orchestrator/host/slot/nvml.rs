//! All talk with NVML. It is loaded at run time, and a host without it has no GPUs.

use std::sync::LazyLock;

use nvml_wrapper::enum_wrappers::device::{Clock, TemperatureSensor};
use nvml_wrapper::{Device, Nvml};

use super::Cores;

static NVML: LazyLock<Option<Nvml>> = LazyLock::new(|| Nvml::init().ok());

/// Enough 64-bit words for every core that Linux can confine a process to.
const AFFINITY_WORDS: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gpu {
    /// NVML's number for it. Many vLLM releases cannot read a UUID in `CUDA_VISIBLE_DEVICES`.
    pub index: String,
    /// What Docker is given, since Slurm may number the devices differently inside a job.
    pub uuid: String,
    pub model: String,
    /// The cores of its NUMA node, if they are known.
    pub near: Cores,
}

#[derive(Debug, Default)]
pub struct Gpus {
    pub devices: Vec<Gpu>,
    pub driver: Option<String>,
}

/// One look at one GPU. A device need not support every figure.
#[derive(Clone, Debug, Default)]
pub struct Gauges {
    pub utilisation_percent: Option<f64>,
    /// Used and total, in bytes.
    pub memory: Option<(u64, u64)>,
    pub power_w: Option<f64>,
    pub temperature_c: Option<f64>,
    pub sm_clock_mhz: Option<f64>,
    pub memory_clock_mhz: Option<f64>,
    pub throttle_reasons: Vec<String>,
    /// The processes that compute on it, numbered as in the host's own PID namespace.
    pub processes: Vec<u32>,
}

impl Gpus {
    pub fn detect() -> Self {
        let Some(nvml) = &*NVML else {
            return Self::default();
        };
        let describe = |index: u32| {
            let device = nvml.device_by_index(index).ok()?;
            let mask = device.cpu_affinity(AFFINITY_WORDS).unwrap_or_default();
            let near = (0..mask.len() * 64)
                .filter(|core| mask[core / 64] >> (core % 64) & 1 == 1)
                .collect();
            Some(Gpu {
                index: index.to_string(),
                uuid: device.uuid().ok()?,
                model: device.name().ok()?,
                near,
            })
        };
        let devices = (0..nvml.device_count().unwrap_or(0))
            .filter_map(describe)
            .collect();
        Self {
            devices,
            driver: nvml.sys_driver_version().ok(),
        }
    }

    /// The devices that evalk may use: those `named`, else those in `CUDA_VISIBLE_DEVICES`, else all. In a Slurm job,
    /// never one that the job was not given.
    pub fn offered(&self, named: &[String]) -> Vec<Gpu> {
        let visible = match std::env::var("CUDA_VISIBLE_DEVICES") {
            Ok(visible) => visible
                .split(',')
                .filter_map(|id| self.find(id.trim()))
                .collect(),
            Err(_) if in_slurm_job() => Vec::new(),
            Err(_) => self.devices.clone(),
        };
        let unknown = |id: &String| Gpu {
            index: id.clone(),
            uuid: id.clone(),
            model: "unknown".into(),
            near: Cores::default(),
        };
        let chosen = named
            .iter()
            .map(|id| self.find(id).unwrap_or_else(|| unknown(id)));
        let chosen: Vec<_> = chosen
            .filter(|gpu| !in_slurm_job() || visible.contains(gpu))
            .collect();
        let mut offered = Vec::new();
        for gpu in if named.is_empty() { visible } else { chosen } {
            if !offered.contains(&gpu) {
                offered.push(gpu);
            }
        }
        offered
    }

    fn find(&self, id: &str) -> Option<Gpu> {
        self.devices
            .iter()
            .find(|gpu| gpu.index == id || (id.starts_with("GPU-") && gpu.uuid.starts_with(id)))
            .cloned()
    }
}

impl Gpu {
    pub fn gauges(&self) -> Option<Gauges> {
        let device: Device = NVML.as_ref()?.device_by_uuid(self.uuid.as_str()).ok()?;
        let reasons = device
            .current_throttle_reasons()
            .into_iter()
            .flat_map(|reasons| reasons.iter_names());
        Some(Gauges {
            utilisation_percent: device
                .utilization_rates()
                .ok()
                .map(|rates| rates.gpu.into()),
            memory: device
                .memory_info()
                .ok()
                .map(|memory| (memory.used, memory.total)),
            power_w: device
                .power_usage()
                .ok()
                .map(|milliwatts| f64::from(milliwatts) / 1000.0),
            temperature_c: device
                .temperature(TemperatureSensor::Gpu)
                .ok()
                .map(f64::from),
            sm_clock_mhz: device.clock_info(Clock::SM).ok().map(f64::from),
            memory_clock_mhz: device.clock_info(Clock::Memory).ok().map(f64::from),
            throttle_reasons: reasons.map(|(name, _)| name.to_lowercase()).collect(),
            processes: device
                .running_compute_processes()
                .into_iter()
                .flatten()
                .map(|process| process.pid)
                .collect(),
        })
    }
}

pub fn in_slurm_job() -> bool {
    std::env::var_os("SLURM_JOB_ID").is_some()
}
