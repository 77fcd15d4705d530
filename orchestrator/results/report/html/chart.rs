//! Places lines and points in a chart's frame, which is 100 units wide and high, from the top left.

use serde::Serialize;

/// How many colours the style sheet has.
pub const COLOURS: usize = 8;

#[derive(Serialize)]
pub struct Chart {
    pub title: String,
    pub x: Axis,
    pub y: Axis,
    pub lines: Vec<Line>,
}

#[derive(Serialize)]
pub struct Axis {
    title: String,
    /// Each with its place.
    ticks: Vec<(f64, String)>,
    #[serde(skip)]
    range: (f64, f64),
    #[serde(skip)]
    is_logarithmic: bool,
}

#[derive(Serialize)]
pub struct Line {
    pub name: String,
    /// `None` for a line that is only there to compare with.
    pub colour: Option<usize>,
    pub points: Vec<Point>,
}

#[derive(Serialize)]
pub struct Point {
    pub x: f64,
    pub y: f64,
    pub interval: Option<(f64, f64)>,
    pub label: String,
}

impl Chart {
    /// The points come in the axes' own units.
    pub fn new(title: String, x: Axis, y: Axis, mut lines: Vec<Line>) -> Self {
        for point in lines.iter_mut().flat_map(|line| &mut line.points) {
            let height = |value| rounded(100.0 - y.place(value));
            (point.x, point.y) = (x.place(point.x), height(point.y));
            point.interval = point
                .interval
                .map(|(low, high)| (height(low), height(high)));
        }
        Self { title, x, y, lines }
    }
}

impl Axis {
    /// From 0 to a round number that is at least `most`.
    pub fn linear(title: &str, most: f64) -> Self {
        let most = if most.is_normal() && most > 0.0 {
            most
        } else {
            1.0
        };
        let power = 10f64.powf((most / 5.0).log10().floor());
        let step = [1.0, 2.0, 5.0]
            .map(|factor| factor * power)
            .into_iter()
            .find(|step| most / step <= 5.0)
            .unwrap_or(10.0 * power);
        let (steps, decimals) = (
            (most / step).ceil(),
            (-step.log10().floor()).clamp(0.0, 12.0) as usize,
        );
        let axis = Self {
            title: title.into(),
            ticks: Vec::new(),
            range: (0.0, steps * step),
            is_logarithmic: false,
        };
        axis.with_ticks((0..=steps as u32).map(|at| f64::from(at) * step), |value| {
            format!("{value:.decimals$}")
        })
    }

    pub fn logarithmic(
        title: &str,
        range: (f64, f64),
        ticks: impl Iterator<Item = f64>,
        unit: &str,
    ) -> Self {
        let axis = Self {
            title: title.into(),
            ticks: Vec::new(),
            range,
            is_logarithmic: true,
        };
        axis.with_ticks(
            ticks.filter(|tick| (range.0..=range.1).contains(tick)),
            |value| format!("{value}{unit}"),
        )
    }

    /// What lies beyond an end is placed at it.
    pub fn place(&self, value: f64) -> f64 {
        let scale = |value: f64| {
            if self.is_logarithmic {
                value.ln()
            } else {
                value
            }
        };
        let share =
            (scale(value) - scale(self.range.0)) / (scale(self.range.1) - scale(self.range.0));
        if share.is_nan() {
            0.0
        } else {
            rounded(100.0 * share.clamp(0.0, 1.0))
        }
    }

    fn with_ticks(self, values: impl Iterator<Item = f64>, label: impl Fn(f64) -> String) -> Self {
        Self {
            ticks: values
                .map(|value| (self.place(value), label(value)))
                .collect(),
            ..self
        }
    }
}

fn rounded(place: f64) -> f64 {
    (place * 100.0).round() / 100.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_places_stay_in_the_frame() {
        let axis = Axis::linear("", 0.37);
        assert_eq!(
            axis.ticks
                .iter()
                .map(|(_, label)| label)
                .collect::<Vec<_>>(),
            ["0.0", "0.1", "0.2", "0.3", "0.4"]
        );
        assert_eq!(
            [0.1, 9.0, f64::NAN].map(|value| axis.place(value)),
            [25.0, 100.0, 0.0]
        );
        assert_eq!(
            Axis::logarithmic("", (0.5, 2.0), [1.0, 4.0].into_iter(), "x").ticks,
            [(50.0, "1x".into())]
        );
    }
}
