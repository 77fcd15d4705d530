//! An arm's image without a container: its files as one more layer on an image that the engine has.
//!
//! Committing a container gives the same, but a storage driver with no diff of its own then reads the whole image.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use bollard::models::ImageInspect;
use serde_json::json;

use super::archive::Archive;
use super::client::PARENT_LABEL;
use super::container::TREE;
use crate::foundation::digest;
use crate::trees::patch::{File, MODE_FILE};

/// For `docker load`. It names the layers below without holding them, since the engine reads only those that it lacks.
pub fn image(below: ImageInspect, files: &[(&Path, &File)], name: &str) -> io::Result<Vec<u8>> {
    let now = jiff::Timestamp::now();
    let now_s = now.as_second().unsigned_abs();
    let layer = layer(files, now_s)?;
    let mut layers = below
        .root_fs
        .and_then(|root| root.layers)
        .unwrap_or_default();
    layers.push(format!("sha256:{}", digest::sha256(&layer)));
    let mut settings = below.config.unwrap_or_default();
    settings
        .labels
        .get_or_insert_default()
        .insert(PARENT_LABEL.into(), below.id.unwrap_or_default());
    let config = json!({
        "architecture": below.architecture,
        "os": below.os,
        "created": now.to_string(),
        "config": settings,
        "rootfs": {"type": "layers", "diff_ids": layers},
    });
    let layer_files: Vec<_> = (1..=layers.len())
        .map(|position| format!("{position}.tar"))
        .collect();
    let manifest = json!([{"Config": "config.json", "RepoTags": [name], "Layers": layer_files}]);

    let mut image = Archive::new(Vec::new(), now_s);
    image.add_file("manifest.json", MODE_FILE, manifest.to_string().as_bytes())?;
    image.add_file("config.json", MODE_FILE, config.to_string().as_bytes())?;
    image.add_file(&layer_files[layers.len() - 1], MODE_FILE, &layer)?;
    image.finish()
}

fn layer(files: &[(&Path, &File)], modified_s: u64) -> io::Result<Vec<u8>> {
    let (mut layer, mut folders) = (Archive::new(Vec::new(), modified_s), BTreeSet::new());
    for (path, file) in files {
        let path = Path::new(TREE.trim_start_matches('/')).join(path);
        // A folder that is only implied gets whatever mode the engine likes.
        let mut above: Vec<_> = path
            .ancestors()
            .skip(1)
            .filter(|folder| folder.file_name().is_some())
            .collect();
        above.retain(|folder| folders.insert(folder.to_path_buf()));
        above
            .iter()
            .rev()
            .try_for_each(|folder| layer.add_folder(folder))?;
        layer.add_file(&path, file.mode, &file.contents)?;
    }
    layer.finish()
}
