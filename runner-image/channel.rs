//! The socket to a command that evalk talks to, and the clock that times its replies.

use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Instant;

use crate::dialogue::{Heard, REPLY_LIMIT};
use crate::protocol::{PREFIX_SIZE, frame};
use crate::sys;

/// Puts questions to a command and times its replies.
///
/// That happens on a thread of its own, so forwarding the command's output never delays the clock.
pub struct Channel {
    questions: Sender<Question>,
    replies: Receiver<Heard>,
    /// The command's process group, once it is to run only while a reply is awaited.
    held_group: Option<u32>,
}

struct Question {
    /// The topic and the payload, each after its length.
    bytes: Vec<u8>,
    /// The process group that is to run only for this exchange.
    held_group: Option<u32>,
}

impl Channel {
    /// Also returns the command's end of the socket, which is to be its standard input.
    pub fn open() -> io::Result<(Self, Stdio)> {
        let (runner_end, command_end) = UnixStream::pair()?;
        let (question_sender, question_receiver) = mpsc::channel();
        let (reply_sender, reply_receiver) = mpsc::channel();
        thread::spawn(move || exchange_all(runner_end, question_receiver, reply_sender));

        let channel = Self {
            questions: question_sender,
            replies: reply_receiver,
            held_group: None,
        };
        Ok((channel, OwnedFd::from(command_end).into()))
    }

    /// Returns at once. The reply comes through [`Channel::take_reply`].
    pub fn ask(&self, topic: &str, payload: &[u8]) {
        // The command gets the fields of a frame, without the length of the whole.
        let mut bytes = frame(&[topic.as_bytes(), payload]);
        bytes.drain(..PREFIX_SIZE);

        // This fails only if the command has hung up, and its end is reported like any job's.
        let _ = self.questions.send(Question {
            bytes,
            held_group: self.held_group,
        });
    }

    /// Freezes a process group. From then on it runs only while a reply is awaited.
    pub fn hold(&mut self, group: u32) {
        sys::signal_group(group, sys::SIGSTOP);
        self.held_group = Some(group);
    }

    /// The next reply, if one has arrived.
    pub fn take_reply(&self) -> Option<Heard> {
        self.replies.try_recv().ok()
    }
}

/// Runs on the channel's thread, until the channel is dropped or the command hangs up.
fn exchange_all(mut socket: UnixStream, questions: Receiver<Question>, replies: Sender<Heard>) {
    for question in questions {
        let Ok(reply) = exchange(&mut socket, &question) else {
            // The command has hung up. Its end is reported like that of any job.
            return;
        };
        let _ = replies.send(reply);
        sys::wake();
    }
}

fn exchange(socket: &mut UnixStream, question: &Question) -> io::Result<Heard> {
    let Some(group) = question.held_group else {
        return time_reply(socket, &question.bytes);
    };
    sys::signal_group(group, sys::SIGCONT);
    let heard = time_reply(socket, &question.bytes)?;
    sys::signal_group(group, sys::SIGSTOP);
    Ok(heard)
}

fn time_reply(socket: &mut UnixStream, question: &[u8]) -> io::Result<Heard> {
    let started = Instant::now();
    socket.write_all(question)?;

    let mut prefix = [0; PREFIX_SIZE];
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
