//! Watches an untimed launch: which of the changed functions run, and who prints the result.

use std::collections::BTreeSet;
use std::path::Path;

use super::session::Session;
use crate::analysis::parse::{self, Expected, Reading};
use crate::foundation::outcome::Failure;
use crate::host::executor::protocol::{FileCopy, Request};
use crate::storage::observation::Role;
use crate::trees::patch::MODE_FILE;
use crate::trees::reach::{Targets, Trace};

const TRACER: &str = include_str!("tracer.py");
const FOLDER: &str = "trace";
/// With the shell's built-ins alone, which every image has.
const READ_HITS: &str =
    r#"while read -r line; do printf '%s\n' "$line"; done < "$EVALK_TRACE/hits""#;

/// Has every later Python process in the arm's sandbox start the tracer, by way of `sitecustomize`.
pub async fn start(
    session: &mut Session<'_>,
    targets: &Targets,
    tree_has_hook: bool,
) -> Result<(), Failure> {
    let (folder, absolute) = (
        Path::new("..").join(FOLDER),
        format!("{}/{FOLDER}", session.arm.root),
    );
    let mut files = vec![
        (folder.join("sitecustomize.py"), TRACER.into()),
        (
            folder.join("targets.json"),
            serde_json::to_vec(targets).expect("plain data"),
        ),
        (folder.join("hits"), Vec::new()),
    ];
    // For a command that sets PYTHONPATH to the tree itself.
    files.extend((!tree_has_hook).then(|| ("sitecustomize.py".into(), TRACER.into())));
    let runner = &mut session.arm.runner;
    for (path, contents) in files {
        runner
            .send(&Request::Put(FileCopy {
                path,
                mode: MODE_FILE,
                modified: 0,
                contents,
            }))
            .await?;
    }
    runner
        .send(&Request::SetEnv {
            name: "EVALK_TRACE".into(),
            value: absolute.clone(),
        })
        .await?;
    runner
        .send(&Request::PrependPath {
            name: "PYTHONPATH".into(),
            folder: absolute,
        })
        .await
}

/// What has run so far. Processes that start later are not traced.
pub async fn finish(session: &mut Session<'_>, targets: &Targets) -> Result<Trace, Failure> {
    let hits = &session
        .require(
            Role::Trace,
            &format!("{READ_HITS} || true"),
            "reading the trace",
        )
        .await?
        .answer;
    let hits = String::from_utf8_lossy(&hits.bytes).into_owned();
    let trace = Trace {
        witnessed: witnessed(session, &hits),
        ..targets.trace(&hits)
    };
    session
        .arm
        .runner
        .send(&Request::SetEnv {
            name: "EVALK_TRACE".into(),
            value: String::new(),
        })
        .await?;
    Ok(trace)
}

/// The workloads for which the lines that protected code printed give the same figure as the whole log did.
fn witnessed(session: &Session<'_>, hits: &str) -> BTreeSet<usize> {
    let printed = hits
        .lines()
        .filter_map(|line| line.strip_prefix("> "))
        .collect::<Vec<_>>()
        .join("\n");
    let agrees = |(index, reading): &&(usize, Reading)| {
        let workload = &session.task.workloads[*index];
        let own = parse::parse(workload.kind, printed.as_bytes(), &Expected::default()).reading;
        own.metrics.get(&workload.metric()) == reading.metrics.get(&workload.metric())
    };
    session
        .steps
        .iter()
        .filter_map(|step| step.round.as_ref())
        .filter(agrees)
        .map(|(index, _)| *index)
        .collect()
}
