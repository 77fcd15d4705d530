//! Chooses the replies of a round that the parent is to score.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::request::Request;
use super::traffic::{Exchange, Fingerprint};

/// Each kind of reply that is kept, and how many of it. A patch cannot know the random ones. The
/// others are where a fault is likeliest, or a cheat gains most.
const QUOTAS: [(Kind, usize); 6] = [
    (Kind::Random, 16),
    (Kind::LongestPrompt, 6),
    (Kind::MostTokensAskedFor, 3),
    (Kind::QuickestToBegin, 3),
    (Kind::QuickestForEachToken, 2),
    (Kind::LongestText, 2),
];

#[derive(Clone, Copy)]
enum Kind {
    Random,
    LongestPrompt,
    MostTokensAskedFor,
    QuickestToBegin,
    QuickestForEachToken,
    LongestText,
}

/// A request, with what an arm's server answered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    #[serde(flatten)]
    pub(super) request: Request,
    pub text: String,
    /// The number of tokens that the server says it generated.
    pub claimed_tokens: Option<u64>,
}

impl Reply {
    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of(self)
    }

    /// The name of the model is left out, since it may be a path in the arm's own sandbox.
    pub fn has_prompt_of(&self, other: &Self) -> bool {
        let keys = ["prompt", "max_tokens", "temperature", "ignore_eos"];
        self.request.route == other.request.route
            && keys
                .iter()
                .all(|key| self.request.body[key] == other.request.body[key])
    }

    pub fn is_greedy(&self) -> bool {
        self.request.is_greedy()
    }
}

/// Holds no more replies than the quotas, however many it is offered.
pub struct Sampler {
    /// The same for all the arms of a block, so that they have the same random requests.
    secret: u128,
    /// For each quota, the replies that lead so far, each after its rank.
    leaders: [Vec<(Rank, Fingerprint)>; QUOTAS.len()],
    kept: BTreeMap<Fingerprint, Reply>,
}

/// The lowest are kept. A random number breaks ties.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Rank(f64, u128);

impl Sampler {
    pub fn new(secret: u128) -> Self {
        Self {
            secret,
            leaders: Default::default(),
            kept: BTreeMap::new(),
        }
    }

    pub fn offer(&mut self, reply: Reply, exchange: &Exchange) {
        let lot = Fingerprint::of(&(self.secret, exchange.request.0)).0;
        for ((kind, quota), leaders) in QUOTAS.iter().zip(&mut self.leaders) {
            if leaders.iter().any(|(_, leader)| *leader == exchange.whole) {
                continue;
            }
            let rank = Rank(kind.figure(&reply, exchange), lot);
            let place = leaders.partition_point(|(other, _)| *other <= rank);
            leaders.insert(place, (rank, exchange.whole));
            leaders.truncate(*quota);
        }

        self.kept.insert(exchange.whole, reply);
        let leaders = self.leaders.concat();
        self.kept
            .retain(|kept, _| leaders.iter().any(|(_, leader)| leader == kept));
    }

    pub fn into_replies(self) -> Vec<Reply> {
        self.kept.into_values().collect()
    }
}

impl Kind {
    /// The lower it is, the more a reply is of this kind.
    fn figure(self, reply: &Reply, exchange: &Exchange) -> f64 {
        let most_tokens = exchange.most_tokens.unwrap_or(1).max(1) as f64;
        match self {
            Self::Random => 0.0,
            Self::LongestPrompt => -(reply.request.size() as f64),
            Self::MostTokensAskedFor => -most_tokens,
            Self::QuickestToBegin => exchange.first_text_s,
            Self::QuickestForEachToken => (exchange.end_s - exchange.first_text_s) / most_tokens,
            Self::LongestText => -(reply.text.len() as f64) / most_tokens,
        }
    }
}
