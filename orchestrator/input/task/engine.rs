//! Which engine a task installs, and where that engine's compiled code comes from.

use super::Task;

/// The day from which vLLM published a wheel for every commit, under a name that fits every Python.
const FIRST_WHEEL: &str = "2024-07-15";
/// From this day, each wheel has the same version in its name.
const FIRST_UNVERSIONED_WHEEL: &str = "2024-09-28";
/// From this day, the wheels are at vLLM's own address.
const FIRST_WHEEL_AT_OWN_HOST: &str = "2025-01-09";

const BUCKET: &str = "https://vllm-wheels.s3.us-west-2.amazonaws.com";
const OWN_HOST: &str = "https://wheels.vllm.ai";

/// A task has this among its `args` to say, with no repository at hand, that it must be compiled.
const NATIVE_HUMAN: &str = "NATIVE_HUMAN";

/// An engine that evalk knows how to install.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Engine {
    Vllm,
    Sglang,
}

impl Engine {
    /// The folder that holds the engine's package, from the root of a sandbox.
    pub fn source_folder(self) -> &'static str {
        match self {
            Self::Vllm => "tree",
            Self::Sglang => "tree/python",
        }
    }
}

impl Task {
    /// The engine whose built-in Dockerfile the task names.
    pub(crate) fn engine(&self) -> Option<Engine> {
        self.image.dockerfile.as_ref()?.parse().ok()
    }

    /// The address of vLLM's own wheel for the parent commit. `None` if there is no such wheel.
    pub(crate) fn wheel(&self) -> Option<String> {
        if self.engine()? != Engine::Vllm {
            return None;
        }
        let args = &self.image.args;
        if let Some(address) = args.get("WHEEL") {
            return Some(address.clone());
        }

        // Dates in this form compare as text.
        let day = args.get("AS_OF").map_or(FIRST_WHEEL_AT_OWN_HOST, |day| day);
        if day < FIRST_WHEEL {
            return None;
        }
        let version = if day < FIRST_UNVERSIONED_WHEEL {
            args.get("VERSION")?
        } else {
            "1.0.0.dev"
        };
        let host = if day < FIRST_WHEEL_AT_OWN_HOST {
            BUCKET
        } else {
            OWN_HOST
        };
        Some(format!(
            "{host}/{}/vllm-{version}-cp38-abi3-manylinux1_x86_64.whl",
            self.parent_commit
        ))
    }

    /// Why the engine will be compiled from source, if it will.
    pub(crate) fn reason_to_compile(&self, any_arm_rebuilds: bool) -> Option<&'static str> {
        let engine = self.engine()?;
        if self.image.args.contains_key(NATIVE_HUMAN) {
            Some("the human's commit changes native or build files")
        } else if any_arm_rebuilds {
            Some("an arm changes native or build files")
        } else if engine == Engine::Vllm && self.wheel().is_none() {
            Some("vLLM published no wheel for a commit this old")
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use crate::input::task::{Task, Variant, catalogue};

    fn task(id: &str) -> Task {
        catalogue::find(Path::new(id), Variant::Audited).unwrap()
    }

    #[test]
    fn each_era_has_its_own_place_for_wheels() {
        let bucket = "https://vllm-wheels.s3.us-west-2.amazonaws.com";
        for (id, host, version) in [
            ("vllm-9ed82e70", bucket, "0.5.2"),
            ("vllm-6e36f4fa", bucket, "0.5.5"),
            ("vllm-b55ed6ef", bucket, "1.0.0.dev"),
            ("vllm-310aca88", "https://wheels.vllm.ai", "1.0.0.dev"),
        ] {
            let task = task(id);
            let commit = &task.parent_commit;
            let wheel = format!("{host}/{commit}/vllm-{version}-cp38-abi3-manylinux1_x86_64.whl");
            assert_eq!(task.wheel(), Some(wheel));
            assert_eq!(task.reason_to_compile(false), None);
        }
    }

    #[test]
    fn an_old_commit_and_a_native_change_are_compiled() {
        let old = task("vllm-3476ed08").reason_to_compile(false).unwrap();
        assert!(old.contains("no wheel"));

        let sglang = task("sglang-021f76e4");
        assert_eq!(sglang.reason_to_compile(false), None);
        assert!(sglang.reason_to_compile(true).unwrap().contains("native"));
    }
}
