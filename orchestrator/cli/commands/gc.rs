use bytesize::ByteSize;
use serde_json::json;

use crate::cli::output;
use crate::foundation::error::Result;
use crate::foundation::home::Home;
use crate::host::executor::docker::{Client, Family};
use crate::host::executor::process::remove_unused_environments;
use crate::host::gc::{self, Collected, DiskLimits};
use crate::host::instance::InstanceScan;

/// Free the disk: remove this home's unused images and environments, and whatever a killed evalk left. Results are never removed
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  evalk gc --dry-run\n  evalk gc --disk-budget 100GB     keep the most recently used images"
)]
pub struct Args {
    /// Say what would be removed
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    limits: DiskLimits,
}

impl Args {
    pub async fn run(self, home: &Home) -> Result<()> {
        let census = InstanceScan::take(home);
        if !self.dry_run {
            census.remove_dead();
        }
        let DiskLimits {
            disk_budget,
            keep_free,
        } = self.limits;
        let limits = DiskLimits {
            disk_budget: disk_budget.or(keep_free.is_none().then_some(ByteSize(0))),
            keep_free,
        };
        let Collected {
            containers,
            removed,
            kept,
        } = match Client::connect().await {
            Ok(client) => gc::collect(&client, home, limits, self.dry_run).await?,
            Err(error) => {
                output::note(format_args!(
                    "warning: {error}, so images and containers were not looked at"
                ));
                Collected::default()
            }
        };
        // The limits are about Docker's disk, so with one of them the environments stay.
        let has_limit = disk_budget.or(keep_free).is_some();
        let environments = if has_limit {
            0
        } else {
            remove_unused_environments(&home.environments(), self.dry_run)
        };
        if self.json {
            let (dry_run, folders) = (self.dry_run, census.dead.len());
            return output::json(
                &json!({"dry_run": dry_run, "folders": folders, "environments": environments, "containers": containers, "removed": removed, "kept": kept}),
            );
        }
        let images = |families: &[Family]| {
            let count: usize = families.iter().map(|family| family.images.len()).sum();
            format!(
                "{count} image(s) ({})",
                ByteSize(families.iter().map(|family| family.bytes).sum())
            )
        };
        output::text(format_args!(
            "{} {}, {environments} pinned environment(s), {} abandoned container(s) and {} scratch folder(s). That leaves {}.\n",
            if self.dry_run {
                "Would remove"
            } else {
                "Removed"
            },
            images(&removed),
            containers.len(),
            census.dead.len(),
            images(&kept),
        ))
    }
}
