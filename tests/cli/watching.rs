//! Progress, `--verbose`, the log files, and finding the output of a failure.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use regex::Regex;
use serde_json::Value;

use crate::support::*;

const HUB_TOKEN: &str = "a-hub-secret";
const LAUNCH_OUTPUT: &str = "parent: timed launch in block 1 | Avg latency: ";

/// A project with one patch, which passes.
fn project() -> Project {
    let project = Project::new(LATENCY);
    project.set_patches(&[project.steps(10)]);
    project
}

/// A project whose launches print a line with a token in it, and then wait for the gate to open.
fn gated_project() -> Project {
    let project = Project::new(LATENCY);
    let waiting = format!(
        "import os, time\nprint('at the gate, with {HUB_TOKEN}', flush=True)\n\
         while not os.path.exists(os.environ['EVALK_DATA'] + '/go'): time.sleep(0.02)\n"
    );
    project.add_files(&[("engine/__init__.py", &waiting)]);
    project.edit_task("engine_module = 'engine'\n", "");
    project.set_patches(&[project.steps(10)]);
    project
}

fn log_paths(project: &Project) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(project.path("home/logs")) else {
        return Vec::new();
    };
    entries.map(|entry| entry.unwrap().path()).collect()
}

#[track_caller]
fn only_log_path(project: &Project) -> PathBuf {
    let mut paths = log_paths(project);
    assert_eq!(paths.len(), 1, "{paths:?}");
    paths.remove(0)
}

#[track_caller]
fn only_log(project: &Project) -> String {
    fs::read_to_string(only_log_path(project)).unwrap()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in:\n{text}");
}

#[track_caller]
fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "`{part}` is in:\n{text}");
}

#[test]
fn a_run_keeps_a_private_log_from_its_command_line_to_its_end() {
    let project = project();
    let ran = project.run().exits(0);

    let path = only_log_path(&project);
    assert_has(path.file_name().unwrap().to_str().unwrap(), "Z-run-");
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let log = only_log(&project);
    let first_line = log.lines().next().unwrap();
    assert_has(first_line, concat!("evalk ", env!("CARGO_PKG_VERSION")));
    assert_has(first_line, " run --task task.toml --patches patches.jsonl");
    assert!(log.ends_with("the command succeeded\n"), "{log}");
    let timestamp = Regex::new(r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d").unwrap();
    assert!(log.lines().all(|line| timestamp.is_match(line)), "{log}");

    for line in ran.stderr.lines() {
        assert_has(&log, line);
    }
    assert_has(&log, "parent: timed launch in block 1 starts");
    assert_lacks(&ran.stderr, "starts");
    assert_lacks(&ran.stderr, "DEBUG");
}

#[test]
fn verbose_shows_each_step_once_and_leaves_standard_output_to_the_data() {
    let project = project();
    let ran = Ran::from(project.run_command().args(["-v", "--json"])).exits(0);

    serde_json::from_str::<Value>(&ran.stdout).unwrap();
    assert_has(&ran.stderr, "parent: timed launch in block 1 starts");
    let endings = ran.stderr.matches("parent: timed launch in block 1 (");
    assert_eq!(endings.count(), 1, "{}", ran.stderr);
}

#[test]
fn a_launchs_output_is_logged_and_shown_only_if_verbose() {
    let project = project();
    let quiet = project.run().exits(0);
    assert_lacks(&quiet.stderr, LAUNCH_OUTPUT);
    assert_has(&only_log(&project), LAUNCH_OUTPUT);

    let verbose = Ran::from(project.run_command().args(["--verbose", "--remeasure"])).exits(0);
    assert_has(&verbose.stderr, LAUNCH_OUTPUT);
}

#[test]
fn a_launchs_output_is_logged_while_the_launch_runs() {
    let project = gated_project();
    let run = spawn(&mut project.run_command());

    wait_until("the log has the launch's output", || {
        !log_paths(&project).is_empty() && only_log(&project).contains("| at the gate")
    });
    project.open_gate();
    finish(run).exits(0);
}

#[test]
fn without_a_terminal_a_long_step_gets_a_plain_line_after_half_a_minute() {
    let project = gated_project();
    let mut command = project.run_command();
    let run = spawn(command.env("HF_TOKEN", HUB_TOKEN));

    wait_until("the step has lasted", || {
        !log_paths(&project).is_empty() && only_log(&project).contains(" so far)")
    });
    project.open_gate();
    let stderr = finish(run).exits(0).stderr;

    let reminder = Regex::new(r"(?m)^parent: .* \(\d+ s so far\): .*at the gate, with \[token\]$");
    assert!(reminder.unwrap().is_match(&stderr), "{stderr}");
    assert_lacks(&stderr, "\x1b");
}

#[test]
fn a_failure_names_the_log_which_ends_with_the_error() {
    let project = project();
    project.edit_task("'python3", "'false && python3");
    let ran = project.run().exits(1);

    let lines: Vec<_> = ran.stderr.lines().collect();
    let [.., named, error, hint] = lines[..] else {
        panic!("{}", ran.stderr);
    };
    let path = only_log_path(&project);
    assert_has(named, path.file_name().unwrap().to_str().unwrap());
    assert!(error.starts_with("error: ") && hint.starts_with("hint: "));

    let log = only_log(&project);
    assert_has(&log, error);
    assert!(log.ends_with(&format!("{hint}\n")), "{log}");
}

#[test]
fn an_interrupted_run_says_so_in_its_log() {
    let project = Project::new(LATENCY);
    let marker = marker("watching");
    let run = spawn(&mut project.set_patches(&[project.gated(&marker)]).run_command());
    wait_until("the sample runs", || is_running(&marker));
    interrupt(&run);

    assert_has(&finish(run).exits(130).stderr, "home/logs/");
    assert_has(&only_log(&project), "error: interrupted");
}

#[test]
fn tokens_are_masked_and_paths_are_not() {
    let api_key = "an-api-secret";
    let project = Project::new(LATENCY);
    let leak = format!(
        "print('{HUB_TOKEN}')\nraise SystemExit('{HUB_TOKEN} {api_key} https://me:hunter2@host/')"
    );
    project.set_patches(&[project.append(CORE, &leak)]);
    let mut command = project.run_command();
    command.env("HF_TOKEN", HUB_TOKEN);
    command.env("OPENAI_API_KEY", api_key);
    let ran = Ran::from(command.arg("-v")).exits(0);

    let home = project.path("home").canonicalize().unwrap();
    for text in [ran.stderr, only_log(&project)] {
        assert_has(&text, "[token] [token] https://[token]@host/");
        assert_has(&text, home.to_str().unwrap());
        for secret in [HUB_TOKEN, api_key, "hunter2"] {
            assert_lacks(&text, secret);
        }
    }
}

#[test]
fn tokens_are_masked_in_plain_progress_lines_and_in_the_error() {
    let project = Project::new(LATENCY);
    let leak = format!("raise KeyError('{HUB_TOKEN}')");
    project.add_files(&[("engine/__init__.py", &leak)]);
    project.set_patches(&[project.steps(10)]);
    let ran = Ran::from(project.run_command().env("HF_TOKEN", HUB_TOKEN)).exits(1);

    assert_has(&ran.stderr, "KeyError: '[token]'");
    assert_lacks(&ran.stderr, HUB_TOKEN);
}

#[test]
fn reading_dry_runs_and_refusals_write_no_log() {
    let project = project();
    project.evalk(&["report", "-v"]).exits(0);
    assert!(!project.path("home").exists());

    Ran::from(project.run_command().args(["--dry-run", "-v"])).exits(0);
    Ran::from(&mut project.sweep(&["--dry-run"])).exits(0);
    project.edit_task("'main~1'", &format!("'{}'", "1".repeat(40)));
    project.run().assert_refused("has no commit");
    assert!(!project.path("home/logs").exists());
}

#[test]
fn a_log_that_cannot_be_written_costs_one_warning() {
    let project = project();
    write(&project.path("home/logs"), "a file in the folder's place");
    let ran = project.run().exits(0);

    let warnings = ran.stderr.matches("warning: cannot write a log");
    assert_eq!(warnings.count(), 1, "{}", ran.stderr);
    assert_eq!(outcomes(&project.rows()), ["pass reaches_human"]);
}

/// `evalk run --json` in a pseudo-terminal. Standard output is all that the terminal received.
fn run_on_a_terminal(project: &Project) -> Command {
    let mut script = Command::new("script");
    script
        .args(["--quiet", "--return", "--flush", "terminal", "--command"])
        .arg(
            "stty cols 160 rows 40; \"$EVALK\" --home home run --task task.toml \
             --patches patches.jsonl --executor process --json",
        )
        .current_dir(project.path(""))
        .stdin(Stdio::null())
        .env("EVALK", env!("CARGO_BIN_EXE_evalk"))
        .env("TERM", "xterm");
    for (name, value) in evalk().get_envs() {
        match value {
            Some(value) => script.env(name, value),
            None => script.env_remove(name),
        };
    }
    script
}

#[test]
fn a_terminal_shows_a_launchs_last_line_and_loses_its_bars_before_the_results() {
    if !has("script", &["--version"]) {
        return;
    }
    let project = gated_project();
    let run = spawn(run_on_a_terminal(&project).env("HF_TOKEN", HUB_TOKEN));
    wait_until("the launch's last line is drawn", || {
        let drawn = fs::read_to_string(project.path("terminal")).unwrap_or_default();
        drawn.contains("at the gate, with [token]")
    });
    project.open_gate();
    let screen = finish(run).exits(0).stdout;

    let (progress, results) = screen.split_at(screen.find("{\r\n").unwrap());
    assert_has(progress, "0/1 samples");
    assert_lacks(progress, HUB_TOKEN);
    assert_lacks(progress.rsplit("\x1b[2K").next().unwrap(), "samples");
    serde_json::from_str::<Value>(results).unwrap();
}

fn validate(project: &Project) -> Ran {
    let executor = project.executor();
    project.evalk(&["validate", "--task", "task.toml", "--executor", executor])
}

fn failures(project: &Project) -> String {
    project.evalk(&["logs", "--failed"]).exits(0).stdout
}

/// Runs the first `evalk logs` command that a message quotes.
#[track_caller]
fn follow_hint(project: &Project, message: &str) -> String {
    let quoted = Regex::new("`evalk (logs[^`]*)`").unwrap();
    let command = quoted.captures(message).expect(message)[1].replace("ID", "tiny");
    let arguments: Vec<_> = command.split(' ').collect();
    project.evalk(&arguments).exits(0).stdout
}

#[test]
fn a_failed_validation_is_among_the_failures_until_one_succeeds() {
    let project = project();
    project.edit_task("python3 bench", "absent bench");
    let ran = validate(&project).exits(1);
    assert_has(&follow_hint(&project, &ran.stderr), "absent: not found");
    assert_has(&failures(&project), "==== tiny, parent\n");
    assert_has(&failures(&project), "absent: not found");

    project.edit_task("absent bench", "python3 bench");
    validate(&project).exits(0);
    let ran = project.evalk(&["logs", "--failed"]).exits(0);
    assert_eq!(ran.stdout, "");
    assert_has(&ran.stderr, "No stored sample or reference has failed");
}

#[test]
fn the_hint_leads_to_the_output_of_a_humans_commit_that_fails() {
    let project = project();
    let only_the_human = "grep -q 20 engine/core.py && echo out of $((6 * 7)) && exit 3; python3";
    project.edit_task("'python3", &format!("'{only_the_human}"));
    let ran = project.run().exits(1);

    let shown = follow_hint(&project, &ran.stderr);
    assert_has(&shown, "==== tiny, human\n");
    assert_has(&shown, "\nout of 42\n");
}

#[test]
fn a_failed_parent_is_shown_once_and_also_when_earlier_results_still_stand() {
    let project = project();
    let switch = project.path("switch");
    let needs_switch = format!("'cat \"{}\" && python3", switch.display());
    project.edit_task("'python3", &needs_switch);
    project.run().exits(1);
    assert_eq!(failures(&project).matches(" launch at ").count(), 1);

    write(&switch, "");
    project.run().exits(0);
    fs::remove_file(&switch).unwrap();
    let ran = Ran::from(project.run_command().arg("--remeasure")).exits(1);
    assert_has(&follow_hint(&project, &ran.stderr), "No such file");
}

#[test]
fn the_hint_leads_to_the_block_in_which_an_arm_of_a_study_failed() {
    let project = project();
    let count = project.path("count");
    let fails_the_second_time = format!(
        "echo >> \"{0}\"; test $(wc -l < \"{0}\") = 2 && echo out of $((6 * 7)) && exit 3; \
         python3 bench/latency.py",
        count.display()
    );
    let study = format!(
        "id = 's'\nrepo = 'repo'\ncommit = 'main'\ngpus = 0\nlaunches = 2\n\
         [env]\nPYTHONPATH = '.'\n{}[[arm]]\nname = 'only'\n",
        LATENCY.replace("python3 bench/latency.py", &fails_the_second_time)
    );
    write(&project.path("study"), study);
    let ran = project.evalk(&["study", "run", "study", "--executor", "process"]);

    let shown = follow_hint(&project, &ran.exits(1).stderr);
    assert_has(&shown, "\nout of 42\n");
    assert_eq!(shown.matches(" launch at ").count(), 1, "{shown}");
}

#[test]
fn the_hint_leads_to_the_output_of_a_base_image_that_fails_in_a_validation() {
    let Some(image) = docker_image() else { return };
    let setup = format!("setup = ['echo out of $((6 * 7)); exit 3']\n{LATENCY}");
    let project = Project::with_image(Some(image), &setup);
    let ran = validate(&project).exits(1);

    let shown = follow_hint(&project, &ran.stderr);
    assert_has(&shown, "==== build launch at ");
    assert_has(&shown, "\nout of 42\n");
}

#[test]
fn with_no_stored_output_the_user_is_sent_to_the_log_files() {
    let ran = project().evalk(&["logs", "--failed"]);
    assert_has(&ran.stderr, "home/logs");
    ran.assert_refused("no stored sample matches");
}
