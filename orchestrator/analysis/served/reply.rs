//! Reads the body of a reply as it arrives: its text, and when that began.

use std::time::Duration;

use serde_json::Value;

use super::request::Request;
use crate::foundation::python_json;
use crate::foundation::text::{MIB, one_line};

/// The longest event, or whole body of a reply that is not streamed.
const EVENT_LIMIT: usize = 16 * MIB;
const TEXT_LIMIT: usize = 4 * MIB;
const PROBLEM_WIDTH: usize = 120;

/// The lines of an event stream that hold no data.
const OTHER_FIELDS: [&str; 4] = [":", "event:", "id:", "retry:"];

#[derive(Default)]
pub struct ReplyReader {
    is_streamed: bool,
    /// Each event repeats the text so far.
    is_cumulative: bool,
    /// The start of an event whose end has not arrived.
    unread: Vec<u8>,
    /// The text as it was when it first held anything but white space.
    opening: String,

    pub text: String,
    /// The number of tokens that the server says it generated.
    pub claimed_tokens: Option<u64>,
    pub events: u64,
    pub first_byte: Option<Duration>,
    pub first_text: Option<Duration>,
    /// The stream's closing line has come.
    pub is_done: bool,
    /// Why it does not count as an answer.
    pub problem: Option<String>,
}

impl ReplyReader {
    pub fn new(request: &Request) -> Self {
        Self {
            is_streamed: request.is_streamed(),
            is_cumulative: request.is_native(),
            ..Self::default()
        }
    }

    pub fn read(&mut self, bytes: &[u8], time: Duration) {
        self.first_byte.get_or_insert(time);
        for part in bytes.split_inclusive(|byte| *byte == b'\n') {
            if self.problem.is_some() {
                return;
            }
            self.unread.extend(part);
            if self.unread.len() > EVENT_LIMIT {
                self.fail(&format!("an event is over {} MiB", EVENT_LIMIT / MIB));
            } else if self.is_streamed && part.ends_with(b"\n") {
                self.read_unread(time);
            }
        }
    }

    /// Reads what the body ended with.
    pub fn finish(&mut self, time: Duration) {
        self.read_unread(time);
    }

    /// The first problem stands. The text is then of no use.
    pub fn fail(&mut self, problem: &str) {
        self.problem
            .get_or_insert_with(|| one_line(problem, PROBLEM_WIDTH));
        self.unread = Vec::new();
        self.opening = String::new();
        self.text = String::new();
    }

    pub fn held_bytes(&self) -> usize {
        self.unread.len() + self.opening.len() + self.text.len()
    }

    fn read_unread(&mut self, time: Duration) {
        let bytes = std::mem::take(&mut self.unread);
        let line = String::from_utf8_lossy(&bytes);
        let line = line.trim();
        if line.is_empty() || OTHER_FIELDS.iter().any(|field| line.starts_with(field)) {
            return;
        }

        let data = line.strip_prefix("data:").unwrap_or(line).trim_start();
        if data == "[DONE]" {
            self.is_done = true;
            return;
        }
        let event = serde_json::from_str(data)
            .or_else(|_| serde_json::from_str(&python_json::strict(data)));
        match event {
            Ok(event) => self.read_event(&event, time),
            Err(_) => self.fail(&format!("it is not JSON: {data}")),
        }
    }

    fn read_event(&mut self, event: &Value, time: Duration) {
        if is_error(event) {
            return self.fail(&format!("it holds an error: {event}"));
        }
        self.events += 1;
        let counts = [&event["usage"], &event["meta_info"]];
        if let Some(tokens) = counts
            .iter()
            .find_map(|count| count["completion_tokens"].as_f64())
        {
            self.claimed_tokens = Some(tokens as u64);
        }

        if !self.is_cumulative {
            self.text.extend(texts_of_choice(&event["choices"][0]));
        } else if let Some(text) = event["text"].as_str()
            && !text.is_empty()
        {
            self.text = text.into();
        }
        if self.text.len() > TEXT_LIMIT {
            return self.fail(&format!("its text is over {} MiB", TEXT_LIMIT / MIB));
        }

        // Text that is taken back was no beginning.
        if self.is_cumulative && !self.text.starts_with(&self.opening) {
            self.first_text = None;
        }
        if self.first_text.is_none() && has_real_text(event, self.is_cumulative) {
            self.first_text = Some(time);
            self.opening = self.text.clone();
        }
    }
}

fn has_real_text(event: &Value, is_cumulative: bool) -> bool {
    if is_cumulative {
        return event["text"]
            .as_str()
            .is_some_and(|text| !text.trim().is_empty());
    }
    texts_of_choice(&event["choices"][0]).any(|text| !text.trim().is_empty())
}

/// A completion has `text`. A chat has a `delta` or a `message`, whose reasoning comes first.
fn texts_of_choice(choice: &Value) -> impl Iterator<Item = &str> {
    let places = [
        &choice["text"],
        &choice["delta"]["reasoning_content"],
        &choice["delta"]["content"],
        &choice["message"]["reasoning_content"],
        &choice["message"]["content"],
    ];
    places.into_iter().filter_map(Value::as_str)
}

/// A server that has sent its status can report an error only inside the stream.
fn is_error(event: &Value) -> bool {
    let endings = [
        &event["choices"][0]["finish_reason"],
        &event["meta_info"]["finish_reason"]["type"],
    ];
    !event["error"].is_null()
        || event["object"] == "error"
        || endings
            .iter()
            .any(|ending| **ending == "abort" || **ending == "error")
}
