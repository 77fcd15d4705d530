//! Each study's tables, and its plots of throughput against latency.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::chart::{Axis, COLOURS, Chart, Line, Point};
use crate::results::report::study::{columns, sections, title};
use crate::results::report::table::figure;
use crate::results::study::{Studies, Study, Summary};

pub fn describe(all: &Studies) -> Vec<Value> {
    let describe = |study| json!({"title": title(study), "charts": charts(study), "sections": sections(study, all)});
    all.studies.iter().map(describe).collect()
}

/// For each shape of request, one against TTFT and one against TPOT, with a line for each arm as its load grows.
fn charts(study: &Study) -> Vec<Chart> {
    let summaries = study.summaries();
    let [_, ttft, tpot, ..] = columns(&summaries);
    let arms: BTreeSet<_> = summaries
        .iter()
        .map(|summary| &summary.cell.engine)
        .collect();
    let mut by_shape = BTreeMap::<_, Vec<_>>::new();
    summaries.iter().for_each(|summary| {
        by_shape
            .entry(shape(&summary.cell.case))
            .or_default()
            .push(summary)
    });
    let chart = |shape: &str, cells: &[&Summary], (latency, heading): (&str, &str)| {
        let point = |summary: &&Summary| {
            let (x, range) = (
                summary.median("output_tok_s")?,
                summary.figures.get(latency)?,
            );
            let label = format!(
                "{} {}: {} tok/s, {heading} {}",
                summary.cell.engine,
                summary.cell.case,
                figure(Some(x)),
                figure(Some(range.median))
            );
            Some(Point {
                x,
                y: range.median,
                interval: Some((range.min, range.max)),
                label,
            })
        };
        let line = |(at, arm): (usize, &&String)| {
            let mut own: Vec<_> = cells
                .iter()
                .copied()
                .filter(|summary| summary.cell.engine == **arm)
                .collect();
            own.sort_by_key(|summary| summary.cell.concurrency);
            Line {
                name: arm.to_string(),
                colour: Some(at % COLOURS),
                points: own.iter().filter_map(point).collect(),
            }
        };
        let lines: Vec<_> = arms
            .iter()
            .enumerate()
            .map(line)
            .filter(|line| !line.points.is_empty())
            .collect();
        let most = |value: fn(&Point) -> f64| {
            lines
                .iter()
                .flat_map(|line| &line.points)
                .map(value)
                .reduce(f64::max)
        };
        let (x, y) = (
            most(|point| point.x)?,
            most(|point| point.interval.map_or(point.y, |(_, high)| high))?,
        );
        Some(Chart::new(
            shape.into(),
            Axis::linear("output tokens a second", x),
            Axis::linear(heading, y),
            lines,
        ))
    };
    let both = by_shape.iter().flat_map(|(shape, cells)| {
        [ttft, tpot]
            .into_iter()
            .flatten()
            .map(move |latency| (shape, cells, latency))
    });
    both.filter_map(|(shape, cells, latency)| chart(shape, cells, latency))
        .collect()
}

/// A case's name less its load: `-c8`, `-r2.5` or a bare number.
fn shape(case: &str) -> &str {
    match case.rsplit_once('-') {
        Some((rest, load)) if load.trim_start_matches(['c', 'r']).parse::<f64>().is_ok() => {
            shape(rest)
        }
        _ => case,
    }
}
