//! Lets the arms of a block take turns at each iteration, so that a disturbance of the host hits
//! all of them alike.
//!
//! Each arm is still a launch of its own, in a fresh process. The arms start side by side. From
//! then on only the arm whose turn it is runs, and the others are frozen.

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use tokio::sync::watch;

use crate::foundation::outcome::{Cause, Failure};

pub struct Turns {
    arms: usize,
    /// The number of the seat that has each turn. The arms are shuffled anew for every iteration.
    order: Vec<usize>,
    progress: watch::Sender<Progress>,
}

#[derive(Clone, Copy, Default)]
struct Progress {
    /// How many arms have started up and are frozen.
    ready: usize,
    turns_taken: usize,
    is_called_off: bool,
}

/// One arm's place among those that take turns.
#[derive(Clone, Copy)]
pub struct Seat<'t> {
    turns: &'t Turns,
    number: usize,
}

impl Turns {
    pub fn new(arms: usize, iterations: usize, seed: u64) -> Self {
        let mut shuffler = StdRng::seed_from_u64(seed);
        let mut order = Vec::new();
        for _ in 0..iterations {
            let mut seats = Vec::from_iter(0..arms);
            seats.shuffle(&mut shuffler);
            order.extend(seats);
        }
        Self {
            arms,
            order,
            progress: watch::Sender::default(),
        }
    }

    pub fn seat(&self, number: usize) -> Seat<'_> {
        Seat {
            turns: self,
            number,
        }
    }

    /// Fails every arm that is waiting, or that comes to wait.
    pub fn call_off(&self) {
        self.progress
            .send_modify(|progress| progress.is_called_off = true);
    }

    /// The failure of a launch that was sound, but whose block was called off.
    pub fn set_aside() -> Failure {
        Failure::new(
            Cause::Disturbed,
            "set aside, since another arm failed while they took turns",
        )
    }

    async fn wait_until(&self, holds: impl Fn(&Progress) -> bool) -> Result<(), Failure> {
        let mut changes = self.progress.subscribe();
        match changes
            .wait_for(|progress| progress.is_called_off || holds(progress))
            .await
        {
            Ok(progress) if !progress.is_called_off => Ok(()),
            _ => Err(Self::set_aside()),
        }
    }
}

impl Seat<'_> {
    pub fn report_ready(self) {
        self.turns
            .progress
            .send_modify(|progress| progress.ready += 1);
    }

    pub async fn wait_for_turn(self) -> Result<(), Failure> {
        self.turns
            .wait_until(|progress| self.has_the_turn(progress))
            .await
    }

    fn has_the_turn(self, progress: &Progress) -> bool {
        let all_are_ready = progress.ready == self.turns.arms;
        all_are_ready && self.turns.order.get(progress.turns_taken) == Some(&self.number)
    }

    pub fn end_turn(self) {
        self.turns
            .progress
            .send_modify(|progress| progress.turns_taken += 1);
    }

    /// An arm that exited sooner would disturb the last turns of the others.
    pub async fn wait_for_the_others(self) -> Result<(), Failure> {
        self.turns
            .wait_until(|progress| progress.turns_taken == self.turns.order.len())
            .await
    }
}
