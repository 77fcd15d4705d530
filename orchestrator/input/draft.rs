//! Drafts a task file for any repository's optimisation commit, from what the commit shows.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use minijinja::{Environment, context};

use crate::foundation::error::{Error, Result};
use crate::foundation::home::{Folder, Home};
use crate::foundation::text::one_line;
use crate::input::task::is_native_or_build_file;
use crate::trees::git::{self, Network};
use crate::trees::reach::Targets;

const TEMPLATE: &str = include_str!("../../tasks/draft.toml.jinja");
const SCRIPT_TEMPLATE: &str = include_str!("../../tasks/draft.py.jinja");
const LISTED_FILES: usize = 8;

/// What the drafted task file says of the drafted script, which is to stand beside it under this name.
#[derive(Clone, Copy)]
pub(crate) enum Script<'a> {
    Unmentioned,
    Offered(&'a str),
    Used(&'a str),
}

pub(crate) struct Draft {
    pub task: String,
    pub script: String,
}

pub fn task(repo: &str, commit: &str, home: &Home) -> Result<String> {
    Ok(task_and_script(repo, commit, Script::Unmentioned, home)?.task)
}

pub(crate) fn task_and_script(
    repo: &str,
    commit: &str,
    drafted: Script,
    home: &Home,
) -> Result<Draft> {
    let unreadable = |error: std::io::Error| Error::BadRepository {
        repo: repo.into(),
        problem: error.to_string(),
    };
    let repo = match repo.contains("://") || repo.starts_with("git@") {
        true => repo.to_owned(),
        false => std::fs::canonicalize(repo)
            .map_err(unreadable)?
            .display()
            .to_string(),
    };
    let mut revisions = vec![commit.to_owned()];
    if git::incomplete_clone(&repo).is_some() {
        // Its commits are copied one by one, so the parent must be asked for.
        revisions.push(format!("{commit}^"));
    }
    let mirror = git::with_commits(
        &home.folder(Folder::Repos)?,
        &repo,
        &mut revisions,
        Network::Allowed,
    )?;
    let human = mirror.commit(&revisions[0])?;
    let first = |_| Error::Usage {
        problem: format!("{} has no parent", human.id),
        hint: "give the commit that made it faster".into(),
    };
    let parent = mirror.commit(&format!("{}^", human.id)).map_err(first)?;
    let before = mirror.snapshot(&parent.tree)?;
    let changes = before.changes_to(&mirror.snapshot(&human.tree)?)?;
    let functions: Vec<_> = Targets::new(&before, &changes)
        .functions()
        .take(LISTED_FILES)
        .map(|name| one_line(&name, 110))
        .collect();
    let changed: Vec<_> = changes.into_keys().collect();
    let paths = before.paths()?;

    let name = repo
        .trim_end_matches('/')
        .rsplit(['/', ':'])
        .next()
        .unwrap_or_default()
        .trim_end_matches(".git")
        .to_lowercase();
    let is_benchmark = |folder: &&Path| {
        folder
            .file_name()
            .is_some_and(|name| name.to_string_lossy().starts_with("bench"))
    };
    let benchmarks: BTreeSet<_> = paths
        .iter()
        .filter_map(|path| path.ancestors().skip(1).filter(is_benchmark).last())
        .collect();
    let script = paths.iter().find(|path| {
        crate::trees::python::is_source(path)
            && benchmarks.iter().any(|folder| path.starts_with(folder))
    });
    let package = changed.iter().find_map(|path| package(path, &paths));
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let (drafted_script, is_scripted) = match drafted {
        Script::Unmentioned => (None, false),
        Script::Offered(name) => (Some(name), false),
        Script::Used(name) => (Some(name), true),
    };
    let context = context! {
        repo, functions, drafted_script, is_scripted,
        id => format!("{name}-{}", &human.id[..8]),
        profile => ["vllm", "sglang"].into_iter().find(|engine| *engine == name && !is_scripted),
        parent => parent.id,
        human => human.id,
        subject => one_line(&human.subject, 110),
        changed => changed.iter().take(LISTED_FILES).map(|path| one_line(&text(path), 110)).collect::<Vec<_>>(),
        more => changed.len().saturating_sub(LISTED_FILES),
        protected => benchmarks.iter().map(|folder| globset::escape(&text(folder))).collect::<Vec<_>>(),
        script => script.and_then(|path| Some(shlex::try_quote(path.to_str()?).ok()?.into_owned())),
        module => package.and_then(Path::file_name).map(|name| name.to_string_lossy()),
        python_path => package.and_then(Path::parent).map(text).filter(|folder| !folder.is_empty()),
        is_native => changed.iter().any(|path| is_native_or_build_file(path)),
    };
    let mut templates = Environment::new();
    templates.set_trim_blocks(true);
    templates.add_filter("quoted", |text: String| toml::Value::from(text).to_string());
    let render = |template| {
        templates
            .render_str(template, &context)
            .expect("a valid template")
            .trim_end()
            .to_owned()
            + "\n"
    };
    Ok(Draft {
        task: render(TEMPLATE),
        script: render(SCRIPT_TEMPLATE),
    })
}

/// The outermost Python package that holds a file.
fn package<'p>(file: &'p Path, paths: &[PathBuf]) -> Option<&'p Path> {
    let is_tests = |folder: &Path| {
        folder
            .file_name()
            .is_none_or(|name| name.to_string_lossy().starts_with("test"))
    };
    file.ancestors()
        .skip(1)
        .filter(|folder| !is_tests(folder) && paths.contains(&folder.join("__init__.py")))
        .last()
}
