//! Turns Ctrl-C and SIGTERM into an orderly stop. A second Ctrl-C does not wait for it.

use std::io;

use evalk::error::Error;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// If the signals cannot be caught they still end evalk, and its runners then end the launches.
pub fn catch() -> CancellationToken {
    let stop = CancellationToken::new();
    let _ = listen(stop.clone());
    stop
}

/// On a thread of its own, since the caller's is blocked while it waits for a sweep.
fn listen(stop: CancellationToken) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let (mut interrupt, mut terminate) = {
        let _inside = runtime.enter();
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
    };
    let wait = async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        stop.cancel();
        interrupt.recv().await;
        std::process::exit(Error::Interrupted.exit_code().into())
    };
    std::thread::Builder::new().spawn(move || runtime.block_on(wait)).map(drop)
}
