//! Works out how much work a round must show, from its command or from the parent's round.

use super::{Count, Reading};
use crate::foundation::command_line::CommandLine;
use crate::foundation::metric::{Kind, Metric};
use crate::foundation::outcome::{Cause, Failure};

/// The share of the tokens that may be missing. A healthy vLLM run can be one short in 128.
const TOKEN_TOLERANCE: f64 = 0.02;

/// What a round must show. `None` asks for nothing in particular.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Expected {
    /// How many requests must succeed.
    pub requests: Option<u64>,
    /// How many tokens must be generated in all.
    pub tokens: Option<u64>,
    /// The metric that must be there and above 0. Without one, any will do.
    pub metric: Option<Metric>,
}

impl Expected {
    /// The requests and tokens that a command's options fix.
    pub fn from_command(kind: Kind, command: &str) -> Self {
        let command = CommandLine::new(command);
        let requests = fixed_requests(&command);
        let output_length = fixed_output_length(kind, &command);
        let tokens = match (requests, output_length) {
            (Some(requests), Some(length)) => Some(requests.saturating_mul(length)),
            _ => None,
        };
        Self {
            requests,
            tokens,
            metric: None,
        }
    }

    /// The counts of the parent's round, for another arm's round of the same command. If the
    /// command fixes the number of tokens, that replaces the parent's count.
    pub fn from_parent(kind: Kind, command: &str, parent: &Reading) -> Self {
        let fixed_tokens = Self::from_command(kind, command).tokens;
        let parent_requests = parent.successful_requests.as_ref();
        let parent_tokens = parent.generated_tokens.as_ref();
        Self {
            requests: parent_requests.map(|count| count.value),
            tokens: parent_tokens.map(|count| fixed_tokens.unwrap_or(count.value)),
            metric: None,
        }
    }

    /// Finds lost requests or tokens. A count that the tool does not print cannot fall short.
    pub fn shortfall(&self, reading: &Reading) -> Option<Failure> {
        if let Some(failed) = &reading.failed_requests
            && failed.value > 0
        {
            let problem = format!("{} of the requests failed", failed.value);
            return Some(lost_work(&problem, failed));
        }

        if let Some(successful) = &reading.successful_requests
            && let Some(problem) = self.too_few_requests(successful.value)
        {
            return Some(lost_work(&problem, successful));
        }

        if let Some(generated) = &reading.generated_tokens
            && let Some(problem) = self.too_few_tokens(generated.value)
        {
            return Some(lost_work(&problem, generated));
        }
        None
    }

    fn too_few_requests(&self, successful: u64) -> Option<String> {
        if successful == 0 {
            return Some("no request succeeded".into());
        }
        let sent = self.requests?;
        if successful < sent {
            return Some(format!("only {successful} of {sent} requests succeeded"));
        }
        None
    }

    fn too_few_tokens(&self, generated: u64) -> Option<String> {
        if generated == 0 {
            return Some("no token was generated".into());
        }
        let due = self.tokens?;
        if (generated as f64) < due as f64 * (1.0 - TOKEN_TOLERANCE) {
            return Some(format!("only {generated} of {due} tokens were generated"));
        }
        None
    }
}

fn lost_work(problem: &str, count: &Count) -> Failure {
    let error = format!("{problem}: `{}`", count.line);
    Failure::new(Cause::RequestsFailed, error)
}

fn fixed_requests(command: &CommandLine) -> Option<u64> {
    match dataset(command) {
        // These data sets come in groups, and choose their own number of requests.
        "generated-shared-prefix" | "prefix_repetition" => None,
        _ => command.value("--num-pro|mpts")?.parse().ok(),
    }
}

/// The number of tokens that every request must generate, if the model has no say in it.
fn fixed_output_length(kind: Kind, command: &CommandLine) -> Option<u64> {
    if !ignores_end_of_sequence(kind, command) {
        return None;
    }

    let dataset_length = match dataset(command) {
        // The range applies to `--output-len` as well.
        "random" | "random-ids" if random_lengths_vary(command) => return None,
        "random" | "random-ids" => command.value("--random-out|put-len"),
        name => command.value(&format!("--{name}-out|put-len")),
    };
    let length = dataset_length.or(command.value("--output-l|en"))?;
    length.parse().ok()
}

fn ignores_end_of_sequence(kind: Kind, command: &CommandLine) -> bool {
    if is_sglang(command) {
        !command.has("--disable-ignore-eos")
    } else {
        kind == Kind::Throughput || command.has("--ignore-e|os")
    }
}

/// Whether the random data set draws each request's output length from a range.
fn random_lengths_vary(command: &CommandLine) -> bool {
    let Some(ratio) = command.value("--random-range|-ratio") else {
        // vLLM's default fixes the length, and SGLang's does not.
        return is_sglang(command);
    };
    match ratio.parse::<f64>() {
        // 1 fixes the length in every release that allows it.
        Ok(1.0) => false,
        // 0 fixes it in the releases that have `vllm bench`. Earlier ones, which have only the
        // scripts, take it as "anything up to the length".
        Ok(0.0) => !command.words().any(|word| word == "bench"),
        _ => true,
    }
}

/// The data set that the command names, or else its tool's default.
fn dataset(command: &CommandLine) -> &str {
    match command.value("--dataset-n|ame") {
        Some(name) => name,
        None if is_sglang(command) => "sharegpt",
        None => "random",
    }
}

fn is_sglang(command: &CommandLine) -> bool {
    command.words().any(|word| word.contains("sglang.bench"))
}
