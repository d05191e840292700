//! The binary's gateway in front of a provider, and a client for it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};

use axum::http::HeaderMap;
use bytes::Bytes;
use reqwest::{Client, Method, RequestBuilder};

use super::{Conversation, Outcome, Provider, RUNTIME};
use crate::Sandbox;
use crate::process::TIMEOUT;

/// Dropping it kills the process.
pub struct Gateway {
    pub process: Child,
    pub client: Caller,
    log: Receiver<String>,
}

/// An HTTP client for one base URL.
#[derive(Clone)]
pub struct Caller {
    pub url: String,
    http: Client,
}

#[derive(Debug)]
pub struct Answered {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Gateway {
    pub fn start(sandbox: &Sandbox, provider: &Provider, arguments: &[&str]) -> Self {
        Self::spawn(
            sandbox
                .command(&[
                    "gateway",
                    "--listen",
                    "127.0.0.1:0",
                    "--upstream",
                    &provider.url,
                ])
                .args(arguments),
        )
    }

    /// Returns when it listens. The command must give every API that it is asked for a loopback upstream.
    pub fn spawn(command: &mut Command) -> Self {
        let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
        let (lines, (sender, log)) = (
            BufReader::new(process.stderr.take().unwrap()).lines(),
            channel(),
        );
        std::thread::spawn(move || {
            lines
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line).ok())
        });
        let mut gateway = Self {
            process,
            client: Caller::new(""),
            log,
        };
        gateway.client.url = gateway
            .log_until("listening on")
            .trim_end()
            .rsplit(' ')
            .next()
            .unwrap()
            .to_owned();
        gateway
    }

    /// The log since the last call, to the end of the first line that has these words.
    #[track_caller]
    pub fn log_until(&self, words: &str) -> String {
        let mut text = String::new();
        while !text.contains(words) {
            let Ok(line) = self.log.recv_timeout(TIMEOUT) else {
                panic!("no {words:?} in the log: {text}")
            };
            text.extend([&line, "\n"]);
        }
        text
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Caller {
    pub fn new(url: &str) -> Self {
        // Plain HTTP needs no root certificates, which are slow to load.
        let http = Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .redirect(reqwest::redirect::Policy::none());
        Self {
            url: url.to_owned(),
            http: http.timeout(TIMEOUT * 2).build().unwrap(),
        }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url))
    }

    pub fn post(&self, path: &str, body: impl Into<Bytes>) -> RequestBuilder {
        self.request(Method::POST, path)
            .header("content-type", "application/json")
            .body(body.into())
    }

    pub fn turn(&self, conversation: &Conversation) -> RequestBuilder {
        self.post(conversation.path(), conversation.body())
    }

    /// Takes a turn, which must end in one whole response of the provider.
    #[track_caller]
    pub fn ask(&self, conversation: &Conversation) -> Outcome {
        Answered::to(self.turn(conversation)).outcome(conversation)
    }
}

impl Answered {
    #[track_caller]
    pub fn to(request: RequestBuilder) -> Self {
        RUNTIME.block_on(Self::receive(request)).unwrap()
    }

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

    #[track_caller]
    pub fn outcome(&self, to: &Conversation) -> Outcome {
        let Some(outcome) = Outcome::read(to.api, to.streamed, self.text()) else {
            panic!("{:?}: {self:?}", to.api)
        };
        outcome
    }
}
