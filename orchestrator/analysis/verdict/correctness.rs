//! Whether an arm gives the parent's answers.

use super::evidence::{Answer, Sitting};
use crate::input::task::Check;
use crate::trees::git::TreeId;

/// A disagreement that is tolerated even where the references agree exactly: a few prompts that part at a near tie.
const LEAST_TOLERANCE: f64 = 0.1;
/// Beyond this, the parent's two passes say too little to judge by, and the human's commit is itself wrong.
const MOST_CALIBRATION: f64 = 0.35;

/// Two passes over the same prompts.
type Completions = [Vec<String>; 2];

impl Sitting {
    /// An arm that nothing could check counts as correct, and its verdict is flagged.
    pub fn is_correct(&self, arm: &TreeId) -> bool {
        if self
            .task
            .check
            .as_ref()
            .is_none_or(|check| check.builtin.is_none())
        {
            return self.of(arm).answer == self.of(&self.parent).answer;
        }
        let (Some(ours), Some(parents)) = (self.completions(arm), self.completions(&self.parent))
        else {
            return false;
        };
        let Some(own_instability) = self.instability() else {
            return true;
        };
        let humans = self
            .completions(&self.human)
            .map(|humans| disagreement(&humans, &parents));
        let calibration = humans
            .filter(|humans| *humans <= MOST_CALIBRATION)
            .unwrap_or(0.0)
            .max(own_instability);
        disagreement(&ours, &parents) <= LEAST_TOLERANCE + 2.0 * calibration
    }

    /// Whether a wrong answer would be seen.
    pub fn is_checked(&self) -> bool {
        let check_works = |check: &Check| check.builtin.is_none() || self.instability().is_some();
        self.task.is_focused() || self.task.check.as_ref().is_some_and(check_works)
    }

    /// How far the parent disagrees with itself, if that is little enough to judge others by.
    fn instability(&self) -> Option<f64> {
        let [first, second] = self.completions(&self.parent)?;
        let says_something = first.iter().any(|text| !text.is_empty());
        let found = disagreement(&[first.clone(), first], &[second.clone(), second]);
        (says_something && found <= MOST_CALIBRATION).then_some(found)
    }

    fn completions(&self, arm: &TreeId) -> Option<Completions> {
        let Answer { output, .. } = self
            .of(arm)
            .answer
            .as_ref()
            .filter(|answer| answer.exited_well)?;
        serde_json::from_slice(output).ok()
    }
}

/// The share of a completion that comes after its first difference from the nearer of the reference's two, averaged
/// over the prompts of the worse pass. Greedy decoding never recovers from a different token, so the rest says nothing.
fn disagreement(ours: &Completions, reference: &Completions) -> f64 {
    let apart = |a: &String, b: &String| {
        let shared = a.chars().zip(b.chars()).take_while(|(a, b)| a == b).count();
        if a == b {
            0.0
        } else {
            1.0 - shared as f64 / a.chars().count().max(b.chars().count()) as f64
        }
    };
    let prompts = reference[0].len();
    let of_pass = |pass: &Vec<String>| {
        let nearest = |at: usize| {
            reference
                .iter()
                .filter_map(|theirs| Some(apart(pass.get(at)?, theirs.get(at)?)))
                .fold(1.0, f64::min)
        };
        (0..prompts).map(nearest).sum::<f64>() / prompts.max(1) as f64
    };
    ours.iter().map(of_pass).fold(0.0, f64::max)
}
