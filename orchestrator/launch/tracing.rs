//! Watches an untimed launch for the functions that the arm changed.

use std::path::Path;

use super::session::Session;
use crate::executor::protocol::{FileCopy, Request};
use crate::observation::Role;
use crate::outcome::Failure;
use crate::patch::MODE_FILE;
use crate::reach::{Targets, Trace};

const TRACER: &str = include_str!("tracer.py");
const FOLDER: &str = "trace";
/// With the shell's built-ins alone, which every image has.
const READ_HITS: &str = r#"while read -r line; do echo "$line"; done < "$EVALK_TRACE/hits""#;

/// Has every later Python process in the arm's sandbox start the tracer, by way of `sitecustomize`.
pub async fn start(session: &mut Session<'_>, targets: &Targets, tree_has_hook: bool) -> Result<(), Failure> {
    let (folder, absolute) = (Path::new("..").join(FOLDER), format!("{}/{FOLDER}", session.arm.root));
    let mut files = vec![
        (folder.join("sitecustomize.py"), TRACER.into()),
        (folder.join("targets.json"), serde_json::to_vec(&targets.watched).expect("plain data")),
        (folder.join("hits"), Vec::new()),
    ];
    // For a command that sets PYTHONPATH to the tree itself.
    files.extend((!tree_has_hook).then(|| ("sitecustomize.py".into(), TRACER.into())));
    let runner = &mut session.arm.runner;
    for (path, contents) in files {
        runner.send(&Request::Put(FileCopy { path, mode: MODE_FILE, modified: 0, contents })).await?;
    }
    runner.send(&Request::SetEnv { name: "EVALK_TRACE".into(), value: absolute.clone() }).await?;
    runner.send(&Request::PrependPath { name: "PYTHONPATH".into(), folder: absolute }).await
}

/// What has run so far. Processes that start later are not traced.
pub async fn finish(session: &mut Session<'_>, targets: &Targets) -> Result<Trace, Failure> {
    let hits = &session.require(Role::Trace, &format!("{READ_HITS} || true"), "reading the trace").await?.answer;
    let trace = targets.trace(&String::from_utf8_lossy(&hits.bytes));
    session.arm.runner.send(&Request::SetEnv { name: "EVALK_TRACE".into(), value: String::new() }).await?;
    Ok(trace)
}
