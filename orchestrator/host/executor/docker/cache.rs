//! A home's images in the engine: how they are named, which are in use, and which to remove first.
//!
//! An image is named `evalk/HOME/FAMILY:KEY`. A family is a base image and the arms that were built
//! on it. Homes share an image by each giving it a name of their own, so one home's `gc` never
//! takes another's image away.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::time::SystemTime;

use serde::Serialize;

use super::client::{Client, Image};
use crate::foundation::error::Result;
use crate::foundation::home::{Folder, Home};
use crate::foundation::outcome::{Cause, Failure};
use crate::host::executor::ImageId;

/// The key of a family's base image.
pub const BASE_TAG: &str = "base";

pub struct ImageCache {
    client: Client,
    /// Starts the names of this home's images.
    prefix: String,
    /// Holds a marker file for each family. The file's time says when the family was last used, and
    /// a lock on it says that the family is in use.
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
    /// The images' names. The base comes last, since it cannot be removed before the arms.
    pub images: Vec<String>,
    /// This leaves out the image that the base was built on.
    pub bytes: u64,
    pub in_use: bool,
    #[serde(skip)]
    last_used: Option<SystemTime>,
}

/// An image of a family, with its name in this home.
struct Member<'i> {
    name: &'i str,
    image: &'i Image,
}

type ImagesById<'i> = HashMap<&'i str, &'i Image>;

impl ImageCache {
    pub fn new(client: Client, home: &Home) -> Result<Self> {
        Ok(Self {
            client,
            prefix: format!("evalk/{}/", home.shared_key()),
            markers: home.folder(Folder::Images)?,
        })
    }

    /// Marks a family as in use until the lease is dropped.
    pub fn borrow(&self, family: String) -> Result<ImageLease, Failure> {
        match self.mark_as_in_use(&family) {
            Ok(lock) => Ok(ImageLease {
                family,
                _lock: lock,
            }),
            Err(error) => {
                let problem = format!("cannot mark an image as in use: {error}");
                Err(Failure::new(Cause::ExecutorFailed, problem))
            }
        }
    }

    /// The name of the family's images, without the key.
    pub fn repository(&self, lease: &ImageLease) -> String {
        format!("{}{}", self.prefix, lease.family)
    }

    /// Finds this home's image, or else another home's, which then gets a name in this one too.
    pub async fn find(&self, lease: &ImageLease, key: &str) -> Option<ImageId> {
        let repository = self.repository(lease);
        if let Some(image) = self.client.find_image(&format!("{repository}:{key}")).await {
            return Some(image);
        }
        let in_any_home = format!("evalk/*/{}:{key}", lease.family);
        let image = self.client.images(Some(&in_any_home)).await.ok()?.pop()?;
        self.client.tag(&image.id, &repository, key).await.ok()?;
        Some(ImageId(image.id))
    }

    /// This home's families, the least recently used first.
    pub async fn families(&self) -> Result<Vec<Family>, Failure> {
        let images = self.client.images(None).await?;
        let mut by_id = ImagesById::new();
        let mut by_family = BTreeMap::<&str, Vec<Member>>::new();
        for image in &images {
            by_id.insert(&image.id, image);
            for name in &image.names {
                if let Some(family) = self.family_of(name) {
                    by_family
                        .entry(family)
                        .or_default()
                        .push(Member { name, image });
                }
            }
        }

        let mut families = Vec::new();
        for (key, members) in by_family {
            families.push(self.describe(key, members, &by_id));
        }
        families.sort_by_key(|family| family.last_used);
        Ok(families)
    }

    /// Returns whether the family was removed. It is not if someone has begun to use it.
    pub async fn remove(&self, family: &Family) -> Result<bool, Failure> {
        let Some(_lock) = self.lock_if_unused(&family.key) else {
            return Ok(false);
        };
        for name in &family.images {
            self.client.untag(name).await?;
        }
        Ok(true)
    }

    /// `None` for an image that is not this home's.
    fn family_of<'n>(&self, image_name: &'n str) -> Option<&'n str> {
        let (family, _key) = image_name.strip_prefix(&self.prefix)?.split_once(':')?;
        Some(family)
    }

    fn describe(&self, key: &str, mut members: Vec<Member>, by_id: &ImagesById) -> Family {
        members.sort_by_key(|member| member.name.ends_with(BASE_TAG));
        Family {
            key: key.into(),
            images: members.iter().map(|member| member.name.into()).collect(),
            bytes: own_size(key, &members, by_id),
            last_used: self.last_used(key).ok(),
            in_use: self.lock_if_unused(key).is_none(),
        }
    }

    fn mark_as_in_use(&self, family: &str) -> io::Result<File> {
        let marker = self.marker(family)?;
        marker.lock_shared()?;
        marker.set_modified(SystemTime::now())?;
        Ok(marker)
    }

    fn lock_if_unused(&self, family: &str) -> Option<File> {
        let marker = self.marker(family).ok()?;
        marker.try_lock().ok()?;
        Some(marker)
    }

    fn last_used(&self, family: &str) -> io::Result<SystemTime> {
        self.marker(family)?.metadata()?.modified()
    }

    fn marker(&self, family: &str) -> io::Result<File> {
        let path = self.markers.join(family.replace('/', "-"));
        File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(path)
    }
}

/// Adds up the family's layers, each one once.
fn own_size(family: &str, members: &[Member], by_id: &ImagesById) -> u64 {
    // Some engines do not say what an image was built on. The largest image is then the best guess.
    let knows_parents = members
        .iter()
        .any(|member| by_id.contains_key(member.image.parent.as_str()));
    if !knows_parents {
        return members
            .iter()
            .map(|member| member.image.size)
            .max()
            .unwrap_or(0);
    }

    let mut counted = HashSet::new();
    let mut bytes = 0;
    for member in members {
        let mut image = member.image;
        while belongs_to(family, image)
            && let Some(parent) = by_id.get(image.parent.as_str())
            && counted.insert(&image.id)
        {
            bytes += image.size.saturating_sub(parent.size);
            image = parent;
        }
    }
    bytes
}

/// An image with no name is a step of a build. One that the user has named is the user's.
fn belongs_to(family: &str, image: &Image) -> bool {
    let is_of_family =
        image.names.is_empty() || image.names.iter().any(|name| name.contains(family));
    is_of_family && image.names.iter().all(|name| name.starts_with("evalk/"))
}
