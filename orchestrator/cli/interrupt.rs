//! Ctrl-C and SIGTERM. They end evalk at once until there is something to clean up, and then ask for an orderly stop.

use std::io;
use std::sync::OnceLock;

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::watch;
use crate::foundation::error::Error;

static ORDERLY: OnceLock<CancellationToken> = OnceLock::new();

/// From now on a signal cancels this, and only a second Ctrl-C ends evalk at once.
pub fn catch() -> &'static CancellationToken {
    ORDERLY.get_or_init(CancellationToken::new)
}

/// On a thread of its own, since the main one is blocked while it waits for a sweep. If this fails, a signal still ends
/// evalk, and its runners then end the launches.
pub fn listen() -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build()?;
    let (mut interrupt, mut terminate) = {
        let _inside = runtime.enter();
        (
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
        )
    };
    let wait = async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        if let Some(stop) = ORDERLY.get() {
            stop.cancel();
            tracing::info!("a signal asks for an orderly stop");
            interrupt.recv().await;
        }
        watch::finish_abruptly();
        std::process::exit(Error::Interrupted.exit_code().into())
    };
    std::thread::Builder::new()
        .spawn(move || runtime.block_on(wait))
        .map(drop)
}
