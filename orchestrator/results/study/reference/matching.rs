//! Says whether a reference row is about the same model, GPU and engine as an arm.
//!
//! People write these names in many ways, so they are compared word by word.

use std::sync::LazyLock;

use regex::Regex;

use super::Reference;
use crate::results::study::Setting;

/// A row may name the GPU's maker where an arm does not.
const GPU_MAKERS: [&str; 3] = ["nvidia", "amd", "intel"];

/// A run of letters, or a number with its dots. So `Qwen2.5` and `Qwen-2.5` have the same words,
/// and `Llama-3` and `Llama-3.1` do not.
static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[a-z]+|[0-9]+(?:\.[0-9]+)*").unwrap());

impl Reference {
    /// Whether the arm has the row's model, GPU and engine, and its size if the row gives one. If
    /// either leaves the model, the GPU or the engine unnamed, they do not match.
    pub fn matches(&self, arm: &Setting) -> bool {
        let model = self.words_in("Model");
        let size = self.words_in("Size");
        let engine = self.words_in("Serving_Engine");
        let gpu: Vec<String> = self
            .words_in("GPU_Type")
            .into_iter()
            .skip_while(|word| GPU_MAKERS.contains(&word.as_str()))
            .collect();

        has_phrase(&arm.model, &model)
            && (size.is_empty() || has_phrase(&arm.model, &size))
            && has_phrase(&arm.gpu, &gpu)
            && has_phrase(&arm.software, &engine)
    }

    /// The words of a cell, up to any aside in brackets, as in `vLLM (v1)`.
    fn words_in(&self, column: &str) -> Vec<String> {
        let cell = self.0[column].as_str().unwrap_or_default();
        match cell.split_once('(') {
            Some((before, _aside)) => words(before),
            None => words(cell),
        }
    }
}

/// Whether the name has these words, one after another.
fn has_phrase(name: &Option<String>, phrase: &[String]) -> bool {
    let Some(name) = name else {
        return false;
    };
    !phrase.is_empty() && words(name).windows(phrase.len()).any(|part| part == phrase)
}

fn words(text: &str) -> Vec<String> {
    WORD.find_iter(&text.to_lowercase())
        .map(|word| word.as_str().to_owned())
        .collect()
}
