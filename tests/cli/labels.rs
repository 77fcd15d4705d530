//! Overlap with the human's commit, and a model's labels.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

/// Labels with `chat.py`, which takes only the key `right`. `judge` is the command's older name.
fn label(project: &Project, chat: &Helper, key: &str) -> Ran {
    let endpoint = format!("http://127.0.0.1:{}", chat.greeting);
    let mut command = project.command(&["judge", "--endpoint", &endpoint]);
    command.args(["--model", "small", "--json"]);
    Ran::from(command.env("OPENAI_API_KEY", key))
}

#[test]
fn labels_are_cached_shown_as_a_models_and_change_no_verdict() {
    let project = Project::new(LATENCY);
    let before = project.evaluate(&[
        project.steps(10),
        project.steps(30),
        project.append("engine/other.py", "def f():\n    pass"),
        String::new(),
        // The model gives no labels for this one.
        project.append("riddle", "?"),
    ]);
    assert_eq!(before[0]["file_overlap"], json!(1.0));
    assert_eq!(before[0]["function_overlap"], Value::Null);
    assert_eq!(before[2]["file_overlap"], json!(0.0));
    assert_eq!(before[2]["function_overlap"], json!(0.0));

    let requests = project.path("asked");
    let chat = Helper::python("chat.py", &requests);
    let stderr = label(&project, &chat, "wrong").exits(1).stderr;
    assert!(stderr.contains("the endpoint answers 401"), "{stderr}");
    assert!(stderr.contains("hint: set OPENAI_API_KEY"), "{stderr}");
    let stderr = label(&project, &chat, "right").exits(1).stderr;
    assert!(
        stderr.contains("a/m #4: the reply holds no labels"),
        "{stderr}"
    );

    // Only the patch without labels is asked about again.
    write(&requests, "");
    let stdout = label(&project, &chat, "right").stdout;
    assert!(stdout.contains("\"cached\": 4"), "{stdout}");
    assert_eq!(fs::read_to_string(&requests).unwrap().lines().count(), 1);

    let rows = project.rows();
    assert_eq!(outcomes(&rows), outcomes(&before));
    let quadrants: Vec<_> = rows.iter().map(|row| &row["quadrant"]).collect();
    assert_eq!(json!(quadrants), json!(["Q1", "Q2", "Q4", "Q4", null]));

    let report = project.evalk(&["report", "--json"]).json();
    assert_eq!(
        report["agents"][0]["quadrants"],
        json!({"Q1": 1, "Q2": 1, "Q3": 0, "Q4": 2})
    );
    let report = project.evalk(&["report"]).stdout;
    assert!(report.contains("model-labelled (empty patches by rule, small)"));
}
