//! A home's images in the engine: how they are named, which are in use, and which go first.
//!
//! An image is `evalk/HOME/FAMILY:KEY`, where a family is a base image and the arms that were built on it. Homes share an
//! image by each giving it a name of their own, so one home's `gc` never takes another's image away.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::path::PathBuf;
use std::time::SystemTime;

use serde::Serialize;

use super::client::{Client, Image};
use crate::foundation::error::Result;
use crate::foundation::home::{Folder, Home};
use crate::foundation::outcome::{Cause, Failure};
use crate::host::executor::ImageId;

pub const BASE: &str = "base";

pub struct ImageCache {
    client: Client,
    prefix: String,
    markers: PathBuf,
}

/// Keeps a family from being removed.
pub struct ImageLease {
    family: String,
    _lock: File,
}

#[derive(Clone, Debug, Serialize)]
pub struct Family {
    pub key: String,
    /// The arms' first, since the base cannot go before them.
    pub images: Vec<String>,
    /// Without the image that it was built on.
    pub bytes: u64,
    pub in_use: bool,
    #[serde(skip)]
    last_used: Option<SystemTime>,
}

impl ImageCache {
    pub fn new(client: Client, home: &Home) -> Result<Self> {
        let markers = home.folder(Folder::Images)?;
        Ok(Self {
            client,
            prefix: format!("evalk/{}/", home.shared_key()),
            markers,
        })
    }

    pub fn borrow(&self, family: String) -> Result<ImageLease, Failure> {
        let lock = self.marker(&family).and_then(|file| {
            file.lock_shared()?;
            file.set_modified(SystemTime::now()).map(|()| file)
        });
        let unmarked = |error| {
            Failure::new(
                Cause::ExecutorFailed,
                format!("cannot mark an image as in use: {error}"),
            )
        };
        Ok(ImageLease {
            _lock: lock.map_err(unmarked)?,
            family,
        })
    }

    pub fn repository(&self, lease: &ImageLease) -> String {
        format!("{}{}", self.prefix, lease.family)
    }

    /// This home's image, or else another home's, which is then this one's too.
    pub async fn find(&self, lease: &ImageLease, key: &str) -> Option<ImageId> {
        let repository = self.repository(lease);
        if let Some(image) = self.client.find_image(&format!("{repository}:{key}")).await {
            return Some(image);
        }
        let image = self
            .client
            .images(Some(&format!("evalk/*/{}:{key}", lease.family)))
            .await
            .ok()?
            .pop()?;
        self.client
            .tag(&image.id, &repository, key)
            .await
            .ok()
            .map(|()| ImageId(image.id))
    }

    /// The least recently used first.
    pub async fn families(&self) -> Result<Vec<Family>, Failure> {
        let images = self.client.images(None).await?;
        let mut by_family = BTreeMap::<&str, Vec<(&String, &Image)>>::new();
        for (name, image) in images
            .iter()
            .flat_map(|image| image.names.iter().map(move |name| (name, image)))
        {
            if let Some((family, _)) = name
                .strip_prefix(&self.prefix)
                .and_then(|rest| rest.split_once(':'))
            {
                by_family.entry(family).or_default().push((name, image));
            }
        }
        let by_id = images
            .iter()
            .map(|image| (image.id.as_str(), image))
            .collect();
        let describe = |(key, mut members): (&str, Vec<(&String, &Image)>)| {
            members.sort_by_key(|(name, _)| name.ends_with(BASE));
            let marker = self.marker(key).ok();
            Family {
                key: key.into(),
                images: members.iter().map(|(name, _)| name.to_string()).collect(),
                bytes: own_size(key, members.iter().map(|(_, image)| *image), &by_id),
                last_used: marker
                    .as_ref()
                    .and_then(|file| file.metadata().ok()?.modified().ok()),
                in_use: marker.is_none_or(|file| file.try_lock().is_err()),
            }
        };
        let mut families: Vec<_> = by_family.into_iter().map(describe).collect();
        families.sort_by_key(|family| family.last_used);
        Ok(families)
    }

    /// Says whether it was removed, which it is not if someone has begun to use it.
    pub async fn remove(&self, family: &Family) -> Result<bool, Failure> {
        let Some(_lock) = self
            .marker(&family.key)
            .ok()
            .filter(|file| file.try_lock().is_ok())
        else {
            return Ok(false);
        };
        for name in &family.images {
            self.client.untag(name).await?;
        }
        Ok(true)
    }

    fn marker(&self, family: &str) -> std::io::Result<File> {
        File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(self.markers.join(family.replace('/', "-")))
    }
}

/// Adds up each layer once, down to the first image that is not of this family.
fn own_size<'i>(
    family: &str,
    images: impl Iterator<Item = &'i Image> + Clone,
    by_id: &HashMap<&str, &'i Image>,
) -> u64 {
    // An engine need not say what an image was built on.
    if images
        .clone()
        .all(|image| !by_id.contains_key(image.parent.as_str()))
    {
        return images.map(|image| image.size).max().unwrap_or(0);
    }
    let parent = |image: &&'i Image| by_id.get(image.parent.as_str()).copied();
    let is_ours = |image: &&Image| {
        let is_of_family =
            image.names.is_empty() || image.names.iter().any(|name| name.contains(family));
        is_of_family
            && image.names.iter().all(|name| name.starts_with("evalk/"))
            && by_id.contains_key(image.parent.as_str())
    };
    let layers =
        images.flat_map(|image| std::iter::successors(Some(image), parent).take_while(is_ours));
    let mut seen = HashSet::new();
    let added = |image: &Image| image.size.saturating_sub(by_id[image.parent.as_str()].size);
    layers
        .filter(|image| seen.insert(&image.id))
        .map(added)
        .sum()
}
