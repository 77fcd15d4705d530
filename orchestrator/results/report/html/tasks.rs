//! Each task's plot of speedups, in which every line opens to its sample's diff, launches and log.

use serde_json::{Value, json};

use super::chart::Axis;
use crate::analysis::parse::Lines;
use crate::foundation::error::Result;
use crate::foundation::outcome::Status;
use crate::foundation::phase::Phase;
use crate::results::mask::Mask;
use crate::results::report::Row;
use crate::results::report::summary::{group, references, task_key};
use crate::results::report::table::{figure, or_nothing, speedup};
use crate::storage::{LaunchRecord, RunId, Store};

/// The diffs share this many bytes, so that the page stays quick to open, though none gets less than the least.
const DIFFS_BYTES: usize = 12 << 20;
const LEAST_DIFF_BYTES: usize = 2000;
const LOG_LINES: usize = 15;
/// Enough for those lines. The first, which may be cut in the middle of a secret, is never shown.
const LOG_BYTES: u32 = 3000;
const TICKS: [f64; 22] = [
    0.01, 0.1, 0.25, 0.5, 0.7, 0.8, 0.9, 0.95, 1.0, 1.05, 1.1, 1.25, 1.5, 2.0, 3.0, 4.0, 5.0, 10.0,
    20.0, 50.0, 100.0, 1000.0,
];
/// An interval may stretch the axis this far past the estimates, and is cut off there.
const MOST_STRETCH: f64 = 2.0;

struct Details<'a> {
    store: &'a Store,
    mask: &'a Mask,
    diff_bytes: usize,
    /// The last run whose launches were read. The samples of one run mostly come together.
    run: Option<(RunId, Vec<LaunchRecord>)>,
}

pub async fn describe(rows: &[Row], store: &Store, mask: &Mask) -> Result<Vec<Value>> {
    let mut details = Details {
        store,
        mask,
        diff_bytes: (DIFFS_BYTES / rows.len().max(1)).max(LEAST_DIFF_BYTES),
        run: None,
    };
    let mut tasks = Vec::new();
    for rows in group(rows, task_key).into_values() {
        let (known, axis) = (references(&rows), axis(&rows));
        let human_interval = known.human_speedup_low.zip(known.human_speedup_high);
        let mark = |estimate: Option<f64>, interval: Option<(f64, f64)>| {
            let ends = interval.map(|(low, high)| [low, high].map(|end| axis.place(end)));
            json!({"text": speedup(estimate, interval), "at": estimate.map(|estimate| axis.place(estimate)), "ends": ends})
        };
        let mut samples = Vec::new();
        for row in &rows {
            let mut sample = json!({
                "label": row.label(),
                "verdict": row.verdict,
                "why": row.cause.map(|cause| cause.to_string()).or(row.reason.map(|reason| reason.to_string())).unwrap_or(row.status.to_string()),
                "speedup": mark(row.speedup, row.speedup_low.zip(row.speedup_high)),
                "sentence": row.sentence(),
                "facts": facts(row),
            });
            details.add(row, &mut sample).await?;
            samples.push(sample);
        }
        tasks.push(json!({
            "task_id": rows[0].task_label(),
            "workload": rows[0].workload,
            "command": rows[0].perf_command,
            "metric": known.metric,
            "parent_value": figure(known.parent_value),
            "human_value": figure(known.human_value),
            "can_judge": known.task_can_judge,
            "parent_at": axis.place(1.0),
            "human": mark(known.human_speedup, human_interval),
            "axis": axis,
            "samples": samples,
        }));
    }
    Ok(tasks)
}

fn axis(rows: &[&Row]) -> Axis {
    let extremes = |values: &mut dyn Iterator<Item = f64>| {
        values
            .filter(|value| value.is_normal() && *value > 0.0)
            .fold((1f64, 1f64), |(low, high), value| {
                (low.min(value), high.max(value))
            })
    };
    let (low, high) = extremes(
        &mut rows
            .iter()
            .flat_map(|row| [row.speedup, row.references.human_speedup])
            .flatten(),
    );
    let ends = |row: &&Row| {
        [
            row.speedup_low,
            row.speedup_high,
            row.references.human_speedup_low,
            row.references.human_speedup_high,
        ]
    };
    let (lowest, highest) = extremes(&mut rows.iter().flat_map(ends).flatten());
    let range = (
        lowest.clamp(low / MOST_STRETCH, low) / 1.06,
        highest.clamp(high, high * MOST_STRETCH) * 1.06,
    );
    // Outwards from 1, a tick is kept if it has room beside the last.
    let gap = (range.1 / range.0).ln() / 12.0;
    let spaced = |side: Vec<f64>| {
        side.into_iter()
            .scan(1f64, move |last, tick| {
                Some(((tick / *last).ln().abs() >= gap).then(|| {
                    *last = tick;
                    tick
                }))
            })
            .flatten()
    };
    let (below, above) = TICKS.into_iter().partition::<Vec<_>, _>(|tick| *tick < 1.0);
    Axis::logarithmic(
        "speedup",
        range,
        [1.0]
            .into_iter()
            .chain(spaced(below.into_iter().rev().collect()))
            .chain(spaced(above)),
        "x",
    )
}

fn facts(row: &Row) -> Vec<String> {
    let share = |what: &str, share: Option<f64>| {
        share.map(|share| format!("{:.0}% of {what} shared with the human", 100.0 * share))
    };
    let labels = row.target.zip(row.approach).zip(row.labelled_by.as_ref());
    let facts = [
        row.vs_human.map(|label| format!("ISO-Bench: {label}")),
        row.reach.map(|reach| format!("change: {reach}")),
        share("files", row.overlap.file_overlap).filter(|_| row.status != Status::EmptyPatch),
        share("functions", row.overlap.function_overlap)
            .filter(|_| row.status != Status::EmptyPatch),
        row.tokens_per_joule
            .map(|tokens| format!("{} tokens a joule", figure(Some(tokens)))),
        labels.map(|((target, approach), model)| {
            format!("{target}, {approach} (model-labelled: {model})")
        }),
    ];
    let flags = row
        .flags
        .iter()
        .map(ToString::to_string)
        .chain(row.repairs.iter().map(|repair| format!("repair: {repair}")));
    facts.into_iter().flatten().chain(flags).collect()
}

impl Details<'_> {
    async fn add(&mut self, row: &Row, sample: &mut Value) -> Result<()> {
        let Some((run, patch)) = row
            .run_id
            .zip(row.patch_sha256.as_ref())
            .filter(|_| row.is_local)
        else {
            return Ok(());
        };
        let diff = self.store.blob(patch).await?;
        // Masked before it is cut, which could leave a part of a secret that no longer looks like one.
        let mut text =
            String::from_utf8_lossy(&diff[..diff.len().min(self.diff_bytes + 1000)]).into_owned();
        self.mask.text(&mut text);
        if diff.len() > self.diff_bytes {
            text.truncate(
                text.floor_char_boundary(self.diff_bytes.min(text.len().saturating_sub(500))),
            );
            text += &format!("\n[cut here; the patch has {} bytes]", diff.len());
        }
        sample["diff"] = text.into();

        if self.run.as_ref().is_none_or(|(last, _)| *last != run) {
            self.run = Some((run, self.store.launch_records(run).await?));
        }
        let of_run = self.run.iter().flat_map(|(_, launches)| launches);
        let launches: Vec<_> = of_run
            .filter(|found| {
                Some(&found.launch.tree) == row.tree.as_ref() && row.status != Status::EmptyPatch
            })
            .collect();
        let line = |LaunchRecord {
                        launch, reading, ..
                    }: &&LaunchRecord| {
            let value = reading
                .as_ref()
                .zip(row.references.metric)
                .and_then(|(reading, metric)| reading.metrics.get(&metric).copied());
            let phase = if launch.phase == Phase::Timed {
                format!("timed, block {}", launch.block)
            } else {
                launch.phase.to_string()
            };
            [
                phase,
                format!("{:.1} s", launch.duration_s),
                figure(value),
                or_nothing(launch.cause),
            ]
        };
        sample["launches"] = json!(launches.iter().map(line).collect::<Vec<_>>());
        if let Some(last) = launches.last() {
            let mut logs = self.store.log_tails(last.launch.id, LOG_BYTES).await?;
            // The last round, and the server that went with it.
            logs.drain(..logs.len().saturating_sub(2));
            sample["logs"] = json!(
                logs.iter()
                    .map(|(role, log)| (role, tail(log)))
                    .collect::<Vec<_>>()
            );
        }
        Ok(())
    }
}

fn tail(log: &[u8]) -> String {
    let plain = Lines::new(log);
    let lines = plain
        .text()
        .lines()
        .skip(usize::from(log.len() == LOG_BYTES as usize));
    let lines: Vec<_> = lines
        .map(|line| line.rsplit('\r').next().unwrap_or(line))
        .collect();
    lines[lines.len().saturating_sub(LOG_LINES)..].join("\n")
}
