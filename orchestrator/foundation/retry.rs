//! Waits out a passing trouble of the host.

use std::time::Duration;

use crate::foundation::event::{Event, Listener};
use crate::foundation::outcome::Failure;

/// Waits twice as long after each failed attempt, counted from 0.
pub async fn back_off(failure: &Failure, attempt: u32, listener: &dyn Listener) {
    let seconds = 1 << attempt;
    listener.on(Event::Warning(&format!(
        "{}; trying again in {seconds} s",
        failure.error
    )));
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}

pub async fn with_retries<T>(
    listener: &dyn Listener,
    work: impl AsyncFn() -> Result<T, Failure>,
) -> Result<T, Failure> {
    let mut attempt = 0;
    loop {
        match work().await {
            Err(failure) if attempt < failure.cause.retries() => {
                back_off(&failure, attempt, listener).await
            }
            result => return result,
        }
        attempt += 1;
    }
}
