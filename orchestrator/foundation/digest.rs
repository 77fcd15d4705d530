//! Content keys.

use serde::Serialize;
use sha2::{Digest, Sha256};

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A short key for a value, fit for a file name or an image tag.
pub fn key(value: &impl Serialize) -> String {
    let json = serde_json::to_vec(value).expect("keys are made of strings, numbers and lists");
    sha256(&json)[..32].to_owned()
}

/// What git calls a file with these contents.
pub fn git_blob(contents: &[u8]) -> String {
    git2::Oid::hash_object(git2::ObjectType::Blob, contents)
        .map(|id| id.to_string())
        .unwrap_or_default()
}
