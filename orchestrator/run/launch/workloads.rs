//! Runs a launch's rounds, so that each starts alike.

use super::script::{self, Inputs};
use super::session::Session;
use super::{Launcher, python_command};
use crate::foundation::outcome::{Cause, Failure};
use crate::host::executor::Executor;
use crate::host::executor::protocol::{FileCopy, Request};
use crate::input::task::PROBE_PATH;
use crate::trees::patch::MODE_FILE;

const PROBE: &str = include_str!("prefix_probe.py");
const POST: &str = "import http.client, os, sys
server = http.client.HTTPConnection('127.0.0.1', int(os.environ['EVALK_PORT']))
server.request('POST', sys.argv[1])
status = server.getresponse().status
sys.exit(0 if status < 300 else f'POST {sys.argv[1]} is answered with {status}')";

#[derive(Clone, Copy, PartialEq)]
pub enum Pass {
    /// One round of each workload, on one server.
    Untimed,
    Timed {
        block: u32,
    },
}

/// A study's untimed launch only warms up, and its timed rounds go on after lost requests, which its report lists.
pub async fn run<E: Executor>(
    launcher: &Launcher<'_, E>,
    session: &mut Session<'_>,
    pass: Pass,
    inputs: &Inputs,
) -> Result<(), Failure> {
    let is_study = launcher.is_study;
    let task = session.task;
    let mut workloads: Vec<_> = task.workloads.iter().enumerate().collect();
    if is_study && pass == Pass::Untimed {
        workloads.truncate(1);
    }
    // Offline workloads go first, while no server holds the GPU's memory.
    workloads.sort_by_key(|(_, workload)| task.is_served(workload));
    for (index, workload) in workloads {
        if workload.is_script() {
            script::round(launcher, session, index, &inputs[&index]).await?;
            continue;
        }
        let rounds = match pass {
            Pass::Untimed => 0..1,
            Pass::Timed { block } => {
                (block.max(1) - 1) * workload.rounds + 1..block.max(1) * workload.rounds + 1
            }
        };
        let is_served = task.is_served(workload);
        for round in rounds {
            if is_served {
                clean_server(session, pass).await?;
            }
            let runner = &mut session.sandbox(is_served).runner;
            runner
                .send(&Request::SetEnv {
                    name: "EVALK_ROUND".into(),
                    value: round.to_string(),
                })
                .await?;
            if workload.prefix_probe.is_some() {
                let script = FileCopy {
                    path: PROBE_PATH.into(),
                    mode: MODE_FILE,
                    modified: 0,
                    contents: PROBE.into(),
                };
                runner.send(&Request::Put(script)).await?;
            }
            match session.round(index).await {
                Err(failure)
                    if is_study
                        && failure.cause == Cause::RequestsFailed
                        && pass != Pass::Untimed => {}
                result => result?,
            }
        }
    }
    Ok(())
}

/// A round must not find an earlier round's prompts in the prefix cache.
async fn clean_server(session: &mut Session<'_>, pass: Pass) -> Result<(), Failure> {
    let server = session.task.server.as_ref();
    match server.and_then(|server| server.reset.as_ref()) {
        Some(route) if session.is_serving() => {
            let command = format!(
                "{} {}",
                python_command(session.task, POST),
                shlex::try_quote(route).expect("a checked route")
            );
            return session.reset(&command).await;
        }
        None if pass != Pass::Untimed => session.stop_server().await?,
        _ => {}
    }
    session.start_server(server).await
}
