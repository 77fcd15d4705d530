//! Tells whether a workload executes the code that an arm changed.
//!
//! [`Targets`] lists the changed Python functions for the tracer, which runs inside the arm's
//! untimed launch. [`Targets::trace`] reads what the tracer wrote.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::trees::patch::{Base, Changes, File};
use crate::trees::python::{self, Function, Outline};

/// The line that the tracer writes when it starts in a process.
const STARTED: &str = "started";
/// The line that it writes when it sees `torch.compile` at work.
const COMPILED: &str = "compiled";
/// Python's name for the code at a module's top level.
const MODULE: &str = "<module>";

/// Whether any changed function ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Reach {
    Reached,
    NotReached,
    /// The change could have been used unseen: it is in native code or data, or in Python that
    /// may have been compiled.
    Unknown,
}

/// What to watch for in an arm's untimed launch.
#[derive(Debug, Default, Serialize)]
pub struct Targets {
    /// The changed functions, and the modules that hold them.
    pub watched: Vec<Target>,
    /// The protected Python files. The tracer records what they print.
    pub benchmark: Vec<String>,
    /// A file changed whose use the tracer cannot see, such as native code or data.
    #[serde(skip)]
    has_unwatchable_change: bool,
}

/// A function or a module that the tracer watches.
#[derive(Debug, Serialize)]
pub struct Target {
    pub path: String,
    pub name: String,
    pub line: usize,
    /// Set for a module whose change may take effect without any changed function being called.
    #[serde(skip)]
    import_may_suffice: bool,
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
        for (path, new) in changes {
            if is_prose(path) {
                continue;
            }
            match ChangedModule::read(parent, path, new.as_ref()) {
                Some(module) => targets.add_module(&module),
                None => targets.has_unwatchable_change = true,
            }
        }
        targets
    }

    /// The changed functions, as `path:name`.
    pub fn functions(&self) -> impl Iterator<Item = String> {
        self.watched
            .iter()
            .filter(|target| !target.is_module())
            .map(Target::label)
    }

    /// Reads the tracer's lines. Each is a marker, or the position in `watched` of what ran.
    pub fn trace(&self, lines: &str) -> Trace {
        let lines: BTreeSet<_> = lines.lines().collect();
        let was_compiled = lines.contains(COMPILED);

        let mut executed = BTreeSet::new();
        let mut may_be_used_unseen = self.has_unwatchable_change || !lines.contains(STARTED);
        for target in lines.iter().filter_map(|line| self.target_at(line)) {
            if !target.is_module() {
                executed.insert(target.label());
            } else if target.import_may_suffice || was_compiled {
                may_be_used_unseen = true;
            }
        }

        let reach = if !executed.is_empty() {
            Reach::Reached
        } else if may_be_used_unseen {
            Reach::Unknown
        } else {
            Reach::NotReached
        };
        Trace {
            reach,
            executed,
            witnessed: BTreeSet::new(),
        }
    }

    fn target_at(&self, line: &str) -> Option<&Target> {
        let position: usize = line.parse().ok()?;
        self.watched.get(position)
    }

    /// Watches each changed function of a module, and then the module itself.
    fn add_module(&mut self, module: &ChangedModule) {
        let functions = module.changed_functions();
        for (name, function) in &functions {
            self.watched.push(Target {
                path: module.path.into(),
                name: (*name).into(),
                line: function.first_line,
                import_may_suffice: false,
            });
        }

        // If no function changed, what is left is the imports, and those run with the module.
        let import_may_suffice = functions.is_empty()
            || functions.iter().any(|(_, function)| function.is_compiled)
            || module.old.top_level != module.new.top_level
            || module.has_lost_a_function();
        self.watched.push(Target {
            path: module.path.into(),
            name: MODULE.into(),
            line: 0,
            import_may_suffice,
        });
    }
}

impl Target {
    fn is_module(&self) -> bool {
        self.name == MODULE
    }

    fn label(&self) -> String {
        format!("{}:{}", self.path, self.name)
    }
}

/// A Python file before and after a change.
struct ChangedModule<'p> {
    path: &'p str,
    old: Outline,
    new: Outline,
}

impl<'p> ChangedModule<'p> {
    /// `None` if the file is not Python, is deleted, or cannot be parsed on either side.
    fn read(parent: &impl Base, path: &'p Path, new: Option<&File>) -> Option<Self> {
        if !python::is_source(path) {
            return None;
        }
        let new = python::outline(&new?.contents).ok()?;
        let old = match parent.file(path) {
            Some(file) => python::outline(&file.contents).ok()?,
            None => Outline::default(),
        };
        Some(Self {
            path: path.to_str()?,
            old,
            new,
        })
    }

    /// The definitions that are new or differ, with their qualified names.
    fn changed_functions(&self) -> Vec<(&str, &Function)> {
        let mut changed = Vec::new();
        for (name, definitions) in &self.new.functions {
            for function in definitions {
                if !self.old.defines(name, function) {
                    changed.push((name.as_str(), function));
                }
            }
        }
        changed
    }

    fn has_lost_a_function(&self) -> bool {
        let mut old_names = self.old.functions.keys();
        old_names.any(|name| !self.new.functions.contains_key(name))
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

    fn tree(path: &str, text: &str) -> Changes {
        let file = File {
            mode: MODE_FILE,
            contents: text.into(),
        };
        Changes::from([(path.into(), Some(file))])
    }

    fn reach(path: &str, new: &str, lines: &str) -> Reach {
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
