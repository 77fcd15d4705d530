//! Expands a workload over loads. Each case is a workload of its own, whose command begins by setting its variables.

use serde::{Deserialize, Serialize};

use super::WorkloadEntry;
use crate::foundation::text::{nearest, one_line};

/// With each one's input and output length, in tokens.
const SHAPES: [(&str, u32, u32); 4] = [
    ("short", 256, 64),
    ("prefill_heavy", 4096, 64),
    ("decode_heavy", 256, 1024),
    ("long_context", 16_384, 256),
];
const MOST_CASES: usize = 1000;
/// The usual number of requests is this many for each of those in flight, and at least `LEAST_REQUESTS`.
const REQUESTS_FOR_EACH: u32 = 4;
const LEAST_REQUESTS: u32 = 16;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Matrix {
    concurrency: Vec<u32>,
    request_rate: Vec<f64>,
    shapes: Vec<Shape>,
    requests: Option<u32>,
}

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

pub fn expand(mut workload: WorkloadEntry) -> Result<Vec<WorkloadEntry>, String> {
    let Some(matrix) = workload.matrix.take() else {
        return Ok(vec![workload]);
    };
    let shapes: Vec<_> = matrix
        .shapes
        .iter()
        .map(Shape::lengths)
        .collect::<Result<_, _>>()?;
    let (shapes, loads, rates) = (
        or_none(&shapes),
        or_none(&matrix.concurrency),
        or_none(&matrix.request_rate),
    );
    let counts = matrix.concurrency.iter().chain(&matrix.requests).copied();
    let mut sizes = counts
        .chain(
            shapes
                .iter()
                .flatten()
                .flat_map(|(_, input, output)| [*input, *output]),
        )
        .map(f64::from);
    if !sizes.all(|size| size > 0.0)
        || !matrix
            .request_rate
            .iter()
            .all(|rate| *rate > 0.0 && rate.is_finite())
    {
        return Err("every number in a `matrix` must be above 0, and finite".into());
    } else if shapes
        .len()
        .saturating_mul(loads.len())
        .saturating_mul(rates.len())
        > MOST_CASES
    {
        return Err(format!(
            "a `matrix` has more than the limit of {MOST_CASES} cases"
        ));
    }
    // A dimension that the command ignores would give cases that differ only in name.
    let dimensions = [
        (shapes[0].is_some(), "EVALK_INPUT_LEN"),
        (shapes[0].is_some(), "EVALK_OUTPUT_LEN"),
        (loads[0].is_some(), "EVALK_CONCURRENCY"),
        (rates[0].is_some(), "EVALK_REQUEST_RATE"),
        (matrix.requests.is_some(), "EVALK_REQUESTS"),
    ];
    if let Some((_, name)) = dimensions
        .iter()
        .find(|(is_set, name)| *is_set && !workload.command.contains(name))
    {
        return Err(format!(
            "the workload `{}` has a `matrix` that sets ${name}, and its command does not use that",
            workload.name
        ));
    }

    let mut cases = Vec::new();
    for (shape, concurrency) in shapes
        .iter()
        .flat_map(|shape| loads.iter().map(move |load| (*shape, *load)))
    {
        for rate in &rates {
            let requests = matrix.requests.unwrap_or(
                concurrency
                    .unwrap_or(0)
                    .saturating_mul(REQUESTS_FOR_EACH)
                    .max(LEAST_REQUESTS),
            );
            let load = [
                concurrency.map(|load| format!("-c{load}")),
                rate.map(|rate| format!("-r{rate}")),
            ];
            let name = shape
                .map_or(workload.name.as_str(), |(name, ..)| name)
                .to_owned()
                + &load.into_iter().flatten().collect::<String>();
            let (input_len, output_len) = shape.map(|(_, input, output)| (input, output)).unzip();
            let lengths = shape.map(|(_, input, output)| {
                format!(" EVALK_INPUT_LEN={input} EVALK_OUTPUT_LEN={output}")
            });
            let command = format!(
                "export EVALK_REQUESTS={requests} EVALK_CONCURRENCY={} EVALK_REQUEST_RATE={}{}; {}",
                concurrency.unwrap_or(requests),
                rate.unwrap_or(f64::INFINITY),
                lengths.unwrap_or_default(),
                workload.command
            );
            let (stage, own_name) = (workload.name.clone(), format!("{}/{name}", workload.name));
            let case = Some(Case {
                stage,
                name,
                concurrency,
                input_len,
                output_len,
            });
            cases.push(WorkloadEntry {
                name: own_name,
                command,
                case,
                ..workload.clone()
            });
        }
    }
    Ok(cases)
}

impl Shape {
    fn lengths(&self) -> Result<(&str, u32, u32), String> {
        match self {
            Self::Own {
                name,
                input_len,
                output_len,
            } => Ok((name, *input_len, *output_len)),
            Self::Known(name) => SHAPES
                .into_iter()
                .find(|(known, ..)| *known == name.replace('-', "_"))
                .ok_or_else(|| {
                    let nearest =
                        nearest(name, SHAPES.map(|(known, ..)| known)).unwrap_or_default();
                    format!(
                        "unknown shape `{}` (did you mean `{nearest}`?)",
                        one_line(name, 60)
                    )
                }),
        }
    }
}

fn or_none<T: Copy>(values: &[T]) -> Vec<Option<T>> {
    if values.is_empty() {
        vec![None]
    } else {
        values.iter().copied().map(Some).collect()
    }
}

#[cfg(test)]
mod tests {
    use crate::input::task::Task;

    fn task(matrix: &str) -> Result<Task, String> {
        let head = "id = 't'\nrepo = 'r'\nparent_commit = 'a'\nhuman_commit = 'b'\n[[workload]]\nname = 'load'\nkind = 'serving'";
        let command = "bench --num-prompts $EVALK_REQUESTS --max-concurrency $EVALK_CONCURRENCY --ignore-eos \
                       --random-input-len $EVALK_INPUT_LEN --random-output-len ${EVALK_OUTPUT_LEN}";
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
