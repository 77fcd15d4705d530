//! Reads a task file and refuses one that could not run as meant.

use std::collections::BTreeSet;
use std::path::Path;

use super::own_files::TaskFolder;
use super::{
    BUILT_IN_DOCKERFILES, PROBE_PATH, Task, Variant, matrix, own_files, pins, profile, published,
    script,
};
use crate::foundation::error::{Error, Result};
use crate::foundation::metric::Kind;
use crate::foundation::text;

const SIZE_LIMIT: usize = text::MIB;

/// Loads a task. The paths in it are made absolute, starting from the file's folder.
pub fn load(path: &Path, variant: Variant) -> Result<Task> {
    from_source(&text::read(path, SIZE_LIMIT)?, path, variant)
}

/// Like [`load`], for a task that stands in the file at `path`, but not by itself.
pub fn from_source(source: &str, path: &Path, variant: Variant) -> Result<Task> {
    let bad = |problem| Error::BadTask {
        path: path.into(),
        problem,
    };
    let mut task = parse(source, variant).map_err(bad)?;
    let whole_path = std::path::absolute(path).unwrap_or(path.into());
    read_own_files(
        &mut task,
        TaskFolder::OnDisk(whole_path.parent().unwrap_or(path)),
    )
    .map_err(bad)?;
    let dockerfile = task
        .image
        .dockerfile
        .iter_mut()
        .filter(|name| !BUILT_IN_DOCKERFILES.iter().any(|(known, _)| known == name));
    let places = dockerfile
        .chain(task.data.iter_mut().map(|data| &mut data.source))
        .chain([&mut task.repo]);
    for place in places.filter(|place| !place.contains("://") && !place.starts_with("git@")) {
        let found = path.parent().unwrap_or(path).join(&*place);
        *place = found
            .canonicalize()
            .or_else(|_| std::path::absolute(&found))
            .unwrap_or(found)
            .to_string_lossy()
            .into_owned();
    }
    if let Some(dockerfile) = task
        .image
        .dockerfile
        .as_ref()
        .filter(|name| name.starts_with('/'))
    {
        text::read(Path::new(dockerfile), SIZE_LIMIT)?;
    }
    Ok(task)
}

pub(super) fn read_own_files(task: &mut Task, folder: TaskFolder) -> Result<(), String> {
    own_files::load(task, folder)?;
    pins::load(task, folder)?;
    script::validate_sources(task)
}

impl std::str::FromStr for Task {
    type Err = String;

    fn from_str(source: &str) -> Result<Self, String> {
        parse(source, Variant::Audited)
    }
}

pub(super) fn parse(source: &str, variant: Variant) -> Result<Task, String> {
    let mut task: Task = text::from_toml(source)?;
    if variant == Variant::Published {
        published::take_workload(&mut task)?;
    }
    write_out_workloads(&mut task)?;
    profile::apply(&mut task)?;
    validate(&task)?;
    Ok(task)
}

/// Gives the probe its command, and each case of a matrix a workload.
fn write_out_workloads(task: &mut Task) -> Result<(), String> {
    let python = task.interpreter();
    for mut workload in std::mem::take(&mut task.workloads) {
        script::validate_keys(&workload)?;
        if let Some(lengths) = &workload.prefix_probe {
            if !workload.command.is_empty()
                || workload.kind != Kind::Serving
                || task.server.is_none()
                || lengths.is_empty()
            {
                return Err("a `prefix_probe` needs context lengths, the kind \"serving\" and a [server], and takes no `command`".into());
            }
            let lengths: Vec<_> = lengths.iter().map(u32::to_string).collect();
            workload.command = format!("{python} {PROBE_PATH} $EVALK_RESULT {}", lengths.join(" "));
        }
        task.workloads.extend(matrix::expand(workload)?);
    }
    Ok(())
}

pub(super) fn validate(task: &Task) -> Result<(), String> {
    let require = |holds: bool, problem: &str| {
        if holds {
            Ok(())
        } else {
            Err(problem.to_owned())
        }
    };
    let mut texts = vec![
        ("id", task.id.as_str()),
        ("repo", &task.repo),
        ("parent_commit", &task.parent_commit),
        ("human_commit", &task.human_commit),
        ("image.base", &task.image.base),
    ];
    texts.extend(
        task.workloads
            .iter()
            .map(|workload| ("workload.name", workload.name.as_str())),
    );
    texts.extend(task.commands().map(|command| ("command", command)));
    texts.extend(
        task.check
            .iter()
            .filter_map(|check| Some(("check.command", check.command.as_deref()?))),
    );
    texts.extend(
        task.build
            .iter()
            .map(|build| ("build.command", build.command.as_str())),
    );
    for (key, value) in texts {
        require(
            !value.trim().is_empty(),
            &format!("`{key}` is missing or empty"),
        )?;
        require(
            !value.contains('\0'),
            &format!("`{key}` holds a NUL character"),
        )?;
    }
    let mut limits = task
        .build
        .iter()
        .map(|build| build.timeout_s)
        .chain([task.timeout_s]);
    require(
        limits.all(|limit| limit > 0),
        "`timeout_s` must be at least 1",
    )?;
    let in_reference = |c: char| c.is_ascii_alphanumeric() || "._-/:@".contains(c);
    require(
        task.image.base.chars().all(in_reference),
        "`image.base` is not the name of an image",
    )?;
    if let Some(module) = &task.engine_module {
        require(
            is_identifier(module),
            "`engine_module` must be the name of a top-level Python module",
        )?;
    }
    let needs_module = "a ready-made image is checked for the right commit through `engine_module`, and the task has none";
    require(
        !task.image.ready_made || task.engine_module.is_some(),
        needs_module,
    )?;
    require(
        !task.image.ready_made || task.image.dockerfile.is_none(),
        "a ready-made image takes no `dockerfile`",
    )?;
    if let Some(check) = &task.check {
        require(
            check.command.is_some() != check.builtin.is_some(),
            "[check] needs either `command` or `builtin`",
        )?;
    }
    for model in &task.models {
        let is_id = model.split('/').count() <= 2 && model.split('/').all(is_file_name);
        require(
            is_id,
            &format!(
                "the model `{}` is not an id such as OWNER/NAME",
                text::one_line(model, 80)
            ),
        )?;
    }
    for data in &task.data {
        require(
            is_file_name(&data.file),
            "`data.file` must be a plain file name",
        )?;
        require(
            hex::decode(&data.sha256).is_ok_and(|hash| hash.len() == 32),
            "`data.sha256` must be 64 hex digits",
        )?;
        let is_known = data.source.starts_with(crate::input::hub::DATASET_SCHEME)
            || !data.source.contains("://");
        require(
            is_known,
            "`data.source` must be hf://datasets/OWNER/NAME/PATH or a path",
        )?;
    }
    for (name, value) in &task.env {
        require(
            is_identifier(name) && !value.contains('\0'),
            &format!("`env.{name}` cannot be set in a shell"),
        )?;
        let reserved =
            ["EVALK_PORT", "EVALK_ROUND", "EVALK_DATA", "EVALK_RESULT"].contains(&name.as_str());
        require(!reserved, &format!("`env.{name}` is set by evalk"))?;
    }

    require(!task.workloads.is_empty(), "it has no [[workload]]")?;
    let can_take_turns =
        task.workloads.len() == 1 && task.is_focused() && task.server.is_none() && task.gpus == 0;
    require(
        can_take_turns || task.workloads.iter().all(|workload| !workload.take_turns),
        "`take_turns` is for a task with `gpus = 0`, no [server], and a `script` as its only workload",
    )?;
    let mut names = BTreeSet::new();
    for workload in &task.workloads {
        require(
            (1..=1000).contains(&workload.rounds),
            "`rounds` must be from 1 to 1000",
        )?;
        require(
            names.insert(&workload.name),
            &format!("two workloads are named `{}`", workload.name),
        )?;
    }
    let servers = task
        .server
        .iter()
        .chain(task.check.iter().filter_map(|check| check.server.as_ref()));
    let is_route =
        |route: &String| route.starts_with('/') && route.chars().all(|c| c.is_ascii_graphic());
    require(
        servers
            .clone()
            .filter_map(|server| server.ready.as_ref())
            .all(is_route),
        "`server.ready` must be a route such as \"/health\"",
    )?;
    require(
        servers
            .filter_map(|server| server.reset.as_ref())
            .all(is_route),
        "`server.reset` must be a route such as \"/flush_cache\"",
    )
}

fn is_file_name(name: &str) -> bool {
    name.starts_with(|c: char| c != '.')
        && name
            .chars()
            .all(|c| c.is_alphanumeric() || "._-".contains(c))
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::foundation::metric::Metric;

    fn parse(source: &str) -> Result<Task, String> {
        source.parse()
    }

    const HEAD: &str = "id = 't'\nrepo = 'r'\nparent_commit = 'a'\nhuman_commit = 'b'\n";
    const WORKLOAD: &str =
        "[[workload]]\nname = 'main'\nkind = 'latency'\ncommand = 'bench --model m/x'\n";

    #[test]
    fn a_short_task_gets_the_defaults_and_survives_storage() {
        let task = parse(&format!(
            "{HEAD}protected = ['bench']\n[env]\nV1 = 1\n{WORKLOAD}"
        ))
        .unwrap();
        let task: Task = serde_json::from_str(&serde_json::to_string(&task).unwrap()).unwrap();
        assert_eq!(
            (task.gpus, task.primary().metric()),
            (1, Metric::LatencyAvgMs)
        );
        assert_eq!(
            (task.env["V1"].as_str(), task.llm_model()),
            ("1", Some("m/x".into()))
        );
        assert!(task.protects(Path::new("bench/run.py")));
    }

    #[test]
    fn each_mistake_is_named() {
        let serving = WORKLOAD.replace("latency", "serving");
        for (body, problem) in [
            (
                format!("timeout = 9\n{WORKLOAD}"),
                "line 5: unknown key `timeout` (did you mean `timeout_s`?)",
            ),
            (
                format!("{WORKLOAD}comand = 'x'"),
                "line 9: unknown key `comand` (did you mean `command`?)",
            ),
            (
                format!("{WORKLOAD}[check]\ncmd = 'x'"),
                "line 10: unknown key `cmd` (did you mean `command`?)",
            ),
            (
                format!("{WORKLOAD}metric = 'ttft_mean'"),
                "line 9: unknown value `ttft_mean` (did you mean `ttft_mean_ms`?)",
            ),
            (String::new(), "missing key `workload`"),
            ("workload = []".into(), "it has no [[workload]]"),
            (
                format!("timeout_s = 0\n{WORKLOAD}"),
                "`timeout_s` must be at least 1",
            ),
            (
                format!("{WORKLOAD}{WORKLOAD}"),
                "two workloads are named `main`",
            ),
            (
                format!("{WORKLOAD}[env]\nEVALK_PORT = '1'"),
                "`env.EVALK_PORT` is set by evalk",
            ),
            (
                format!("{WORKLOAD}[image]\nbase = \"a\\nRUN x\""),
                "`image.base` is not the name of an image",
            ),
            (
                format!("{serving}[server]\ncommand = 's'\nready = 'up'"),
                "`server.ready` must be a route such as \"/health\"",
            ),
        ] {
            assert_eq!(parse(&format!("{HEAD}{body}")).unwrap_err(), problem);
        }
    }
}
