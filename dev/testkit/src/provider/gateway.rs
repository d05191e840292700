//! Runs the binary's gateway in front of a provider, and calls it over HTTP.

use std::io::{BufRead, BufReader};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Instant;

use axum::http::HeaderMap;
use bytes::Bytes;
use reqwest::{Client, Method, RequestBuilder};

use super::{Conversation, Outcome, Provider, RUNTIME};
use crate::Sandbox;
use crate::process::{self, TIMEOUT};
use crate::wait::MAX_WAIT;

/// A running gateway. Dropping this value kills the process.
pub struct Gateway {
    pub process: Child,
    pub client: Caller,
    log: Receiver<String>,
}

/// An HTTP client for one base URL. Its requests fail after [`MAX_WAIT`].
#[derive(Clone)]
pub struct Caller {
    pub url: String,
    http: Client,
}

/// An HTTP response that has been read to its end.
#[derive(Debug)]
pub struct Answered {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Gateway {
    /// Starts a gateway on a free port, with `provider` as its upstream.
    #[track_caller]
    pub fn start(sandbox: &Sandbox, provider: &Provider, arguments: &[&str]) -> Self {
        let mut command = sandbox.command(&["gateway", "--listen", "127.0.0.1:0"]);
        command.args(["--upstream", &provider.url]).args(arguments);
        Self::spawn(&mut command)
    }

    /// Starts a gateway, and returns once it is listening. The command must set a loopback upstream for every API that
    /// the test calls, so that no request reaches a real provider.
    #[track_caller]
    pub fn spawn(command: &mut Command) -> Self {
        let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
        let stderr = process.stderr.take().unwrap();
        let (sender, log) = channel();
        std::thread::spawn(move || forward_lines(stderr, &sender));

        // The value is built before the wait, so that a panic during the wait kills the process.
        let mut gateway = Self {
            process,
            client: Caller::new(""),
            log,
        };
        let log = gateway.log_until("listening on");
        let url = log.trim_end().rsplit(' ').next().unwrap();
        gateway.client.url = url.to_owned();
        gateway
    }

    /// Returns the log since the previous call, up to and including the first line that contains `words`.
    #[track_caller]
    pub fn log_until(&self, words: &str) -> String {
        let deadline = Instant::now() + TIMEOUT;
        let mut text = String::new();
        while !text.contains(words) {
            let remaining = deadline.saturating_duration_since(Instant::now());
            let Ok(line) = self.log.recv_timeout(remaining) else {
                panic!("no {words:?} in the log within {TIMEOUT:?}: {text}")
            };
            text.push_str(&line);
            text.push('\n');
        }
        text
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        process::kill(&mut self.process);
    }
}

fn forward_lines(stderr: ChildStderr, sender: &Sender<String>) {
    for line in BufReader::new(stderr).lines() {
        let Ok(line) = line else { return };
        if sender.send(line).is_err() {
            return;
        }
    }
}

impl Caller {
    pub fn new(url: &str) -> Self {
        let http = Client::builder()
            .no_proxy()
            // Plain HTTP needs no root certificates, which are slow to load.
            .tls_certs_only([])
            .redirect(reqwest::redirect::Policy::none())
            .timeout(MAX_WAIT)
            .build()
            .unwrap();
        Self {
            url: url.to_owned(),
            http,
        }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url))
    }

    /// Builds a POST request with a JSON body.
    pub fn post(&self, path: &str, body: impl Into<Bytes>) -> RequestBuilder {
        self.request(Method::POST, path)
            .header("content-type", "application/json")
            .body(body.into())
    }

    /// Builds the request that asks the model for the conversation's next turn.
    pub fn turn(&self, conversation: &Conversation) -> RequestBuilder {
        self.post(conversation.path(), conversation.body())
    }

    /// Sends the conversation, and asserts that the answer is one whole response of the provider.
    #[track_caller]
    pub fn ask(&self, conversation: &Conversation) -> Outcome {
        Answered::to(self.turn(conversation)).outcome(conversation)
    }
}

impl Answered {
    /// Sends a request and blocks until the whole response has arrived.
    #[track_caller]
    pub fn to(request: RequestBuilder) -> Self {
        RUNTIME.block_on(Self::receive(request)).unwrap()
    }

    /// Sends a request and reads the whole response.
    pub async fn receive(request: RequestBuilder) -> reqwest::Result<Self> {
        let response = request.send().await?;
        Ok(Self {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            body: response.bytes().await?,
        })
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    /// Asserts that the body is one whole response of the provider to `conversation`, and returns its outcome.
    #[track_caller]
    pub fn outcome(&self, conversation: &Conversation) -> Outcome {
        match Outcome::read(conversation.api, conversation.streamed, self.text()) {
            Some(outcome) => outcome,
            None => panic!("{:?}: {self:?}", conversation.api),
        }
    }
}
