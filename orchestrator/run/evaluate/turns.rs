//! Launches all the arms of a timed block together, for a script that has them take turns.

use futures_util::future::join_all;

use super::backend::RealBackend;
use crate::analysis::parse::WARM_UPS;
use crate::foundation::digest;
use crate::foundation::error::Result;
use crate::foundation::event::Event;
use crate::foundation::phase::Phase;
use crate::host::executor::Executor;
use crate::host::slot::Slot;
use crate::run::launch::{Answers, ArmLaunch, Launched, Launcher, Turns};
use crate::storage::observation::Launch;
use crate::trees::git::TreeId;

/// With less than this each, an arm that has imported an engine is likely to be killed.
const LEAST_MEMORY: u64 = 1 << 30;

impl<E: Executor> RealBackend<'_, E> {
    /// Leaves the launches in the block, for the scheduler to take one by one. If it leaves none, the scheduler's
    /// requests launch the arms in the usual way.
    pub(super) async fn take_turns(&mut self, arms: &[TreeId], block: u32) -> Result<()> {
        let evaluation = self.recorder.evaluation;
        if self.slot.memory / (arms.len() as u64) < LEAST_MEMORY {
            let warning = format!(
                "{} arms do not fit in memory together, so block {block} is launched one by one, with more noise",
                arms.len()
            );
            evaluation.listener.on(Event::Warning(&warning));
            return Ok(());
        }
        evaluation.listener.on(Event::Preparing(&format!(
            "block {block}: {} arms take turns",
            arms.len()
        )));
        let launches = self.launch_together(arms, block).await;
        let is_sound = launches.iter().all(|(launch, _)| launch.failure.is_none());
        for (arm, (mut launch, answers)) in arms.iter().zip(launches) {
            // They overlapped, and the durations of a slot's launches should add up to its time.
            launch.duration_s /= arms.len() as f64;
            if !is_sound {
                launch.failure.get_or_insert_with(Turns::set_aside);
            }
            self.record(arm, &self.runnable[arm].image.clone(), &launch)
                .await?;
            if is_sound {
                self.block
                    .answers
                    .extend(answers.map(|answers| (arm.clone(), answers)));
                self.block.launched.insert(arm.clone(), launch);
            }
        }
        if !is_sound {
            // Sharing the slot may be what failed an arm, so nobody is blamed for it.
            self.takes_turns = false;
            evaluation.listener.on(Event::Warning(
                "an arm failed while they took turns, so this block and the later ones are launched one by one",
            ));
        }
        Ok(())
    }

    async fn launch_together(&self, arms: &[TreeId], block: u32) -> Vec<(Launch, Option<Answers>)> {
        let plan = self.recorder.evaluation.plan;
        // The arms come in the sitting's seeded order.
        let seed = u64::from_str_radix(&digest::key(&(arms, block))[..16], 16)
            .expect("a key is hexadecimal");
        let turns = Turns::new(
            arms.len(),
            WARM_UPS + plan.task.primary().iterations() as usize,
            seed,
        );
        // No arm can then use up the memory of another.
        let slot = Slot {
            memory: self.slot.memory / arms.len() as u64,
            ..self.slot.clone()
        };
        let launch_one = async |(number, arm): (usize, &TreeId)| {
            let launcher = Launcher {
                slot: &slot,
                seat: Some(turns.seat(number)),
                ..self.launcher()
            };
            let parent = &self.runnable[&plan.parent];
            let request = ArmLaunch {
                label: &self.recorder.label(arm),
                arm: &self.runnable[arm],
                reference: parent,
                phase: Phase::Timed,
                block,
                inputs: &self.block.inputs,
                is_study: false,
            };
            let Launched { launch, products } = launcher.launch(request).await;
            let answers = launch.failure.is_none().then_some(products.answers);
            if launch.failure.is_some() {
                turns.call_off();
            }
            (launch, answers)
        };
        join_all(arms.iter().enumerate().map(launch_one)).await
    }
}
