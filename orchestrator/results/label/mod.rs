//! Asks a model for ISO-Bench's soft labels: what a patch aims at, and how it goes about it.
//!
//! [`prompt`] has the question and reads the answer, and [`endpoint`] sends it. The labels are
//! shown as model-labelled, and change no verdict.

mod endpoint;
mod prompt;

use std::collections::BTreeSet;

use futures_util::{StreamExt, stream};
use serde::Serialize;

pub use self::endpoint::Endpoint;
use self::endpoint::EndpointError;
use crate::analysis::verdict::{Approach, Target};
use crate::foundation::activity::{Activity, Progress};
use crate::foundation::digest;
use crate::foundation::error::{Error, Result};
use crate::foundation::event::{Event, Listener};
use crate::foundation::outcome::Status;
use crate::foundation::text::one_line;
use crate::storage::{Store, StoredLabel, StoredSample};

const PARALLEL_REQUESTS: usize = 4;

/// Stored in place of the model's name for an empty patch, about which no model is asked.
const BY_RULE: &str = "empty patches by rule";

/// What came of labelling, in counts of distinct patches.
#[derive(Debug, Default, Serialize)]
pub struct Labelled {
    /// Given a label now.
    pub labelled: usize,
    /// The model had answered the same prompt before.
    pub cached: usize,
    /// Left without a label.
    pub failed: usize,
}

/// Labels the patches of a store with one model.
pub struct Labeller<'a> {
    pub store: &'a Store,
    pub endpoint: &'a Endpoint,
    /// The most of each diff that the model is shown.
    pub max_chars: usize,
    /// Hears of each new label, and of each patch that got none.
    pub listener: &'a dyn Listener,
}

/// What came of one patch. See [`Labelled`].
enum Outcome {
    Labelled,
    Cached,
    Failed,
}

/// A patch's labels, with the reply that they were read from.
struct Answer {
    target: Target,
    approach: Approach,
    reply: String,
}

impl Labeller<'_> {
    /// Labels each distinct patch of each task, and stores each label as it comes. This stops early
    /// only for a fault that every other request would meet too.
    pub async fn label_all(&self, mut samples: Vec<StoredSample>) -> Result<Labelled> {
        let mut seen = BTreeSet::new();
        samples.retain(|sample| seen.insert((sample.task_id.clone(), sample.patch.clone())));

        let activity = Activity::begin(&format!("labelling with {}", self.endpoint.model));
        let mut outcomes = stream::iter(&samples)
            .map(|sample| self.label(sample))
            .buffer_unordered(PARALLEL_REQUESTS);

        let mut counts = Labelled::default();
        loop {
            activity.set_progress(Progress::Items {
                done: (counts.labelled + counts.cached + counts.failed) as u64,
                total: samples.len() as u64,
                unit: "patches",
            });
            let Some(outcome) = outcomes.next().await else {
                return Ok(counts);
            };
            match outcome? {
                Outcome::Labelled => counts.labelled += 1,
                Outcome::Cached => counts.cached += 1,
                Outcome::Failed => counts.failed += 1,
            }
        }
    }

    async fn label(&self, sample: &StoredSample) -> Result<Outcome> {
        let store = self.store;
        let run = store.run(sample.run_id).await?;
        let human_diff = store.blob(&run.human_patch).await?;
        let agent_diff = store.blob(&sample.patch).await?;
        let question = prompt::question(&human_diff, &agent_diff, self.max_chars);
        let prompt_key = digest::key(&(prompt::INSTRUCTIONS, &question));

        let is_empty = sample.status == Status::EmptyPatch;
        let model = if is_empty {
            BY_RULE
        } else {
            &self.endpoint.model
        };
        let is_cached = store
            .reuse_label(&sample.patch, &run.human_tree, model, &prompt_key)
            .await?;
        if is_cached {
            return Ok(Outcome::Cached);
        }

        let answer = if is_empty {
            Ok(Answer::for_an_empty_patch())
        } else {
            self.ask(&question).await
        };
        let name = sample_name(sample);
        let answer = match answer {
            Ok(answer) => answer,
            Err(EndpointError::BadRequest(problem)) => {
                let warning = format!("{name}: {problem}");
                self.listener.on(Event::Warning(&warning));
                return Ok(Outcome::Failed);
            }
            Err(EndpointError::Busy(problem)) => {
                let hint = "run the command again later; it keeps the labels so far";
                return Err(Error::Unlabelled(problem).with_hint(Some(hint)));
            }
            Err(EndpointError::Unusable { problem, hint }) => {
                return Err(Error::Unlabelled(problem).with_hint(Some(hint)));
            }
        };

        let label = StoredLabel {
            patch: sample.patch.clone(),
            human_tree: run.human_tree,
            model: model.into(),
            prompt_key,
            target: answer.target,
            approach: answer.approach,
        };
        store.add_label(&label, &answer.reply).await?;

        let note = format!("{name}: {}, {}", label.target, label.approach);
        self.listener.on(Event::Preparing(&note));
        Ok(Outcome::Labelled)
    }

    async fn ask(&self, question: &str) -> Result<Answer, EndpointError> {
        let reply = self
            .endpoint
            .ask(prompt::INSTRUCTIONS, question, prompt::schema())
            .await?;
        let Some((target, approach)) = prompt::labels(&reply) else {
            let problem = format!("the reply holds no labels: {}", one_line(&reply, 200));
            return Err(EndpointError::BadRequest(problem));
        };
        Ok(Answer {
            target,
            approach,
            reply,
        })
    }
}

impl Answer {
    fn for_an_empty_patch() -> Self {
        Self {
            target: Target::NoOptimization,
            approach: Approach::Ineffective,
            reply: String::new(),
        }
    }
}

fn sample_name(sample: &StoredSample) -> String {
    let task = one_line(&sample.task_id, 80);
    let label = sample.agent.sample_label(sample.sample_index);
    format!("{task}, {label}")
}
