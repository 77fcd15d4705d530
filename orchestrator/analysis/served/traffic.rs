//! What the relay saw of one round.

use serde::Serialize;
use statrs::statistics::Statistics;

use super::Reply;
use crate::foundation::digest;

/// A round's requests for text.
#[derive(Default)]
pub struct Traffic {
    pub answered: Vec<Exchange>,
    pub failed: usize,
    /// What was wrong with the first request that failed.
    pub first_problem: Option<String>,
    pub sample: Vec<Reply>,
    /// There was too much to record, so the rest of the round is missing.
    pub is_cut: bool,
}

/// A request and its reply, without their texts. Times are in seconds from the request's last byte.
#[derive(Clone, Copy)]
pub struct Exchange {
    pub request: Fingerprint,
    /// Of the request, the reply's text and its count of tokens together.
    pub whole: Fingerprint,
    pub is_greedy: bool,
    pub most_tokens: Option<u64>,
    pub claimed_tokens: Option<u64>,
    pub events: u64,
    pub first_byte_s: f64,
    /// The reply's end, if it holds nothing but white space.
    pub first_text_s: f64,
    pub end_s: f64,
}

/// A hash that no patch could make two texts share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fingerprint(pub u128);

impl Fingerprint {
    pub fn of(value: &impl Serialize) -> Self {
        Self(digest::number(value))
    }
}

/// What is stored of a round's traffic.
#[derive(Serialize)]
pub struct Record<'t> {
    answered: usize,
    failed: usize,
    first_problem: Option<&'t str>,
    is_cut: bool,
    first_byte_mean_ms: f64,
    first_text_mean_ms: f64,
    sample: &'t [Reply],
}

impl Traffic {
    pub fn requests(&self) -> usize {
        self.answered.len() + self.failed
    }

    /// Whether the relay could follow the round. It cannot follow every protocol.
    pub fn is_readable(&self) -> bool {
        !self.answered.is_empty() && !self.is_cut
    }

    pub fn has_greedy_request(&self) -> bool {
        self.answered.iter().any(|exchange| exchange.is_greedy)
    }

    pub fn first_text_mean_s(&self) -> f64 {
        self.answered
            .iter()
            .map(|exchange| exchange.first_text_s)
            .mean()
    }

    pub fn record(&self) -> Record<'_> {
        let first_bytes_s = self.answered.iter().map(|exchange| exchange.first_byte_s);
        Record {
            answered: self.answered.len(),
            failed: self.failed,
            first_problem: self.first_problem.as_deref(),
            is_cut: self.is_cut,
            first_byte_mean_ms: 1000.0 * first_bytes_s.mean(),
            first_text_mean_ms: 1000.0 * self.first_text_mean_s(),
            sample: &self.sample,
        }
    }
}

impl Exchange {
    /// How long the reply had begun before it held any real text.
    pub fn lead_s(&self) -> f64 {
        self.first_text_s - self.first_byte_s
    }
}
