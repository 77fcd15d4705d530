//! Makes an arm's image: another image, the files that differ, and a build if they call for one.

use std::time::Duration;

use super::{Launcher, caches};
use crate::foundation::outcome::{Cause, Failure};
use crate::foundation::phase::Phase;
use crate::host::executor::protocol::{FileCopy, Request};
use crate::host::executor::{Executor, ImageBuilder, ImageId, SandboxRequest};
use crate::host::slot::Slot;
use crate::input::task::Build;
use crate::storage::observation::{Launch, Role};
use crate::trees::patch::Changes;

/// For writing the changes, when there is nothing to build.
const COPY_LIMIT_S: u32 = 600;

impl<E: Executor> Launcher<'_, E> {
    /// The build runs patched code, so it gets a sandbox like any launch's, without the GPUs.
    pub async fn build(
        &self,
        base: &ImageId,
        from: &ImageId,
        changes: &Changes,
        build: Option<&Build>,
        key: &str,
    ) -> (Launch, Option<ImageId>) {
        let limit = Duration::from_secs(build.map_or(COPY_LIMIT_S, |build| build.timeout_s).into());
        let request = SandboxRequest {
            image: from,
            limit,
            slot: &Slot {
                gpus: Vec::new(),
                ..self.slot.clone()
            },
            models: &[],
            beside: None,
        };
        self.in_sandbox(request, Phase::Build, 0, async |session| {
            // Removals go first, since a file may give way to a folder of the same name.
            for (path, _) in changes.iter().filter(|(_, file)| file.is_none()) {
                session
                    .arm
                    .runner
                    .send(&Request::Remove { path: path.clone() })
                    .await?;
            }
            for (path, file) in changes
                .iter()
                .filter_map(|(path, file)| Some((path.clone(), file.clone()?)))
            {
                let copy = FileCopy {
                    path,
                    mode: file.mode,
                    modified: 0,
                    contents: file.contents,
                };
                session.arm.runner.send(&Request::Put(copy)).await?;
            }
            caches::prepare(&mut session.arm, self.task, 0, None).await?;
            // With nothing to build, the empty command still shows that the files are written and the shell works.
            let command = build.map_or(":", |build| &build.command);
            if let Err(failure) = session.require(Role::Build, command, "the build").await {
                let log = session
                    .steps
                    .last()
                    .map_or(&[][..], |step| &step.finished.log.bytes);
                return Err(as_build_failure(failure, log));
            }
            self.executor.images().save(&session.arm, base, key).await
        })
        .await
    }
}

/// Build tools bury the compiler's complaint under their own.
fn as_build_failure(failure: Failure, log: &[u8]) -> Failure {
    if matches!(
        failure.cause,
        Cause::RunnerLost | Cause::DiskFull | Cause::Timeout
    ) {
        return failure;
    }
    let lines = crate::analysis::parse::Lines::new(log);
    let complaint = lines
        .iter()
        .find(|line| line.contains(": error") || line.contains(": fatal error"));
    Failure::new(Cause::BuildFailed, complaint.unwrap_or(&failure.error))
}
