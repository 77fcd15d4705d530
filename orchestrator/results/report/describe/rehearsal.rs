//! How far a task got without a GPU.

use super::facts::Facts;
use crate::foundation::text::one_line;
use crate::run::rehearse::Rehearsal;

pub fn rehearsal(rehearsal: &Rehearsal) -> String {
    let mut facts = Facts::default();
    facts.add("task", format!("{} ({})", rehearsal.id, rehearsal.workload));
    for stage in &rehearsal.stages {
        let result = if stage.passed { "passed" } else { "FAILED" };
        facts.add(
            &one_line(&stage.name, 60),
            format!("{result}: {}", stage.detail),
        );
        for stand_in in &stage.stood_in {
            facts.add_detail(format!("stood in: {stand_in}"));
        }
    }
    facts.text()
}
