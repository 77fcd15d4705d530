//! Shares a host's cores and memory out among its GPUs.
//!
//! The layout does not depend on the tasks. So a task gets the same size of slot from every
//! command, and its stored results keep their key.

use std::num::{NonZeroU64, NonZeroUsize};

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use super::cores::physical_cores;
use super::nvml::in_slurm_job;
use super::{Cores, Gpu, Gpus, Hardware, Slot, procfs};
use crate::foundation::digest;
use crate::foundation::error::{Error, Result};
use crate::input::task::Task;

/// By default, one core in this many is spare: it is kept for evalk and its builds.
const SPARE_SHARE: usize = 8;
/// By default, a host with fewer cores than this has no spare ones.
const LEAST_CORES_TO_SPARE: usize = 4;

#[derive(Clone, Debug, Default, Serialize, Deserialize, clap::Args)]
#[command(next_help_heading = "Slots")]
pub struct SlotOptions {
    /// The GPUs to use, by index or UUID [default: all that are visible]
    #[arg(long, value_name = "IDS", value_delimiter = ',')]
    pub gpus: Vec<String>,
    /// Split the cores into this many slots [default: one for each of the host's GPUs, or 1]
    #[arg(long, value_name = "N")]
    pub slots: Option<NonZeroUsize>,
    /// Cores that no slot gets, on which the next task is built [default: an eighth, or 0 below
    /// four]
    #[arg(long, value_name = "N")]
    pub spare_cores: Option<usize>,
    /// The memory of each slot, such as 64GB [default: under Docker, an equal share of 90% of the
    /// host's]
    #[arg(long, value_name = "SIZE")]
    pub memory: Option<ByteSize>,
}

/// The slots of a host.
#[derive(Clone, Debug)]
pub struct Layout {
    /// Each has at most one GPU. A task that needs several GPUs joins as many slots.
    pub slots: Vec<Slot>,
    /// The cores that no slot has. evalk itself runs on them, and builds the next tasks there.
    pub spare: Cores,
    driver: Option<String>,
}

/// What a task asks of the host.
#[derive(Clone, Debug)]
pub struct Requirements {
    pub hardware: Hardware,
}

/// How a host is to be divided.
struct Division {
    slots: usize,
    spare_cores: usize,
    /// For each slot, in bytes.
    memory: u64,
}

impl Layout {
    /// Finds this host's GPUs and cores, and divides them as the options ask.
    pub fn detect(options: &SlotOptions) -> Result<Self> {
        let host = Gpus::detect();
        let offered = host.offered(&options.gpus);
        let gpus = gpus_that_get_a_share(&host, &offered, options);
        let cores = physical_cores();
        let division = Division::new(options, gpus.len(), cores.concat().len())?;

        let mut layout = Self::share(&gpus, &cores, &division);
        layout.driver = host.driver;
        layout
            .slots
            .retain(|slot| slot.gpus.iter().all(|gpu| offered.contains(gpu)));
        Ok(layout)
    }

    /// For work that is not timed.
    pub(crate) fn whole_host_without_gpus() -> Slot {
        Slot {
            gpus: Vec::new(),
            cores: physical_cores().concat().into_iter().collect(),
            memory: host_memory() / 10 * 9,
        }
    }

    /// Gives every slot equally many cores, near its GPU as far as those last.
    fn share(gpus: &[Gpu], physical_cores: &[Vec<usize>], division: &Division) -> Self {
        let mut slots = Vec::new();
        for position in 0..division.slots {
            slots.push(Slot {
                gpus: Vec::from_iter(gpus.get(position).cloned()),
                cores: Cores::default(),
                memory: division.memory,
            });
        }

        // Every slot gets its near cores before any takes distant ones, which are near another.
        let size = division.cores_for_each_slot(physical_cores);
        let all = physical_cores.concat();
        let mut free = all.clone();
        for slot in &mut slots {
            let near = free.extract_if(.., |core| is_near(*core, &slot.gpus));
            slot.cores.0.extend(near.take(size));
        }
        for slot in &mut slots {
            let lacking = size - slot.cores.0.len();
            slot.cores.0.extend(free.drain(..lacking.min(free.len())));
        }

        // With fewer cores than slots, some slots have to share one.
        for (position, slot) in slots.iter_mut().enumerate() {
            if slot.cores.0.is_empty() {
                slot.cores.0.insert(all[position % all.len()]);
            }
        }

        // What the rounding leaves over is spare too, unless there are to be no spare cores.
        if division.spare_cores == 0 {
            free.clear();
        }
        Self {
            slots,
            spare: Cores::from_iter(free),
            driver: None,
        }
    }

    /// The hardware that a task gets here. It is an error if the host has too few GPUs for it.
    pub fn need(&self, task: &Task) -> Result<Requirements> {
        let mut hardware = Hardware {
            cpu: procfs::cpu_model().unwrap_or_else(|| "unknown".into()),
            cores: self.slots[0].cores.0.len() * task.gpus.max(1),
            gpus: Vec::new(),
            driver: None,
        };
        if task.gpus > 0 {
            let model = self.gpu_model_for(task)?;
            hardware.gpus = vec![model.to_owned(); task.gpus];
            hardware.driver = self.driver.clone();
        }
        Ok(Requirements { hardware })
    }

    /// On a host with several models of GPU, a hash of the task's id chooses among them. So a task
    /// always goes to the same model, and each model gets tasks in proportion to its GPUs.
    fn gpu_model_for(&self, task: &Task) -> Result<&str> {
        let candidates: Vec<&Gpu> = self
            .gpus()
            .filter(|gpu| self.count_like(gpu) >= task.gpus)
            .collect();
        if candidates.is_empty() {
            let most_alike = self.gpus().map(|gpu| self.count_like(gpu)).max();
            return Err(Error::TooFewGpus {
                needed: task.gpus,
                offered: most_alike.unwrap_or(0),
            });
        }

        let hash = usize::from_str_radix(&digest::key(&task.id)[..8], 16).unwrap_or(0);
        Ok(&candidates[hash % candidates.len()].model)
    }

    fn gpus(&self) -> impl Iterator<Item = &Gpu> {
        self.slots.iter().flat_map(|slot| &slot.gpus)
    }

    /// How many GPUs are of this one's model.
    fn count_like(&self, gpu: &Gpu) -> usize {
        self.gpus().filter(|other| other.model == gpu.model).count()
    }
}

impl Requirements {
    /// How many of the layout's slots the task joins.
    pub fn slots(&self) -> usize {
        self.hardware.gpus.len().max(1)
    }

    pub(super) fn needs_gpus(&self) -> bool {
        !self.hardware.gpus.is_empty()
    }

    /// Whether this slot of the layout can be one of the task's.
    pub(super) fn is_met_by(&self, slot: &Slot) -> bool {
        match self.hardware.gpus.first() {
            Some(model) => slot.gpus.iter().any(|gpu| gpu.model == *model),
            None => true,
        }
    }
}

impl Division {
    /// Fills in the defaults of the options, for a host with this many GPUs and cores.
    fn new(options: &SlotOptions, gpus: usize, cores: usize) -> Result<Self> {
        let slots = options.slots.map_or(gpus.max(1), usize::from);
        let spare_cores = options.spare_cores.unwrap_or(default_spare_cores(cores));

        // Only a number of slots that the user gave is refused. Otherwise slots may share cores.
        let asks_too_many = options.slots.is_some() && slots > cores.saturating_sub(spare_cores);
        if spare_cores >= cores || asks_too_many {
            return Err(Error::Usage {
                problem: format!(
                    "{cores} core(s) cannot make {slots} slot(s) and leave {spare_cores} spare"
                ),
                hint: what_would_fit(cores, spare_cores),
            });
        }

        let memory = match options.memory {
            Some(size) => size.as_u64(),
            None => host_memory() / 10 * 9 / slots as u64,
        };
        Ok(Self {
            slots,
            spare_cores,
            memory,
        })
    }

    /// It is rounded down to whole physical cores, unless a slot gets less than one.
    fn cores_for_each_slot(&self, physical_cores: &[Vec<usize>]) -> usize {
        let threads_per_core = physical_cores[0].len();
        let usable = physical_cores.concat().len() - self.spare_cores;
        let share = (usable / self.slots).max(1);
        if share > threads_per_core {
            share - share % threads_per_core
        } else {
            share
        }
    }
}

/// The GPUs that the cores are shared out among.
///
/// Two evalk processes with different GPUs must end up on different cores, so even the GPUs that
/// are not offered get a share. That does not hold with `--slots`, or in a Slurm job, whose cores
/// are all its own.
fn gpus_that_get_a_share(host: &Gpus, offered: &[Gpu], options: &SlotOptions) -> Vec<Gpu> {
    if offered.is_empty() || options.slots.is_some() || in_slurm_job() {
        return offered.to_vec();
    }
    let mut gpus = host.devices.clone();
    for gpu in offered {
        if !gpus.contains(gpu) {
            gpus.push(gpu.clone());
        }
    }
    gpus
}

/// The hint for options that ask for more cores than there are.
fn what_would_fit(cores: usize, spare_cores: usize) -> String {
    if spare_cores >= cores {
        format!("give `--spare-cores {}` or less", cores - 1)
    } else {
        format!("give `--slots {}` or less", cores - spare_cores)
    }
}

fn default_spare_cores(cores: usize) -> usize {
    if cores < LEAST_CORES_TO_SPARE || in_slurm_job() {
        0
    } else {
        (cores / SPARE_SHARE).max(1)
    }
}

fn is_near(core: usize, gpus: &[Gpu]) -> bool {
    gpus.iter().any(|gpu| gpu.near.0.contains(&core))
}

/// In bytes. In a Slurm job it is the job's memory, since Slurm's own limit does not reach a
/// container.
fn host_memory() -> u64 {
    if let Some(mebibytes) = memory_of_slurm_job() {
        return mebibytes << 20;
    }
    let host = rustix::system::sysinfo();
    host.totalram * u64::from(host.mem_unit)
}

/// In MiB. Slurm tells it in the way that it was asked for.
fn memory_of_slurm_job() -> Option<u64> {
    if let Some(for_each) = positive_number("SLURM_MEM_PER_GPU") {
        return Some(for_each * positive_number("SLURM_GPUS_ON_NODE")?);
    }
    if let Some(for_each) = positive_number("SLURM_MEM_PER_CPU") {
        return Some(for_each * positive_number("SLURM_CPUS_ON_NODE")?);
    }
    positive_number("SLURM_MEM_PER_NODE")
}

fn positive_number(variable: &str) -> Option<u64> {
    let number: NonZeroU64 = std::env::var(variable).ok()?.parse().ok()?;
    Some(number.get())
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

    fn one_slot_for_each(gpus: &[Gpu], cores: &[Vec<usize>], spare_cores: usize) -> Layout {
        let division = Division {
            slots: gpus.len(),
            spare_cores,
            memory: 0,
        };
        Layout::share(gpus, cores, &division)
    }

    /// Each slot, and then the spare cores.
    fn shown(layout: &Layout) -> Vec<String> {
        let mut lines: Vec<_> = layout.slots.iter().map(Slot::to_string).collect();
        lines.push(layout.spare.to_string());
        lines
    }

    fn task_with_gpus(gpus: usize) -> Task {
        let source = "id = 't'\nrepo = 'r'\nparent_commit = 'a'\nhuman_commit = 'b'\n\
                      [[workload]]\nname = 'w'\nkind = 'latency'\ncommand = 'c'";
        Task {
            gpus,
            ..source.parse().unwrap()
        }
    }

    #[test]
    fn slots_get_whole_cores_on_their_gpus_node() {
        let cores: Vec<_> = (0..16).map(|core| vec![core, core + 16]).collect();
        let first_node = cores[..8].concat();
        let second_node = cores[8..].concat();
        let gpus = [
            gpu(0, "H100", second_node.clone()),
            gpu(1, "H100", second_node),
            gpu(2, "H100", first_node.clone()),
            gpu(3, "H100", first_node),
        ];
        let expected = [
            "GPU 0, cores 8-10,24-26",
            "GPU 1, cores 11-13,27-29",
            "GPU 2, cores 0-2,16-18",
            "GPU 3, cores 3-5,19-21",
            "6-7,14-15,22-23,30-31",
        ];
        assert_eq!(shown(&one_slot_for_each(&gpus, &cores, 4)), expected);
    }

    #[test]
    fn a_crowded_node_spills_over_and_too_few_cores_are_shared() {
        let cores: Vec<_> = (0..4).map(|core| vec![core]).collect();
        let gpus = [gpu(0, "H100", [2, 3]), gpu(1, "H100", [2, 3])];
        assert_eq!(
            shown(&one_slot_for_each(&gpus, &cores, 0)),
            ["GPU 0, cores 2-3", "GPU 1, cores 0-1", ""]
        );
        assert_eq!(
            shown(&one_slot_for_each(&gpus, &cores[..1], 0)),
            ["GPU 0, cores 0", "GPU 1, cores 0", ""]
        );
    }

    #[test]
    fn too_few_cores_are_refused_with_a_number_that_fits() {
        for (slots, spare_cores, hint) in [
            (9, 2, "give `--slots 6` or less"),
            (1, 8, "give `--spare-cores 7` or less"),
        ] {
            let options = SlotOptions {
                slots: NonZeroUsize::new(slots),
                spare_cores: Some(spare_cores),
                ..SlotOptions::default()
            };
            let error = Division::new(&options, 0, 8).err().unwrap();
            assert_eq!(error.hint(), hint);
        }
    }

    #[test]
    fn a_task_gets_gpus_of_one_model() {
        let gpus = [gpu(0, "A100", []), gpu(1, "H100", []), gpu(2, "H100", [])];
        let layout = one_slot_for_each(&gpus, &[vec![0], vec![1], vec![2]], 0);

        let with_two = layout.need(&task_with_gpus(2)).unwrap();
        assert_eq!(with_two.hardware.gpus, ["H100", "H100"]);
        let with_none = layout.need(&task_with_gpus(0)).unwrap();
        assert_eq!(with_none.hardware.cores, 1);
        assert!(matches!(
            layout.need(&task_with_gpus(3)),
            Err(Error::TooFewGpus {
                needed: 3,
                offered: 2
            })
        ));
    }
}
