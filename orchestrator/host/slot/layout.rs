//! Shares a host's cores and memory out among its GPUs.
//!
//! The layout does not depend on the tasks, so that a task gets the same slot size from every command, and its stored
//! results keep their key.

use std::num::NonZeroUsize;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use super::nvml::in_slurm_job;
use super::{Cores, Gpu, Gpus, Hardware, Slot, cores};
use crate::foundation::digest;
use crate::foundation::error::{Error, Result};
use crate::input::task::Task;

/// One core in this many is kept for evalk and its builds, on a host that has at least four.
const SPARE_SHARE: usize = 8;

#[derive(Clone, Debug, Default, Serialize, Deserialize, clap::Args)]
#[command(next_help_heading = "Slots")]
pub struct SlotOptions {
    /// The GPUs to use, by index or UUID [default: all that are visible]
    #[arg(long, value_name = "IDS", value_delimiter = ',')]
    pub gpus: Vec<String>,
    /// Split the cores into this many slots [default: one for each of the host's GPUs, or 1]
    #[arg(long, value_name = "N")]
    pub slots: Option<NonZeroUsize>,
    /// Cores that no slot gets, on which the next task is built [default: an eighth, or 0 below four]
    #[arg(long, value_name = "N")]
    pub spare_cores: Option<usize>,
    /// A container's memory for each slot, such as 64GB [default: an equal share of 90% of the host's]
    #[arg(long, value_name = "SIZE")]
    pub memory: Option<ByteSize>,
}

#[derive(Clone, Debug)]
pub struct Layout {
    /// Each has at most one GPU. A task that needs several joins as many slots.
    pub slots: Vec<Slot>,
    pub spare: Cores,
    driver: Option<String>,
}

/// What a task asks of the host.
#[derive(Clone, Debug)]
pub struct Requirements {
    pub hardware: Hardware,
}

impl Layout {
    pub fn detect(split: &SlotOptions) -> Result<Self> {
        let host = Gpus::detect();
        let (offered, cores) = (host.offered(&split.gpus), cores::physical_cores());
        // Two evalk processes with different GPUs must come to different cores, so all GPUs count in the sharing.
        let shares_host = split.slots.is_none() && !in_slurm_job();
        let mut gpus = if shares_host {
            host.devices
        } else {
            Vec::new()
        };
        gpus.extend(
            offered
                .iter()
                .filter(|gpu| !gpus.contains(gpu))
                .cloned()
                .collect::<Vec<_>>(),
        );
        if offered.is_empty() {
            gpus.clear();
        }
        let total = cores.concat().len();
        let usual_spare = if total < 4 || in_slurm_job() {
            0
        } else {
            (total / SPARE_SHARE).max(1)
        };
        let (count, spare) = (
            split.slots.map_or(gpus.len().max(1), usize::from),
            split.spare_cores.unwrap_or(usual_spare),
        );
        if spare >= total || split.slots.is_some() && count > total - spare {
            let problem =
                format!("{total} core(s) cannot make {count} slot(s) and leave {spare} spare");
            return Err(Error::Usage {
                problem,
                hint: "lower --slots or --spare-cores".into(),
            });
        }
        let memory = split
            .memory
            .map_or(host_memory() / 10 * 9 / count as u64, |size| size.as_u64());
        let mut layout = Self {
            driver: host.driver,
            ..Self::share(&gpus, count, &cores, spare, memory)
        };
        layout
            .slots
            .retain(|slot| slot.gpus.iter().all(|gpu| offered.contains(gpu)));
        Ok(layout)
    }

    /// Gives every slot as many whole cores, near its GPU as far as those last. With too few, slots share them.
    fn share(gpus: &[Gpu], count: usize, cores: &[Vec<usize>], spare: usize, memory: u64) -> Self {
        let (threads, all) = (cores[0].len(), cores.concat());
        let each = ((all.len() - spare) / count).max(1);
        let each = if each > threads {
            each - each % threads
        } else {
            each
        };
        let slot = |at: usize| Slot {
            gpus: gpus.get(at).cloned().into_iter().collect(),
            memory,
            ..Slot::default()
        };
        let (mut slots, mut free): (Vec<_>, _) = ((0..count).map(slot).collect(), all.clone());
        for anywhere in [false, true] {
            for slot in &mut slots {
                let suits = |core: &mut usize| {
                    anywhere || slot.gpus.iter().any(|gpu| gpu.near.0.contains(core))
                };
                let lacking = each - slot.cores.0.len();
                slot.cores
                    .0
                    .extend(free.extract_if(.., suits).take(lacking));
            }
        }
        for (at, slot) in slots
            .iter_mut()
            .enumerate()
            .filter(|(_, slot)| slot.cores.0.is_empty())
        {
            slot.cores.0.insert(all[at % all.len()]);
        }
        Self {
            slots,
            spare: free.into_iter().filter(|_| spare > 0).collect(),
            driver: None,
        }
    }

    /// On a host with several models of GPU, a task always goes to the same one.
    pub fn need(&self, task: &Task) -> Result<Requirements> {
        let models: Vec<_> = self
            .slots
            .iter()
            .flat_map(|slot| &slot.gpus)
            .map(|gpu| &gpu.model)
            .collect();
        let count = |model: &&String| models.iter().filter(|other| *other == model).count();
        let fitting: Vec<_> = models
            .iter()
            .filter(|model| count(model) >= task.gpus)
            .collect();
        let choice = usize::from_str_radix(&digest::key(&task.id)[..8], 16).unwrap_or(0);
        let gpus = match fitting.get(choice % fitting.len().max(1)) {
            Some(model) => vec![model.to_string(); task.gpus],
            None if task.gpus == 0 => Vec::new(),
            None => {
                return Err(Error::TooFewGpus {
                    needed: task.gpus,
                    offered: models.iter().map(count).max().unwrap_or(0),
                });
            }
        };
        let hardware = Hardware {
            cpu: cpu_model().unwrap_or_else(|| "unknown".into()),
            cores: self.slots[0].cores.0.len() * task.gpus.max(1),
            driver: self.driver.clone().filter(|_| task.gpus > 0),
            gpus,
        };
        Ok(Requirements { hardware })
    }
}

impl Requirements {
    pub fn slots(&self) -> usize {
        self.hardware.gpus.len().max(1)
    }

    pub(super) fn is_met_by(&self, slot: &Slot) -> bool {
        self.hardware
            .gpus
            .first()
            .is_none_or(|model| slot.gpus.iter().any(|gpu| gpu.model == *model))
    }
}

/// In a Slurm job, the job's: a container is outside the job's own limits.
fn host_memory() -> u64 {
    let of_job = std::env::var("SLURM_MEM_PER_NODE")
        .ok()
        .and_then(|mebibytes| mebibytes.parse::<u64>().ok());
    let host = rustix::system::sysinfo();
    of_job
        .filter(|size| *size > 0)
        .map_or(host.totalram * u64::from(host.mem_unit), |size| size << 20)
}

fn cpu_model() -> Option<String> {
    let info = std::fs::read_to_string("/proc/cpuinfo").ok()?;
    Some(
        info.lines()
            .find(|line| line.starts_with("model name"))?
            .split_once(':')?
            .1
            .trim()
            .into(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gpu(index: usize, model: &str, near: impl IntoIterator<Item = usize>) -> Gpu {
        Gpu {
            index: index.to_string(),
            uuid: format!("GPU-{index}"),
            model: model.into(),
            near: near.into_iter().collect(),
        }
    }

    fn shown(layout: &Layout) -> Vec<String> {
        layout
            .slots
            .iter()
            .map(Slot::to_string)
            .chain([layout.spare.to_string()])
            .collect()
    }

    #[test]
    fn slots_get_whole_cores_on_their_gpus_node() {
        let cores: Vec<_> = (0..16).map(|core| vec![core, core + 16]).collect();
        let node = |node: usize| (node * 8..node * 8 + 8).flat_map(|core| [core, core + 16]);
        let gpus = [1, 1, 0, 0]
            .iter()
            .enumerate()
            .map(|(index, at)| gpu(index, "H100", node(*at)))
            .collect::<Vec<_>>();
        let expected = [
            "GPU 0, cores 8-10,24-26",
            "GPU 1, cores 11-13,27-29",
            "GPU 2, cores 0-2,16-18",
            "GPU 3, cores 3-5,19-21",
            "6-7,14-15,22-23,30-31",
        ];
        assert_eq!(shown(&Layout::share(&gpus, 4, &cores, 4, 0)), expected);
    }

    #[test]
    fn a_crowded_node_spills_over_and_too_few_cores_are_shared() {
        let cores: Vec<_> = (0..4).map(|core| vec![core]).collect();
        let gpus = [gpu(0, "H100", [2, 3]), gpu(1, "H100", [2, 3])];
        assert_eq!(
            shown(&Layout::share(&gpus, 2, &cores, 0, 0)),
            ["GPU 0, cores 2-3", "GPU 1, cores 0-1", ""]
        );
        assert_eq!(
            shown(&Layout::share(&gpus, 2, &cores[..1], 0, 0)),
            ["GPU 0, cores 0", "GPU 1, cores 0", ""]
        );
    }

    #[test]
    fn a_task_gets_gpus_of_one_model() {
        let gpus = [gpu(0, "A100", []), gpu(1, "H100", []), gpu(2, "H100", [])];
        let layout = Layout::share(&gpus, 3, &[vec![0], vec![1], vec![2]], 0, 0);
        let task = "id = 't'\nrepo = 'r'\nparent_commit = 'a'\nhuman_commit = 'b'\n\
                    [[workload]]\nname = 'w'\nkind = 'latency'\ncommand = 'c'";
        let need = |gpus| {
            layout.need(&Task {
                gpus,
                ..task.parse().unwrap()
            })
        };
        assert_eq!(need(2).unwrap().hardware.gpus, ["H100", "H100"]);
        assert_eq!(need(0).unwrap().hardware.cores, 1);
        assert!(matches!(
            need(3),
            Err(Error::TooFewGpus {
                needed: 3,
                offered: 2
            })
        ));
    }
}
