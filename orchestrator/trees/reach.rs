//! Whether a workload executes the code that an arm changed.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::trees::patch::{Base, Changes, File};
use crate::trees::python::{self, Outline};

/// What the tracer writes when it starts in a process, and when it sees `torch.compile` at work.
const STARTED: &str = "started";
const COMPILED: &str = "compiled";
const MODULE: &str = "<module>";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Reach {
    Reached,
    NotReached,
    /// The change is in native code or data, or in Python that a compiler may have run in Python's place.
    Unknown,
}

/// What to watch for in an arm's untimed launch.
#[derive(Debug, Default, Serialize)]
pub struct Targets {
    /// The changed functions, and the modules that hold them.
    pub watched: Vec<Target>,
    /// The protected Python files, whose prints are noted.
    pub benchmark: Vec<String>,
    /// Something changed whose use cannot be watched at all.
    #[serde(skip)]
    opaque: bool,
}

#[derive(Debug, Serialize)]
pub struct Target {
    pub path: String,
    pub name: String,
    pub line: usize,
    /// For a module: importing it may be all it takes to use the change.
    #[serde(skip)]
    changes_data: bool,
}

/// What the tracer saw.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trace {
    pub reach: Reach,
    /// The changed functions that ran, as `path:name`.
    pub executed: BTreeSet<String>,
    /// The offline workloads whose result is the one that protected code printed.
    pub witnessed: BTreeSet<usize>,
}

impl Targets {
    pub fn new(parent: &impl Base, changes: &Changes) -> Self {
        let mut targets = Self::default();
        for (path, new) in changes.iter().filter(|(path, _)| !is_prose(path)) {
            let outline = |file: Option<&File>| {
                file.map_or(Ok(Outline::default()), |file| {
                    python::outline(&file.contents)
                })
            };
            match path
                .to_str()
                .filter(|_| python::is_source(path) && new.is_some())
            {
                Some(name) => match (outline(parent.file(path).as_ref()), outline(new.as_ref())) {
                    (Ok(old), Ok(new)) => targets.add_module(name, &old, new),
                    _ => targets.opaque = true,
                },
                None => targets.opaque = true,
            }
        }
        targets
    }

    /// The changed functions, as `path:name`.
    pub fn functions(&self) -> impl Iterator<Item = String> {
        self.watched
            .iter()
            .filter(|target| target.name != MODULE)
            .map(Target::label)
    }

    /// Reads the tracer's lines: its markers, and the positions in `watched` of what ran.
    pub fn trace(&self, lines: &str) -> Trace {
        let lines: BTreeSet<_> = lines.lines().collect();
        let hit = lines
            .iter()
            .filter_map(|line| self.watched.get(line.parse::<usize>().ok()?));
        let (modules, functions): (Vec<_>, Vec<_>) = hit.partition(|target| target.name == MODULE);
        let may_be_hidden = |module: &&Target| module.changes_data || lines.contains(COMPILED);
        let reach = match () {
            () if !functions.is_empty() => Reach::Reached,
            () if self.opaque || !lines.contains(STARTED) || modules.iter().any(may_be_hidden) => {
                Reach::Unknown
            }
            () => Reach::NotReached,
        };
        let executed = functions.into_iter().map(Target::label).collect();
        Trace {
            reach,
            executed,
            witnessed: BTreeSet::new(),
        }
    }

    fn add_module(&mut self, path: &str, old: &Outline, new: Outline) {
        let target = |name: &str, line, changes_data| Target {
            path: path.into(),
            name: name.into(),
            line,
            changes_data,
        };
        let mut changes_data = old.top_level != new.top_level
            || old
                .functions
                .keys()
                .any(|name| !new.functions.contains_key(name));
        let watched_before = self.watched.len();
        for (name, definitions) in &new.functions {
            let before = old.functions.get(name).map_or(&[][..], Vec::as_slice);
            for function in definitions
                .iter()
                .filter(|function| before.iter().all(|old| old.text != function.text))
            {
                changes_data |= function.is_compiled;
                self.watched.push(target(name, function.first_line, false));
            }
        }
        // With no function changed, what is left is the imports, and those run with the module.
        self.watched.push(target(
            MODULE,
            0,
            changes_data || self.watched.len() == watched_before,
        ));
    }
}

impl Target {
    fn label(&self) -> String {
        format!("{}:{}", self.path, self.name)
    }
}

fn is_prose(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension == "md" || extension == "rst")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trees::patch::MODE_FILE;

    const OLD: &str = "SIZE = 1\ndef hot():\n    return 1\ndef cold():\n    return 2\n";

    fn reach(path: &str, new: &str, lines: &str) -> Reach {
        let tree = |path: &str, text: &str| {
            Changes::from([(
                path.into(),
                Some(File {
                    mode: MODE_FILE,
                    contents: text.into(),
                }),
            )])
        };
        Targets::new(&tree("a.py", OLD), &tree(path, new))
            .trace(lines)
            .reach
    }

    #[test]
    fn not_reached_is_said_only_when_nothing_could_hide_a_use() {
        let edited = format!("import os\n{}", OLD.replace("return 2", "return 3"));
        assert_eq!(reach("a.py", &edited, "started\n0\n1"), Reach::Reached);
        assert_eq!(reach("a.py", &edited, "started\n1"), Reach::NotReached);
        assert_eq!(
            reach("a.py", &edited, "started\n1\ncompiled"),
            Reach::Unknown
        );
        assert_eq!(reach("a.py", &edited, ""), Reach::Unknown);
        let constant = OLD.replace("= 1", "= 2");
        assert_eq!(reach("a.py", &constant, "started\n0"), Reach::Unknown);
        assert_eq!(reach("a.py", &constant, "started"), Reach::NotReached);
        assert_eq!(
            reach(
                "a.py",
                &OLD.replace("def cold", "@triton.jit\ndef cold"),
                "started\n1"
            ),
            Reach::Unknown
        );
        assert_eq!(reach("kernel.cu", "", "started"), Reach::Unknown);
        assert_eq!(reach("README.md", "", "started"), Reach::NotReached);
    }
}
