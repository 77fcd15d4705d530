//! Splits a vLLM or SGLang benchmark command into the client's options and the server's.

use std::sync::LazyLock;

use regex::Regex;

use super::profile::SHAREGPT;
use crate::foundation::command_line::CommandLine;
use crate::foundation::metric::Kind;

const ADDRESS: &str = "--host 127.0.0.1 --port $EVALK_PORT";

/// The name under which ShareGPT is published, and by which commands refer to it.
const SHAREGPT_PUBLISHED_NAME: &str = "ShareGPT_V3_unfiltered_cleaned_split.json";

/// Prefixes of the benchmarks' own options. Every other option is taken to be the engine's, since
/// the engines have far more.
#[rustfmt::skip]
const BENCHMARK_OPTIONS: &[&str] = &[
    "--append-result", "--backend", "--base-url", "--batch-size", "--best-of", "--burstiness",
    "--dataset", "--disable-detokenize", "--disable-tqdm", "--endpoint", "--extra-",
    "--flush-cache", "--goodput", "--gsp-", "--header", "--hf-name", "--hf-output-len",
    "--hf-split", "--hf-subset", "--ignore-eos", "--input", "--label", "--logprobs", "--lora-name",
    "--max-concurrency", "--metadata", "--metric-percentiles", "--min-p", "--num-iters",
    "--num-prompt", "--num-warmups", "--output", "--percentile-metrics", "--prefix-len",
    "--prefix-repetition-", "--profile", "--ramp-up-", "--random-", "--ready-check",
    "--repeat-count", "--request-rate", "--result-", "--save-", "--sharegpt-", "--sonnet-",
    "--sort", "--temperature", "--top-", "--use-beam-search", "--warmup-requests",
];

/// The options that vLLM's client and server both take.
const VLLM_SHARED_OPTIONS: &[&str] = &[
    "--model",
    "--seed",
    "--served-model-name",
    "--tokenizer",
    "--tokenizer-mode",
    "--trust-remote-code",
];
/// The options that SGLang's client and server both take.
const SGLANG_SHARED_OPTIONS: &[&str] = &["--model"];

/// A part of a benchmark's name, with the kind that it shows. The first that matches counts.
const KINDS: [(&str, Kind); 5] = [
    ("serv", Kind::Serving),
    ("prefix", Kind::PrefixCaching),
    ("throughput", Kind::Throughput),
    ("latency", Kind::Latency),
    ("one_batch", Kind::Latency),
];

/// A word of a shell command, with its quotes.
static WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?:'[^']*'|"(?:\\.|[^"\\])*"|\S)+"#).unwrap());

#[derive(Clone, Copy, PartialEq, Eq)]
enum Engine {
    Vllm,
    Sglang,
}

impl Engine {
    fn of(command: &str) -> Self {
        if command.contains("sglang.") {
            Self::Sglang
        } else {
            Self::Vllm
        }
    }

    fn server_module(self) -> &'static str {
        match self {
            Self::Vllm => "vllm.entrypoints.openai.api_server",
            Self::Sglang => "sglang.launch_server",
        }
    }

    fn shared_options(self) -> &'static [&'static str] {
        match self {
            Self::Vllm => VLLM_SHARED_OPTIONS,
            Self::Sglang => SGLANG_SHARED_OPTIONS,
        }
    }
}

/// One simple shell command, with each word kept as it was written.
pub struct EngineCommand {
    /// The words before the first option: variables, the interpreter and the script.
    program: Vec<String>,
    options: Vec<CommandOption>,
    engine: Engine,
}

struct CommandOption {
    /// The name with dashes for underscores, such as `--num-prompts`.
    name: String,
    /// The option and its values as they were written, such as `--num_prompts=3`.
    text: String,
}

/// The client's half of a serving benchmark's command.
pub struct ClientCommand {
    pub command: String,
    /// A note for each way in which it differs from the whole command.
    pub changes: Vec<String>,
}

impl EngineCommand {
    pub fn new(command: &str) -> Self {
        let mut program = Vec::new();
        let mut options = Vec::new();
        for word in WORD.find_iter(command) {
            let word = word.as_str();
            // A lone backslash only continues the line.
            if word == "\\" {
                continue;
            }

            if is_option(word) {
                options.push(CommandOption::new(word));
            } else if let Some(option) = options.last_mut() {
                option.add_value(word);
            } else {
                program.push(word.to_owned());
            }
        }

        Self {
            program,
            options,
            engine: Engine::of(command),
        }
    }

    /// The kind of benchmark that the command runs, judged by its name.
    pub fn kind(&self) -> Option<Kind> {
        let program = self.program.join(" ");
        for (name_part, kind) in KINDS {
            if program.contains(name_part) {
                return Some(kind);
            }
        }
        None
    }

    /// The command that starts a server with this command's variables and engine options.
    pub fn server(&self) -> String {
        let variables = self.program.iter().take_while(|word| word.contains('='));
        let mut words: Vec<String> = variables.cloned().collect();
        words.push(format!("python -m {}", self.engine.server_module()));

        for option in self.options_without_address() {
            if option.is_for_benchmark() {
                continue;
            }
            if self.engine == Engine::Sglang && option.name == "--model" {
                words.push(option.text.replacen("--model", "--model-path", 1));
            } else {
                words.push(option.text.clone());
            }
        }

        words.push(ADDRESS.into());
        words.join(" ")
    }

    /// The command without the options that only the server takes, and with the server's address.
    pub fn client(&self) -> ClientCommand {
        let mut words = self.program.clone();
        let mut changes = vec!["the client is given the server's address".to_owned()];

        for option in self.options_without_address() {
            let is_shared = self.engine.shared_options().contains(&option.name.as_str());
            if option.is_for_benchmark() || is_shared {
                words.push(option.text.clone());
            } else {
                changes.push(format!("`{}` goes to the server", option.text));
            }
        }

        words.push(ADDRESS.into());
        ClientCommand {
            command: words.join(" "),
            changes,
        }
    }

    fn options_without_address(&self) -> impl Iterator<Item = &CommandOption> {
        self.options
            .iter()
            .filter(|option| option.name != "--host" && option.name != "--port")
    }
}

/// Python's `-m` is a part of the program, and a negative number is a value.
fn is_option(word: &str) -> bool {
    word.starts_with('-') && word != "-m" && word.parse::<f64>().is_err()
}

impl CommandOption {
    fn new(word: &str) -> Self {
        let name = word.split('=').next().unwrap_or(word);
        Self {
            name: name.replace('_', "-"),
            text: word.to_owned(),
        }
    }

    fn add_value(&mut self, word: &str) {
        self.text.push(' ');
        self.text.push_str(word);
    }

    fn is_for_benchmark(&self) -> bool {
        // As a prefix, `--n` would match engine options too.
        self.name == "--n"
            || BENCHMARK_OPTIONS
                .iter()
                .any(|prefix| self.name.starts_with(prefix))
    }
}

/// Points a command at evalk's copy of ShareGPT. Returns `None` if it needs no change.
///
/// It needs one if it reads ShareGPT from another path, or reads it and names no file.
pub fn with_sharegpt(command: &str, kind: Kind) -> Option<String> {
    let line = CommandLine::new(command);
    let named_path = line
        .words()
        .find(|word| word.ends_with(SHAREGPT_PUBLISHED_NAME));
    if let Some(path) = named_path {
        return Some(command.replace(path, SHAREGPT));
    }

    if kind == Kind::Serving && client_reads_sharegpt(command) && !line.has("--dataset-path") {
        return Some(format!("{command} --dataset-path {SHAREGPT}"));
    }
    None
}

fn client_reads_sharegpt(command: &str) -> bool {
    // SGLang draws even its random prompts from ShareGPT.
    if Engine::of(command) == Engine::Sglang {
        return true;
    }
    match CommandLine::new(command).value("--dataset-name") {
        Some(name) => name == "sharegpt",
        // It is the default of this script. `vllm bench serve` has another.
        None => command.contains("benchmark_serving.py"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn engine_options_go_to_the_server_as_they_were_written() {
        let command = EngineCommand::new(
            "python benchmarks/benchmark_serving.py --model m -tp 2 --num_prompts=3 --port 1 \
             --hf-overrides '{\"a\": -1}'",
        );
        let server = "python -m vllm.entrypoints.openai.api_server --model m -tp 2 \
                      --hf-overrides '{\"a\": -1}'";
        assert_eq!(command.server(), format!("{server} {ADDRESS}"));

        let client = command.client();
        assert_eq!(
            client.command,
            format!("python benchmarks/benchmark_serving.py --model m --num_prompts=3 {ADDRESS}")
        );
        assert_eq!(client.changes[1], "`-tp 2` goes to the server");
    }

    #[test]
    fn an_offline_command_gives_a_server_with_the_same_engine() {
        let vllm = EngineCommand::new(
            "V1=1 vllm bench latency --model m --input_len 9 --batch-size 2 --enforce-eager",
        );
        let server = "V1=1 python -m vllm.entrypoints.openai.api_server --model m --enforce-eager";
        assert_eq!(vllm.server(), format!("{server} {ADDRESS}"));
        assert_eq!(vllm.kind(), Some(Kind::Latency));

        let sglang =
            EngineCommand::new("python -m sglang.bench_one_batch --model m --tp 1 --output 4");
        let server = "python -m sglang.launch_server --model-path m --tp 1";
        assert_eq!(sglang.server(), format!("{server} {ADDRESS}"));
        assert_eq!(sglang.kind(), Some(Kind::Latency));
    }
}
