//! The built-in tasks' workloads that cannot give a verdict, from `tasks/obstacles.toml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::foundation::error::{Error, Result};
use crate::input::task::{Task, Variant};

static BY_TASK: LazyLock<BTreeMap<String, Obstacles>> = LazyLock::new(|| {
    toml::from_str(include_str!("../../../../tasks/obstacles.toml")).expect("valid obstacles")
});

/// Why each of a task's workloads cannot give a verdict. `None` for one that is expected to.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Obstacles {
    pub audited: Option<String>,
    pub published: Option<String>,
}

impl Obstacles {
    pub fn of(task: &Task) -> Self {
        BY_TASK.get(&task.id).cloned().unwrap_or_default()
    }
}

/// Puts the obstacle of the chosen workload into a built-in task's audit.
pub(super) fn declare(task: &mut Task, variant: Variant) {
    let obstacles = Obstacles::of(task);
    if let Some(audit) = &mut task.audit {
        audit.obstacle = match variant {
            Variant::Audited => obstacles.audited,
            Variant::Published => obstacles.published,
        };
    }
}

impl Task {
    /// The obstacle for which evalk refuses to run this task.
    ///
    /// What a task file's own audit says is only a remark. A ready-made image may hold what the
    /// built-in one lacks, so it is given its chance.
    pub(crate) fn declared_obstacle(&self) -> Option<&str> {
        let obstacle = &self.audit.as_ref()?.obstacle;
        let declared = Obstacles::of(self);
        let is_declared = *obstacle == declared.audited || *obstacle == declared.published;
        if is_declared && !self.image.ready_made {
            obstacle.as_deref()
        } else {
            None
        }
    }

    pub(crate) fn refuse_if_obstructed(&self) -> Result<()> {
        let Some(obstacle) = self.declared_obstacle() else {
            return Ok(());
        };
        let workload = &self.primary().name;
        Err(Error::Usage {
            problem: format!(
                "the {workload} workload of {} cannot give a verdict. {obstacle}",
                self.id
            ),
            hint: "choose another task or --workload; `evalk tasks list` names every obstacle"
                .into(),
        })
    }
}
