//! Frees the disk of what can be made again: a home's images, and what killed processes left behind.

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use crate::foundation::error::{Error, Result};
use crate::foundation::home::Home;
use crate::foundation::outcome::Failure;
use crate::host::disk;
use crate::host::executor::docker::{Client, Family, ImageCache, abandoned_containers};

/// Room is kept for this many more images like the largest: those being built, and their builds' own layers.
const IMAGES_TO_COME: u64 = 3;
const LEAST_KEPT_FREE: ByteSize = ByteSize::gb(1);

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, clap::Args)]
#[command(next_help_heading = "Disk")]
pub struct DiskLimits {
    /// Remove the least recently used images while this home's take more than this, such as 200GB
    #[arg(long, value_name = "SIZE")]
    pub disk_budget: Option<ByteSize>,
    /// Remove them while Docker's disk has less than this free [default: three times the largest]
    #[arg(long, value_name = "SIZE")]
    pub keep_free: Option<ByteSize>,
}

#[derive(Debug, Default, Serialize)]
pub struct Collected {
    pub containers: Vec<String>,
    pub removed: Vec<Family>,
    pub kept: Vec<Family>,
}

/// Removes the home's abandoned containers, and its unused images as far as `limits` call for.
pub async fn collect(
    client: &Client,
    home: &Home,
    limits: DiskLimits,
    dry_run: bool,
) -> Result<Collected> {
    let mut collected = Collected {
        containers: abandoned_containers(client, home).await,
        ..Collected::default()
    };
    for id in collected.containers.iter().filter(|_| !dry_run) {
        client.remove(id).await;
    }
    let failed = |failure: Failure| Error::NoDocker(failure.error);
    let cache = ImageCache::new(client.clone(), home)?;
    let families = cache.families().await.map_err(failed)?;
    let taken: u64 = families.iter().map(|family| family.bytes).sum();
    let usual = families
        .iter()
        .map(|family| family.bytes * IMAGES_TO_COME)
        .fold(LEAST_KEPT_FREE.0, u64::max);
    let lacking = client
        .engine()
        .root_folder
        .as_deref()
        .and_then(disk::free)
        .map_or(0, |free| {
            limits
                .keep_free
                .map_or(usual, |size| size.0)
                .saturating_sub(free)
        });
    let mut excess = limits
        .disk_budget
        .map_or(0, |budget| taken.saturating_sub(budget.0))
        .max(lacking);
    for family in families {
        let is_due = !family.in_use && (excess > 0 || limits.disk_budget == Some(ByteSize(0)));
        // An image that someone's own container rests on cannot be removed, and is kept like one in use.
        if is_due && (dry_run || cache.remove(&family).await.unwrap_or(false)) {
            excess = excess.saturating_sub(family.bytes);
            collected.removed.push(family);
        } else {
            collected.kept.push(family);
        }
    }
    Ok(collected)
}
