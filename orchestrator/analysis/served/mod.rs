//! Checks what a server said while it was timed.
//!
//! A [`Listener`] is given the bytes that passed through the relay. It finds the HTTP messages
//! (`http`), reads those that ask for text (`request`) and their replies (`reply`), and keeps a
//! `sample` of them. The result is the round's [`Traffic`].
//!
//! `faults` holds a round's traffic against the client's figures and the parent's round. The parent
//! then scores the sampled replies, and `scores` decides whether they are right.

mod faults;
mod http;
mod listener;
mod reply;
mod request;
mod sample;
mod scores;
#[cfg(test)]
mod tests;
mod traffic;

pub use self::faults::ServedRound;
pub use self::listener::Listener;
pub use self::sample::Reply;
pub use self::scores::{Calibration, Score, Scored};
pub use self::traffic::Traffic;
