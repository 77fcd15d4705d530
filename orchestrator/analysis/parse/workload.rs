//! Reads the log of a task's workload.

use super::{Expected, Parsed, parse};
use crate::foundation::metric::{Kind, Metric};
use crate::input::task::{Benchmark, WorkloadEntry};

impl Benchmark<'_> {
    /// Reads a round's log, and checks it against what the command asked for.
    pub(crate) fn parse(&self, log: &[u8]) -> Parsed {
        parse_round(self.kind, self.metric, self.command, log)
    }
}

impl WorkloadEntry {
    /// Reads a round's log, and checks it against what the command asked for.
    pub fn parse(&self, log: &[u8]) -> Parsed {
        parse_round(self.kind, self.metric(), &self.command, log)
    }
}

fn parse_round(kind: Kind, metric: Metric, command: &str, log: &[u8]) -> Parsed {
    let expected = Expected {
        metric: Some(metric),
        ..Expected::from_command(kind, command)
    };
    parse(kind, log, &expected)
}

#[cfg(test)]
mod tests {
    use super::Expected;
    use crate::input::task::Task;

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
