//! What has to be done to one image to make an arm's.

use super::Plan;
use crate::foundation::digest;
use crate::foundation::error::Result;
use crate::host::executor::ImageId;
use crate::input::task::Build;
use crate::run::launch::ArmBuild;
use crate::trees::git::TreeId;
use crate::trees::patch::Changes;

pub struct ArmRecipe {
    pub changes: Changes,
    /// `None` if the changes need no build.
    pub build: Option<Build>,
    /// What the new image is saved under.
    pub key: String,
}

impl ArmRecipe {
    /// `None` if `from` is the arm's image as it stands.
    pub fn new(plan: &Plan, from: &ImageId, arm: &TreeId) -> Result<Option<Self>> {
        let changes = plan.changes(arm)?;
        let needs_build = *arm == plan.parent || plan.needs_build(arm)?;
        let build = if needs_build {
            plan.task.build.clone()
        } else {
            None
        };
        if changes.is_empty() && build.is_none() {
            return Ok(None);
        }

        let build_inputs = build.as_ref().map(|build| (&build.command, &plan.task.env));
        let key = digest::key(&(from, arm, build_inputs));
        Ok(Some(Self {
            changes,
            build,
            key,
        }))
    }

    /// `label` is what the user knows the arm by.
    pub fn request<'a>(
        &'a self,
        label: &'a str,
        base: &'a ImageId,
        from: &'a ImageId,
    ) -> ArmBuild<'a> {
        ArmBuild {
            label,
            base,
            from,
            changes: &self.changes,
            build: self.build.as_ref(),
            key: &self.key,
        }
    }
}
