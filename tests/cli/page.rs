//! The HTML report, in a real browser.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

const HOSTILE: &str = "</pre></script><img id=injected src=x onerror=document.title='ran'>";

/// Opens every sample, and then puts what it finds in the page's place.
const INSPECT: &str = r#"<script>
for (const sample of document.querySelectorAll("details")) sample.open = true;
setTimeout(() => {
  const count = (selector) => document.querySelectorAll(selector).length;
  const found = {
    title: document.title, injected: count("img"), outside: count("[src], [href]:not([href^='#']), link"),
    samples: count("details"), marks: count(".track b"), points: count(".c0 circle"), added: count(".added") > 0,
    background: getComputedStyle(document.body).backgroundColor, text: document.body.textContent,
  };
  document.documentElement.textContent = JSON.stringify(found).replace(/[<>&\u00a0]/g, (c) => "\\u00" + c.charCodeAt(0).toString(16));
}, 200);
</script>"#;

fn inspect(project: &Project, scheme: u8) -> Value {
    let page = std::fs::read_to_string(project.path("report.html")).unwrap();
    write(&project.path("inspected.html"), page + INSPECT);
    let mut chromium = Command::new("chromium");
    chromium.args([
        "--headless",
        "--no-sandbox",
        "--disable-background-networking",
        "--virtual-time-budget=5000",
        "--dump-dom",
    ]);
    chromium
        .arg(format!("--blink-settings=preferredColorScheme={scheme}"))
        .arg(format!(
            "--user-data-dir={}",
            project.path("profile").display()
        ));
    let dump = Ran::from(chromium.arg(project.path("inspected.html")))
        .exits(0)
        .stdout;
    serde_json::from_str(&dump[dump.find('{').unwrap()..=dump.rfind('}').unwrap()]).unwrap()
}

#[test]
fn patches_logs_and_names_stay_text_in_light_and_dark() {
    let project = Project::new(LATENCY);
    let token = format!("hf_{}", "x".repeat(34));
    let shout = project.append(
        CORE,
        &format!("import os\nprint(os.getcwd())\nraise KeyError(\"{HOSTILE} {token}\")"),
    );
    project
        .add_patches("tiny", HOSTILE, &[project.steps(10), shout])
        .run()
        .exits(0);
    project.evalk(&["report", "--html", "report.html"]).exits(0);
    let page = std::fs::read_to_string(project.path("report.html")).unwrap();
    assert!(
        !page.contains("<img")
            && !page.contains(&token)
            && !page.contains("valk test")
            && page.contains("[home]")
    );
    if !has("chromium", &["--version"]) {
        return;
    }
    let [dark, mut light] = [0, 1].map(|scheme| inspect(&project, scheme));
    let text = light["text"].take();
    for expected in [
        HOSTILE,
        "It passes, at 4.00x",
        "It fails because it breaks the benchmark: KeyError",
        "+STEPS = 10",
        "timed, block 2",
    ] {
        assert!(text.as_str().unwrap().contains(expected), "{expected}");
    }
    let expected = json!({
        "title": "evalk report", "injected": 0, "outside": 0, "samples": 2, "marks": 2, "points": 2, "added": true,
        "background": "rgb(255, 255, 255)", "text": null,
    });
    assert_eq!(
        (light, &dark["background"]),
        (expected, &json!("rgb(20, 23, 27)"))
    );
}
