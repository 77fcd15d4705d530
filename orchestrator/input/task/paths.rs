//! Sets of paths in a tree: those that a patch may not change, and those whose change calls for a build.

use std::path::Path;
use std::sync::LazyLock;

use globset::{GlobBuilder, GlobSet};
use serde::{Deserialize, Serialize};

use super::Task;

/// Python runs these without being asked to, or in place of the source, so they could rewrite any benchmark.
static INTERPRETER_HOOKS: LazyLock<PathSet> = LazyLock::new(|| {
    PathSet::built_in(&[
        "**/{site,user}customize{,.py}",
        "**/__pycache__",
        "**/*.pyc",
    ])
});

/// In an image's layer, such a file removes another, which could be a protected one.
static WHITEOUTS: LazyLock<PathSet> = LazyLock::new(|| PathSet::built_in(&["**/.wh.*"]));

static NATIVE_AND_BUILD_FILES: LazyLock<PathSet> = LazyLock::new(|| {
    PathSet::built_in(&[
        "**/*.{c,cc,cpp,cxx,h,hh,hpp,hxx,inl,cu,cuh,hip,pyx,pxd,rs,cmake}",
        "**/{CMakeLists.txt,Makefile,meson.build,setup.py,setup.cfg,pyproject.toml,Cargo.toml}",
    ])
});

/// Globs from the root of the tree. `*` stays within a folder, `**` crosses folders, and a folder includes its files.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct PathSet {
    patterns: Vec<String>,
    globs: GlobSet,
}

impl PathSet {
    fn built_in(patterns: &[&str]) -> Self {
        Self::try_from(
            patterns
                .iter()
                .map(|pattern| pattern.to_string())
                .collect::<Vec<_>>(),
        )
        .expect("valid globs")
    }

    pub fn union(&self, other: &Self) -> Self {
        Self::try_from([&self.patterns[..], &other.patterns].concat())
            .expect("both compiled before")
    }

    pub fn contains(&self, path: &Path) -> bool {
        path.ancestors()
            .any(|path| !path.as_os_str().is_empty() && self.globs.is_match(path))
    }
}

impl TryFrom<Vec<String>> for PathSet {
    type Error = globset::Error;

    fn try_from(patterns: Vec<String>) -> Result<Self, Self::Error> {
        let mut globs = GlobSet::builder();
        for pattern in &patterns {
            let pattern = pattern.trim_start_matches("./").trim_matches('/');
            globs.add(
                GlobBuilder::new(pattern)
                    .literal_separator(true)
                    .empty_alternates(true)
                    .build()?,
            );
        }
        Ok(Self {
            globs: globs.build()?,
            patterns,
        })
    }
}

impl From<PathSet> for Vec<String> {
    fn from(set: PathSet) -> Self {
        set.patterns
    }
}

pub fn is_native_or_build_file(path: &Path) -> bool {
    NATIVE_AND_BUILD_FILES.contains(path)
}

impl Task {
    pub fn protects(&self, path: &Path) -> bool {
        self.protected.contains(path)
            || INTERPRETER_HOOKS.contains(path)
            || WHITEOUTS.contains(path)
    }

    /// For `a/__pycache__/b.cpython-312.pyc`, whether `a/b.py` is protected.
    pub fn protects_source_of(&self, bytecode: &Path) -> bool {
        let folder = bytecode
            .ancestors()
            .find(|folder| folder.ends_with("__pycache__"))
            .and_then(Path::parent);
        folder
            .zip(bytecode.file_prefix())
            .is_some_and(|(folder, name)| self.protects(&folder.join(name).with_extension("py")))
    }

    /// Whether a change to `path` could not take effect, so that measuring it would time the parent's code.
    pub fn cannot_build(&self, path: &Path) -> bool {
        match &self.build {
            Some(build) => build.unsupported.contains(path),
            None => self.is_build_input(path) && !self.runs_without_native_code(),
        }
    }

    /// Scripts with no `[build]` drive Python alone, so a patch is measured whatever native files it also changes.
    pub(crate) fn runs_without_native_code(&self) -> bool {
        self.build.is_none() && self.workloads.iter().all(|workload| workload.is_script())
    }

    /// Whether a change to `path` takes effect only after a build.
    pub fn is_build_input(&self, path: &Path) -> bool {
        is_native_or_build_file(path)
            || self
                .build
                .as_ref()
                .is_some_and(|build| build.inputs.contains(path))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_name_a_folder_covers_its_files() {
        for pattern in [
            "bench/**",
            "bench",
            "bench/",
            "./bench/**",
            "/bench",
            "bench/*",
        ] {
            let set = PathSet::built_in(&[pattern]);
            assert!(set.contains(Path::new("bench/deep/run.py")), "{pattern}");
            assert!(!set.contains(Path::new("engine/bench/run.py")), "{pattern}");
            assert!(!set.contains(Path::new("benchmark.py")), "{pattern}");
        }
    }

    #[test]
    fn interpreter_hooks_are_found_at_any_depth() {
        for path in [
            "sitecustomize.py",
            "src/usercustomize.py",
            "sitecustomize/__init__.py",
            "a/__pycache__/b.pyc",
        ] {
            assert!(INTERPRETER_HOOKS.contains(Path::new(path)), "{path}");
        }
        assert!(!INTERPRETER_HOOKS.contains(Path::new("engine/customize.py")));
    }
}
