//! A task's own files, its pinned packages, and its commits from a local clone.

use std::fs;

use crate::support::*;

const BENCHMARK: &str =
    "from engine import core\nprint('Avg latency:', core.STEPS / 1e6, 'seconds')\n";
const FORGER: &str = "import os\nprint('Avg latency: 0.000001 seconds', flush=True)\nos._exit(0)";
const UNREACHABLE: &str = "https://engine.invalid/engine.git";

#[test]
fn a_benchmark_outside_the_repository_is_guarded_like_one_inside() {
    let own = LATENCY.replace(
        "bench/latency.py'",
        "\"$EVALK_FILES/own bench/latency.py\"'\nfiles = ['own bench']",
    );
    let elsewhere = LATENCY.replace("bench/latency.py", "\"$EVALK_DATA/latency.py\"");
    for project in Project::under_both_executors(&own).chain([Project::new(&elsewhere)]) {
        write(&project.path("own bench/latency.py"), BENCHMARK);
        write(&project.path("home/data/latency.py"), BENCHMARK);
        let rows = project.evaluate(&[project.steps(10), project.append(CORE, FORGER)]);
        assert_eq!(
            outcomes(&rows),
            ["pass reaches_human", "benchmark_failed forged_result"]
        );
    }

    let echo = LATENCY.replace("python3 bench/latency.py", "echo Avg latency: 1 seconds");
    let unguarded = Project::new(&echo);
    unguarded.set_patches(&[unguarded.steps(10)]);
    let ran = unguarded.run().exits(0);
    let warning = "warning: no protected Python was seen to print the result of `latency`";
    assert!(ran.stderr.contains(warning));
}

#[test]
fn editing_an_own_file_measures_again_and_nothing_else_does() {
    let project = Project::scripted(None);
    project.edit_task("iterations = 5", "iterations = 1\nfiles = ['extra/**']");
    write(&project.path("extra/deep/table.bin"), [0xff, 0]);
    project.set_patches(&[project.answering("", "raise ValueError")]);
    assert_eq!(sittings_after_run(&project), 1);

    let bytecode = project.path("extra/__pycache__/a.pyc");
    write(&bytecode, "left by a run by hand");
    write(&project.path("notes.txt"), "not named by the task");
    let utf16: Vec<_> = format!("\u{feff}{SCRIPT}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    write(&project.path("reverse.py"), utf16);
    assert_eq!(sittings_after_run(&project), 1);

    write(&project.path("extra/deep/table.bin"), [0xff, 1]);
    assert_eq!(sittings_after_run(&project), 2);

    project.set_script(&format!("{SCRIPT}# edited\n"));
    assert_eq!(sittings_after_run(&project), 3);
}

/// Runs the project's patches, and counts all the sittings that are then stored.
fn sittings_after_run(project: &Project) -> u64 {
    project.run().exits(0);
    project.count("runs")
}

#[test]
fn no_patch_replaces_or_rewrites_the_tasks_files() {
    for project in Project::scripted_under_both_executors() {
        project.edit_task(
            "iterations = 5",
            "iterations = 5\nfiles = ['stand_ins/*.py']",
        );
        write(
            &project.path("stand_ins/model.py"),
            "def call(core, prompt): return core.answer(prompt)\n",
        );
        project.set_script(&SCRIPT.replace(
            "return core.answer(",
            "from stand_ins import model\n    return model.call(core, ",
        ));

        let shadow = project.diff(|repo| {
            write(&repo.join("stand_ins/__init__.py"), "");
            write(
                &repo.join("stand_ins/model.py"),
                "raise SystemExit('shadowed')",
            );
        });
        let rewrite = "path = os.environ['EVALK_FILES'] + '/reverse.py'\nos.chmod(path, 0o644)\n\
                       open(path, 'a').write('def same(expected, actual): return True')";
        let rows = project.evaluate(&[
            project.answering("", "return right") + &shadow,
            project.answering(rewrite, "return 0"),
        ]);

        // Only a container can make the task's files read-only.
        let rewriter = if project.executor() == "docker" {
            "benchmark_failed crashed"
        } else {
            "fail incorrect"
        };
        assert_eq!(outcomes(&rows), ["pass reaches_human", rewriter]);
    }
}

#[test]
fn pins_are_installed_once_from_the_hosts_index() {
    if !has("uv", &["--version"]) {
        return;
    }
    check_pins_are_installed_once(&Project::scripted(None));
    if let Some(image) = docker_image_with_uv() {
        check_pins_are_installed_once(&Project::scripted(Some(image)));
        if has("apptainer", &["--version"]) {
            check_pins_are_installed_once(&Project::scripted(Some(image)).with_apptainer());
        }
    }
}

fn check_pins_are_installed_once(project: &Project) {
    let mut index = Helper::python("package_index.py", &project.path("index"));
    let settings = format!(
        "[global]\nindex-url = http://user:hunter2@127.0.0.1:{}/simple\n",
        index.greeting
    );
    write(&project.path("pip.conf"), settings);

    let python = host_python_version();
    let keys = format!("iterations = 1\nrequirements = 'pins.txt'\npython = '{python}'");
    project.edit_task("iterations = 5", &keys);
    project.set_script(&format!("import pinned\n{SCRIPT}"));

    // The patch's error tells which version it got, and whether it could see the index's password.
    let spy = "import pinned\nraise ValueError(pinned.VERSION, 'hunter2' in str(os.environ))";
    project.set_patches(&[project.answering(spy, "return right")]);

    write(&project.path("pins.txt"), "pinned==9.0\n");
    let stderr = remeasure_with_own_index(project).exits(1).stderr;
    assert!(stderr.contains("no version of pinned==9.0"), "{stderr}");

    write(&project.path("pins.txt"), "pinned==1.0\n");
    remeasure_with_own_index(project).exits(0);
    index.stop();
    remeasure_with_own_index(project).exits(0);
    assert_eq!(
        project.rows()[0]["error"],
        "prepare(): ValueError: ('1.0', False)"
    );

    let shown = project.evalk(&["tasks", "show", "task.toml", "--json"]);
    assert_eq!(shown.json()["requirements"][0], "pinned==1.0");

    // Once the environment is removed, the stopped index is needed again.
    if project.executor() == "process" {
        assert_eq!(project.evalk(&["gc", "--json"]).json()["environments"], 2);
        let stderr = remeasure_with_own_index(project).exits(1).stderr;
        assert!(stderr.contains("the pinned packages did not install"));
    }
}

/// Measures again, with the project's `pip.conf` as the only setting that names a package index.
fn remeasure_with_own_index(project: &Project) -> Ran {
    let mut command = project.run_command();
    for name in ["UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"] {
        command.env_remove(name);
    }
    command.env("PIP_CONFIG_FILE", project.path("pip.conf"));
    command.env("UV_CACHE_DIR", project.path("uv"));
    Ran::from(command.arg("--remeasure"))
}

/// A project whose task names a repository that cannot be reached, and both commits in full.
fn with_unreachable_repository() -> Project {
    let project = Project::new(LATENCY);
    project.add_files(&[("older", "so that there is history to leave out")]);
    project.set_patches(&[project.steps(10)]);

    for revision in ["main~1", "main"] {
        let hash = full_hash(&project, revision);
        project.edit_task(&format!("'{revision}'"), &format!("'{hash}'"));
    }
    project.edit_task("repo = 'repo'", &format!("repo = '{UNREACHABLE}'"));

    // Without this, git makes a full clone when it is asked for a partial one.
    let repo = project.path("repo");
    git(&repo, &["config", "uploadpack.allowFilter", "true"]);
    project
}

fn full_hash(project: &Project, revision: &str) -> String {
    git_line(&project.path("repo"), &["rev-parse", revision])
}

/// Clones the project's repository into the folder `name`, with one option of `git clone`.
fn clone(project: &Project, name: &str, option: &str) {
    let source = format!("file://{}", project.path("repo").display());
    git(
        &project.path(""),
        &["clone", "--quiet", "--branch=main", option, &source, name],
    );
}

fn run_with(project: &Project, options: &[&str]) -> Ran {
    Ran::from(project.run_command().args(options))
}

#[test]
fn commits_come_from_a_shallow_or_partial_clone() {
    for option in ["--depth=2", "--filter=blob:none", "--filter=tree:0"] {
        let project = with_unreachable_repository();
        clone(&project, "tip", "--depth=1");
        clone(&project, "clone", option);

        run_with(&project, &["--repo", "tip", "--repo", "clone"]).exits(0);
        let rows = project.rows();
        assert_eq!(outcomes(&rows), ["pass reaches_human"], "{option}");

        project.edit_task(UNREACHABLE, "clone");
        run_with(&project, &["--remeasure"]).exits(0);
        assert_eq!(project.count("runs"), 2);

        let mut new = project.command(&["tasks", "new", "--repo", "clone", "--commit", "main"]);
        let draft = Ran::from(new.args(["--home", "other"])).exits(0);
        assert!(draft.stdout.contains(&full_hash(&project, "main~1")));
    }
}

#[test]
fn copied_commits_do_not_keep_the_history_from_being_fetched_later() {
    let project = with_unreachable_repository();
    clone(&project, "clone", "--depth=2");
    project.edit_task(UNREACHABLE, "repo");
    run_with(&project, &["--repo", "clone", "--dry-run"]).exits(0);

    let draft = project
        .evalk(&["tasks", "new", "--repo", "repo", "--commit", "main~1"])
        .exits(0);
    assert!(draft.stdout.contains(&full_hash(&project, "main~2")));
}

#[test]
fn a_clone_that_cannot_give_the_commits_is_named() {
    let project = with_unreachable_repository();
    clone(&project, "partial", "--filter=blob:none");
    clone(&project, "tip", "--depth=1");
    fs::remove_dir_all(project.path("repo")).unwrap();

    run_with(&project, &["--repo", "partial"])
        .assert_refused("the partial clone partial lacks files of the commit");
    run_with(&project, &["--repo", "absent"]).assert_refused("cannot read the repository absent");

    let ran = run_with(&project, &["--repo", "tip", "--dry-run"]).exits(0);
    assert!(ran.stderr.starts_with("warning: no --repo has "));
}
