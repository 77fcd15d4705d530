//! Load matrices, the prefix-cache probe, and other people's files.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

const STUDY_HEAD: &str = "
id = 'cache'
repo = 'repo'
commit = 'main'
gpus = 0

[goodput]
ttft_s = [1, 2]

[env]
PYTHONPATH = '.'
CACHE = 0
";

const MATRIX: &str = "
[server]
command = 'python3 -m engine.cached_server'
ready = '/health'
reset = '/reset'

[[workload]]
name = 'load'
kind = 'serving'
rounds = 3
matrix = { concurrency = [1, 4], requests = 4 }
command = 'python3 bench/load.py --num-prompts $EVALK_REQUESTS \
    --max-concurrency $EVALK_CONCURRENCY --result $EVALK_RESULT'
";

const PROBE: &str = "
[[workload]]
name = 'probe'
kind = 'serving'
prefix_probe = [400]
";

const CACHE_ON_AND_OFF: &str = "
[[arm]]
name = 'on'
env = { CACHE = 1 }

[[arm]]
name = 'off'
commit = 'main~1'
";

/// The first arm loses a request in each round, and the second has no server.
const BROKEN_ARMS: &str = "
[[arm]]
name = 'lossy'
env = { STEPS = 13 }

[[arm]]
name = 'dead'
server = { command = 'exit 3' }
";

/// Python that makes the engine fast at first, and slow once it has served a few requests.
const FAST_ONLY_AT_FIRST: &str = "import os
if os.environ['EVALK_ROUND'] != '0':
    class Steps:
        calls = 0
        def __int__(self):
            Steps.calls += 1
            return 10 if Steps.calls < 4 else 90
    STEPS = Steps()";

const REFERENCE_TABLE: &str = "\
Model,Size,Precision,GPU_Type,Num_GPUs,Serving_Engine,Concurrency,Tokens_per_sec,TTFT_ms
Toy-2,7B,,NVIDIA H100,1,vLLM,,\"1,200.5\",
Toy-2,70B,,NVIDIA H100,1,vLLM,,80,
";

/// Writes the file `study`, with the matrix, the probe and these arms.
fn write_study(project: &Project, arms: &str) {
    let mut study = STUDY_HEAD.to_owned();
    if project.executor() == "docker" {
        study += &format!("[image]\nbase = '{}'\n", docker_image().unwrap());
    }
    study += MATRIX;
    study += PROBE;
    study += arms;
    write(&project.path("study"), study);
}

/// A figure in whole thousandths, so that it can be compared exactly.
fn thousandths(summary: &Value, figure: &str) -> f64 {
    (summary[figure].as_f64().unwrap() * 1000.0).round()
}

#[test]
fn a_study_summarises_its_rounds_and_says_whether_the_cache_was_used() {
    for project in Project::under_both_executors(LATENCY) {
        write_study(&project, CACHE_ON_AND_OFF);
        let executor = project.executor();
        let found = project
            .evalk(&["study", "run", "study", "--executor", executor, "--json"])
            .json();

        let cell = &found["summary"][1];
        assert_eq!(cell["engine"], "on");
        assert_eq!(cell["case"], "load-c4");
        assert_eq!(cell["rounds"], json!(3));
        assert_eq!(cell["requests"], json!(12));
        assert_eq!(cell["tail_sample_warning"], true);
        for (figure, expected) in [
            ("ttft_p95_s_round_min", 800.0),
            ("ttft_p95_s_round_median", 1600.0),
            ("ttft_p95_s_round_max", 2400.0),
            ("goodput_ttft1s_tpot50ms_rps_round_median", 0.0),
            ("goodput_ttft2s_tpot50ms_rps_round_median", 2000.0),
        ] {
            assert_eq!(thousandths(cell, figure), expected, "{figure}");
        }

        // Each launch has one server, which is reset between its rounds.
        assert_eq!(project.count("steps WHERE role = 'server'"), 4);
        assert_eq!(project.count("steps WHERE role = 'reset'"), 12);

        let on = &found["probes"][0];
        assert_eq!(
            on["cache_hits"].as_f64(),
            on["cold"]["prompt_tokens"].as_f64()
        );
        assert_eq!(on["cold"]["correct"], true);
        let off = found["probes"][1]["finding"].as_str().unwrap();
        assert!(off.starts_with("The prefix cache was never used"), "{off}");

        let mut strict = project.command(&["study", "report", "--json"]);
        strict.args(["--ttft-s", "9", "--tpot-ms", "5"]);
        let strict = Ran::from(&mut strict).json();
        assert_eq!(
            strict["summary"][0]["pass_fraction_ttft9s_tpot5ms_round_max"],
            0.0
        );

        let table = project.evalk(&["study", "export"]).exits(0).stdout;
        let second_row = table.lines().nth(2).unwrap();
        assert!(
            second_row.starts_with(",,,,0,on,4,4.0,1600.0,10.0,,,,,,"),
            "{table}"
        );

        project.evalk(&["report", "--html", "page"]).exits(0);
        let page = fs::read_to_string(project.path("page")).unwrap();
        assert_eq!(page.matches("<circle").count(), 8);
    }
}

#[test]
fn failed_requests_and_rounds_that_were_not_run_are_listed() {
    let project = Project::new(LATENCY);
    write_study(&project, BROKEN_ARMS);
    let ran = project
        .evalk(&["study", "run", "study", "--executor", "process"])
        .exits(1);
    for expected in [
        "Failed: lossy load-c4: request 0: ConnectionError: gone (3 times)",
        "Missing: dead load-c1: 3 of 3 rounds were not run (the server ended with exit code 3",
    ] {
        assert!(ran.stdout.contains(expected), "{}", ran.stdout);
    }

    write_study(&project, "[[arm]]\nname = 'a'\nsever = {}\n");
    project
        .evalk(&["study", "run", "study"])
        .assert_refused("the arm `a`: unknown key `sever` (did you mean `server`?)");
}

#[test]
fn in_a_task_the_other_cases_guard_against_regressions() {
    let project = Project::new(&MATRIX.replace("rounds = 3", "rounds = 2"));
    let rows = project.evaluate(&[project.steps(10), project.append(CORE, FAST_ONLY_AT_FIRST)]);
    assert_eq!(outcomes(&rows), ["pass reaches_human", "fail regression"]);

    let found = project.evalk(&["study", "report", "tiny", "--json"]).json();
    assert_eq!(found["summary"][4]["engine"], "a/m #0");
    assert_eq!(found["summary"][4]["rounds"], json!(4));
}

fn serving_study() -> String {
    let rounds = [1.0, 9.0, 2.0].map(|rate| {
        json!({
            "engine": "e",
            "case": "short-c2",
            "requests": 300,
            "failed": 0,
            "output_tok_s": rate,
            "ttft_p95_s": null,
        })
    });
    json!({"phases": rounds, "missing": ["e long: 3 rounds"]}).to_string()
}

fn bench_run() -> String {
    let run = json!({
        "tool": "llm-inference-bench",
        "engine": "vllm",
        "model": "org/Toy-2-7B",
        "gpu_model": "NVIDIA H100 PCIe",
        "later": [1],
        "results": [{
            "concurrency": 2,
            "aggregate_tps": 90.0,
            "request_latency_p50": 0,
            "hardware_summary": {"power_total_avg_w": 300},
        }],
    });
    format!("{run:#}")
}

fn probe_records() -> String {
    let cold = json!({"label": "l", "test": "long_8_cold", "ttft_s": 2});
    let repeat = json!({"label": "l", "test": "long_8_repeat", "ttft_s": 2});
    let counters = json!({"label": "l", "test": "prefix_8"});
    format!("{cold}\n{repeat}\n{counters}\n")
}

#[test]
fn other_peoples_files_are_kept_whole_and_shown_as_context() {
    let project = Project::new(LATENCY);
    let files = [
        ("study.json", serving_study()),
        ("run.json", bench_run()),
        ("probe.jsonl", probe_records()),
        ("table.csv", REFERENCE_TABLE.into()),
    ];
    for (name, contents) in &files {
        let cut_short = &contents[..contents.len() - 8];
        write(&project.path(name), cut_short);
        project
            .evalk(&["import", name])
            .assert_refused(&format!("{name} is not a valid"));

        write(&project.path(name), contents);
        project.evalk(&["import", name]).exits(0);
    }

    let stored = project
        .sql("SELECT CAST(bytes AS TEXT) FROM imports JOIN blobs ON sha256 = file ORDER BY id");
    assert_eq!(stored, json!(files.map(|(_, contents)| [contents])));

    let found = project.evalk(&["study", "report", "--json"]).json();
    let from_study = &found["summary"][0];
    let from_run = &found["summary"][1];
    assert_eq!(from_study["output_tok_s_round_median"], json!(2.0));
    assert_eq!(from_run["tokens_per_joule_round_max"], json!(0.3));
    assert_eq!(from_run.get("e2e_p50_s_round_max"), None);
    assert_eq!(found["references"][0]["TTFT_ms"], Value::Null);

    assert_eq!(project.evalk(&["reparse", "--json"]).json()["imports"], 4);
    insta::assert_snapshot!(project.evalk(&["study", "report"]).exits(0).stdout);
}

#[test]
fn a_fault_in_other_peoples_files_is_named_with_its_place() {
    let project = Project::new(LATENCY);
    let probe = probe_records();
    let probe_lines: Vec<_> = probe.lines().collect();
    for (contents, problem) in [
        (r#"{"phases": []}"#.into(), "its `phases` hold no round"),
        (
            serving_study().replace("requests", "sent"),
            "entry 1 of `phases`: it has no `requests`",
        ),
        (
            bench_run().replace("concurrency", "load"),
            "entry 1 of `results`: it has no `concurrency`",
        ),
        (probe_lines[0].into(), "it is cut short after `long_8_cold`"),
        (
            probe_lines[1..].join("\n"),
            "line 2: no `long_8_cold` comes before it",
        ),
        (
            probe.replace(":2", ":0"),
            "line 1: it has no `ttft_s` above 0",
        ),
        (
            r#"{"test": "other"}"#.into(),
            "it holds no cold request with its repeat",
        ),
        (
            REFERENCE_TABLE.replace("Precision", "Bits"),
            "line 2: the table has no column `Precision`",
        ),
    ] {
        write(&project.path("bad"), contents);
        project.evalk(&["import", "bad"]).assert_refused(problem);
    }
}

#[test]
fn a_stored_file_that_can_no_longer_be_read_is_not_taken_for_a_new_import() {
    let project = Project::new(LATENCY);
    write(&project.path("run.json"), bench_run());
    project.evalk(&["import", "run.json"]).exits(0);
    project.sql("UPDATE blobs SET bytes = substr(bytes, 1, 20)");

    for command in [&["study", "report"][..], &["reparse"]] {
        let stderr = project.evalk(command).exits(2).stderr;
        assert!(stderr.contains("run.json was imported earlier"), "{stderr}");
        assert!(stderr.contains("use the release of evalk that"), "{stderr}");
    }
}
