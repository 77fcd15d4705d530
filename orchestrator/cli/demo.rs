use evalk::error::Result;
use evalk::evaluate::Plan;
use evalk::executor::ExecutorKind;
use evalk::git::Network;
use evalk::home::Home;
use evalk::task::Variant;
use evalk::{demo, samples, task};

use super::measure::{Job, Options};
use super::output;
use super::progress::Progress;

/// Run the whole pipeline on a small built-in engine, with no GPU, Docker or network
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  evalk demo\n  evalk demo --executor docker")]
pub struct Args {
    #[arg(long, value_enum, default_value_t = ExecutorKind::Process)]
    executor: ExecutorKind,
    /// With Docker, an image that has python3
    #[arg(long, value_name = "REF")]
    base_image: Option<String>,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub async fn run(self, home: &Home) -> Result<()> {
        let files = demo::unpack(home)?;
        let mut task = task::load(&files.task, Variant::Audited)?;
        task.image.base = self.base_image.unwrap_or(task.image.base);
        let mut plan = Plan::new(task, home, Network::Forbidden)?;
        let records = samples::load(&files.patches, home, &Progress::new()).await?;
        plan.add_samples(samples::select(records, &plan.task, &[], None)?.samples)?;
        output::note(
            "Minnow, a toy engine, has no key-value cache. A human added one; eight patches try to do as well.",
        );
        let job =
            Job { plan: &plan, home, options: &self.options, executor: self.executor, remeasure: true, is_demo: true };
        job.measure_and_print().await?;
        output::note(format_args!(
            "\nNext, try `evalk logs --sample 6` and `evalk report`, or read {}",
            files.task.display()
        ));
        Ok(())
    }
}
