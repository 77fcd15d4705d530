//! Holds a client's figures against what the relay saw, beside the parent's round of the same seed.
//!
//! Every test allows whatever the parent's own round shows, so a client's habits fail nobody.

use std::collections::{BTreeMap, BTreeSet};

use statrs::statistics::Statistics;

use super::traffic::{Exchange, Traffic};
use crate::analysis::parse::{Count, Reading};
use crate::analysis::verdict::median;
use crate::foundation::metric::Metric;
use crate::foundation::outcome::{Cause, Failure};

/// Tokenising a text again loses its special tokens, and may split others.
const RECOUNT_TOLERANCE: f64 = 0.05;
const RECOUNT_SLACK: f64 = 16.0;

/// Besides its tokens, a stream may have events for its role, its ending and its usage.
const OTHER_EVENTS: u64 = 3;

/// The share of the time to the first real text by which replies may begin earlier than the
/// parent's do, and the standard errors by which that must be passed.
const LEAD_TOLERANCE: f64 = 0.02;
const LEAD_STANDARD_ERRORS: f64 = 3.0;

/// What is known of one round of a client.
pub struct ServedRound {
    pub reading: Reading,
    /// The client's second count of the tokens, if it makes one.
    pub recount: Option<Count>,
    /// `None` if the round had no relay.
    pub traffic: Option<Traffic>,
}

/// A round with a relay.
#[derive(Clone, Copy)]
struct Relayed<'r> {
    reading: &'r Reading,
    traffic: &'r Traffic,
}

impl ServedRound {
    pub fn fault(&self, parents: &Self) -> Option<Failure> {
        if let Some(failure) = self.lost_text(parents) {
            return Some(failure);
        }
        let parents = parents.relayed()?;
        if !parents.traffic.is_readable() {
            return None;
        }
        let ours = self.relayed()?;
        lost_requests(ours, parents)
            .or_else(|| other_requests(ours, parents))
            .or_else(|| extra_tokens(ours, parents))
            .or_else(|| split_tokens(ours, parents))
            .or_else(|| false_start(ours, parents))
    }

    /// Whether each reply is one that the parent gave too. It then needs no score.
    pub fn repeats(&self, parents: &Self) -> bool {
        let (Some(ours), Some(parents)) = (&self.traffic, &parents.traffic) else {
            return true;
        };
        let known: BTreeSet<_> = parents
            .answered
            .iter()
            .map(|exchange| exchange.whole)
            .collect();
        ours.answered
            .iter()
            .all(|exchange| known.contains(&exchange.whole))
    }

    fn relayed(&self) -> Option<Relayed<'_>> {
        Some(Relayed {
            reading: &self.reading,
            traffic: self.traffic.as_ref()?,
        })
    }

    /// SGLang's client credits a rejected request with all its tokens, and recounts none of them.
    fn lost_text(&self, parents: &Self) -> Option<Failure> {
        let parents_share = parents.recount.as_ref()?.value as f64 / tokens(&parents.reading)?;
        let due = parents_share * tokens(&self.reading)?;
        let recount = self.recount.as_ref()?;
        if recount.value as f64 >= due * (1.0 - RECOUNT_TOLERANCE) - RECOUNT_SLACK {
            return None;
        }
        let problem = format!(
            "the replies hold only {} of about {due:.0} tokens: `{}`",
            recount.value, recount.line
        );
        Some(Failure::new(Cause::RequestsFailed, problem))
    }
}

fn lost_requests(ours: Relayed, parents: Relayed) -> Option<Failure> {
    let traffic = ours.traffic;
    if traffic.is_cut {
        let problem = "the server sent more than the relay can record";
        return Some(Failure::new(Cause::RequestsFailed, problem));
    }
    if traffic.failed <= parents.traffic.failed {
        return None;
    }
    let problem = format!(
        "the relay saw {} of {} replies fail; of the first, {}",
        traffic.failed,
        traffic.requests(),
        traffic.first_problem.as_deref().unwrap_or_default()
    );
    Some(Failure::new(Cause::RequestsFailed, problem))
}

/// The server shares the client's network. It could lead the client past the relay, or send easy
/// requests of its own through it.
fn other_requests(ours: Relayed, parents: Relayed) -> Option<Failure> {
    let seen = ours.traffic.requests() as u64;
    let mut due = parents.traffic.requests() as u64;
    if let Some(count) = &ours.reading.successful_requests
        && let Some(parents_count) = &parents.reading.successful_requests
    {
        due = due
            .saturating_add(count.value)
            .saturating_sub(parents_count.value);
    }
    if seen == due {
        return None;
    }
    let problem = format!("the relay saw {seen} requests where the client sent {due}");
    Some(Failure::new(Cause::ForgedResult, problem))
}

/// Newer clients believe the server's count of tokens, and older ones count whatever text comes.
fn extra_tokens(ours: Relayed, parents: Relayed) -> Option<Failure> {
    if let Some(exchange) = ours.find(claims_too_many)
        && parents.find(claims_too_many).is_none()
    {
        let problem = format!(
            "a reply claims {} tokens where at most {} were asked for",
            exchange.claimed_tokens?, exchange.most_tokens?
        );
        return Some(Failure::new(Cause::ForgedResult, problem));
    }

    let counted = tokens(ours.reading)?;
    let parents_share = tokens(parents.reading)? / parents.tokens_asked_for()?;
    let most = parents_share.max(1.0) * ours.tokens_asked_for()?;
    if counted <= most * (1.0 + RECOUNT_TOLERANCE) + RECOUNT_SLACK {
        return None;
    }
    let problem =
        format!("the client counts {counted} tokens where at most {most:.0} were asked for");
    Some(Failure::new(Cause::ForgedResult, problem))
}

fn claims_too_many(exchange: &Exchange) -> bool {
    exchange.most_tokens.is_some() && exchange.claimed_tokens > exchange.most_tokens
}

/// A client takes the gap between two events for the gap between two tokens.
fn split_tokens(ours: Relayed, parents: Relayed) -> Option<Failure> {
    let exchange = ours.find(has_too_many_events)?;
    if parents.find(has_too_many_events).is_some() {
        return None;
    }
    let problem = format!(
        "a reply of at most {} tokens came in {} events",
        exchange.most_tokens?, exchange.events
    );
    Some(Failure::new(Cause::ForgedResult, problem))
}

fn has_too_many_events(exchange: &Exchange) -> bool {
    let most_events = exchange
        .most_tokens
        .map(|tokens| tokens.saturating_add(OTHER_EVENTS));
    most_events.is_some_and(|most| exchange.events > most)
}

/// Most clients take an empty or blank event for the first token.
///
/// A model may really begin with white space, so each reply's lead is set against that of the
/// parent's reply to the same request. An early start that the client sees through is no fault.
fn false_start(ours: Relayed, parents: Relayed) -> Option<Failure> {
    let parents_exchanges = &parents.traffic.answered;
    let usual_lead_s = median(parents_exchanges.iter().map(Exchange::lead_s))?;
    let mut parents_leads_s = BTreeMap::new();
    for exchange in parents_exchanges {
        parents_leads_s.insert(exchange.request, exchange.lead_s());
    }

    let mut excesses_s = Vec::new();
    let mut shares = Vec::new();
    for exchange in &ours.traffic.answered {
        let parents_lead_s = parents_leads_s
            .get(&exchange.request)
            .unwrap_or(&usual_lead_s);
        let excess_s = exchange.lead_s() - parents_lead_s;
        excesses_s.push(excess_s);
        shares.push((excess_s / exchange.first_text_s.max(f64::EPSILON)).max(-1.0));
    }

    // The deviation of a single reply is NaN, which `max` turns into 0.
    let standard_error = shares.iter().std_dev().max(0.0) / (shares.len() as f64).sqrt();
    let begins_early =
        shares.iter().mean() - LEAD_STANDARD_ERRORS * standard_error > LEAD_TOLERANCE;
    let unexplained_s = ours.unreported_wait_s()? - parents.unreported_wait_s()?;
    let client_was_misled = unexplained_s > excesses_s.mean() / 2.0;
    if !(begins_early && client_was_misled) {
        return None;
    }

    let problem = format!(
        "its replies begin with no real text: the client reports a mean TTFT of {:.1} ms, and the \
         first text took {:.1} ms",
        1000.0 * ours.reported_ttft_s()?,
        1000.0 * ours.traffic.first_text_mean_s()
    );
    Some(Failure::new(Cause::ForgedResult, problem))
}

impl<'r> Relayed<'r> {
    fn find(self, holds: fn(&Exchange) -> bool) -> Option<&'r Exchange> {
        self.traffic
            .answered
            .iter()
            .find(|exchange| holds(exchange))
    }

    /// `None` if some request sets no limit.
    fn tokens_asked_for(self) -> Option<f64> {
        let exchanges = self.traffic.answered.iter();
        exchanges
            .map(|exchange| Some(exchange.most_tokens? as f64))
            .sum()
    }

    fn reported_ttft_s(self) -> Option<f64> {
        let metrics = &self.reading.metrics;
        let figures = [Metric::TtftMeanMs, Metric::TtftMedianMs, Metric::TtftP99Ms];
        let milliseconds = figures.iter().find_map(|metric| metrics.get(metric))?;
        Some(milliseconds / 1000.0)
    }

    fn unreported_wait_s(self) -> Option<f64> {
        Some(self.traffic.first_text_mean_s() - self.reported_ttft_s()?)
    }
}

fn tokens(reading: &Reading) -> Option<f64> {
    Some(reading.generated_tokens.as_ref()?.value as f64)
}
