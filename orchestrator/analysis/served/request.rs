//! Reads a request for text, in OpenAI's form or in SGLang's own.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Both engines take a lower temperature than this to mean greedy decoding.
const GREEDY_TEMPERATURE: f64 = 1e-5;

/// A request for one completion of one prompt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub route: String,
    pub body: Value,
}

impl Request {
    /// `None` if it asks for anything else, such as an embedding or several completions.
    pub fn read(route: &str, body: &[u8]) -> Option<Self> {
        let request = Self {
            route: route.into(),
            body: serde_json::from_slice(body).ok()?,
        };
        let path = route.split('?').next().unwrap_or(route);
        let is_for_text = path.ends_with("/completions") || request.is_native();
        let completions = request.option("n").as_u64().unwrap_or(1);
        (is_for_text && request.has_one_prompt() && completions == 1).then_some(request)
    }

    /// Whether it has SGLang's own form, whose reply repeats the whole text in every event.
    pub fn is_native(&self) -> bool {
        self.body["sampling_params"].is_object()
    }

    pub fn is_streamed(&self) -> bool {
        self.body["stream"] == true
    }

    pub fn is_greedy(&self) -> bool {
        let temperature = self.option("temperature").as_f64();
        let takes_best = temperature.is_some_and(|temperature| temperature < GREEDY_TEMPERATURE)
            || *self.option("top_k") == 1;
        takes_best && *self.option("use_beam_search") != true
    }

    /// Whether the reply must have all the tokens that were asked for.
    pub fn has_fixed_length(&self) -> bool {
        *self.option("ignore_eos") == true && !self.has_stop_words()
    }

    pub fn has_stop_words(&self) -> bool {
        ["stop", "stop_token_ids"]
            .iter()
            .any(|key| match self.option(key) {
                Value::Null => false,
                Value::Array(words) => !words.is_empty(),
                _ => true,
            })
    }

    /// The most tokens that the reply may have.
    pub fn most_tokens(&self) -> Option<u64> {
        ["max_completion_tokens", "max_tokens", "max_new_tokens"]
            .iter()
            .find_map(|key| self.option(key).as_u64())
    }

    /// In bytes of JSON, which is enough to tell long prompts from short ones.
    pub fn size(&self) -> usize {
        self.body.to_string().len()
    }

    fn has_one_prompt(&self) -> bool {
        if self.body["messages"].is_array() {
            return true;
        }
        ["prompt", "text", "input_ids"]
            .iter()
            .any(|key| match &self.body[key] {
                Value::String(_) => true,
                Value::Array(tokens) => tokens.iter().all(Value::is_u64),
                _ => false,
            })
    }

    fn option(&self, key: &str) -> &Value {
        if self.is_native() {
            &self.body["sampling_params"][key]
        } else {
            &self.body[key]
        }
    }
}
