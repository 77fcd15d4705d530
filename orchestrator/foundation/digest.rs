//! Hashes that name things by their contents.

use git2::{ObjectType, Oid};
use serde::Serialize;
use sha2::{Digest, Sha256};

/// In hexadecimal digits, which is 128 bits.
const KEY_LENGTH: usize = 32;

/// In lower-case hexadecimal.
pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A short hash of a value's JSON, fit for a file name or an image tag.
pub fn key(value: &impl Serialize) -> String {
    let json = serde_json::to_vec(value).expect("keys are made of strings, numbers and lists");
    sha256(&json)[..KEY_LENGTH].to_owned()
}

/// The same hash as [`key`], as a number.
pub fn number(value: &impl Serialize) -> u128 {
    u128::from_str_radix(&key(value), 16).expect("a key is hexadecimal")
}

/// The id that git gives to a file with these contents.
pub fn git_blob(contents: &[u8]) -> String {
    Oid::hash_object(ObjectType::Blob, contents)
        .map(|id| id.to_string())
        .unwrap_or_default()
}
