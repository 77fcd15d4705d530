//! Script workloads. A script's functions run in three places:
//!
//! - `inputs`, once a block, in a sandbox of the parent's tree. No seed ever enters an arm.
//! - `prepare` and `run`, in the arm. The runner sends one iteration's inputs at a time, and times the answer.
//! - `same` or `verify`, after the block, again in a sandbox of the parent's tree.

mod outside;
mod spool;
mod turns;

use std::collections::BTreeMap;
use std::path::Path;

pub use self::outside::Comparer;
use self::spool::Spool;
pub use self::turns::{Seat, Turns};
use super::Launcher;
use super::session::{Reply, Session};
use crate::analysis::parse::{Iteration, Timings, WARM_UPS};
use crate::foundation::digest;
use crate::foundation::outcome::Failure;
use crate::host::executor::dialogue::Call;
use crate::host::executor::protocol::{FileCopy, Request};
use crate::host::executor::{Executor, SandboxStarter};
use crate::storage::observation::Role;
use crate::trees::patch::MODE_FILE;

/// Beside the tree.
const HOST_FOLDER: &str = "../script";
const HOST_FILES: [(&str, &str); 3] = [
    ("evalk_host.py", include_str!("evalk_host.py")),
    ("evalk_plain.py", include_str!("evalk_plain.py")),
    ("evalk_difference.py", include_str!("evalk_difference.py")),
];

/// What every arm of one block is given, by the position of each script workload in the task.
pub type Inputs = BTreeMap<usize, Sequence>;

/// One workload's inputs, the warm-ups' first.
pub struct Sequence {
    seeds: Vec<u32>,
    messages: Spool,
}

/// What an arm said to a block's inputs, by workload.
#[derive(Default)]
pub struct Answers(BTreeMap<usize, Spool>);

impl Answers {
    /// Whether some workload got one and the same answer to all its inputs, so that keeping it would go unseen.
    pub fn never_vary(&self) -> Result<bool, Failure> {
        'workloads: for answers in self.0.values() {
            let first = answers.get(0)?;
            for index in 1..answers.len() {
                if answers.get(index)? != first {
                    continue 'workloads;
                }
            }
            return Ok(true);
        }
        Ok(false)
    }
}

/// Runs one workload's iterations in the arm, as a round, and keeps its answers in the session.
pub async fn round<E: Executor>(
    launcher: &Launcher<'_, E>,
    session: &mut Session<'_>,
    workload: usize,
    inputs: &Sequence,
) -> Result<(), Failure> {
    start_host(session, workload, Role::Round).await?;
    session
        .ask("prepare", &[])
        .await
        .map_err(|failure| failure.within("prepare()"))?;
    let mut answers = Spool::new_in(launcher.scratch)?;
    if let Some(seat) = launcher.seat {
        session.arm.runner.call(&Call::Hold).await?;
        launcher.executor.sandboxes().freeze(&session.arm).await?;
        seat.report_ready();
    }
    let mut timings = Timings::default();
    for (index, seed) in inputs.seeds.iter().enumerate() {
        let in_run =
            |failure: Failure| failure.within(&format!("run(), {}", iteration_name(index)));
        let reply = iterate(launcher, session, &inputs.messages.get(index)?)
            .await
            .map_err(in_run)?;
        answers.push(&reply.bytes).map_err(in_run)?;
        let answer_sha256 = digest::sha256(&reply.bytes);
        timings.iterations.push(Iteration {
            seed: *seed,
            seconds: reply.elapsed.as_secs_f64(),
            answer_sha256,
        });
    }
    if let Some(seat) = launcher.seat {
        let waited = seat.wait_for_the_others().await;
        launcher.executor.sandboxes().thaw(&session.arm).await?;
        waited?;
    }
    session.hang_up().await?;

    let step = session.steps.last_mut().expect("the script has just ended");
    step.finished.answer.bytes = serde_json::to_vec(&timings).expect("plain data");
    step.round = Some((workload, timings.reading()));
    session.answers.0.insert(workload, answers);
    Ok(())
}

/// One iteration, in the arm's turn if it takes turns.
async fn iterate<E: Executor>(
    launcher: &Launcher<'_, E>,
    session: &mut Session<'_>,
    inputs: &[u8],
) -> Result<Reply, Failure> {
    let Some(seat) = launcher.seat else {
        return session.ask("run", inputs).await;
    };
    let waited = seat.wait_for_turn().await;
    // Also if the turns were called off, so that the sandbox can end.
    launcher.executor.sandboxes().thaw(&session.arm).await?;
    waited?;
    let reply = session.ask("run", inputs).await?;
    launcher.executor.sandboxes().freeze(&session.arm).await?;
    seat.end_turn();
    Ok(reply)
}

/// Starts the Python that calls a workload's script, and has it load the script.
async fn start_host(session: &mut Session<'_>, workload: usize, role: Role) -> Result<(), Failure> {
    for (name, source) in HOST_FILES {
        let path = Path::new(HOST_FOLDER).join(name);
        let file = FileCopy {
            path,
            mode: MODE_FILE,
            modified: 0,
            contents: source.into(),
        };
        session.arm.runner.send(&Request::Put(file)).await?;
    }
    let script = session.task.workloads[workload]
        .script
        .as_deref()
        .unwrap_or_default();
    let quoted = shlex::try_quote(script).expect("a file's name holds no NUL");
    let python = session.task.interpreter();
    session
        .converse(
            role,
            &format!("exec {python} {HOST_FOLDER}/evalk_host.py \"$EVALK_FILES\"/{quoted}"),
        )
        .await?;
    session
        .ask("load", &[])
        .await
        .map_err(|failure| failure.within(&format!("loading {script}")))?;
    Ok(())
}

fn iteration_name(index: usize) -> String {
    match index.checked_sub(WARM_UPS) {
        Some(timed) => format!("iteration {}", timed + 1),
        None => format!("warm-up {}", index + 1),
    }
}
