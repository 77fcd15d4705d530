//! Frees disk space by removing a home's unused images, and the containers of killed processes.

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use crate::foundation::activity::Activity;
use crate::foundation::error::{Error, Result};
use crate::foundation::home::Home;
use crate::host::disk;
use crate::host::executor::docker::{Client, Family, ImageCache, abandoned_containers};

/// By default, room is kept for this many more images like the largest. That covers the images
/// being built and the intermediate layers of their builds.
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

/// What [`collect`] removed, or would remove in a dry run, and the images that it kept.
#[derive(Debug, Default, Serialize)]
pub struct Collected {
    pub containers: Vec<String>,
    pub removed: Vec<Family>,
    pub kept: Vec<Family>,
}

/// Removes the home's abandoned containers, and as many of its unused images as `limits` call for.
pub async fn collect(
    client: &Client,
    home: &Home,
    limits: DiskLimits,
    dry_run: bool,
) -> Result<Collected> {
    let containers = abandoned_containers(client, home).await;
    if !dry_run {
        for id in &containers {
            let _activity = Activity::begin(&format!("removing the abandoned container {id}"));
            client.remove(id).await;
        }
    }

    let cache = ImageCache::new(client.clone(), home)?;
    let families = cache
        .families()
        .await
        .map_err(|failure| Error::NoDocker(failure.error))?;
    let over_budget = limits.bytes_over_budget(&families);
    let short_of_free = limits.bytes_short_of_free(&families, client);
    let mut excess = over_budget.max(short_of_free);
    // A budget of 0 also takes the images that add no bytes to the one they were built on.
    let removes_all = limits.disk_budget == Some(ByteSize(0));

    let mut removed = Vec::new();
    let mut kept = Vec::new();
    for family in families {
        let is_due = !family.in_use && (excess > 0 || removes_all);
        if is_due && (dry_run || try_to_remove(&cache, &family).await) {
            excess = excess.saturating_sub(family.bytes);
            removed.push(family);
        } else {
            kept.push(family);
        }
    }
    Ok(Collected {
        containers,
        removed,
        kept,
    })
}

/// Docker refuses to remove an image that somebody else's container rests on. Such an image is
/// kept, like one that is in use.
async fn try_to_remove(cache: &ImageCache, family: &Family) -> bool {
    let images = family.images.len();
    let size = ByteSize(family.bytes);
    let activity = Activity::begin("freeing disk space");
    activity.set_detail(&format!("removing {images} unused image(s), {size}"));

    match cache.remove(family).await {
        Ok(is_removed) => is_removed,
        Err(failure) => {
            tracing::info!("the images of {} are kept: {}", family.key, failure.error);
            false
        }
    }
}

impl DiskLimits {
    fn bytes_over_budget(self, families: &[Family]) -> u64 {
        let Some(budget) = self.disk_budget else {
            return 0;
        };
        let taken: u64 = families.iter().map(|family| family.bytes).sum();
        taken.saturating_sub(budget.0)
    }

    /// This is 0 if the free space on Docker's disk is unknown.
    fn bytes_short_of_free(self, families: &[Family], client: &Client) -> u64 {
        let docker_folder = client.engine().root_folder.as_deref();
        let Some(free) = docker_folder.and_then(disk::free) else {
            return 0;
        };
        let wanted = match self.keep_free {
            Some(size) => size.0,
            None => default_keep_free(families),
        };
        wanted.saturating_sub(free)
    }
}

fn default_keep_free(families: &[Family]) -> u64 {
    let largest = families.iter().map(|family| family.bytes).max();
    (largest.unwrap_or(0) * IMAGES_TO_COME).max(LEAST_KEPT_FREE.0)
}
