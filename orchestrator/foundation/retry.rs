//! Tries again after a fault that may pass, waiting twice as long each time.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder, Retryable as _};

use crate::foundation::event::{Event, Listener};
use crate::foundation::outcome::Failure;

const FIRST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(300);

/// An error that knows whether another try is worth its time.
pub trait Retryable {
    /// How many more tries it is worth.
    fn retries(&self) -> u32;

    /// The wait that the other side asked for, if it did.
    fn asked_wait(&self) -> Option<Duration> {
        None
    }
}

impl Retryable for Failure {
    fn retries(&self) -> u32 {
        self.cause.retries()
    }
}

/// Does `work` until it succeeds or its error is worth no more tries. `announce` hears of each
/// wait.
pub async fn with_retries<T, E, F>(
    work: impl FnMut() -> F,
    announce: impl FnMut(&E, Duration),
) -> Result<T, E>
where
    E: Retryable,
    F: Future<Output = Result<T, E>>,
{
    let mut failed_tries = 0;
    work.retry(waits())
        .adjust(move |error: &E, usual_wait| {
            failed_tries += 1;
            if failed_tries > error.retries() {
                return None;
            }
            let wait = error.asked_wait().or(usual_wait)?;
            Some(wait.min(LONGEST_WAIT))
        })
        .notify(announce)
        .await
}

/// Announces each wait as a warning.
pub fn warn(listener: &dyn Listener) -> impl Fn(&Failure, Duration) {
    move |failure, wait| {
        let warning = format!("{}; trying again in {} s", failure.error, wait.as_secs());
        listener.on(Event::Warning(&warning));
    }
}

/// The wait after a failed try, for the scheduler, which counts its own tries from 0.
pub fn wait_after(attempt: u32) -> Duration {
    waits()
        .build()
        .nth(attempt as usize)
        .unwrap_or(LONGEST_WAIT)
}

fn waits() -> ExponentialBuilder {
    ExponentialBuilder::new()
        .with_min_delay(FIRST_WAIT)
        .with_max_delay(LONGEST_WAIT)
        .without_max_times()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq)]
    struct Busy {
        retries: u32,
    }

    impl Retryable for Busy {
        fn retries(&self) -> u32 {
            self.retries
        }

        fn asked_wait(&self) -> Option<Duration> {
            Some(Duration::from_millis(1))
        }
    }

    #[tokio::test]
    async fn an_error_gets_the_tries_and_the_waits_that_it_asks_for() {
        for retries in [0, 3] {
            let mut waits = Vec::new();
            let work = || async { Err::<(), _>(Busy { retries }) };
            let result = with_retries(work, |_, wait| waits.push(wait.as_millis())).await;
            assert_eq!(result, Err(Busy { retries }));
            assert_eq!(waits, vec![1; retries as usize]);
        }
    }

    #[test]
    fn waits_double_up_to_five_minutes() {
        let seconds = [0, 1, 2, 8, 9, 11].map(|attempt| wait_after(attempt).as_secs());
        assert_eq!(seconds, [1, 2, 4, 256, 300, 300]);
    }
}
