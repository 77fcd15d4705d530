//! All talk with an OpenAI-compatible chat endpoint.

use std::time::Duration;

use reqwest::{Client, StatusCode, Url};
use serde_json::{Value, json};

use crate::foundation::error::{Error, Result, root_cause};
use crate::foundation::retry::{Retryable, with_retries};
use crate::foundation::text::one_line;

const REPLY_TIMEOUT: Duration = Duration::from_secs(600);

/// How many more times a request is sent to an endpoint that is busy.
const BUSY_RETRIES: u32 = 4;

const CHAT_ROUTE: &str = "/chat/completions";

/// One model at one endpoint.
pub struct Endpoint {
    client: Client,
    /// Of the chat route.
    url: Url,
    key: Option<String>,
    pub model: String,
}

/// Why the model gave no reply. Each variant holds words for the user.
#[derive(Debug, thiserror::Error)]
pub enum EndpointError {
    /// This request was refused, and another may not be. It may be too long, for example.
    #[error("{0}")]
    BadRequest(String),
    /// The endpoint has too many requests, or a fault of its own. Either may pass.
    #[error("{0}")]
    Busy(String),
    /// No request can succeed. The address or the key may be wrong, for example.
    #[error("{problem}")]
    Unusable { problem: String, hint: &'static str },
}

impl Retryable for EndpointError {
    fn retries(&self) -> u32 {
        match self {
            Self::Busy(_) => BUSY_RETRIES,
            Self::BadRequest(_) | Self::Unusable { .. } => 0,
        }
    }
}

impl Endpoint {
    /// `base` is a URL such as `https://host/v1`. If it has no path, `/v1` is added.
    pub fn new(base: &str, model: String, key: Option<String>) -> Result<Self> {
        let url = chat_url(base).ok_or_else(|| Error::Usage {
            problem: format!("`{}` is not an http URL", one_line(base, 200)),
            hint: "give one such as http://127.0.0.1:8000/v1".into(),
        })?;
        let client = Client::builder()
            .timeout(REPLY_TIMEOUT)
            .build()
            .map_err(|error| {
                let hint = "install this host's CA certificates, or name them with SSL_CERT_FILE";
                Error::Unlabelled(root_cause(&error)).with_hint(Some(hint))
            })?;
        Ok(Self {
            client,
            url,
            key,
            model,
        })
    }

    /// Asks for a reply at temperature 0 that follows a JSON schema. Not every server or model
    /// takes those two options, so a request that is refused is sent once more without them.
    pub async fn ask(
        &self,
        instructions: &str,
        question: &str,
        schema: Value,
    ) -> Result<String, EndpointError> {
        let plain = json!({
            "model": self.model,
            "messages": [
                {"role": "system", "content": instructions},
                {"role": "user", "content": question},
            ],
        });
        let mut with_options = plain.clone();
        with_options["temperature"] = json!(0);
        with_options["response_format"] = json!({
            "type": "json_schema",
            "json_schema": {"name": "labels", "strict": true, "schema": schema},
        });

        match self.send(&with_options).await {
            Err(EndpointError::BadRequest(problem)) => {
                tracing::info!("{problem}; asking again without a temperature or a schema");
                self.send(&plain).await
            }
            reply => reply,
        }
    }

    async fn send(&self, body: &Value) -> Result<String, EndpointError> {
        with_retries(|| self.send_once(body), log_wait).await
    }

    async fn send_once(&self, body: &Value) -> Result<String, EndpointError> {
        let mut request = self.client.post(self.url.clone()).json(body);
        if let Some(key) = &self.key {
            request = request.bearer_auth(key);
        }
        let response = request.send().await.map_err(unreachable)?;
        let status = response.status();
        let text = response.text().await.map_err(unreachable)?;

        if status == StatusCode::OK
            && let Some(content) = message_content(&text)
        {
            return Ok(content);
        }
        Err(self.refusal(status, &text))
    }

    /// The error for a response that holds no reply.
    fn refusal(&self, status: StatusCode, body: &str) -> EndpointError {
        let shown = one_line(&self.hide_key(body), 300);
        let problem = format!("the endpoint answers {}: {shown}", status.as_u16());

        match status {
            StatusCode::OK
            | StatusCode::BAD_REQUEST
            | StatusCode::PAYLOAD_TOO_LARGE
            | StatusCode::UNPROCESSABLE_ENTITY => EndpointError::BadRequest(problem),
            StatusCode::TOO_MANY_REQUESTS => EndpointError::Busy(problem),
            _ if status.is_server_error() => EndpointError::Busy(problem),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => EndpointError::Unusable {
                problem,
                hint: "set OPENAI_API_KEY to a key that this endpoint accepts",
            },
            _ => EndpointError::Unusable {
                problem,
                hint: "correct --model, or the path in --endpoint, which usually ends in /v1",
            },
        }
    }

    /// Some servers quote the key that they refuse.
    fn hide_key(&self, text: &str) -> String {
        match &self.key {
            Some(key) if !key.is_empty() => text.replace(key, "[key]"),
            _ => text.into(),
        }
    }
}

/// The URL of the chat route, which `base` may end in already.
fn chat_url(base: &str) -> Option<Url> {
    let mut url = Url::parse(base).ok()?;
    if !url.scheme().starts_with("http") {
        return None;
    }

    let path = url.path().trim_end_matches('/');
    let prefix = match path.trim_end_matches(CHAT_ROUTE) {
        "" => "/v1",
        prefix => prefix,
    };
    url.set_path(&format!("{prefix}{CHAT_ROUTE}"));
    Some(url)
}

/// What the model said, out of a response's body.
fn message_content(body: &str) -> Option<String> {
    let response: Value = serde_json::from_str(body).ok()?;
    let content = response.pointer("/choices/0/message/content")?;
    content.as_str().map(String::from)
}

fn unreachable(error: reqwest::Error) -> EndpointError {
    let cause = root_cause(&error);
    EndpointError::Unusable {
        problem: format!("the endpoint cannot be reached: {cause}"),
        hint: "start the model's server, or correct the host and port in --endpoint",
    }
}

fn log_wait(error: &EndpointError, wait: Duration) {
    tracing::info!("{error}; trying again in {} s", wait.as_secs());
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Read, Write};
    use std::net::{TcpListener, TcpStream};
    use std::thread::{self, JoinHandle};

    use super::*;

    const REPLY: &str = r#"{"choices": [{"message": {"content": "yes"}}]}"#;

    /// An endpoint that gives these responses in turn. Its thread returns the requests' bodies.
    fn serve(responses: Vec<(u16, &'static str)>) -> (Endpoint, JoinHandle<Vec<Value>>) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let base = format!("http://{}", listener.local_addr().unwrap());
        let server = thread::spawn(move || {
            let mut requests = Vec::new();
            for (status, body) in responses {
                let (mut stream, _) = listener.accept().unwrap();
                requests.push(read_body(&stream));
                write!(stream, "HTTP/1.0 {status} Status\r\n\r\n{body}").unwrap();
            }
            requests
        });
        let endpoint = Endpoint::new(&base, "m".into(), Some("s3cr3t".into())).unwrap();
        (endpoint, server)
    }

    fn read_body(stream: &TcpStream) -> Value {
        let mut reader = BufReader::new(stream);
        for header in reader.by_ref().lines() {
            if header.unwrap().is_empty() {
                break;
            }
        }
        let mut values = serde_json::Deserializer::from_reader(reader).into_iter();
        values.next().unwrap().unwrap()
    }

    #[tokio::test]
    async fn a_busy_endpoint_is_asked_again_and_refused_options_are_dropped() {
        let (endpoint, server) = serve(vec![(503, ""), (400, ""), (200, REPLY)]);
        assert_eq!(endpoint.ask("", "", json!({})).await.unwrap(), "yes");

        let requests = server.join().unwrap();
        assert_eq!(requests[0]["temperature"], 0);
        assert_eq!(requests[1], requests[0]);
        assert_eq!(requests[2].get("temperature"), None);
        assert_eq!(requests[2].get("response_format"), None);
    }

    #[tokio::test]
    async fn a_refused_key_is_neither_tried_again_nor_shown() {
        let (endpoint, _server) = serve(vec![(401, "s3cr3t is wrong")]);
        let error = endpoint.ask("", "", json!({})).await.unwrap_err();
        assert_eq!(
            error.to_string(),
            "the endpoint answers 401: [key] is wrong"
        );
    }

    #[test]
    fn the_chat_route_is_added_to_any_form_of_base_url() {
        for (base, expected) in [
            ("http://host", "http://host/v1/chat/completions"),
            ("https://host/v1/", "https://host/v1/chat/completions"),
            (
                "http://host/a/chat/completions",
                "http://host/a/chat/completions",
            ),
        ] {
            assert_eq!(chat_url(base).unwrap().as_str(), expected);
        }
        assert_eq!(chat_url("localhost:8000"), None);
    }
}
