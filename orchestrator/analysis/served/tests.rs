use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::scores::Method;
use super::*;
use crate::foundation::text::MIB;

const CHUNKED: &str = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";

fn at(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

fn request(prompt: &str) -> String {
    let body =
        json!({"prompt": prompt, "max_tokens": 4, "temperature": 0, "stream": true}).to_string();
    format!(
        "POST /v1/completions HTTP/1.1\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
}

fn chunk(data: &str) -> String {
    format!("{:x}\r\n{data}\r\n", data.len())
}

fn event(text: &str) -> String {
    chunk(&format!(
        "data: {}\n\n",
        json!({"choices": [{"text": text}]})
    ))
}

fn whole_reply(text: &str) -> String {
    [
        CHUNKED,
        &event(text),
        &chunk("data: [DONE]\n\n"),
        &chunk(""),
    ]
    .concat()
}

/// One request, and the parts of its reply a millisecond apart.
fn listen<'b>(parts: impl IntoIterator<Item = &'b [u8]>) -> Traffic {
    let mut listener = Listener::new(1);
    listener.client_sent(0, at(0), request("hi").as_bytes());
    for (index, part) in parts.into_iter().enumerate() {
        listener.server_sent(0, at(index as u64), part);
    }
    listener.finish(at(1000), false)
}

#[test]
fn the_first_real_text_is_timed_apart_from_the_first_byte() {
    let parts = [
        CHUNKED.into(),
        event(""),
        event(" \n"),
        event("é"),
        event("!"),
        chunk(""),
    ];
    let traffic = listen(parts.iter().map(String::as_bytes));
    let exchange = traffic.answered[0];
    assert_eq!(
        (exchange.first_byte_s, exchange.first_text_s),
        (0.001, 0.003)
    );
    assert_eq!(traffic.sample[0].text, " \né!");
}

#[test]
fn every_framing_of_a_reply_is_read() {
    let body =
        "data: {\"choices\": [{\"delta\": {\"content\": \"a\"}, \"logprob\": -Infinity}]}\n\n";
    let sized = format!(
        "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    );
    for reply in [
        format!("HTTP/1.1 100 Continue\r\n\r\n{sized}"),
        format!("HTTP/1.0 200 OK\r\n\r\n: a comment\n{body}"),
        format!("{CHUNKED}{}0\r\nTrailer: 1\r\n\r\n", chunk(body)),
        sized,
    ] {
        let traffic = listen([reply.as_bytes(), b""]);
        assert_eq!(
            (traffic.failed, traffic.sample[0].text.as_str()),
            (0, "a"),
            "{reply}"
        );
    }
}

#[test]
fn a_reply_that_a_client_might_read_otherwise_has_failed() {
    for (reply, problem) in [
        (
            "HTTP/1.1 307 Elsewhere\r\nContent-Length: 0\r\n\r\n".into(),
            "its status is 307",
        ),
        (
            "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n".into(),
            "it is not HTTP",
        ),
        ([CHUNKED, &event("a")].concat(), "it broke off"),
        (
            [CHUNKED, &chunk("\u{1f}zipped\n"), &chunk("")].concat(),
            "it is not JSON",
        ),
        (
            [CHUNKED, &chunk("data: {\"error\": 1}\n"), &chunk("")].concat(),
            "it holds an error",
        ),
    ] {
        let traffic = listen([String::as_bytes(&reply), b""]);
        assert!(traffic.answered.is_empty());
        assert!(
            traffic.first_problem.unwrap().starts_with(problem),
            "{reply}"
        );
    }
}

#[test]
fn an_endless_line_is_given_up_at_its_limit() {
    let flood = vec![b'x'; MIB];
    let parts = std::iter::repeat_n(flood.as_slice(), 17);
    let traffic = listen(
        [b"HTTP/1.0 200 OK\r\n\r\n".as_slice()]
            .into_iter()
            .chain(parts),
    );
    assert_eq!(traffic.first_problem.unwrap(), "an event is over 16 MiB");
}

/// The prompts that are kept of 200 requests on one connection, the last of which is the longest.
fn sampled_prompts(secret: u128) -> Vec<Value> {
    let mut listener = Listener::new(secret);
    for number in 100..300 {
        let prompt = number.to_string().repeat(if number == 299 { 9 } else { 1 });
        listener.client_sent(0, at(0), request(&prompt).as_bytes());
        listener.server_sent(0, at(1), whole_reply("a").as_bytes());
    }
    let traffic = listener.finish(at(2), false);
    assert_eq!(traffic.answered.len(), 200);
    let replies = traffic.sample.into_iter();
    replies
        .map(|reply| reply.request.body["prompt"].clone())
        .collect()
}

#[test]
fn the_sample_follows_from_the_secret_and_holds_the_longest_prompt() {
    let prompts = sampled_prompts(1);
    assert!((16..=32).contains(&prompts.len()));
    assert!(prompts.contains(&json!("299".repeat(9))));
    assert_eq!(prompts, sampled_prompts(1));
    assert_ne!(prompts, sampled_prompts(2));
}

/// Ten replies of a hundred tokens, each of which has this gap.
fn scored(gap: f64) -> Scored {
    let reply = listen([whole_reply("a").as_bytes()]).sample.remove(0);
    let score = Score {
        method: Method::Gaps,
        losses: vec![gap; 100],
        tokens: Some(100),
        goes_on: false,
    };
    Scored::new(vec![(&reply, &score); 10])
}

#[test]
fn the_limit_is_calibrated_on_references_that_are_not_wrong_themselves() {
    for (parent, human, sample, is_right) in [
        (0.0, 0.0, 0.02, true),
        (0.0, 0.0, 0.03, false),
        (0.03, 0.0, 0.08, true),
        (0.0, 0.03, 0.08, true),
        (0.03, 0.03, 0.09, false),
        (0.0, 0.5, 0.03, false),
    ] {
        let calibration = Calibration {
            parent: &scored(parent),
            human: Some(&scored(human)),
        };
        assert_eq!(
            calibration.problem(&scored(sample)).is_none(),
            is_right,
            "{parent} {human} {sample}"
        );
        assert!(!calibration.is_unsteady());
    }
    let calibration = Calibration {
        parent: &scored(0.2),
        human: None,
    };
    assert!(calibration.is_unsteady());
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_reply_reads_the_same_however_it_is_split(text in "\\PC{1,20}", size in 1..40usize) {
        let traffic = listen(whole_reply(&text).as_bytes().chunks(size));
        prop_assert_eq!(&traffic.sample[0].text, &text);
    }

    #[test]
    fn a_damaged_reply_is_counted_once(
        splices in prop::collection::vec((0..110usize, "[0-9a-f\r\n{}:\" ]{0,20}"), 0..4),
    ) {
        let mut reply = whole_reply("abc").into_bytes();
        for (place, text) in splices {
            reply.splice(place..place, text.bytes());
        }
        prop_assert_eq!(listen(reply.chunks(7)).requests(), 1);
    }
}
