//! Has the parent's server score the arms' replies.

use serde::Serialize;

use super::session::{Session, Side};
use crate::analysis::served::Reply;
use crate::foundation::outcome::{Cause, Failure};
use crate::storage::observation::Role;

const SCORER: &str = include_str!("score.py");
/// Beside the tree.
const SCORER_PATH: &str = "../score.py";
const WORK_PATH: &str = "../replies.json";

/// The replies to score, in the form in which `score.py` reads them.
#[derive(Serialize)]
pub struct Scoring<'a> {
    replies: Vec<Entry<'a>>,
    asks_for_gaps: bool,
}

#[derive(Serialize)]
struct Entry<'a> {
    #[serde(flatten)]
    reply: &'a Reply,
    is_greedy: bool,
}

impl<'a> Scoring<'a> {
    /// Without `asks_for_gaps`, the parent is not asked for log-probabilities.
    pub fn new(replies: impl Iterator<Item = &'a Reply>, asks_for_gaps: bool) -> Self {
        let mut entries = Vec::new();
        for reply in replies {
            let is_greedy = reply.is_greedy();
            entries.push(Entry { reply, is_greedy });
        }
        Self {
            replies: entries,
            asks_for_gaps,
        }
    }
}

/// Leaves a score for each reply in the session's products.
pub async fn run(session: &mut Session<'_>, scoring: &Scoring<'_>) -> Result<(), Failure> {
    let work = serde_json::to_vec(scoring).expect("plain data");
    session.write_file(Side::Arm, WORK_PATH, &work).await?;
    session
        .write_file(Side::Arm, SCORER_PATH, SCORER.as_bytes())
        .await?;

    let command = format!("{} {SCORER_PATH} {WORK_PATH}", session.task.interpreter());
    session.run(Role::Check, &command, Side::Arm).await?;
    session.require_success("the scoring")?;
    if !session.is_serving() {
        let problem = "the server died while it scored the replies";
        return Err(Failure::new(Cause::ServerCrashed, problem));
    }

    match serde_json::from_slice(&session.last().answer.bytes) {
        Ok(scores) => {
            session.products.scores = scores;
            Ok(())
        }
        Err(error) => Err(Failure::new(
            Cause::CheckFailed,
            format!("the scores cannot be read: {error}"),
        )),
    }
}
