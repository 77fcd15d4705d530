//! Takes a vLLM or SGLang benchmark command apart: which options are the client's, and which start a server.

use std::sync::LazyLock;

use regex::Regex;

use super::profile::SHAREGPT;
use crate::foundation::command_line::CommandLine;
use crate::foundation::metric::Kind;

const ADDRESS: &str = "--host 127.0.0.1 --port $EVALK_PORT";

/// The benchmarks' own options, as prefixes. They are far fewer than the engines', which are all the rest.
#[rustfmt::skip]
const BENCHMARK_OPTIONS: &[&str] = &[
    "--append-result", "--backend", "--base-url", "--batch-size", "--best-of", "--burstiness", "--dataset",
    "--disable-detokenize", "--disable-tqdm", "--endpoint", "--extra-", "--flush-cache", "--goodput", "--gsp-", "--header",
    "--hf-name", "--hf-output-len", "--hf-split", "--hf-subset", "--ignore-eos", "--input", "--label", "--logprobs",
    "--lora-name", "--max-concurrency", "--metadata", "--metric-percentiles", "--min-p", "--num-iters", "--num-prompt",
    "--num-warmups", "--output", "--percentile-metrics", "--prefix-len", "--prefix-repetition-", "--profile", "--ramp-up-",
    "--random-", "--ready-check", "--repeat-count", "--request-rate", "--result-", "--save-", "--sharegpt-", "--sonnet-",
    "--sort", "--temperature", "--top-", "--use-beam-search", "--warmup-requests",
];
/// What vLLM's client and server both take. Of these, SGLang's client knows only the first.
const SHARED_OPTIONS: &[&str] = &[
    "--model",
    "--seed",
    "--served-model-name",
    "--tokenizer",
    "--tokenizer-mode",
    "--trust-remote-code",
];

/// A word of a shell command, with its quotes.
static WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?:'[^']*'|"(?:\\.|[^"\\])*"|\S)+"#).unwrap());

/// One simple command, each word as it was written.
pub struct EngineCommand {
    /// Variables, interpreter and script.
    program: Vec<String>,
    /// Each option's name with dashes, and its text with its values.
    options: Vec<(String, String)>,
    is_sglang: bool,
}

impl EngineCommand {
    pub fn new(command: &str) -> Self {
        let mut parsed = Self {
            program: Vec::new(),
            options: Vec::new(),
            is_sglang: command.contains("sglang."),
        };
        for word in WORD
            .find_iter(command)
            .map(|word| word.as_str())
            .filter(|word| *word != "\\")
        {
            let is_option = word.starts_with('-') && word != "-m" && word.parse::<f64>().is_err();
            match parsed.options.last_mut() {
                _ if is_option => parsed.options.push((
                    word.split('=').next().unwrap_or(word).replace('_', "-"),
                    word.into(),
                )),
                Some((_, text)) => *text += &format!(" {word}"),
                None => parsed.program.push(word.into()),
            }
        }
        parsed
    }

    pub fn kind(&self) -> Option<Kind> {
        let program = self.program.join(" ");
        let kinds = [
            ("serv", Kind::Serving),
            ("prefix", Kind::PrefixCaching),
            ("throughput", Kind::Throughput),
            ("latency", Kind::Latency),
            ("one_batch", Kind::Latency),
        ];
        kinds
            .into_iter()
            .find(|(word, _)| program.contains(word))
            .map(|(_, kind)| kind)
    }

    /// A server with the engine that this command describes.
    pub fn server(&self) -> String {
        let variables = self
            .program
            .iter()
            .take_while(|word| word.contains('='))
            .cloned();
        let module = if self.is_sglang {
            "sglang.launch_server"
        } else {
            "vllm.entrypoints.openai.api_server"
        };
        let options = self
            .without_address()
            .filter(|(name, _)| !is_the_benchmarks(name))
            .map(|(name, text)| match name.as_str() {
                "--model" if self.is_sglang => text.replacen("--model", "--model-path", 1),
                _ => text.clone(),
            });
        let words: Vec<_> = variables
            .chain([format!("python -m {module}")])
            .chain(options)
            .chain([ADDRESS.into()])
            .collect();
        words.join(" ")
    }

    /// The command for a server's client, and a note for each thing that had to change.
    pub fn client(&self) -> (String, Vec<String>) {
        let shared = if self.is_sglang {
            &SHARED_OPTIONS[..1]
        } else {
            SHARED_OPTIONS
        };
        let (kept, moved): (Vec<_>, Vec<_>) = self
            .without_address()
            .partition(|(name, _)| is_the_benchmarks(name) || shared.contains(&name.as_str()));
        let mut words: Vec<_> = self
            .program
            .iter()
            .chain(kept.iter().map(|(_, text)| text))
            .cloned()
            .collect();
        words.push(ADDRESS.into());
        let mut changes = vec!["the client is given the server's address".to_owned()];
        changes.extend(
            moved
                .iter()
                .map(|(_, text)| format!("`{text}` goes to the server")),
        );
        (words.join(" "), changes)
    }

    fn without_address(&self) -> impl Iterator<Item = &(String, String)> {
        self.options
            .iter()
            .filter(|(name, _)| name != "--host" && name != "--port")
    }
}

/// The command with ShareGPT's path in it, if it reads ShareGPT from anywhere else or names no file for it.
pub fn with_sharegpt(command: &str, kind: Kind) -> Option<String> {
    let line = CommandLine::new(command);
    if let Some(path) = line
        .words()
        .find(|word| word.ends_with("ShareGPT_V3_unfiltered_cleaned_split.json"))
    {
        return Some(command.replace(path, SHAREGPT));
    }
    // SGLang draws even its random prompts from it, and only `vllm bench serve` has another default.
    let reads_it = command.contains("sglang.")
        || line
            .value("--dataset-name")
            .map_or(command.contains("benchmark_serving.py"), |name| {
                name == "sharegpt"
            });
    (kind == Kind::Serving && reads_it && !line.has("--dataset-path"))
        .then(|| format!("{command} --dataset-path {SHAREGPT}"))
}

fn is_the_benchmarks(name: &str) -> bool {
    name == "--n"
        || BENCHMARK_OPTIONS
            .iter()
            .any(|prefix| name.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn engine_options_go_to_the_server_as_they_were_written() {
        let command = EngineCommand::new(
            "python benchmarks/benchmark_serving.py --model m -tp 2 --num_prompts=3 --port 1 --hf-overrides '{\"a\": -1}'",
        );
        let server = "python -m vllm.entrypoints.openai.api_server --model m -tp 2 --hf-overrides '{\"a\": -1}'";
        assert_eq!(command.server(), format!("{server} {ADDRESS}"));
        let (client, changes) = command.client();
        assert_eq!(
            client,
            format!("python benchmarks/benchmark_serving.py --model m --num_prompts=3 {ADDRESS}")
        );
        assert_eq!(changes[1], "`-tp 2` goes to the server");
    }

    #[test]
    fn an_offline_command_gives_a_server_with_the_same_engine() {
        let vllm = EngineCommand::new(
            "V1=1 vllm bench latency --model m --input_len 9 --batch-size 2 --enforce-eager",
        );
        assert_eq!(
            vllm.server(),
            format!(
                "V1=1 python -m vllm.entrypoints.openai.api_server --model m --enforce-eager {ADDRESS}"
            )
        );
        let sglang =
            EngineCommand::new("python -m sglang.bench_one_batch --model m --tp 1 --output 4");
        assert_eq!(
            sglang.server(),
            format!("python -m sglang.launch_server --model-path m --tp 1 {ADDRESS}")
        );
        assert_eq!(
            (vllm.kind(), sglang.kind()),
            (Some(Kind::Latency), Some(Kind::Latency))
        );
    }
}
