//! How an engine is installed on its pins, with a tiny stand-in for vLLM's tree and for its wheel.

use std::process::Command;

use crate::support::*;

/// Its "compiler" writes the file that a wheel would bring.
const SETUP: &str = "\
import sys
if sys.argv[1] == 'build_ext':
    open('vllm/kernel.so', 'w').write('compiled')
";
const INIT: &str = "\
import pinned, pyairports.airports
def main():
    kernel = open(__path__[0] + '/kernel.so').read()
    print('kernel', kernel)
    exec(open('bench/latency.py').read())
";
const MAKE_WHEEL: &str = "\
import sys, zipfile
with zipfile.ZipFile(sys.argv[1], 'w') as wheel:
    wheel.writestr('vllm/__init__.py', sys.argv[2])
    wheel.writestr('vllm/kernel.so', 'downloaded')
    info = 'vllm-0.6.7.dist-info/'
    wheel.writestr(info + 'METADATA', 'Metadata-Version: 2.1\\nName: vllm\\nVersion: 0.6.7\\n')
    wheel.writestr(info + 'WHEEL', 'Wheel-Version: 1.0\\nRoot-Is-Purelib: false\\nTag: py3-none-any\\n')
    wheel.writestr(info + 'entry_points.txt', '[console_scripts]\\nvllm = vllm:main\\n')
    wheel.writestr(info + 'RECORD', '')
";
/// As with vLLM's own, the version in the name is not the one inside.
const WHEEL: &str = "vllm-1.0.0.dev-py3-none-any.whl";

struct Engine {
    project: Project,
    index: Helper,
}

impl Engine {
    fn new(command: &str) -> Option<Self> {
        if !has("uv", &["--version"]) {
            return None;
        }
        let workload = LATENCY.replace("python3 bench/latency.py", command);
        let python = host_python_version();
        let keys = format!("requirements = 'pins.txt'\npython = '{python}'\nisolate = true\n");
        let project = Project::new(&format!("{workload}{keys}[check]\ncommand = 'true'\n"));
        let index = Helper::python("package_index.py", &project.path("index"));
        write(&project.path("pins.txt"), "pinned==1.0\n");

        let wheel = format!("http://127.0.0.1:{}/{WHEEL}", index.greeting);
        let image = format!("[image]\nargs = {{ WHEEL = '{wheel}' }}\n");
        project
            .add_files(&[("vllm/__init__.py", INIT), ("setup.py", SETUP)])
            .edit_task(
                "engine_module = 'engine'\n[env]\nPYTHONPATH = '.'\n",
                &format!("profile = 'vllm'\n{image}"),
            )
            .set_patches(&[project.steps(10)]);
        Some(Self { project, index })
    }

    fn publish_wheel(&self, init: &str) {
        let mut python = Command::new("python3");
        python.args(["-c", MAKE_WHEEL]);
        python.arg(self.project.path("index").join(WHEEL)).arg(init);
        Ran::from(&mut python).exits(0);
    }

    fn run(&self) -> Ran {
        let index = format!("http://127.0.0.1:{}/simple", self.index.greeting);
        let mut run = self.project.run_command();
        run.env("UV_CACHE_DIR", self.project.path("uv"));
        Ran::from(run.env("UV_DEFAULT_INDEX", index).arg("--remeasure"))
    }

    fn log_of_sample(&self) -> String {
        self.project.evalk(&["logs", "--sample", "0"]).stdout
    }
}

#[test]
fn the_commits_wheel_gives_the_tree_its_kernels_and_its_command_and_is_kept() {
    let Some(mut engine) = Engine::new("vllm") else {
        return;
    };
    engine.publish_wheel(INIT);
    engine.run().exits(0);
    assert_eq!(outcomes(&engine.project.rows()), ["pass reaches_human"]);
    assert!(engine.log_of_sample().contains("kernel downloaded"));

    engine.index.stop();
    engine.run().exits(0);
}

#[test]
fn another_commits_wheel_is_refused() {
    let Some(engine) = Engine::new("vllm") else {
        return;
    };
    engine.publish_wheel("another = 'commit'");
    let stderr = engine.run().exits(1).stderr;
    assert!(
        stderr.contains("the wheel is not of this commit"),
        "{stderr}"
    );
}

#[test]
fn a_native_patch_has_the_engine_compiled_and_that_is_said_beforehand() {
    let command = "python -c \"import vllm; vllm.main()\"";
    let Some(engine) = Engine::new(command) else {
        return;
    };
    engine.publish_wheel(INIT);
    let project = &engine.project;
    let native = "open('vllm/kernel.so', 'a').write(' again')";
    project.set_patches(&[project.append("setup.py", native)]);

    let stderr = engine.run().exits(0).stderr;
    assert!(
        stderr.contains("compiled from source, since an arm changes native"),
        "{stderr}"
    );
    assert!(engine.log_of_sample().contains("kernel compiled again"));
}

#[test]
fn only_a_wheel_that_is_not_there_leads_to_a_compile() {
    let command = "python -c \"import vllm; vllm.main()\"";
    let Some(mut engine) = Engine::new(command) else {
        return;
    };
    engine.run().exits(0);
    assert!(engine.log_of_sample().contains("kernel compiled"));

    engine.index.stop();
    let stderr = engine.run().exits(1).stderr;
    assert!(
        stderr.contains("error: cannot download http://127.0.0.1"),
        "{stderr}"
    );
}
