//! The options of every command that measures.

use crate::host::executor::ExecutorChoice;
use crate::host::gc::DiskLimits;
use crate::host::slot::SlotOptions;
use crate::run::evaluate::Settings;
use crate::run::sweep::SweepOptions;

#[derive(clap::Args)]
pub struct MeasuringOptions {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    slots: SlotOptions,
    #[command(flatten)]
    disk: DiskLimits,
}

impl MeasuringOptions {
    /// For a sweep that measures everything, whatever results are stored.
    pub fn measure_afresh(&self, executor: ExecutorChoice) -> SweepOptions {
        self.sweep_options(executor, true)
    }

    /// They have no budget and no batch size, which only `evalk sweep` offers.
    pub fn sweep_options(&self, executor: ExecutorChoice, remeasure: bool) -> SweepOptions {
        let settings = Settings {
            remeasure,
            ..self.settings.clone()
        };
        SweepOptions {
            executor,
            settings,
            split: self.slots.clone(),
            disk: self.disk,
            batch: None,
            budget: None,
        }
    }
}
