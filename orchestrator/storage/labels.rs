//! The table `labels`: what a model said of a patch, compared with the human's commit.

use std::collections::HashMap;

use sqlx::{FromRow, query, query_as};

use super::Store;
use crate::analysis::verdict::{Approach, Target};
use crate::foundation::clock;
use crate::foundation::error::Result;
use crate::trees::git::TreeId;

/// One model's answer to one prompt.
#[derive(Clone, Debug, FromRow)]
pub struct StoredLabel {
    /// The patch's SHA-256.
    pub patch: String,
    pub human_tree: TreeId,
    pub model: String,
    /// A hash of all that the model was shown.
    pub prompt_key: String,
    pub target: Target,
    pub approach: Approach,
}

impl Store {
    /// The latest label for each pair of a patch's SHA-256 and a human's tree.
    pub async fn labels(&self) -> Result<HashMap<(String, TreeId), StoredLabel>> {
        let sql = "SELECT * FROM labels ORDER BY labelled_at, id";
        let oldest_first: Vec<StoredLabel> = query_as(sql).fetch_all(&self.pool).await?;

        let mut latest = HashMap::new();
        for label in oldest_first {
            let key = (label.patch.clone(), label.human_tree.clone());
            latest.insert(key, label);
        }
        Ok(latest)
    }

    /// If this model has answered this prompt, makes that the latest label and returns true.
    pub async fn reuse_label(
        &self,
        patch: &str,
        human_tree: &TreeId,
        model: &str,
        prompt_key: &str,
    ) -> Result<bool> {
        let sql = "
            UPDATE labels SET labelled_at = ?
            WHERE (patch, human_tree, model, prompt_key) = (?, ?, ?, ?)";
        let outcome = query(sql)
            .bind(clock::now())
            .bind(patch)
            .bind(human_tree)
            .bind(model)
            .bind(prompt_key)
            .execute(&self.pool)
            .await?;
        Ok(outcome.rows_affected() > 0)
    }

    /// Stores a label with the whole reply that it was read from.
    pub async fn add_label(&self, label: &StoredLabel, reply: &str) -> Result<()> {
        let sql = "
            INSERT OR IGNORE INTO labels (
                patch, human_tree, model, prompt_key, target, approach, reply, labelled_at
            )
            VALUES (?, ?, ?, ?, ?, ?, ?, ?)";
        query(sql)
            .bind(&label.patch)
            .bind(&label.human_tree)
            .bind(&label.model)
            .bind(&label.prompt_key)
            .bind(label.target)
            .bind(label.approach)
            .bind(reply)
            .bind(clock::now())
            .execute(&self.pool)
            .await?;
        Ok(())
    }
}
