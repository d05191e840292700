//! The provider's loopback server.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::net::TcpListener;
use std::sync::{Arc, Condvar, Mutex};

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::HeaderMap;
use axum::response::Response;
use axum::serve::ListenerExt;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::strict::{History, Prefixes};
use super::{Api, LATE_POISON, Outcome, POISON, RUNTIME, Received};
use crate::process::TIMEOUT;

/// It refuses a request that holds [`POISON`] or [`LATE_POISON`], rejects a changed prefix and unpaired calls and
/// results with a 400, and otherwise answers [`Outcome::clean`].
pub struct Provider {
    pub url: String,
    state: Arc<Shared>,
    server: tokio::task::JoinHandle<()>,
}

/// One request as it arrived.
#[derive(Clone, Debug)]
pub struct Seen {
    pub method: String,
    pub uri: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub results: Vec<Received>,
}

/// A response that a test spells out.
#[derive(Clone)]
pub struct Reply {
    status: u16,
    headers: Vec<(&'static str, String)>,
    pieces: Vec<Piece>,
}

#[derive(Clone)]
enum Piece {
    Bytes(Bytes),
    Wait(Gate),
}

/// Stops responses part of the way, until a test opens it.
#[derive(Clone, Default)]
pub struct Gate {
    open: watch::Sender<bool>,
    waiting: Arc<(Mutex<usize>, Condvar)>,
}

#[derive(Default)]
struct Shared {
    seen: Mutex<Vec<Seen>>,
    script: Mutex<VecDeque<Reply>>,
    prefixes: Mutex<Prefixes>,
    always: Mutex<Option<Reply>>,
}

impl Provider {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        rustix::net::listen(&listener, 4096).unwrap();
        listener.set_nonblocking(true).unwrap();
        let (url, state) = (
            format!("http://{}", listener.local_addr().unwrap()),
            Arc::<Shared>::default(),
        );
        let service = axum::Router::new()
            .fallback(answer)
            .with_state(state.clone());
        let server = RUNTIME.spawn(async {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            axum::serve(
                listener.tap_io(|connection| connection.set_nodelay(true).unwrap()),
                service,
            )
            .await
            .unwrap();
        });
        Self { url, state, server }
    }

    /// Answers the next request with this, whatever it holds.
    pub fn next(&self, reply: Reply) {
        self.state.script.lock().unwrap().push_back(reply);
    }

    /// From now on only takes in each body and gives this reply, so that a benchmark's floor is the transport alone.
    pub fn always(&self, reply: Reply) {
        *self.state.always.lock().unwrap() = Some(reply);
    }

    /// The requests since the last call.
    pub fn take(&self) -> Vec<Seen> {
        std::mem::take(&mut self.state.seen.lock().unwrap())
    }

    /// Lets every prefix change once, as after an operator's edit.
    pub fn forget_prefixes(&self) {
        *self.state.prefixes.lock().unwrap() = Prefixes::default();
    }
}

impl Drop for Provider {
    fn drop(&mut self) {
        self.server.abort();
    }
}

impl Seen {
    pub fn texts(&self) -> Vec<&str> {
        self.results.iter().map(|result| &*result.text).collect()
    }
}

async fn answer(State(state): State<Arc<Shared>>, request: Request) -> Response {
    let (request, body) = request.into_parts();
    let always = state.always.lock().unwrap().clone();
    if let Some(reply) = always {
        body.into_data_stream().count().await;
        return reply.respond();
    }
    let body = axum::body::to_bytes(body, usize::MAX)
        .await
        .unwrap_or_default();
    let (uri, text) = (request.uri.to_string(), String::from_utf8_lossy(&body));
    let read = Api::at(&uri)
        .ok_or_else(|| "no such path".to_owned())
        .and_then(|api| {
            let json: Value = serde_json::from_str(&text).map_err(|error| error.to_string())?;
            Ok((
                api,
                json["stream"] == true || uri.contains(":streamGenerate"),
                History::read(api, &json)?,
            ))
        });
    let results = read
        .as_ref()
        .map(|(_, _, history)| history.results.clone())
        .unwrap_or_default();
    let seen = Seen {
        method: request.method.to_string(),
        uri,
        headers: request.headers,
        body: body.clone(),
        results,
    };
    let counts = ["count_tokens", "input_tokens", "countTokens", "/compact"]
        .iter()
        .any(|word| seen.uri.contains(word));
    state.seen.lock().unwrap().push(seen);
    if let Some(reply) = state.script.lock().unwrap().pop_front() {
        return reply.respond();
    }
    let judged = read.and_then(|(api, streamed, history)| {
        let mut prefixes = state.prefixes.lock().unwrap();
        prefixes.check(&history)?;
        let outcome = match () {
            () if counts => return Ok(Reply::json(200, &json!({"input_tokens": body.len() / 4}))),
            () if text.contains(POISON) => Outcome::refusal(),
            () if text.contains(LATE_POISON) => Outcome::late_refusal(),
            () => {
                prefixes.answered(&history);
                Outcome::clean()
            }
        };
        Ok(Reply::of(api, streamed, &outcome))
    });
    let rejection = |message| {
        Reply::json(
            400,
            &json!({"error": {"type": "invalid_request_error", "message": message}}),
        )
    };
    judged.unwrap_or_else(rejection).respond()
}

impl Reply {
    pub fn new(status: u16) -> Self {
        Self {
            status,
            headers: Vec::new(),
            pieces: Vec::new(),
        }
    }

    pub fn json(status: u16, body: &Value) -> Self {
        let body = body.to_string();
        Self::new(status)
            .header("content-type", "application/json")
            .header("content-length", body.len())
            .then(body)
    }

    /// A stream with no events yet.
    pub fn stream() -> Self {
        Self::new(200).header("content-type", "text/event-stream")
    }

    pub fn of(api: Api, streamed: bool, outcome: &Outcome) -> Self {
        if streamed {
            Self::stream().then(outcome.events(api).joined())
        } else {
            Self::json(200, &outcome.document(api))
        }
    }

    #[must_use]
    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }

    #[must_use]
    pub fn then(mut self, bytes: impl Into<Bytes>) -> Self {
        self.pieces.push(Piece::Bytes(bytes.into()));
        self
    }

    #[must_use]
    pub fn wait(mut self, gate: &Gate) -> Self {
        self.pieces.push(Piece::Wait(gate.clone()));
        self
    }

    fn respond(self) -> Response {
        let head = self
            .headers
            .into_iter()
            .fold(Response::builder(), |head, (name, value)| {
                head.header(name, value)
            });
        let body = stream::iter(self.pieces).filter_map(|piece| async {
            match piece {
                Piece::Bytes(bytes) => Some(Ok::<_, Infallible>(bytes)),
                Piece::Wait(gate) => gate.pass().await,
            }
        });
        head.status(self.status)
            .body(Body::from_stream(body))
            .unwrap()
    }
}

impl Gate {
    pub fn open(&self) {
        self.open.send_replace(true);
    }

    /// Returns when exactly this many responses wait here. One that its client has cancelled no longer does.
    #[track_caller]
    pub fn until_waiting(&self, responses: usize) {
        let (count, changed) = &*self.waiting;
        let count = *changed
            .wait_timeout_while(count.lock().unwrap(), TIMEOUT, |count| *count != responses)
            .unwrap()
            .0;
        assert_eq!(count, responses, "responses at the gate");
    }

    async fn pass<T>(self) -> Option<T> {
        struct Waiting(Gate);
        impl Drop for Waiting {
            fn drop(&mut self) {
                self.0.count(-1);
            }
        }
        self.count(1);
        let waiting = Waiting(self);
        waiting
            .0
            .open
            .subscribe()
            .wait_for(|&open| open)
            .await
            .unwrap();
        None
    }

    fn count(&self, change: isize) {
        let mut count = self.waiting.0.lock().unwrap();
        *count = count.strict_add_signed(change);
        self.waiting.1.notify_all();
    }
}
