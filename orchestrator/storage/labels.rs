//! What models said of patches.

use std::collections::HashMap;

use sqlx::{FromRow, query, query_as};

use super::Store;
use crate::analysis::verdict::{Approach, Target};
use crate::foundation::error::Result;
use crate::trees::git::TreeId;

#[derive(Clone, Debug, FromRow)]
pub struct StoredLabel {
    /// Its SHA-256.
    pub patch: String,
    pub human_tree: TreeId,
    pub model: String,
    pub prompt_key: String,
    pub target: Target,
    pub approach: Approach,
}

impl Store {
    /// The latest for each patch and human's tree.
    pub async fn labels(&self) -> Result<HashMap<(String, TreeId), StoredLabel>> {
        let labels: Vec<StoredLabel> = query_as("SELECT * FROM labels ORDER BY labelled_at, id")
            .fetch_all(&self.0)
            .await?;
        Ok(labels
            .into_iter()
            .map(|label| ((label.patch.clone(), label.human_tree.clone()), label))
            .collect())
    }

    /// If this model has answered this prompt, makes that the latest label and returns true.
    pub async fn reuse_label(
        &self,
        patch: &str,
        human_tree: &TreeId,
        model: &str,
        prompt_key: &str,
    ) -> Result<bool> {
        let update = query(
            "UPDATE labels SET labelled_at = ? WHERE (patch, human_tree, model, prompt_key) = (?, ?, ?, ?)",
        );
        let update = update
            .bind(crate::foundation::clock::now())
            .bind(patch)
            .bind(human_tree)
            .bind(model)
            .bind(prompt_key);
        Ok(update.execute(&self.0).await?.rows_affected() > 0)
    }

    pub async fn add_label(&self, label: &StoredLabel, reply: &str) -> Result<()> {
        let insert = query(
            "INSERT OR IGNORE INTO labels (patch, human_tree, model, prompt_key, target, approach, reply, labelled_at)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        );
        let insert = insert
            .bind(&label.patch)
            .bind(&label.human_tree)
            .bind(&label.model)
            .bind(&label.prompt_key);
        insert
            .bind(label.target)
            .bind(label.approach)
            .bind(reply)
            .bind(crate::foundation::clock::now())
            .execute(&self.0)
            .await?;
        Ok(())
    }
}
