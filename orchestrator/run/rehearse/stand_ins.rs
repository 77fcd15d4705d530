//! What takes the place of the GPU and the server, and of models and data that cannot be fetched.

use std::path::PathBuf;

use crate::foundation::digest;
use crate::foundation::event::Listener;
use crate::foundation::home::Home;
use crate::foundation::outcome::Failure;
use crate::host::executor::ImageId;
use crate::input::assets::{self, Assets};
use crate::input::hub::{Model, Wanted};
use crate::input::task::{Build, PathSet, SHAREGPT_FILE, Task};
use crate::run::evaluate::ArmRecipe;
use crate::run::launch::Override;
use crate::trees::patch::{Changes, File, MODE_FILE};

/// Beside the tree.
pub const FOLDER: &str = "rehearsal";
const FILES: [(&str, &str); 7] = [
    ("assets.py", include_str!("assets.py")),
    ("gpu.c", include_str!("gpu.c")),
    ("gpu.sh", include_str!("gpu.sh")),
    ("gpu/sitecustomize.py", include_str!("sitecustomize.py")),
    ("import_engine.py", include_str!("import_engine.py")),
    ("models.json", include_str!("models.json")),
    ("server.py", include_str!("server.py")),
];
/// `assets.py` gives each model this revision.
const REVISION: &str = "0000000000000000000000000000000000000000";
const BUILD_LIMIT_S: u32 = 600;

pub struct StandIns<'t> {
    task: &'t Task,
    /// The real models. There are none if any has a stand-in.
    pub assets: Assets,
    /// Why the models cannot be had.
    why_no_models: Option<String>,
    why_no_sharegpt: Option<String>,
}

impl<'t> StandIns<'t> {
    /// Fetches the models without their weights, and the data. Only an engine's have stand-ins.
    pub async fn for_task(
        task: &'t Task,
        home: &Home,
        listener: &dyn Listener,
    ) -> Result<Self, Failure> {
        let mut stand_ins = Self {
            task,
            assets: Assets::default(),
            why_no_models: None,
            why_no_sharegpt: None,
        };

        // A task with no GPU runs to its end, and so needs the weights too.
        let wanted = match task.gpus {
            0 => assets::wanted(task),
            _ => Wanted::AllButWeights,
        };
        match assets::fetch_models(task, wanted, home, listener).await {
            Ok(assets) => stand_ins.assets = assets,
            Err(failure) if task.profile.is_some() => stand_ins.why_no_models = Some(failure.error),
            Err(failure) => return Err(failure),
        }

        for data in &task.data {
            match assets::fetch_data_file(data, home, listener).await {
                Ok(()) => {}
                Err(failure) if data.file == SHAREGPT_FILE && task.data.len() == 1 => {
                    stand_ins.why_no_sharegpt = Some(failure.error);
                }
                Err(failure) => return Err(failure),
            }
        }
        Ok(stand_ins)
    }

    /// How to add the stand-ins to an image.
    pub fn recipe(&self, from: &ImageId) -> ArmRecipe {
        let mut changes = Changes::new();
        for (name, text) in FILES {
            let file = File {
                mode: MODE_FILE,
                contents: text.into(),
            };
            changes.insert(format!("../{FOLDER}/{name}").into(), Some(file));
        }
        let build = Build {
            command: self.commands().join(" && "),
            inputs: PathSet::default(),
            unsupported: PathSet::default(),
            timeout_s: BUILD_LIMIT_S,
        };
        ArmRecipe {
            key: digest::key(&(from, FILES, &build.command)),
            changes,
            build: Some(build),
        }
    }

    fn commands(&self) -> Vec<String> {
        let make = format!("{} ../{FOLDER}/assets.py", self.task.interpreter());
        let mut commands = vec![":".to_owned()];
        if self.task.gpus > 0 {
            commands.push(format!("sh ../{FOLDER}/gpu.sh {}", self.task.gpus));
        }
        if self.why_no_models.is_some() {
            for id in &self.task.models {
                let id = shlex::try_quote(id).expect("ids are checked when a task is loaded");
                commands.push(format!("{make} model {id}"));
            }
        }
        if self.why_no_sharegpt.is_some() {
            commands.push(format!("{make} sharegpt {SHAREGPT_FILE}"));
        }
        commands
    }

    /// The variables that lead a command to the stand-ins.
    pub fn overrides(&self) -> Vec<Override> {
        let mut overrides = Vec::new();
        if self.task.gpus > 0 {
            for name in ["PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "LIBRARY_PATH"] {
                overrides.push(Override::Prepend(name, in_folder("gpu")));
            }
            overrides.push(Override::Folder("TRITON_LIBCUDA_PATH", in_folder("gpu")));
            let indexes: Vec<_> = (0..self.task.gpus).map(|index| index.to_string()).collect();
            overrides.push(Override::Text("CUDA_VISIBLE_DEVICES", indexes.join(",")));
        }
        if self.why_no_models.is_some() {
            let model = Model::at(&in_folder("hub"), &self.task.models[0], REVISION);
            overrides.push(Override::Folder("EVALK_MODEL", model.snapshot()));
            overrides.push(Override::Folder("HF_HUB_CACHE", in_folder("hub")));
            overrides.push(Override::Folder("HUGGINGFACE_HUB_CACHE", in_folder("hub")));
        }
        if self.why_no_sharegpt.is_some() {
            overrides.push(Override::Folder("EVALK_DATA", in_folder("data")));
        }
        overrides
    }

    pub fn note_on_gpu(&self) -> Option<String> {
        (self.task.gpus > 0).then(|| "the GPU".into())
    }

    pub fn note_on_models(&self) -> Option<String> {
        let why = self.why_no_models.as_ref()?;
        Some(format!("the model's configuration and tokenizer ({why})"))
    }

    pub fn note_on_data(&self) -> Option<String> {
        let why = self.why_no_sharegpt.as_ref()?;
        Some(format!("ShareGPT ({why})"))
    }
}

/// From the root of a sandbox.
fn in_folder(name: &str) -> PathBuf {
    [FOLDER, name].iter().collect()
}
