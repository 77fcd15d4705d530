//! Copies one connection's bytes in both directions, without ever waiting.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};

use super::recorder::Recorder;
use crate::sys::sockets::{self, Epoll, READABLE, WRITABLE};
use crate::tape::Source;

const SOURCES: [Source; 2] = [Source::Client, Source::Server];

/// What all the connections share.
pub struct Tools {
    pub epoll: Epoll,
    pub recorder: Recorder,
    pub buffer: Vec<u8>,
}

pub struct Connection {
    number: u32,
    /// The client's and then the server's.
    ends: [End; 2],
}

struct End {
    socket: TcpStream,
    /// What the other end sent and this one could not take yet. No more is read until it has.
    unsent: Vec<u8>,
    has_finished_sending: bool,
    /// The events that are being waited for.
    watched: u32,
}

impl Connection {
    pub fn open(
        number: u32,
        client: TcpStream,
        server: SocketAddr,
        tools: &mut Tools,
    ) -> io::Result<Self> {
        let server = sockets::begin_connecting(server)?;
        let mut connection = Self {
            number,
            ends: [End::new(client)?, End::new(server)?],
        };
        // The request has often arrived already.
        connection.serve(Source::Client as usize, tools)?;
        Ok(connection)
    }

    /// Does what can be done now that one end is ready.
    pub fn serve(&mut self, end: usize, tools: &mut Tools) -> io::Result<()> {
        self.ends[end].send_unsent()?;
        if self.can_read(end) {
            self.copy_from(end, tools)?;
        }
        self.watch(0, &tools.epoll)?;
        self.watch(1, &tools.epoll)
    }

    pub fn is_over(&self) -> bool {
        self.ends.iter().all(|end| end.has_finished_sending)
    }

    /// A connection that breaks has ends that never said that they had finished.
    pub fn record_end(&self, recorder: &mut Recorder) {
        for (end, source) in self.ends.iter().zip(SOURCES) {
            if !end.has_finished_sending {
                recorder.record(source, self.number, &[]);
            }
        }
    }

    fn can_read(&self, end: usize) -> bool {
        !self.ends[end].has_finished_sending && self.ends[1 - end].unsent.is_empty()
    }

    fn copy_from(&mut self, end: usize, tools: &mut Tools) -> io::Result<()> {
        let length = match self.ends[end].socket.read(&mut tools.buffer) {
            Err(error) if would_wait(&error) => return Ok(()),
            result => result?,
        };
        let bytes = &tools.buffer[..length];
        tools.recorder.record(SOURCES[end], self.number, bytes);

        if bytes.is_empty() {
            self.ends[end].has_finished_sending = true;
            return self.ends[1 - end].socket.shutdown(Shutdown::Write);
        }
        self.ends[1 - end].send(bytes)
    }

    /// An end with nothing to wait for leaves the set, or its hang-up would be reported for ever.
    fn watch(&mut self, index: usize, epoll: &Epoll) -> io::Result<()> {
        let mut wanted = 0;
        if self.can_read(index) {
            wanted |= READABLE;
        }
        let end = &mut self.ends[index];
        if !end.unsent.is_empty() {
            wanted |= WRITABLE;
        }
        if wanted == end.watched {
            return Ok(());
        }

        if end.watched != 0 {
            epoll.remove(&end.socket)?;
        }
        if wanted != 0 {
            let token = 2 * u64::from(self.number) + index as u64;
            epoll.add(&end.socket, token, wanted)?;
        }
        end.watched = wanted;
        Ok(())
    }
}

impl End {
    fn new(socket: TcpStream) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        // Otherwise the kernel would hold a token back to send it with the next.
        socket.set_nodelay(true)?;
        Ok(Self {
            socket,
            unsent: Vec::new(),
            has_finished_sending: false,
            watched: 0,
        })
    }

    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        let sent = match self.socket.write(bytes) {
            Err(error) if would_wait(&error) => 0,
            result => result?,
        };
        self.unsent = bytes[sent..].to_vec();
        Ok(())
    }

    fn send_unsent(&mut self) -> io::Result<()> {
        if self.unsent.is_empty() {
            return Ok(());
        }
        let unsent = std::mem::take(&mut self.unsent);
        self.send(&unsent)
    }
}

fn would_wait(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}
