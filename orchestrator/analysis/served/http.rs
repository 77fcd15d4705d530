//! Splits one direction of an HTTP/1 connection into messages, as its bytes arrive.

use httparse::{EMPTY_HEADER, Header, Status};

/// The longest head of a message, or line of a chunked body.
const HEAD_LIMIT: usize = 64 << 10;
const MOST_HEADERS: usize = 128;

/// A part of a message.
#[derive(Debug, PartialEq)]
pub enum Piece {
    Request {
        path: String,
    },
    Response {
        status: u16,
    },
    Body(Vec<u8>),
    End,
    /// What came is not HTTP. Nothing more is read in this direction.
    Garbled,
}

#[derive(Default)]
pub struct MessageReader {
    state: State,
    /// The start of a head or a line whose end has not arrived.
    unread: Vec<u8>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Head,
    /// This many bytes of the body are still to come.
    Sized(u64),
    ChunkSize,
    Chunk(u64),
    /// The line break after a chunk.
    ChunkEnd,
    Trailers,
    UntilClosed,
    Garbled,
}

/// What one step of reading did.
enum Step {
    Used(usize),
    NeedsMore,
    Garbled,
}

impl MessageReader {
    /// Empty `bytes` say that the sender has closed its side.
    pub fn read(&mut self, bytes: &[u8]) -> Vec<Piece> {
        if bytes.is_empty() && self.state == State::UntilClosed {
            self.state = State::Head;
            return vec![Piece::End];
        }

        let mut input = std::mem::take(&mut self.unread);
        input.extend(bytes);
        let mut rest = input.as_slice();
        let mut pieces = Vec::new();
        while !rest.is_empty() && self.state != State::Garbled {
            match self.step(rest, &mut pieces) {
                Step::Used(length) => rest = &rest[length..],
                Step::NeedsMore if rest.len() <= HEAD_LIMIT => {
                    self.unread = rest.to_vec();
                    break;
                }
                Step::NeedsMore | Step::Garbled => {
                    self.state = State::Garbled;
                    pieces.push(Piece::Garbled);
                }
            }
        }
        pieces
    }

    pub fn held_bytes(&self) -> usize {
        self.unread.len()
    }

    fn step(&mut self, input: &[u8], pieces: &mut Vec<Piece>) -> Step {
        match self.state {
            State::Head => self.read_head(input, pieces),
            State::Sized(left) | State::Chunk(left) => self.read_body(input, left, pieces),
            State::ChunkSize => self.read_chunk_size(input),
            State::ChunkEnd | State::Trailers => self.skip_line(input, pieces),
            State::UntilClosed => {
                pieces.push(Piece::Body(input.to_vec()));
                Step::Used(input.len())
            }
            State::Garbled => Step::Garbled,
        }
    }

    fn read_head(&mut self, input: &[u8], pieces: &mut Vec<Piece>) -> Step {
        let (length, head, state) = match parse_head(input) {
            Ok(Status::Complete(found)) => found,
            Ok(Status::Partial) => return Step::NeedsMore,
            Err(_) => return Step::Garbled,
        };
        // Such as `100 Continue`, after which the real response follows.
        let is_interim = matches!(head, Piece::Response { status: ..200 });
        if !is_interim {
            pieces.push(head);
            self.state = state;
            if state == State::Sized(0) {
                self.end_message(pieces);
            }
        }
        Step::Used(length)
    }

    fn read_body(&mut self, input: &[u8], left: u64, pieces: &mut Vec<Piece>) -> Step {
        let length = left.min(input.len() as u64) as usize;
        pieces.push(Piece::Body(input[..length].to_vec()));
        match (self.state, left - length as u64) {
            (State::Sized(_), 0) => self.end_message(pieces),
            (State::Sized(_), left) => self.state = State::Sized(left),
            (_, 0) => self.state = State::ChunkEnd,
            (_, left) => self.state = State::Chunk(left),
        }
        Step::Used(length)
    }

    fn read_chunk_size(&mut self, input: &[u8]) -> Step {
        match httparse::parse_chunk_size(input) {
            Ok(Status::Complete((length, size))) => {
                self.state = match size {
                    0 => State::Trailers,
                    size => State::Chunk(size),
                };
                Step::Used(length)
            }
            Ok(Status::Partial) => Step::NeedsMore,
            Err(_) => Step::Garbled,
        }
    }

    fn skip_line(&mut self, input: &[u8], pieces: &mut Vec<Piece>) -> Step {
        let Some(end) = input.iter().position(|byte| *byte == b'\n') else {
            return Step::NeedsMore;
        };
        let is_empty = matches!(&input[..end], b"" | b"\r");
        match (self.state, is_empty) {
            (State::ChunkEnd, true) => self.state = State::ChunkSize,
            (State::ChunkEnd, false) => return Step::Garbled,
            (_, true) => self.end_message(pieces),
            (_, false) => {}
        }
        Step::Used(end + 1)
    }

    fn end_message(&mut self, pieces: &mut Vec<Piece>) {
        pieces.push(Piece::End);
        self.state = State::Head;
    }
}

/// The head's length, the head, and how the body that follows it is framed.
fn parse_head(input: &[u8]) -> httparse::Result<(usize, Piece, State)> {
    let mut headers = [EMPTY_HEADER; MOST_HEADERS];
    let is_response = input.starts_with(b"HTTP/") || b"HTTP/".starts_with(input);
    if is_response {
        let mut response = httparse::Response::new(&mut headers);
        let Status::Complete(length) = response.parse(input)? else {
            return Ok(Status::Partial);
        };
        let status = response.code.unwrap_or_default();
        let state = match status {
            204 | 304 => State::Sized(0),
            _ => framing(response.headers)?.unwrap_or(State::UntilClosed),
        };
        return Ok(Status::Complete((
            length,
            Piece::Response { status },
            state,
        )));
    }

    let mut request = httparse::Request::new(&mut headers);
    let Status::Complete(length) = request.parse(input)? else {
        return Ok(Status::Partial);
    };
    let path = request.path.unwrap_or_default().into();
    let state = framing(request.headers)?.unwrap_or(State::Sized(0));
    Ok(Status::Complete((length, Piece::Request { path }, state)))
}

/// Two headers that frame one body are refused. The client might obey the other one, and so read
/// another reply than the one that is checked.
fn framing(headers: &[Header]) -> Result<Option<State>, httparse::Error> {
    let mut found = None;
    for header in headers {
        let value = String::from_utf8_lossy(header.value).to_lowercase();
        let state = match header.name.to_lowercase().as_str() {
            "transfer-encoding" => (value == "chunked").then_some(State::ChunkSize),
            "content-length" => value.parse().ok().map(State::Sized),
            _ => continue,
        };
        if state.is_none() || found.is_some() {
            return Err(httparse::Error::HeaderValue);
        }
        found = state;
    }
    Ok(found)
}
