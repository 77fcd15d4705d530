//! Keeps a sweep within its GPU time.
//!
//! A sitting that is cut short is wasted, so the budget is asked beforehand, for the most that the sitting could take.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::Notify;

pub struct Budget {
    state: Mutex<State>,
    released: Notify,
}

struct State {
    /// In GPU seconds, less what is spent and what is reserved. Infinite without a budget.
    left: f64,
    reservations: usize,
    /// Something has been refused. What is left is then not frittered away on one sample of each later task.
    is_closed: bool,
}

pub struct Reservation<'b> {
    /// How many samples of each agent may be taken.
    pub ranks: usize,
    budget: &'b Budget,
    seconds: f64,
    /// Since when, and for how many slots, time has been running.
    meter: Option<(Instant, usize)>,
}

impl Budget {
    pub fn new(total: Option<Duration>) -> Self {
        let left = total.map_or(f64::INFINITY, |total| total.as_secs_f64());
        Self {
            state: Mutex::new(State {
                left,
                reservations: 0,
                is_closed: false,
            }),
            released: Notify::new(),
        }
    }

    /// As many as fit of `most` ranks, whose `cost` is in GPU seconds. Where that is a guess, only one, to find out.
    pub async fn reserve(
        &self,
        most: usize,
        is_known: bool,
        cost: impl Fn(usize) -> f64,
    ) -> Option<Reservation<'_>> {
        loop {
            let released = self.released.notified();
            {
                let mut state = self.state();
                let most = if is_known || state.left.is_infinite() {
                    most
                } else {
                    1
                };
                let fits = |ranks: &usize| {
                    !state.is_closed && state.left > 0.0 && cost(*ranks) <= state.left
                };
                if let Some(ranks) = (1..=most).rev().find(fits) {
                    state.left -= cost(ranks);
                    state.reservations += 1;
                    return Some(Reservation {
                        ranks,
                        budget: self,
                        seconds: cost(ranks),
                        meter: None,
                    });
                } else if state.reservations == 0 || state.is_closed {
                    state.is_closed = true;
                    return None;
                }
            }
            released.await;
        }
    }

    pub fn is_closed(&self) -> bool {
        self.state().is_closed
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Reservation<'_> {
    /// Starts the clock, once slots are held.
    pub fn meter(&mut self, slots: usize) {
        self.meter = self.meter.or((slots > 0).then(|| (Instant::now(), slots)));
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let mut state = self.budget.state();
        state.left += self.seconds
            - self.meter.map_or(0.0, |(since, slots)| {
                since.elapsed().as_secs_f64() * slots as f64
            });
        state.reservations -= 1;
        self.budget.released.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_sitting_gets_the_ranks_that_fit_and_waits_for_what_others_may_give_back() {
        let budget = Budget::new(Some(Duration::from_secs(1000)));
        let reserve = |is_known, each: f64| {
            budget
                .reserve(8, is_known, move |ranks| ranks as f64 * each)
                .now_or_never()
        };
        assert_eq!(reserve(false, 1.0).unwrap().unwrap().ranks, 1);
        let first = reserve(true, 300.0).unwrap().unwrap();
        assert_eq!(first.ranks, 3);
        assert!(reserve(true, 300.0).is_none());
        drop(first);
        assert!(reserve(true, 2000.0).unwrap().is_none());
        assert!(reserve(true, 1.0).unwrap().is_none());
    }
}
