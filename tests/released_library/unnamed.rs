//! Types with no public path, which a program still meets in public fields and signatures.
//!
//! It cannot name them, so it cannot build or exhaustively match them: they may gain fields and variants.

use std::fmt::Debug;

use evalk::evaluate::Preview;
use evalk::executor::ImageId;
use evalk::executor::docker::{Client, Shelf};
use evalk::git::TreeId;
use evalk::label::Endpoint;
use evalk::metric::Metric;
use evalk::outcome::{Failure, Status};
use evalk::patch::Repairs;
use evalk::reach::Reach;
use evalk::report::{AgentSummary, Comparison, Row, Style, TaskSummary};
use evalk::samples::Agent;
use evalk::slot::Gpu;
use evalk::slurm::Job;
use evalk::study::Summary;
use evalk::sweep::Forecast;
use evalk::tabular::Fields;
use evalk::task::Published;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::send;

/// The value in a place implements these traits and has these fields.
macro_rules! value {
    ($place:expr => $($trait:path),+ $({ $($field:ident: $type:ty),+ $(,)? })?) => {{
        fn check<T>(_: &mut T) where $(T: $trait),+ {}
        let value = &mut $place;
        check(value);
        $($(exactly!(value.$field, $type);)+)?
    }};
}

fn preview(preview: &mut Preview) {
    value! {
        preview.launches => Serialize, Send, Sync {
            arms: usize,
            untimed: usize,
            timed_if_clear: usize,
            timed_at_limit: usize,
        }
    }
    value! {
        preview.samples[0] => Serialize, Send, Sync {
            item_id: String,
            agent: Agent,
            sample_index: u32,
            tree: Option<TreeId>,
            repairs: Repairs,
            status: Option<Status>,
            error: Option<String>,
        }
    }
}

fn task_forecast(forecast: &mut Forecast) {
    value! {
        forecast.tasks[0] => Debug, Serialize, Send, Sync {
            task_id: String,
            gpus: usize,
            samples: usize,
            stored: usize,
            launches: f64,
            launches_at_limit: f64,
            launch_s: Option<f64>,
            launch_s_is_guessed: bool,
            gpu_hours: Option<f64>,
        }
    }
}

fn queued(job: &mut Job) {
    value! {
        job.queued => Clone, Debug, PartialEq, Eq, Serialize, Send, Sync {
            job_id: String,
            state: String,
            place: String,
            array: String,
            element: usize,
        }
    }
}

fn range(summary: &mut Summary<'_>) {
    value! {
        *summary.figures.get_mut("").unwrap() => Clone, Copy, Debug, Send, Sync {
            median: f64,
            min: f64,
            max: f64,
        }
    }
}

fn mended(published: &mut Published) {
    value! {
        *published.mended.as_mut().unwrap() => Clone, Debug, DeserializeOwned, Serialize, Send, Sync {
            command: String,
            why: String,
        }
    }
}

fn paired_task(comparison: &mut Comparison) {
    value! { comparison.tasks[0] => Debug, Serialize, Send, Sync { task_id: String, pass_at_k: [f64; 2] } }
}

fn counts(agent: &mut AgentSummary, task: &mut TaskSummary) {
    std::mem::swap(&mut agent.counts, &mut task.counts);
    value! {
        agent.counts => Debug, Serialize, Send, Sync {
            samples: usize,
            passed: usize,
            inconclusive: usize,
            empty_patches: usize,
            infra_errors: usize,
            without_references: usize,
            contradict_command: usize,
        }
    }
}

fn references(row: &mut Row, task: &mut TaskSummary) {
    std::mem::swap(&mut row.references, &mut task.references);
    value! {
        row.references => Clone, Debug, DeserializeOwned, Serialize, Send, Sync {
            metric: Option<Metric>,
            parent_value: Option<f64>,
            human_value: Option<f64>,
            human_speedup: Option<f64>,
            human_speedup_low: Option<f64>,
            human_speedup_high: Option<f64>,
            human_reach: Option<Reach>,
            task_can_judge: Option<bool>,
        }
    }
}

/// A value of the type that a function takes second.
fn default_argument<A, B: Default, R>(_: fn(A, B) -> R) -> B {
    B::default()
}

fn section(style: Style) -> String {
    let mut section = default_argument(Style::section);
    value! {
        section => Default, Serialize, Send, Sync {
            header: Vec<String>,
            rows: Vec<Vec<String>>,
            notes: Vec<String>,
        }
    }
    Style::section(style, section)
}

fn decimal_mark<I: IntoIterator<Item = (String, Value)>>() {
    fn check<I, Mark: Copy + Debug + Eq + Send + Sync>(_: fn(I, Mark) -> Fields) {}
    check::<I, _>(Fields::new);
}

fn gauges(gpu: &Gpu) {
    let gauges: Option<_> = Gpu::gauges(gpu);
    value! {
        gauges.unwrap() => Clone, Debug, Default, Send, Sync {
            utilisation_percent: Option<f64>,
            memory: Option<(u64, u64)>,
            power_w: Option<f64>,
            temperature_c: Option<f64>,
            sm_clock_mhz: Option<f64>,
            memory_clock_mhz: Option<f64>,
            throttle_reasons: Vec<String>,
            processes: Vec<u32>,
        }
    }
}

async fn image(client: &Client, glob: Option<&str>) {
    let images: Result<Vec<_>, Failure> = send(Client::images(client, glob)).await;
    value! {
        images.unwrap()[0] => Clone, Debug, Send, Sync {
            id: String,
            parent: String,
            names: Vec<String>,
            size: u64,
        }
    }
}

async fn loan(shelf: &Shelf, family: String, key: &str) -> Option<ImageId> {
    let loan: Result<_, Failure> = Shelf::borrow(shelf, family);
    let mut loan = loan.ok()?;
    value! { loan => Send, Sync }
    let _: String = Shelf::repository(shelf, &loan);
    send(Shelf::find(shelf, &loan, key)).await
}

async fn trouble(endpoint: &Endpoint, instructions: &str, question: &str, schema: Value) {
    let answer: Result<String, _> =
        send(Endpoint::ask(endpoint, instructions, question, schema)).await;
    value! { answer.unwrap_err() => Send, Sync }
}
