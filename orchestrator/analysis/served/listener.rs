//! Follows the connections of one round, and pairs each request for text with its reply.

use std::collections::HashMap;
use std::time::Duration;

use super::http::{MessageReader, Piece};
use super::reply::ReplyReader;
use super::request::Request;
use super::sample::{Reply, Sampler};
use super::traffic::{Exchange, Fingerprint, Traffic};
use crate::foundation::text::MIB;

/// A longer request is passed over.
const REQUEST_LIMIT: usize = 16 * MIB;
/// With more than this held for the open connections, or more requests, the rest is not read.
const MEMORY_LIMIT: usize = 512 * MIB;
const MOST_REQUESTS: usize = 1_000_000;
/// About what an idle connection takes.
const CONNECTION_SIZE: usize = 1024;

pub struct Listener {
    connections: HashMap<u32, Connection>,
    held_bytes: usize,
    sampler: Sampler,
    traffic: Traffic,
}

#[derive(Default)]
struct Connection {
    from_client: MessageReader,
    from_server: MessageReader,
    /// The route and the body so far of a request that is arriving.
    arriving: Option<(String, Vec<u8>)>,
    waiting: Option<Waiting>,
}

/// A request whose reply is not complete.
struct Waiting {
    request: Request,
    size: usize,
    sent: Duration,
    reply: ReplyReader,
}

impl Listener {
    /// `secret` chooses the random sample.
    pub fn new(secret: u128) -> Self {
        Self {
            connections: HashMap::new(),
            held_bytes: 0,
            sampler: Sampler::new(secret),
            traffic: Traffic::default(),
        }
    }

    /// Empty `bytes` say that the client will send no more.
    pub fn client_sent(&mut self, number: u32, time: Duration, bytes: &[u8]) {
        if self.traffic.is_cut || bytes.is_empty() {
            return;
        }
        let mut connection = self.take(number);
        for piece in connection.from_client.read(bytes) {
            // No benchmark sends a request before it has the last one's reply.
            if let Some(overtaken) = connection.hear_client(piece, time) {
                self.break_off(overtaken, time);
            }
        }
        self.put_back(number, connection);
    }

    /// Empty `bytes` say that the server will send no more.
    pub fn server_sent(&mut self, number: u32, time: Duration, bytes: &[u8]) {
        if self.traffic.is_cut {
            return;
        }
        let mut connection = self.take(number);
        for piece in connection.from_server.read(bytes) {
            if let Some(ended) = connection.hear_server(piece, time) {
                self.note(ended, time);
            }
        }

        if !bytes.is_empty() {
            self.put_back(number, connection);
        } else if let Some(waiting) = connection.waiting {
            self.break_off(waiting, time);
        }
    }

    /// `is_cut` says that the tape lacks the end of the round.
    pub fn finish(mut self, time: Duration, is_cut: bool) -> Traffic {
        for connection in std::mem::take(&mut self.connections).into_values() {
            if let Some(waiting) = connection.waiting {
                self.break_off(waiting, time);
            }
        }
        self.traffic.is_cut |= is_cut;
        self.traffic.sample = self.sampler.into_replies();
        self.traffic
    }

    fn take(&mut self, number: u32) -> Connection {
        let Some(connection) = self.connections.remove(&number) else {
            return Connection::default();
        };
        self.held_bytes -= connection.held_bytes();
        connection
    }

    fn put_back(&mut self, number: u32, connection: Connection) {
        self.held_bytes += connection.held_bytes();
        self.connections.insert(number, connection);
        self.traffic.is_cut =
            self.held_bytes > MEMORY_LIMIT || self.traffic.requests() > MOST_REQUESTS;
    }

    /// A client may hang up as soon as it has a stream's closing line.
    fn break_off(&mut self, mut waiting: Waiting, time: Duration) {
        if !waiting.reply.is_done {
            waiting.reply.fail("it broke off");
        }
        self.note(waiting, time);
    }

    fn note(&mut self, ended: Waiting, time: Duration) {
        let Waiting {
            request,
            sent,
            reply: read,
            ..
        } = ended;
        if let Some(problem) = read.problem {
            self.traffic.failed += 1;
            self.traffic.first_problem.get_or_insert(problem);
            return;
        }

        let reply = Reply {
            request,
            text: read.text,
            claimed_tokens: read.claimed_tokens,
        };
        let exchange = Exchange {
            request: Fingerprint::of(&reply.request),
            whole: reply.fingerprint(),
            is_greedy: reply.is_greedy(),
            most_tokens: reply.request.most_tokens(),
            claimed_tokens: reply.claimed_tokens,
            events: read.events,
            first_byte_s: seconds_between(sent, read.first_byte.unwrap_or(time)),
            first_text_s: seconds_between(sent, read.first_text.unwrap_or(time)),
            end_s: seconds_between(sent, time),
        };
        self.traffic.answered.push(exchange);
        self.sampler.offer(reply, &exchange);
    }
}

impl Connection {
    /// Returns the earlier request, if a new one has arrived while that waited.
    fn hear_client(&mut self, piece: Piece, time: Duration) -> Option<Waiting> {
        match piece {
            Piece::Request { path } => self.arriving = Some((path, Vec::new())),
            Piece::Body(bytes) => {
                let (_, body) = self.arriving.as_mut()?;
                body.extend(bytes);
                if body.len() > REQUEST_LIMIT {
                    self.arriving = None;
                }
            }
            Piece::End => {
                let (route, body) = self.arriving.take()?;
                let request = Request::read(&route, &body)?;
                return self.waiting.replace(Waiting {
                    reply: ReplyReader::new(&request),
                    request,
                    size: body.len(),
                    sent: time,
                });
            }
            Piece::Response { .. } | Piece::Garbled => self.arriving = None,
        }
        None
    }

    /// Returns the request whose reply this piece ends.
    fn hear_server(&mut self, piece: Piece, time: Duration) -> Option<Waiting> {
        let reply = &mut self.waiting.as_mut()?.reply;
        match piece {
            Piece::Response { status: 200 } => {}
            Piece::Response { status } => reply.fail(&format!("its status is {status}")),
            Piece::Body(bytes) => reply.read(&bytes, time),
            Piece::End => {
                reply.finish(time);
                return self.waiting.take();
            }
            Piece::Request { .. } | Piece::Garbled => {
                reply.fail("it is not HTTP");
                return self.waiting.take();
            }
        }
        None
    }

    fn held_bytes(&self) -> usize {
        let mut bytes =
            CONNECTION_SIZE + self.from_client.held_bytes() + self.from_server.held_bytes();
        if let Some((route, body)) = &self.arriving {
            bytes += route.len() + body.len();
        }
        if let Some(waiting) = &self.waiting {
            bytes += waiting.size + waiting.reply.held_bytes();
        }
        bytes
    }
}

fn seconds_between(start: Duration, end: Duration) -> f64 {
    end.saturating_sub(start).as_secs_f64()
}
