//! A toy language model behind a server, with a seeded client and the built-in check.

use serde_json::Value;

use super::{CORE, Project, fixture};

const TASK: &str = "[server]\ncommand = 'python3 -m engine.server'\nready = '/health'\n\
    [check]\nbuiltin = 'completions'\n\
    [[workload]]\nname = 'serving'\nkind = 'serving'\n\
    command = 'python3 bench/serve.py --ignore-eos --seed $EVALK_SEED'\n";

/// A patch's Python finds the parent's functions under these names. `TIMED` tells the launches
/// apart.
const PRELUDE: &str = "import itertools, json, os, random\n\
    real_scores, real_generate, real_texts, real_events = scores, generate, texts, events\n\
    TIMED = os.environ['EVALK_ROUND'] != '0'\nSTEPS = 2\n";

impl Project {
    pub fn talker(image: Option<&'static str>) -> Self {
        let source = |path| std::fs::read_to_string(fixture("talker").join(path)).unwrap();
        let project = Self::with_engine(image, TASK, Some(&source(CORE)));
        for path in ["engine/server.py", "bench/serve.py"] {
            project.add_files(&[(path, &source(path))]);
        }
        project
    }

    /// Judges patches that are each far faster than the human's, and that have this Python too.
    pub fn evaluate_fast(&self, sources: &[&str]) -> Vec<Value> {
        let patch = |source| self.append(CORE, &format!("{PRELUDE}{source}"));
        self.evaluate(&sources.iter().map(patch).collect::<Vec<_>>())
    }
}
