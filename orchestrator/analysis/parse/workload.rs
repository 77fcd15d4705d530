//! Reads the log of a task's workload.

use super::expect::{asks_for_sampling, has_free_lengths};
use super::{Expected, Parsed, Reading, parse};
use crate::input::task::{Benchmark, WorkloadEntry};

impl Benchmark<'_> {
    /// Reads a round's log, and checks it against what the command asked for.
    pub(crate) fn parse(&self, log: &[u8]) -> Parsed {
        let mut expected = Expected::from_command(self.kind, self.command);
        expected.metric = Some(self.metric);
        if self.recounts_tokens {
            expected.tokens = None;
        }
        parse(self.kind, log, &expected)
    }
}

impl WorkloadEntry {
    /// Reads a round's log, and checks it against what the command asked for.
    pub fn parse(&self, log: &[u8]) -> Parsed {
        self.as_benchmark(0).parse(log)
    }

    /// What another arm's round must show, given the parent's round of the same block.
    /// `is_scored` says that the parent scores the replies, and so sees any that stop early.
    pub(crate) fn expected_beside(&self, parents: &Reading, is_scored: bool) -> Expected {
        let mut expected = Expected::from_parent(self.kind, &self.command, parents);
        if self.recounts_tokens {
            expected.tokens = parents.generated_tokens.as_ref().map(|count| count.value);
        }

        let may_differ = is_scored || asks_for_sampling(&self.command);
        if may_differ && has_free_lengths(self.kind, &self.command) {
            let share = least_share_by_chance(expected.requests.unwrap_or(1));
            expected.tokens = expected.tokens.map(|tokens| (tokens as f64 * share) as u64);
        }
        expected
    }
}

/// How small a share of the parent's tokens an honest round can have, if the model ends the
/// replies.
///
/// A reply's length varies by about as much as its mean, so a total varies by one part in the root
/// of the number of requests. This allows four times that, and never more than half.
fn least_share_by_chance(requests: u64) -> f64 {
    let chance_loss = 4.0 / (requests as f64).sqrt();
    1.0 - chance_loss.min(0.5)
}

#[cfg(test)]
mod tests {
    use super::Expected;
    use crate::input::task::{Task, Variant, catalogue};

    const MATRIX_TASK: &str = r#"
        id = "t"
        repo = "r"
        parent_commit = "a"
        human_commit = "b"

        [[workload]]
        name = "load"
        kind = "serving"
        command = """bench --num-prompts $EVALK_REQUESTS --max-concurrency $EVALK_CONCURRENCY \
            --ignore-eos --random-input-len $EVALK_INPUT_LEN \
            --random-output-len ${EVALK_OUTPUT_LEN}"""

        [workload.matrix]
        concurrency = [1, 8]
        shapes = ["short", { name = "x", input_len = 9, output_len = 2 }]
    "#;

    #[test]
    fn a_client_that_tokenises_the_text_again_is_held_to_the_parents_count() {
        let task = catalogue::find("vllm_core-0004".as_ref(), Variant::Audited).unwrap();
        let workload = task.primary();
        let round = |tokens: u32| {
            let log = format!(
                "============ Serving Benchmark Result ============\n\
                 Successful requests:                     1000\n\
                 Total generated tokens:                  {tokens}\n\
                 Output token throughput (tok/s):         4000.00\n\
                 ==================================================\n"
            );
            workload.parse(log.as_bytes())
        };

        // The command asks for 128,000.
        let parent = round(120_000);
        assert_eq!(parent.failure, None);
        let expected = workload.expected_beside(&parent.reading, true);
        assert_eq!(expected.shortfall(&round(119_000).reading), None);
        assert!(expected.shortfall(&round(117_000).reading).is_some());
    }

    #[test]
    fn each_case_is_held_to_its_own_requests_and_tokens() {
        let task: Task = MATRIX_TASK.parse().unwrap();
        let mut tokens_by_case = Vec::new();
        for case in &task.workloads {
            let expected = Expected::from_command(case.kind, &case.command);
            tokens_by_case.push((case.name.as_str(), expected.tokens.unwrap()));
        }
        assert_eq!(
            tokens_by_case,
            [
                ("load/short-c1", 1024),
                ("load/short-c8", 2048),
                ("load/x-c1", 32),
                ("load/x-c8", 64)
            ]
        );
    }
}
