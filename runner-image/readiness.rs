//! Watches for a server to become ready.

use std::io::{self, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use crate::sys;

const INTERVAL: Duration = Duration::from_millis(10);
/// vLLM listens before it loads the model, and SGLang generates a token to answer, so a reply may be slow.
const REPLY_TIMEOUT: Duration = Duration::from_secs(10);

/// Probes on a thread of its own until the server answers or this is dropped.
pub struct Probe(Arc<AtomicBool>);

impl Probe {
    pub fn start(port: u16, route: String) -> Self {
        let ready = Arc::new(AtomicBool::new(false));
        let watched = Arc::downgrade(&ready);
        thread::spawn(move || {
            let loopback: [IpAddr; 2] = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
            while let Some(ready) = watched.upgrade() {
                if loopback
                    .iter()
                    .any(|address| answers(*address, port, &route).unwrap_or(false))
                {
                    ready.store(true, SeqCst);
                    return sys::wake();
                }
                thread::sleep(INTERVAL);
            }
        });
        Self(ready)
    }

    pub fn is_ready(&self) -> bool {
        self.0.load(SeqCst)
    }
}

fn answers(address: IpAddr, port: u16, route: &str) -> io::Result<bool> {
    let mut stream = TcpStream::connect_timeout(&(address, port).into(), REPLY_TIMEOUT)?;
    if route.is_empty() {
        return Ok(true);
    }
    stream.set_read_timeout(Some(REPLY_TIMEOUT))?;
    stream.write_all(
        format!("GET {route} HTTP/1.1\r\nHost: localhost:{port}\r\nConnection: close\r\n\r\n")
            .as_bytes(),
    )?;
    let mut status = [0; "HTTP/1.1 2".len()];
    stream.read_exact(&mut status)?;
    // Hanging up on an unread reply would put a connection error into the server's log.
    stream.set_read_timeout(Some(INTERVAL * 2))?;
    let _ = io::copy(&mut stream.take(1 << 20), &mut io::sink());
    Ok(status.starts_with(b"HTTP/") && status.ends_with(b" 2"))
}
