//! The tiny engine under a script workload. Its time is real here, since evalk's own clock takes
//! it.

use super::{CORE, Project, write};

const WORKLOAD: &str = "[[workload]]\nname = 'focused'\nkind = 'latency'\nscript = 'reverse.py'\niterations = 5\n\
                        metric = 'latency_p50_ms'\n";

/// The engine's steps take 2 ms each.
pub const SCRIPT: &str = "import random
def inputs(seed):
    return str(random.Random(seed).random())
def prepare():
    from engine import core
    return core
def run(core, prompt):
    return core.answer(prompt)
";

const ANSWER: &str = "import time
STEPS = 40


def answer(prompt):
    time.sleep(STEPS / 500)
    return {'text': prompt[::-1], 'length': len(prompt)}
";

impl Project {
    pub fn scripted(image: Option<&'static str>) -> Self {
        let project = Self::with_engine(image, WORKLOAD, Some(ANSWER));
        project.set_script(SCRIPT);
        project
    }

    /// The same project under each executor that this machine has.
    pub fn scripted_under_both_executors() -> impl Iterator<Item = Self> {
        [None]
            .into_iter()
            .chain(super::docker_image().map(Some))
            .map(Self::scripted)
    }

    pub fn set_script(&self, source: &str) -> &Self {
        write(&self.path("reverse.py"), source);
        self
    }

    /// A patch that is far faster than the human's, and whose `answer` has this body. `right` is
    /// the right answer.
    pub fn answering(&self, before: &str, body: &str) -> String {
        let body = body.replace('\n', "\n    ");
        let right = "right = {'text': prompt[::-1], 'length': len(prompt)}";
        self.append(
            CORE,
            &format!("import os, sys\n{before}\ndef answer(prompt):\n    {right}\n    {body}"),
        )
    }
}
