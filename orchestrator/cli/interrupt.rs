//! Handles Ctrl-C and SIGTERM.
//!
//! They end evalk at once until there is something to clean up. From then on they ask for an
//! orderly stop.

use std::sync::OnceLock;
use std::{io, process, thread};

use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::watch;
use crate::foundation::error::Error;

static ORDERLY_STOP: OnceLock<CancellationToken> = OnceLock::new();

/// From now on a signal cancels this token, and only a second Ctrl-C ends evalk at once.
pub fn catch() -> &'static CancellationToken {
    ORDERLY_STOP.get_or_init(CancellationToken::new)
}

/// Listens on a thread of its own, since the main thread is blocked while it waits for a sweep.
///
/// If this fails, a signal still ends evalk, and its runners then end the launches.
pub fn listen() -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build()?;
    let inside_runtime = runtime.enter();
    let interrupt = signal(SignalKind::interrupt())?;
    let terminate = signal(SignalKind::terminate())?;
    drop(inside_runtime);

    thread::Builder::new().spawn(move || runtime.block_on(stop_on_signal(interrupt, terminate)))?;
    Ok(())
}

async fn stop_on_signal(mut interrupt: Signal, mut terminate: Signal) {
    tokio::select! {
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
    if let Some(stop) = ORDERLY_STOP.get() {
        stop.cancel();
        tracing::info!("a signal asks for an orderly stop");
        interrupt.recv().await;
    }
    watch::finish_abruptly();
    process::exit(Error::Interrupted.exit_code().into())
}
