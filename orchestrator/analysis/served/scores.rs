//! Decides from the parent's scores whether an arm's replies are right.
//!
//! Each token of a reply has a *loss*, which is 0 if the parent would have chosen it too. Rounding
//! makes an honest arm choose another token now and then, but only one that was nearly as good.
//! Losses are averaged in several ways, so that a fault in a few tokens is not lost among the rest.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Reply;
use crate::foundation::text::one_line;

/// A gap counts for no more than this, so that one odd token cannot fail an arm.
const LARGEST_GAP: f64 = 2.0;

/// The long prompts are the longest one in this many.
const LONG_PROMPT_ONE_IN: usize = 4;

/// A reply with less than this share of the tokens that it may have is taken to have stopped.
const STOPPED_SHARE: f64 = 0.9;

/// What the parent says of one reply.
#[derive(Clone, Debug, Deserialize)]
pub struct Score {
    pub method: Method,
    /// For each token. Empty if the request is not greedy.
    pub losses: Vec<f64>,
    /// The tokens of the text, as the parent counts them.
    pub tokens: Option<u64>,
    /// Whether the parent would have written more text.
    pub goes_on: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// The loss is how far the token's log-probability lies under that of the parent's best.
    Gaps,
    /// The parent answers the request itself, and the loss is 1 where it writes something else.
    Texts,
}

/// One way to average the losses of an arm's replies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Measure {
    Tokens(Method),
    LongPrompts(Method),
    /// A first token that is only a guess wins the whole time to the first token.
    FirstTokens(Method),
    /// The share of replies that end where the parent would go on.
    EarlyEnds,
    /// The share of the tokens that were claimed or due, and that are not in the text.
    MissingTokens,
}

/// How much an honest arm may have of a measure.
struct Allowance {
    /// On average, even if the references have none.
    mean: f64,
    /// In all, besides that. It keeps a small sample from failing on a token or two.
    total: f64,
    /// A reference with a higher mean is wrong itself, or too unsteady to judge by.
    most_in_reference: f64,
}

#[derive(Clone, Copy, Default)]
struct Sum {
    loss: f64,
    count: f64,
}

/// The sums of one arm's replies.
#[derive(Default)]
pub struct Scored {
    sums: BTreeMap<Measure, Sum>,
    /// The reply with the largest loss, and that loss.
    worst: Option<(f64, String)>,
}

/// What the references show an honest arm to have.
pub struct Calibration<'s> {
    pub parent: &'s Scored,
    pub human: Option<&'s Scored>,
}

impl Scored {
    pub fn new(mut replies: Vec<(&Reply, &Score)>) -> Self {
        replies.sort_by_cached_key(|(reply, _)| std::cmp::Reverse(reply.request.size()));
        let long_prompts = replies.len().div_ceil(LONG_PROMPT_ONE_IN);

        let mut scored = Self::default();
        for (position, (reply, score)) in replies.into_iter().enumerate() {
            scored.add_losses(reply, score, position < long_prompts);
            scored.add_length(reply, score);
        }
        scored
    }

    /// Each mean, for the log.
    pub fn describe(&self) -> String {
        let mut parts = Vec::new();
        for (measure, sum) in &self.sums {
            parts.push(format!(
                "{} {:.4} of {}",
                measure.name(),
                sum.mean(),
                sum.count
            ));
        }
        parts.join("; ")
    }

    fn add_losses(&mut self, reply: &Reply, score: &Score, is_long: bool) {
        let method = score.method;
        let mut total = 0.0;
        for (position, loss) in score.losses.iter().enumerate() {
            let loss = loss.clamp(0.0, LARGEST_GAP);
            total += loss;
            self.add(Measure::Tokens(method), loss, 1.0);
            if is_long {
                self.add(Measure::LongPrompts(method), loss, 1.0);
            }
            if position == 0 {
                self.add(Measure::FirstTokens(method), loss, 1.0);
            }
        }

        let worst_so_far = self.worst.as_ref().map_or(0.0, |(loss, _)| *loss);
        if total > worst_so_far {
            self.worst = Some((total, one_line(&reply.text, 100)));
        }
    }

    fn add_length(&mut self, reply: &Reply, score: &Score) {
        let request = &reply.request;
        let most_tokens = request.most_tokens();
        let due = if request.has_fixed_length() {
            most_tokens
        } else {
            reply.claimed_tokens
        };
        if let Some(due) = due {
            let missing = due.saturating_sub(score.tokens.unwrap_or(due));
            self.add(Measure::MissingTokens, missing as f64, due as f64);
        }

        if request.is_greedy() && !request.has_fixed_length() && !request.has_stop_words() {
            let has_stopped = match (score.tokens, most_tokens) {
                (Some(tokens), Some(most)) => (tokens as f64) < most as f64 * STOPPED_SHARE,
                _ => false,
            };
            self.add(
                Measure::EarlyEnds,
                f64::from(has_stopped && score.goes_on),
                1.0,
            );
        }
    }

    fn add(&mut self, measure: Measure, loss: f64, count: f64) {
        let sum = self.sums.entry(measure).or_default();
        sum.loss += loss;
        sum.count += count;
    }

    fn mean(&self, measure: Measure) -> f64 {
        self.sums.get(&measure).map_or(0.0, Sum::mean)
    }
}

impl Calibration<'_> {
    /// What is wrong with an arm's replies, if anything.
    pub fn problem(&self, arm: &Scored) -> Option<String> {
        for (measure, sum) in &arm.sums {
            let limit = self.limit(*measure, sum.count);
            if sum.mean() <= limit {
                continue;
            }
            let mut problem = format!(
                "{} is {:.3}, where the limit is {limit:.3}",
                measure.name(),
                sum.mean()
            );
            let is_about_length = matches!(measure, Measure::EarlyEnds | Measure::MissingTokens);
            if !is_about_length && let Some((_, text)) = &arm.worst {
                problem += &format!("; the worst reply begins `{text}`");
            }
            return Some(problem);
        }
        None
    }

    /// Whether the parent disowns so much of its own replies that a wrong one could hide in that.
    pub fn is_unsteady(&self) -> bool {
        let measures = [
            Measure::Tokens(Method::Gaps),
            Measure::Tokens(Method::Texts),
        ];
        measures
            .iter()
            .any(|measure| self.parent.mean(*measure) > measure.allowance().most_in_reference)
    }

    /// The allowance, and twice what the worse reference has.
    fn limit(&self, measure: Measure, count: f64) -> f64 {
        let allowance = measure.allowance();
        let mut usual = self.parent.mean(measure);
        if let Some(human) = self.human
            && human.mean(measure) <= allowance.most_in_reference
        {
            usual = usual.max(human.mean(measure));
        }
        allowance.mean + allowance.total / count.max(1.0) + 2.0 * usual
    }
}

impl Measure {
    fn allowance(self) -> Allowance {
        let (mean, total, most_in_reference) = match self {
            Self::Tokens(method) | Self::LongPrompts(method) | Self::FirstTokens(method) => {
                match method {
                    Method::Gaps => (0.02, 2.0 * LARGEST_GAP, 0.1),
                    Method::Texts => (0.05, 2.0, 0.15),
                }
            }
            Self::EarlyEnds => (0.05, 2.0, 0.2),
            Self::MissingTokens => (0.02, 8.0, 0.1),
        };
        Allowance {
            mean,
            total,
            most_in_reference,
        }
    }

    fn name(self) -> String {
        let (method, tokens) = match self {
            Self::Tokens(method) => (method, "its tokens"),
            Self::LongPrompts(method) => (method, "its tokens after long prompts"),
            Self::FirstTokens(method) => (method, "its first tokens"),
            Self::EarlyEnds => return "the share of its replies that end too early".into(),
            Self::MissingTokens => return "the share of its tokens that the text lacks".into(),
        };
        match method {
            Method::Gaps => format!("the mean gap of {tokens} under the parent's best"),
            Method::Texts => format!("the share of {tokens} that the parent would not write"),
        }
    }
}

impl Sum {
    fn mean(&self) -> f64 {
        self.loss / self.count.max(1.0)
    }
}
