//! Asks a model for ISO-Bench's soft labels. They are shown as model-labelled, and change no verdict.

mod endpoint;
mod prompt;

use std::collections::BTreeSet;

use futures_util::{StreamExt, stream};
use serde::Serialize;

pub use self::endpoint::Endpoint;
use self::endpoint::Trouble;
use crate::analysis::verdict::{Approach, Target};
use crate::foundation::digest;
use crate::foundation::error::{Error, Result};
use crate::foundation::event::{Event, Listener};
use crate::foundation::outcome::Status;
use crate::storage::{Store, StoredLabel, StoredSample};

const PARALLEL_REQUESTS: usize = 4;
/// Stands in for the model's name where none was asked.
const BY_RULE: &str = "empty patches by rule";

/// Counts of distinct patches.
#[derive(Debug, Default, Serialize)]
pub struct Labelled {
    pub labelled: usize,
    pub cached: usize,
    pub failed: usize,
}

pub struct Labeller<'a> {
    pub store: &'a Store,
    pub endpoint: &'a Endpoint,
    /// The most of each diff that the model is shown.
    pub max_chars: usize,
    pub listener: &'a dyn Listener,
}

impl Labeller<'_> {
    pub async fn label_all(&self, mut samples: Vec<StoredSample>) -> Result<Labelled> {
        let mut seen = BTreeSet::new();
        samples.retain(|sample| seen.insert((sample.task_id.clone(), sample.patch.clone())));
        let mut answers = stream::iter(&samples)
            .map(|sample| self.label(sample))
            .buffer_unordered(PARALLEL_REQUESTS);
        let mut counts = Labelled::default();
        while let Some(answer) = answers.next().await {
            match answer? {
                Some(true) => counts.labelled += 1,
                Some(false) => counts.cached += 1,
                None => counts.failed += 1,
            }
        }
        Ok(counts)
    }

    /// Says whether the label is new, or `None` if the model gave none.
    async fn label(&self, sample: &StoredSample) -> Result<Option<bool>> {
        let Self {
            store,
            endpoint,
            listener,
            ..
        } = self;
        let run = store.run(sample.run_id).await?;
        let question = prompt::question(
            &store.blob(&run.human_patch).await?,
            &store.blob(&sample.patch).await?,
            self.max_chars,
        );
        let is_empty = sample.status == Status::EmptyPatch;
        let (model, prompt_key) = (
            if is_empty { BY_RULE } else { &endpoint.model },
            digest::key(&(prompt::INSTRUCTIONS, &question)),
        );
        if store
            .reuse_label(&sample.patch, &run.human_tree, model, &prompt_key)
            .await?
        {
            return Ok(Some(false));
        }
        let answer = async {
            let reply = endpoint
                .ask(prompt::INSTRUCTIONS, &question, prompt::schema())
                .await?;
            let unclear = || {
                Trouble::ThisRequest(format!(
                    "the reply holds no labels: {}",
                    crate::foundation::text::one_line(&reply, 200)
                ))
            };
            Ok((prompt::labels(&reply).ok_or_else(unclear)?, reply))
        };
        let answer = if is_empty {
            Ok((
                (Target::NoOptimization, Approach::Ineffective),
                String::new(),
            ))
        } else {
            answer.await
        };
        let name = format!(
            "{}, {}",
            crate::foundation::text::one_line(&sample.task_id, 80),
            sample.agent.sample_label(sample.sample_index)
        );
        match answer {
            Ok(((target, approach), reply)) => {
                let (patch, human_tree, model) =
                    (sample.patch.clone(), run.human_tree, model.into());
                store
                    .add_label(
                        &StoredLabel {
                            patch,
                            human_tree,
                            model,
                            prompt_key,
                            target,
                            approach,
                        },
                        &reply,
                    )
                    .await?;
                listener.on(Event::Preparing(&format!("{name}: {target}, {approach}")));
                Ok(Some(true))
            }
            Err(Trouble::ThisRequest(problem)) => {
                listener.on(Event::Warning(&format!("{name}: {problem}")));
                Ok(None)
            }
            Err(Trouble::EveryRequest(problem)) => Err(Error::Unlabelled(problem)),
        }
    }
}
