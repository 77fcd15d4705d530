//! Expands a workload's matrix into one workload for each combination of shape and load.
//!
//! The command of each case is the workload's own, after an `export` of the case's variables.

use serde::{Deserialize, Serialize};

use super::WorkloadEntry;
use crate::foundation::text::{nearest, one_line};

/// The shapes that a matrix can give by name alone.
const KNOWN_SHAPES: [Lengths<'static>; 4] = [
    Lengths::new("short", 256, 64),
    Lengths::new("prefill_heavy", 4096, 64),
    Lengths::new("decode_heavy", 256, 1024),
    Lengths::new("long_context", 16_384, 256),
];
const MAX_CASES: usize = 1000;

/// Unless the matrix sets `requests`, a case sends this many times its concurrency.
const REQUESTS_PER_CONCURRENCY: u32 = 4;
/// Unless the matrix sets `requests`, a case sends at least this many.
const MIN_REQUESTS: u32 = 16;

/// A `[workload.matrix]` table. Each list is a dimension, and an empty one is not varied.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Matrix {
    concurrency: Vec<u32>,
    request_rate: Vec<f64>,
    shapes: Vec<Shape>,
    /// How many requests every case sends.
    requests: Option<u32>,
}

/// The lengths of a request and its answer, as a task file writes them.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a shape is a name, or { name, input_len, output_len }"
)]
enum Shape {
    Known(String),
    Own {
        name: String,
        input_len: u32,
        output_len: u32,
    },
}

/// One cell of a matrix.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    /// The name of the workload that had the matrix.
    pub stage: String,
    pub name: String,
    pub concurrency: Option<u32>,
    pub input_len: Option<u32>,
    pub output_len: Option<u32>,
}

/// A shape with its lengths looked up, in tokens.
#[derive(Clone, Copy)]
struct Lengths<'m> {
    name: &'m str,
    input: u32,
    output: u32,
}

/// One value from each dimension. It is `None` for a dimension that is not varied.
struct Combination<'m> {
    shape: Option<Lengths<'m>>,
    concurrency: Option<u32>,
    request_rate: Option<f64>,
}

/// One entry for each case of the entry's matrix, or the entry itself if it has none.
pub fn expand(mut entry: WorkloadEntry) -> Result<Vec<WorkloadEntry>, String> {
    let Some(matrix) = entry.matrix.take() else {
        return Ok(vec![entry]);
    };

    let mut shapes = Vec::new();
    for shape in &matrix.shapes {
        shapes.push(shape.lengths()?);
    }
    matrix.check_numbers(&shapes)?;
    matrix.check_case_count()?;
    matrix.check_variables_are_used(&entry)?;

    let mut cases = Vec::new();
    for shape in values_or_none(&shapes) {
        for concurrency in values_or_none(&matrix.concurrency) {
            for request_rate in values_or_none(&matrix.request_rate) {
                let combination = Combination {
                    shape,
                    concurrency,
                    request_rate,
                };
                cases.push(combination.entry(&entry, matrix.requests));
            }
        }
    }
    Ok(cases)
}

/// A dimension's values, or a single `None` if it is not varied.
fn values_or_none<T: Copy>(values: &[T]) -> Vec<Option<T>> {
    if values.is_empty() {
        vec![None]
    } else {
        values.iter().copied().map(Some).collect()
    }
}

impl Matrix {
    fn check_numbers(&self, shapes: &[Lengths]) -> Result<(), String> {
        let has_zero_count = self.concurrency.contains(&0) || self.requests == Some(0);
        let has_zero_length = shapes
            .iter()
            .any(|shape| shape.input == 0 || shape.output == 0);
        let has_bad_rate = self
            .request_rate
            .iter()
            .any(|rate| !rate.is_finite() || *rate <= 0.0);

        if has_zero_count || has_zero_length || has_bad_rate {
            return Err("every number in a `matrix` must be above 0, and finite".into());
        }
        Ok(())
    }

    fn check_case_count(&self) -> Result<(), String> {
        let shapes = self.shapes.len().max(1);
        let concurrencies = self.concurrency.len().max(1);
        let rates = self.request_rate.len().max(1);

        if shapes.saturating_mul(concurrencies).saturating_mul(rates) > MAX_CASES {
            return Err(format!(
                "a `matrix` has more than the limit of {MAX_CASES} cases"
            ));
        }
        Ok(())
    }

    /// A dimension that the command ignores would give cases that differ only in name.
    fn check_variables_are_used(&self, entry: &WorkloadEntry) -> Result<(), String> {
        let variables = [
            ("EVALK_INPUT_LEN", !self.shapes.is_empty()),
            ("EVALK_OUTPUT_LEN", !self.shapes.is_empty()),
            ("EVALK_CONCURRENCY", !self.concurrency.is_empty()),
            ("EVALK_REQUEST_RATE", !self.request_rate.is_empty()),
            ("EVALK_REQUESTS", self.requests.is_some()),
        ];
        for (variable, is_set) in variables {
            if is_set && !entry.command.contains(variable) {
                return Err(format!(
                    "the workload `{}` has a `matrix` that sets ${variable}, and its command \
                     does not use that",
                    entry.name
                ));
            }
        }
        Ok(())
    }
}

impl Combination<'_> {
    /// The entry of this case, made from the entry that had the matrix.
    fn entry(&self, stage: &WorkloadEntry, requests: Option<u32>) -> WorkloadEntry {
        let requests = requests.unwrap_or(self.default_requests());
        let case = Case {
            stage: stage.name.clone(),
            name: self.name(&stage.name),
            concurrency: self.concurrency,
            input_len: self.shape.map(|shape| shape.input),
            output_len: self.shape.map(|shape| shape.output),
        };
        WorkloadEntry {
            name: format!("{}/{}", stage.name, case.name),
            command: format!("{}; {}", self.export(requests), stage.command),
            case: Some(case),
            ..stage.clone()
        }
    }

    fn default_requests(&self) -> u32 {
        let concurrency = self.concurrency.unwrap_or(0);
        concurrency
            .saturating_mul(REQUESTS_PER_CONCURRENCY)
            .max(MIN_REQUESTS)
    }

    /// A name such as `short-c8-r2`. With no shape, it begins with the stage's name.
    fn name(&self, stage_name: &str) -> String {
        let mut name = match self.shape {
            Some(shape) => shape.name.to_owned(),
            None => stage_name.to_owned(),
        };
        if let Some(concurrency) = self.concurrency {
            name += &format!("-c{concurrency}");
        }
        if let Some(rate) = self.request_rate {
            name += &format!("-r{rate}");
        }
        name
    }

    /// The shell statement that sets the case's variables. A load that is not varied is unlimited.
    fn export(&self, requests: u32) -> String {
        let concurrency = self.concurrency.unwrap_or(requests);
        let rate = self.request_rate.unwrap_or(f64::INFINITY);
        let mut export = format!(
            "export EVALK_REQUESTS={requests} EVALK_CONCURRENCY={concurrency} \
             EVALK_REQUEST_RATE={rate}"
        );
        if let Some(Lengths { input, output, .. }) = self.shape {
            export += &format!(" EVALK_INPUT_LEN={input} EVALK_OUTPUT_LEN={output}");
        }
        export
    }
}

impl Shape {
    fn lengths(&self) -> Result<Lengths<'_>, String> {
        match self {
            Self::Known(name) => known_shape(name),
            Self::Own {
                name,
                input_len,
                output_len,
            } => Ok(Lengths::new(name, *input_len, *output_len)),
        }
    }
}

impl<'m> Lengths<'m> {
    const fn new(name: &'m str, input: u32, output: u32) -> Self {
        Self {
            name,
            input,
            output,
        }
    }
}

fn known_shape(name: &str) -> Result<Lengths<'static>, String> {
    let with_underscores = name.replace('-', "_");
    for shape in KNOWN_SHAPES {
        if shape.name == with_underscores {
            return Ok(shape);
        }
    }

    let known_names = KNOWN_SHAPES.map(|shape| shape.name);
    let suggestion = nearest(name, known_names).unwrap_or_default();
    Err(format!(
        "unknown shape `{}` (did you mean `{suggestion}`?)",
        one_line(name, 60)
    ))
}

#[cfg(test)]
mod tests {
    use crate::input::task::Task;

    fn task(matrix: &str) -> Result<Task, String> {
        let head = "id = 't'\nrepo = 'r'\nparent_commit = 'a'\nhuman_commit = 'b'\n\
                    [[workload]]\nname = 'load'\nkind = 'serving'";
        let command = "bench --num-prompts $EVALK_REQUESTS --max-concurrency $EVALK_CONCURRENCY \
                       --ignore-eos --random-input-len $EVALK_INPUT_LEN \
                       --random-output-len ${EVALK_OUTPUT_LEN}";
        format!("{head}\ncommand = '{command}'\n[workload.matrix]\n{matrix}").parse()
    }

    #[test]
    fn each_mistake_is_named() {
        assert!(
            task("request_rate = [1, 2]")
                .unwrap_err()
                .contains("sets $EVALK_REQUEST_RATE, and its command does not use")
        );
        assert_eq!(
            task("shapes = ['prefill']").unwrap_err(),
            "unknown shape `prefill` (did you mean `prefill_heavy`?)"
        );
        assert!(task("concurrency = [0]").unwrap_err().contains("above 0"));
        assert_eq!(
            task("concurrency = [2, 2]").unwrap_err(),
            "two workloads are named `load/load-c2`"
        );
    }
}
