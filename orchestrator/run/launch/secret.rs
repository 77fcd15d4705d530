//! The secret from which a sitting's seeds and random samples come.

use crate::foundation::digest;

/// It never leaves evalk, and nothing that is made from it tells anything of the rest.
#[derive(Clone, Copy)]
pub struct Secret(u128);

impl Secret {
    pub fn new() -> Self {
        Self(rand::random())
    }

    /// What a client finds in `$EVALK_SEED`. It has 31 bits, since every library's generator
    /// accepts that many.
    pub fn seed(self, workload: usize, round: u32) -> u32 {
        digest::number(&(self.0, "seed", workload, round)) as u32 >> 1
    }

    /// Chooses which of a round's replies are scored.
    pub fn for_sample(self, workload: usize, round: u32) -> u128 {
        digest::number(&(self.0, "sample", workload, round))
    }
}
