//! The hardware that a launch has to itself.

use nvml_wrapper::Nvml;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slot {
    /// NVML's index for each, or the user's own word for a device that NVML does not know.
    pub gpus: Vec<String>,
    pub hardware: Hardware,
}

/// What results are keyed by: slots that are alike in this are interchangeable.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hardware {
    pub cpu: String,
    pub cores: usize,
    pub gpus: Vec<String>,
    pub driver: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gpu {
    pub index: u32,
    pub uuid: String,
    pub model: String,
}

/// What NVML reports. It is loaded at run time, and a host without it has no GPUs.
#[derive(Debug, Default)]
pub struct Gpus {
    pub devices: Vec<Gpu>,
    pub driver: Option<String>,
}

impl Gpus {
    pub fn detect() -> Self {
        let Ok(nvml) = Nvml::init() else { return Self::default() };
        let describe = |index| {
            let device = nvml.device_by_index(index).ok()?;
            Some(Gpu { index, uuid: device.uuid().ok()?, model: device.name().ok()? })
        };
        let devices = (0..nvml.device_count().unwrap_or(0)).filter_map(describe).collect();
        Self { devices, driver: nvml.sys_driver_version().ok() }
    }

    /// The devices that evalk may use: those `named`, else those in `CUDA_VISIBLE_DEVICES`, else all.
    pub fn offered(&self, named: &[String]) -> Vec<String> {
        match std::env::var("CUDA_VISIBLE_DEVICES") {
            _ if !named.is_empty() => named.to_vec(),
            Ok(visible) => visible.split(',').filter_map(|id| Some(self.find(id.trim())?.uuid.clone())).collect(),
            Err(_) => self.devices.iter().map(|gpu| gpu.uuid.clone()).collect(),
        }
    }

    /// A slot with the first `needed` of the `offered` devices.
    pub fn slot(&self, offered: &[String], needed: usize) -> Result<Slot> {
        let ids = offered.get(..needed).ok_or(Error::TooFewGpus { needed, offered: offered.len() })?;
        // Many vLLM releases cannot read a UUID in CUDA_VISIBLE_DEVICES.
        let identify = |id: &String| {
            self.find(id).map_or((id.clone(), "unknown".into()), |gpu| (gpu.index.to_string(), gpu.model.clone()))
        };
        let (gpus, models) = ids.iter().map(identify).unzip();
        let hardware = Hardware {
            cpu: cpu_model().unwrap_or_else(|| "unknown".into()),
            cores: std::thread::available_parallelism().map_or(1, usize::from),
            gpus: models,
            driver: self.driver.clone().filter(|_| needed > 0),
        };
        Ok(Slot { gpus, hardware })
    }

    fn find(&self, id: &str) -> Option<&Gpu> {
        self.devices
            .iter()
            .find(|gpu| gpu.index.to_string() == id || (id.starts_with("GPU-") && gpu.uuid.starts_with(id)))
    }
}

fn cpu_model() -> Option<String> {
    let info = std::fs::read_to_string("/proc/cpuinfo").ok()?;
    Some(info.lines().find(|line| line.starts_with("model name"))?.split_once(':')?.1.trim().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slot_takes_the_named_devices_by_index_or_says_how_many_are_missing() {
        let gpu = |index: u32| Gpu { index, uuid: format!("GPU-{index}abc"), model: "H100".into() };
        let host = Gpus { devices: vec![gpu(0), gpu(1), gpu(2)], driver: Some("570".into()) };
        let offered = host.offered(&["2".into(), "GPU-1".into()]);
        let slot = host.slot(&offered, 2).unwrap();
        assert_eq!(slot.gpus, ["2", "1"]);
        assert_eq!(slot.hardware.gpus, ["H100", "H100"]);
        assert_eq!(host.slot(&offered, 0).unwrap().hardware.driver, None);
        assert!(matches!(host.slot(&offered, 3), Err(Error::TooFewGpus { needed: 3, offered: 2 })));
    }
}
