//! The socket to a command that evalk talks to, and the clock that times its replies.

use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Instant;

use crate::dialogue::{Heard, REPLY_LIMIT};
use crate::protocol::frame;
use crate::sys;

/// The exchanges happen on a thread of their own, so that passing on the command's output never delays the clock.
pub struct Channel {
    questions: Sender<Question>,
    replies: Receiver<Heard>,
    held_group: Option<u32>,
}

struct Question {
    frame: Vec<u8>,
    /// The process group that is to run only for this exchange.
    held_group: Option<u32>,
}

impl Channel {
    /// Also returns the command's end of the socket.
    pub fn open() -> io::Result<(Self, Stdio)> {
        let (mut ours, theirs) = UnixStream::pair()?;
        let (questions, to_ask) = mpsc::channel();
        let (heard, replies) = mpsc::channel();
        thread::spawn(move || {
            for question in to_ask {
                // The command has hung up. Its end is reported like that of any job.
                let Ok(reply) = exchange(&mut ours, &question) else {
                    return;
                };
                let _ = heard.send(reply);
                sys::wake();
            }
        });
        Ok((
            Self {
                questions,
                replies,
                held_group: None,
            },
            OwnedFd::from(theirs).into(),
        ))
    }

    pub fn ask(&self, topic: &str, payload: &[u8]) {
        let _ = self.questions.send(Question {
            frame: frame(&[topic.as_bytes(), payload]),
            held_group: self.held_group,
        });
    }

    pub fn hold(&mut self, group: u32) {
        sys::signal_group(group, sys::SIGSTOP);
        self.held_group = Some(group);
    }

    pub fn take_reply(&self) -> Option<Heard> {
        self.replies.try_recv().ok()
    }
}

fn exchange(socket: &mut UnixStream, question: &Question) -> io::Result<Heard> {
    let Some(group) = question.held_group else {
        return time_reply(socket, &question.frame);
    };
    sys::signal_group(group, sys::SIGCONT);
    let heard = time_reply(socket, &question.frame)?;
    sys::signal_group(group, sys::SIGSTOP);
    Ok(heard)
}

fn time_reply(socket: &mut UnixStream, question: &[u8]) -> io::Result<Heard> {
    let mut prefix = [0; 4];
    let without_frame_length = &question[prefix.len()..];
    let started = Instant::now();
    socket.write_all(without_frame_length)?;
    socket.read_exact(&mut prefix)?;
    let length = u32::from_be_bytes(prefix) as usize;
    if length > REPLY_LIMIT {
        return Ok(Heard::TooLong { length });
    }
    let mut bytes = vec![0; length];
    socket.read_exact(&mut bytes)?;
    Ok(Heard::Reply {
        bytes,
        elapsed: started.elapsed(),
    })
}
