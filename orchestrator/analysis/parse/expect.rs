//! Works out how much work a round must show, from its command or from the parent's round.

use serde_json::Value;

use super::{Count, Reading};
use crate::foundation::command_line::CommandLine;
use crate::foundation::metric::{Kind, Metric};
use crate::foundation::outcome::{Cause, Failure};

/// The share of the tokens that may be missing. A healthy vLLM run can be one short in 128.
const TOKEN_TOLERANCE: f64 = 0.02;

/// These choose their own number of requests, from groups, turns or a trace.
const DATASETS_IN_GROUPS: [&str; 6] = [
    "agentic-trace",
    "generated-shared-prefix",
    "mooncake",
    "prefix_repetition",
    "random-rerank",
    "timed_trace",
];
/// SGLang sends no more prompts than these hold.
const SGLANG_DATASETS_FROM_FILES: [&str; 4] = ["custom", "longbench_v2", "mmmu", "openai"];
/// In a request's body, these overrule what the options say of a reply's length.
const KEYS_THAT_END_REPLIES: [&str; 6] = [
    "ignore_eos",
    "max_completion_tokens",
    "max_tokens",
    "sampling_params",
    "stop",
    "stop_token_ids",
];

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
    let dataset = dataset(command);
    let is_cut_to_its_file = command.has("--no-over|sample")
        || is_sglang(command) && SGLANG_DATASETS_FROM_FILES.contains(&dataset);
    if DATASETS_IN_GROUPS.contains(&dataset) || is_cut_to_its_file || command.has("--multi-turn") {
        return None;
    }

    let prompts: u64 = command.value("--num-pro|mpts")?.parse().ok()?;
    match command.value("--random-batch|-size") {
        Some(size) if dataset == "random" => {
            Some(prompts.div_ceil(size.parse::<u64>().ok()?.max(1)))
        }
        _ => Some(prompts),
    }
}

/// The number of tokens that every request must generate, if the model has no say in it.
fn fixed_output_length(kind: Kind, command: &CommandLine) -> Option<u64> {
    if !ignores_end_of_sequence(kind, command) {
        return None;
    }

    let prefix = option_prefix(dataset(command));
    // The range applies to `--output-len` as well.
    if prefix == "random" && random_lengths_vary(command) {
        return None;
    }

    let of_dataset = command.value(&format!("--{prefix}-out|put-len"));
    let general = command.value("--output-l|en");
    let length = match kind {
        Kind::Serving if prefix == "speed-bench" => of_dataset,
        Kind::Serving => general.or(of_dataset),
        _ => of_dataset.or(general),
    };
    length?.parse().ok()
}

/// How the names of a data set's own options begin.
fn option_prefix(dataset: &str) -> String {
    match dataset {
        "random-ids" | "random-mm" | "image" => "random".into(),
        "custom_audio" | "custom_image" => "custom".into(),
        name => name.replace('_', "-"),
    }
}

/// Whether the model decides how long each reply is.
pub(super) fn has_free_lengths(kind: Kind, command: &str) -> bool {
    !ignores_end_of_sequence(kind, &CommandLine::new(command))
}

/// Whether the command asks for tokens to be drawn at random.
pub(super) fn asks_for_sampling(command: &str) -> bool {
    let command = CommandLine::new(command);
    let temperature = match command.value("--temp|erature") {
        Some(value) => value.parse().ok(),
        None => extra_body(&command).and_then(|body| body["temperature"].as_f64()),
    };
    temperature.is_some_and(|temperature| temperature > 0.0)
}

/// The keys that the command adds to every request.
fn extra_body(command: &CommandLine) -> Option<Value> {
    let text = command
        .value("--extra-b|ody")
        .or(command.value("--extra-r|equest-body"))?;
    serde_json::from_str(text).ok()
}

fn ignores_end_of_sequence(kind: Kind, command: &CommandLine) -> bool {
    if let Some(body) = extra_body(command)
        && KEYS_THAT_END_REPLIES
            .iter()
            .any(|key| body.get(key).is_some())
    {
        return false;
    }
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
