//! All talk with an OpenAI-compatible chat endpoint.

use std::time::Duration;

use reqwest::{Client, StatusCode};
use serde_json::{Value, json};

use crate::foundation::error::{Error, Result, root_cause};
use crate::foundation::text::one_line;

const REPLY_TIMEOUT: Duration = Duration::from_secs(600);
const RETRIES: u32 = 4;

pub struct Endpoint {
    client: Client,
    url: reqwest::Url,
    key: Option<String>,
    pub model: String,
}

pub enum Trouble {
    ThisRequest(String),
    EveryRequest(String),
}

impl Endpoint {
    /// `base` is as in `https://host/v1`. A bare host gets the `/v1`.
    pub fn new(base: &str, model: String, key: Option<String>) -> Result<Self> {
        let not_url = || Error::Usage {
            problem: format!("`{}` is not an http URL", one_line(base, 200)),
            hint: "give one such as http://127.0.0.1:8000/v1".into(),
        };
        let mut url = reqwest::Url::parse(base)
            .ok()
            .filter(|url| url.scheme().starts_with("http"))
            .ok_or_else(not_url)?;
        let path = url
            .path()
            .trim_end_matches('/')
            .trim_end_matches("/chat/completions");
        url.set_path(&format!(
            "{}/chat/completions",
            if path.is_empty() { "/v1" } else { path }
        ));
        let client = Client::builder()
            .timeout(REPLY_TIMEOUT)
            .build()
            .map_err(|error| Error::Unlabelled(root_cause(&error)))?;
        Ok(Self {
            client,
            url,
            key,
            model,
        })
    }

    /// Asks for a greedy reply in the schema's shape. Not every server or model takes those options, so then without.
    pub async fn ask(
        &self,
        instructions: &str,
        question: &str,
        schema: Value,
    ) -> Result<String, Trouble> {
        let messages = json!([{"role": "system", "content": instructions}, {"role": "user", "content": question}]);
        let format = json!({"type": "json_schema", "json_schema": {"name": "labels", "strict": true, "schema": schema}});
        match self
            .send(&json!({"model": self.model, "messages": messages, "temperature": 0, "response_format": format}))
            .await
        {
            Err(Trouble::ThisRequest(_)) => self.send(&json!({"model": self.model, "messages": messages})).await,
            reply => reply,
        }
    }

    async fn send(&self, body: &Value) -> Result<String, Trouble> {
        let unreachable = |error| {
            Trouble::EveryRequest(format!(
                "the endpoint cannot be reached: {}",
                root_cause(&error)
            ))
        };
        let mut attempt = 0;
        loop {
            let request = self
                .key
                .iter()
                .fold(self.client.post(self.url.clone()), |request, key| {
                    request.bearer_auth(key)
                });
            let response = request.json(body).send().await.map_err(unreachable)?;
            let (status, text) = (
                response.status(),
                response.text().await.map_err(unreachable)?,
            );
            let reply: Value = serde_json::from_str(&text).unwrap_or_default();
            let shown = self
                .key
                .iter()
                .filter(|key| !key.is_empty())
                .fold(text, |text, key| text.replace(key, "[key]"));
            let refusal = format!(
                "the endpoint answers {}: {}",
                status.as_u16(),
                one_line(&shown, 300)
            );
            match (
                status,
                reply
                    .pointer("/choices/0/message/content")
                    .and_then(Value::as_str),
            ) {
                (StatusCode::OK, Some(content)) => return Ok(content.into()),
                _ if (status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error())
                    && attempt < RETRIES =>
                {
                    tokio::time::sleep(Duration::from_secs(1 << attempt)).await;
                }
                (
                    StatusCode::OK
                    | StatusCode::BAD_REQUEST
                    | StatusCode::PAYLOAD_TOO_LARGE
                    | StatusCode::UNPROCESSABLE_ENTITY,
                    _,
                ) => {
                    return Err(Trouble::ThisRequest(refusal));
                }
                _ => return Err(Trouble::EveryRequest(refusal)),
            }
            attempt += 1;
        }
    }
}
