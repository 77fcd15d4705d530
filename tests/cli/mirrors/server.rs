//! A git server that can be made to hang up or fall silent.

use std::io::{self, Read};
use std::net::{TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use crate::support::Project;

pub const UNLIMITED: u64 = u64::MAX;

/// Serves a repository over git's own protocol, on loopback.
pub struct Server {
    pub url: String,
    /// How many bytes it sends to a client before it falls silent. With 0 it hangs up.
    limit: Arc<AtomicU64>,
}

impl Server {
    /// Makes itself the repository of the project's task.
    pub fn of(project: &Project) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            url: format!("git://{}/repo", listener.local_addr().unwrap()),
            limit: Arc::new(AtomicU64::new(UNLIMITED)),
        };
        project.edit_task("repo = 'repo'", &format!("repo = '{}'", server.url));

        let repo = project.path("repo");
        let limit = server.limit.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                // A client may be killed, or hang up early.
                let _ = serve(client, &repo, limit.load(Ordering::SeqCst));
            }
        });
        server
    }

    pub fn set_limit(&self, bytes: u64) {
        self.limit.store(bytes, Ordering::SeqCst);
    }
}

fn serve(mut client: TcpStream, repo: &Path, limit: u64) -> io::Result<()> {
    let mut length = [0; 4];
    client.read_exact(&mut length)?;
    let length = usize::from_str_radix(str::from_utf8(&length).unwrap(), 16).unwrap();
    client.read_exact(&mut vec![0; length - 4])?;
    if limit == 0 {
        return Ok(());
    }

    let mut git = Command::new("git")
        .arg("upload-pack")
        .arg(repo)
        .stdin(OwnedFd::from(client.try_clone()?))
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let sent = io::copy(&mut git.stdout.take().unwrap().take(limit), &mut client);
    git.wait()?;
    if sent? == limit {
        io::copy(&mut client, &mut io::sink())?;
    }
    Ok(())
}
