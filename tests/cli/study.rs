//! Load matrices, the prefix-cache probe, and other people's files.

use serde_json::{Value, json};

use crate::support::*;

const MATRIX: &str = "[server]\ncommand = 'python3 -m engine.cached_server'\nready = '/health'\nreset = '/reset'\n\
    [[workload]]\nname = 'load'\nkind = 'serving'\nrounds = 3\nmatrix = { concurrency = [1, 4], requests = 4 }\n\
    command = 'python3 bench/load.py --num-prompts $EVALK_REQUESTS --max-concurrency $EVALK_CONCURRENCY --result $EVALK_RESULT'\n";

fn write_study(project: &Project, arms: &str) {
    let image = docker_image()
        .filter(|_| project.executor() == "docker")
        .map(|image| format!("[image]\nbase = '{image}'\n"));
    let head = "id = 'cache'\nrepo = 'repo'\ncommit = 'main'\ngpus = 0\n[goodput]\nttft_s = [1, 2]\n[env]\nPYTHONPATH = '.'\nCACHE = 0\n";
    let probe = "[[workload]]\nname = 'probe'\nkind = 'serving'\nprefix_probe = [400]\n";
    write(
        &project.path("study"),
        format!("{head}{}{MATRIX}{probe}{arms}", image.unwrap_or_default()),
    );
}

#[test]
fn a_study_summarises_its_rounds_and_says_whether_the_cache_was_used() {
    for project in Project::under_both_executors(LATENCY) {
        write_study(
            &project,
            "[[arm]]\nname = 'on'\nenv = { CACHE = 1 }\n[[arm]]\nname = 'off'\ncommit = 'main~1'\n",
        );
        let found = project
            .evalk(&[
                "study",
                "run",
                "study",
                "--executor",
                project.executor(),
                "--json",
            ])
            .json();
        let cell = &found["summary"][1];
        assert_eq!(
            json!([
                cell["engine"],
                cell["case"],
                cell["rounds"],
                cell["requests"],
                cell["tail_sample_warning"]
            ]),
            json!(["on", "load-c4", 3, 12, true])
        );
        let figure = |name: &str| (cell[name].as_f64().unwrap() * 1000.0).round();
        assert_eq!(
            ["min", "median", "max"].map(|which| figure(&format!("ttft_p95_s_round_{which}"))),
            [800.0, 1600.0, 2400.0]
        );
        assert_eq!(
            [1, 2].map(|limit| figure(&format!("goodput_ttft{limit}s_tpot50ms_rps_round_median"))),
            [0.0, 2000.0]
        );
        // One server for each launch, which is reset between its rounds.
        assert_eq!(
            ["server", "reset"].map(|role| project.count(&format!("steps WHERE role = '{role}'"))),
            [4, 12]
        );

        let [on, off] = [0, 1].map(|at| &found["probes"][at]);
        assert_eq!(
            (on["cache_hits"].as_f64(), &on["cold"]["correct"]),
            (on["cold"]["prompt_tokens"].as_f64(), &json!(true))
        );
        assert!(
            off["finding"]
                .as_str()
                .unwrap()
                .starts_with("The prefix cache was never used")
        );
        let strict = project
            .evalk(&[
                "study",
                "report",
                "--json",
                "--ttft-s",
                "9",
                "--tpot-ms",
                "5",
            ])
            .json();
        assert_eq!(
            strict["summary"][0]["pass_fraction_ttft9s_tpot5ms_round_max"],
            0.0
        );
        let table = project.evalk(&["study", "export"]).exits(0).stdout;
        assert!(
            table
                .lines()
                .nth(2)
                .unwrap()
                .starts_with(",,,,0,on,4,4.0,1600.0,10.0,,,,,,"),
            "{table}"
        );
        project.evalk(&["report", "--html", "page"]).exits(0);
        assert_eq!(
            std::fs::read_to_string(project.path("page"))
                .unwrap()
                .matches("<circle")
                .count(),
            8
        );
    }
}

#[test]
fn failed_requests_and_rounds_that_were_not_run_are_listed() {
    let project = Project::new(LATENCY);
    write_study(
        &project,
        "[[arm]]\nname = 'lossy'\nenv = { STEPS = 13 }\n[[arm]]\nname = 'dead'\nserver = { command = 'exit 3' }\n",
    );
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
    let only_at_first = "import os\nif os.environ['EVALK_ROUND'] != '0':\n    \
        class Steps:\n        calls = 0\n        def __int__(self):\n            Steps.calls += 1\n            return 10 if Steps.calls < 4 else 90\n    STEPS = Steps()";
    assert_eq!(
        outcomes(&project.evaluate(&[project.steps(10), project.append(CORE, only_at_first)])),
        ["pass reaches_human", "fail regression"]
    );
    let found = project.evalk(&["study", "report", "tiny", "--json"]).json();
    assert_eq!(
        json!([found["summary"][4]["engine"], found["summary"][4]["rounds"]]),
        json!(["a/m #0", 4])
    );
}

#[test]
fn other_peoples_files_are_kept_whole_and_shown_as_context() {
    let project = Project::new(LATENCY);
    let round = |rate: f64| json!({"engine": "e", "case": "short-c2", "requests": 300, "failed": 0, "output_tok_s": rate, "ttft_p95_s": null});
    let cell = json!({"concurrency": 2, "aggregate_tps": 90.0, "request_latency_p50": 0, "hardware_summary": {"power_total_avg_w": 300}});
    let run = json!({"tool": "llm-inference-bench", "engine": "vllm", "model": "org/Toy-2-7B", "gpu_model": "NVIDIA H100 PCIe", "later": [1], "results": [cell]});
    let request = |test: &str| json!({"label": "l", "test": test, "ttft_s": 2});
    let table = "Model,Size,Precision,GPU_Type,Num_GPUs,Serving_Engine,Concurrency,Tokens_per_sec,TTFT_ms\n\
                 Toy-2,7B,,NVIDIA H100,1,vLLM,,\"1,200.5\",\nToy-2,70B,,NVIDIA H100,1,vLLM,,80,\n";
    let files = [
        (
            "study.json",
            json!({"phases": [round(1.0), round(9.0), round(2.0)], "missing": ["e long: 3 rounds"]}).to_string(),
        ),
        ("run.json", format!("{run:#}")),
        (
            "probe.jsonl",
            format!(
                "{}\n{}\n{}\n",
                request("long_8_cold"),
                request("long_8_repeat"),
                json!({"label": "l", "test": "prefix_8"})
            ),
        ),
        ("table.csv", table.into()),
    ];
    for (name, contents) in &files {
        write(&project.path(name), &contents[..contents.len() - 8]);
        project
            .evalk(&["import", name])
            .assert_refused(&format!("{name} is not a valid"));
        write(&project.path(name), contents);
        project.evalk(&["import", name]).exits(0);
    }
    assert_eq!(
        project
            .sql("SELECT CAST(bytes AS TEXT) FROM imports JOIN blobs ON sha256 = file ORDER BY id"),
        json!(files.map(|(_, contents)| [contents]))
    );
    let found = project.evalk(&["study", "report", "--json"]).json();
    assert_eq!(
        (
            &found["summary"][0]["output_tok_s_round_median"],
            &found["summary"][1]["tokens_per_joule_round_max"]
        ),
        (&json!(2.0), &json!(0.3))
    );
    assert_eq!(
        (
            found["summary"][1].get("e2e_p50_s_round_max"),
            &found["references"][0]["TTFT_ms"]
        ),
        (None, &Value::Null)
    );
    assert_eq!(project.evalk(&["reparse", "--json"]).json()["imports"], 4);
    insta::assert_snapshot!(project.evalk(&["study", "report"]).exits(0).stdout);
}
