//! Finds GPUs and reads their gauges. This is the only code that talks to NVML.
//!
//! The library is loaded at run time, and a host without it has no GPUs.

use std::env;
use std::sync::LazyLock;

use nvml_wrapper::enum_wrappers::device::{Clock, TemperatureSensor};
use nvml_wrapper::{Device, Nvml};

use super::Cores;
use crate::foundation::error::{Error, Result};
use crate::foundation::text::one_line;

static NVML: LazyLock<Option<Nvml>> = LazyLock::new(load_nvml);

/// Enough 64-bit words for every core that Linux can confine a process to.
const AFFINITY_WORDS: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gpu {
    /// NVML's number for it. Many vLLM releases cannot read a UUID in `CUDA_VISIBLE_DEVICES`.
    pub index: String,
    /// Docker is given this, since Slurm may number the devices differently inside a job.
    pub uuid: String,
    pub model: String,
    /// The cores of its NUMA node, if they are known.
    pub near: Cores,
}

/// All the GPUs of the host, whether or not evalk may use them.
#[derive(Debug, Default)]
pub struct Gpus {
    pub devices: Vec<Gpu>,
    pub driver: Option<String>,
}

/// The state of one GPU at one moment. A device need not support every figure.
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
        let count = nvml.device_count().unwrap_or(0);
        let devices = (0..count)
            .filter_map(|index| Gpu::at(nvml, index))
            .collect();
        Self {
            devices,
            driver: nvml.sys_driver_version().ok(),
        }
    }

    /// The devices that evalk may use: those `named`, or with no names, all the visible ones.
    ///
    /// In a Slurm job, a name never reaches a device that the job was not given.
    pub fn offered(&self, named: &[String]) -> Vec<Gpu> {
        let visible = self.visible();
        if named.is_empty() {
            return without_repeats(visible);
        }

        let mut chosen = Vec::new();
        for id in named {
            chosen.push(self.find(id).unwrap_or_else(|| Gpu::unknown(id)));
        }
        if in_slurm_job() {
            chosen.retain(|gpu| visible.contains(gpu));
        }
        without_repeats(chosen)
    }

    /// Refuses a name that is none of the listed devices.
    ///
    /// In a Slurm job, [`Self::offered`] passes over the names of devices that it was not given.
    pub(crate) fn check_names(&self, named: &[String]) -> Result<()> {
        for id in named {
            if self.find(id).is_some() || in_slurm_job() {
                continue;
            }
            let hint = if self.devices.is_empty() {
                "use a host where `nvidia-smi` works"
            } else {
                "give --gpus an index or a UUID that `nvidia-smi -L` lists"
            };
            return Err(Error::Usage {
                problem: format!("this host has no GPU `{}`", one_line(id, 60)),
                hint: hint.into(),
            });
        }
        Ok(())
    }

    /// Those in `CUDA_VISIBLE_DEVICES`. Without it that is all of them, or none in a Slurm job.
    fn visible(&self) -> Vec<Gpu> {
        match env::var("CUDA_VISIBLE_DEVICES") {
            Ok(ids) => ids
                .split(',')
                .filter_map(|id| self.find(id.trim()))
                .collect(),
            Err(_) if in_slurm_job() => Vec::new(),
            Err(_) => self.devices.clone(),
        }
    }

    fn find(&self, id: &str) -> Option<Gpu> {
        if id.starts_with("MIG-") {
            return Gpu::mig_instance(id);
        }
        self.devices.iter().find(|gpu| gpu.has_id(id)).cloned()
    }
}

impl Gpu {
    /// `None` if NVML does not know the device.
    pub fn gauges(&self) -> Option<Gauges> {
        let device = NVML.as_ref()?.device_by_uuid(self.uuid.as_str()).ok()?;
        let utilisation = device.utilization_rates().ok();
        let memory = device.memory_info().ok();
        let power_mw = device.power_usage().ok();
        let temperature_c = device.temperature(TemperatureSensor::Gpu).ok();
        let processes = device.running_compute_processes().unwrap_or_default();
        Some(Gauges {
            utilisation_percent: utilisation.map(|rates| f64::from(rates.gpu)),
            memory: memory.map(|memory| (memory.used, memory.total)),
            power_w: power_mw.map(|milliwatts| f64::from(milliwatts) / 1000.0),
            temperature_c: temperature_c.map(f64::from),
            sm_clock_mhz: device.clock_info(Clock::SM).ok().map(f64::from),
            memory_clock_mhz: device.clock_info(Clock::Memory).ok().map(f64::from),
            throttle_reasons: throttle_reasons(&device),
            processes: processes.iter().map(|process| process.pid).collect(),
        })
    }

    fn at(nvml: &Nvml, index: u32) -> Option<Self> {
        let device = nvml.device_by_index(index).ok()?;
        Some(Self {
            index: index.to_string(),
            uuid: device.uuid().ok()?,
            model: device.name().ok()?,
            near: near_cores(&device),
        })
    }

    /// NVML's list of devices leaves these out. CUDA knows one only by its UUID.
    fn mig_instance(uuid: &str) -> Option<Self> {
        let device = NVML.as_ref()?.device_by_uuid(uuid).ok()?;
        Some(Self {
            index: uuid.into(),
            uuid: uuid.into(),
            model: device.name().ok()?,
            near: Cores::default(),
        })
    }

    /// A device that the user named and NVML does not list. See [`Gpus::check_names`].
    fn unknown(id: &str) -> Self {
        Self {
            index: id.into(),
            uuid: id.into(),
            model: "unknown".into(),
            near: Cores::default(),
        }
    }

    /// Whether `id` is its index, or the beginning of its UUID.
    fn has_id(&self, id: &str) -> bool {
        self.index == id || (id.starts_with("GPU-") && self.uuid.starts_with(id))
    }
}

pub fn in_slurm_job() -> bool {
    env::var_os("SLURM_JOB_ID").is_some()
}

fn load_nvml() -> Option<Nvml> {
    match Nvml::init() {
        Ok(nvml) => Some(nvml),
        Err(error) => {
            tracing::info!("no GPU can be found, since NVML does not load: {error}");
            None
        }
    }
}

fn near_cores(device: &Device) -> Cores {
    let mask = device.cpu_affinity(AFFINITY_WORDS).unwrap_or_default();
    (0..mask.len() * 64)
        .filter(|core| (mask[core / 64] >> (core % 64)) & 1 == 1)
        .collect()
}

fn throttle_reasons(device: &Device) -> Vec<String> {
    let Ok(reasons) = device.current_throttle_reasons() else {
        return Vec::new();
    };
    reasons
        .iter_names()
        .map(|(name, _)| name.to_lowercase())
        .collect()
}

fn without_repeats(gpus: Vec<Gpu>) -> Vec<Gpu> {
    let mut distinct = Vec::new();
    for gpu in gpus {
        if !distinct.contains(&gpu) {
            distinct.push(gpu);
        }
    }
    distinct
}
