//! Says how an arm was served, from its task's server command and the run's hardware.

use crate::foundation::command_line::CommandLine;
use crate::input::task::Task;
use crate::results::study::Setting;
use crate::storage::StoredRun;

/// The engines that are known by their name in a server's command.
const ENGINES: [&str; 2] = ["sglang", "vllm"];

pub fn describe(arm: &str, run: &StoredRun) -> Setting {
    let task = &run.task;
    let hardware = &run.hardware;
    let server_command = task.server.as_ref().map_or("", |server| &server.command);
    let options = CommandLine::new(server_command);

    // vLLM and SGLang each have their own name for it.
    let context_window = options
        .value("--max-model-len")
        .or(options.value("--context-length"));

    Setting {
        name: arm.into(),
        software: software(task, server_command),
        model: task.llm_model(),
        gpu: hardware.gpus.first().cloned(),
        gpu_count: Some(hardware.gpus.len() as u32),
        driver: hardware.driver.clone(),
        precision: options.value("--dtype").map(String::from),
        quantization: options.value("--quantization").map(String::from),
        context_window: context_window.and_then(|length| length.parse().ok()),
    }
}

/// The task's profile, or else an engine that the command names, or else the engine's module.
fn software(task: &Task, server_command: &str) -> Option<String> {
    if let Some(profile) = &task.profile {
        return Some(profile.clone());
    }
    for engine in ENGINES {
        if server_command.contains(engine) {
            return Some(engine.into());
        }
    }
    task.engine_module.clone()
}
