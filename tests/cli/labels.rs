//! Overlap with the human's commit, and a model's labels.

use serde_json::json;

use crate::support::*;

#[test]
fn labels_are_cached_shown_as_a_models_and_change_no_verdict() {
    let project = Project::new(LATENCY);
    let elsewhere = project.append("engine/other.py", "def f():\n    pass");
    let before = project.evaluate(&[
        project.steps(10),
        project.steps(30),
        elsewhere,
        String::new(),
        project.append("riddle", "?"),
    ]);
    assert_eq!(
        [0, 2].map(|at| json!([before[at]["file_overlap"], before[at]["function_overlap"]])),
        [json!([1.0, null]), json!([0.0, 0.0])]
    );

    let chat = Helper::python("chat.py", &project.path("asked"));
    let endpoint = format!("http://127.0.0.1:{}", chat.greeting);
    let judge = |key| {
        Ran::from(
            project
                .command(&[
                    "judge",
                    "--endpoint",
                    &endpoint,
                    "--model",
                    "small",
                    "--json",
                ])
                .env("OPENAI_API_KEY", key),
        )
    };
    assert!(
        judge("wrong")
            .exits(1)
            .stderr
            .contains("the endpoint answers 401")
    );
    assert!(
        judge("right")
            .exits(1)
            .stderr
            .contains("a/m #4: the reply holds no labels")
    );
    write(&project.path("asked"), "");
    assert!(judge("right").stdout.contains("\"cached\": 4"));
    assert_eq!(
        std::fs::read_to_string(project.path("asked"))
            .unwrap()
            .lines()
            .count(),
        1
    );

    let rows = project.rows();
    assert_eq!(outcomes(&rows), outcomes(&before));
    assert_eq!(
        json!(rows.iter().map(|row| &row["quadrant"]).collect::<Vec<_>>()),
        json!(["Q1", "Q2", "Q4", "Q4", null])
    );
    assert_eq!(
        project.evalk(&["report", "--json"]).json()["agents"][0]["quadrants"],
        json!({"Q1": 1, "Q2": 1, "Q3": 0, "Q4": 2})
    );
    assert!(
        project
            .evalk(&["report"])
            .stdout
            .contains("model-labelled (empty patches by rule, small)")
    );
}
