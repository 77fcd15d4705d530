//! How much work a round must show, by its command or by the parent's round.

use super::{Count, Reading};
use crate::foundation::command_line::CommandLine;
use crate::foundation::metric::{Kind, Metric};
use crate::foundation::outcome::{Cause, Failure};

/// The share of the tokens that may be missing. A healthy vLLM run can be one short in 128.
const TOKEN_TOLERANCE: f64 = 0.02;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Expected {
    pub requests: Option<u64>,
    pub tokens: Option<u64>,
    /// The metric that must be there and above 0. Without one, any will do.
    pub metric: Option<Metric>,
}

impl Expected {
    pub fn from_command(kind: Kind, command: &str) -> Self {
        let command = CommandLine::new(command);
        let dataset = command.value("--dataset-n|ame");
        // These data sets come in groups, and make up their own number of requests.
        let grouped = matches!(
            dataset,
            Some("generated-shared-prefix" | "prefix_repetition")
        );
        let requests = command
            .value("--num-pro|mpts")
            .filter(|_| !grouped)
            .and_then(|value| value.parse::<u64>().ok());
        let tokens = requests
            .zip(fixed_output_length(kind, &command, dataset))
            .map(|(n, each)| n.saturating_mul(each));
        Self {
            requests,
            tokens,
            metric: None,
        }
    }

    /// What the parent's round of the same command asks of another arm's, beyond what the command itself fixes.
    pub fn from_parent(kind: Kind, command: &str, parent: &Reading) -> Self {
        let value = |count: &Option<Count>| count.as_ref().map(|count| count.value);
        let fixed = Self::from_command(kind, command).tokens;
        let tokens = value(&parent.generated_tokens).map(|generated| fixed.unwrap_or(generated));
        Self {
            requests: value(&parent.successful_requests),
            tokens,
            metric: None,
        }
    }

    /// Lost requests or tokens. A count that the tool does not print cannot fall short.
    pub fn shortfall(&self, reading: &Reading) -> Option<Failure> {
        let lost = |what: String, count: &Count| {
            Some(Failure::new(
                Cause::RequestsFailed,
                format!("{what}: `{}`", count.line),
            ))
        };
        if let Some(failed) = reading
            .failed_requests
            .as_ref()
            .filter(|failed| failed.value > 0)
        {
            return lost(format!("{} of the requests failed", failed.value), failed);
        }
        match (&reading.successful_requests, self.requests) {
            (Some(done), _) if done.value == 0 => return lost("no request succeeded".into(), done),
            (Some(done), Some(sent)) if done.value < sent => {
                return lost(
                    format!("only {} of {sent} requests succeeded", done.value),
                    done,
                );
            }
            _ => {}
        }
        match (&reading.generated_tokens, self.tokens) {
            (Some(made), _) if made.value == 0 => lost("no token was generated".into(), made),
            (Some(made), Some(due))
                if (made.value as f64) < due as f64 * (1.0 - TOKEN_TOLERANCE) =>
            {
                lost(
                    format!("only {} of {due} tokens were generated", made.value),
                    made,
                )
            }
            _ => None,
        }
    }
}

/// The number of tokens that every request must generate, where the command leaves the model no say in it.
fn fixed_output_length(kind: Kind, command: &CommandLine, dataset: Option<&str>) -> Option<u64> {
    let sglang = command.words().any(|word| word.contains("sglang.bench"));
    let ignores_eos = match kind {
        _ if sglang => !command.has("--disable-ignore-eos"),
        Kind::Throughput => true,
        _ => command.has("--ignore-e|os"),
    };
    let of_dataset = match dataset.unwrap_or(if sglang { "sharegpt" } else { "random" }) {
        "random" | "random-ids" => {
            // A ratio of 1 fixes the length wherever it is allowed, and so does vLLM's default. 0 does in later vLLM
            // releases and means "anything up to the length" in earlier ones, which had only the scripts.
            let fixed = match command
                .value("--random-range|-ratio")
                .map(str::parse::<f64>)
            {
                None => !sglang,
                Some(Ok(1.0)) => true,
                Some(Ok(0.0)) => command.words().any(|word| word == "bench"),
                Some(_) => false,
            };
            fixed.then(|| command.value("--random-out|put-len"))?
        }
        name => command.value(&format!("--{name}-out|put-len")),
    };
    of_dataset
        .or(command.value("--output-l|en"))
        .filter(|_| ignores_eos)?
        .parse()
        .ok()
}
