use crate::cli::measure::{self, Options};
use crate::cli::output;
use crate::cli::progress::Notes;
use crate::foundation::error::Result;
use crate::foundation::home::Home;
use crate::host::executor::ExecutorKind;
use crate::input::demo;
use crate::input::samples;
use crate::input::task;
use crate::input::task::Variant;
use crate::results::report::{Demo, Filter, Report};
use crate::results::study::Studies;
use crate::run::evaluate;
use crate::run::sweep::TaskRequest;
use crate::storage::Store;
use crate::trees::git::Network;

/// Run the whole pipeline on a small built-in engine, with no GPU, Docker or network
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  evalk demo\n  evalk demo --executor docker\n  evalk demo --gpu"
)]
pub struct Args {
    #[arg(long, value_enum, default_value_t = ExecutorKind::Process)]
    executor: ExecutorKind,
    /// With Docker, an image that has python3
    #[arg(long, value_name = "REF")]
    base_image: Option<String>,
    /// Prove a GPU host instead: plain against fused attention, which needs PyTorch and one GPU
    #[arg(long)]
    gpu: bool,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub async fn run(self, home: &Home) -> Result<()> {
        let (source, story) = match self.gpu {
            false => (
                &demo::MINNOW,
                "Minnow, a toy engine, has no key-value cache. A human added one; eight patches try to do as well.",
            ),
            true => (
                &demo::ATTENTION,
                "Attention is written out in PyTorch. A human fused it; three patches try to do as well.",
            ),
        };
        let files = demo::unpack(source, home)?;
        let mut task = task::load(&files.task, Variant::Audited)?;
        task.image.base = self.base_image.unwrap_or(task.image.base);
        let task = evaluate::resolve(&task, home, Network::Forbidden)?;
        let mut terms = self.options.terms(self.executor, true);
        terms.settings.is_demo = true;
        measure::check_host(std::slice::from_ref(&task), &terms, home).await?;
        let records = samples::load(&files.patches, home, &Notes).await?;
        let order =
            TaskRequest::samples(samples::select(&records, &task, &[], None)?.samples, task);
        output::note(story);
        measure::run_and_print(&order, &terms, home, self.options.json).await?;
        let store = Store::open(home).await?;
        let mut rows = Filter::default()
            .matching_rows(&store, terms.settings.rule, Demo::Keep)
            .await?;
        rows.retain(|row| row.task_id == order.task.id);
        let (report, page) = (
            Report::new(&rows, terms.settings.rule, &[]),
            home.path().join("report.html"),
        );
        output::note(format_args!(
            "\nNext, try `evalk logs --sample 2` and `evalk report`, or read {}",
            files.task.display()
        ));
        super::report::write_page(&page, &report, &rows, &Studies::default(), &store, home).await?;
        store.close().await;
        Ok(())
    }
}
