//! The mock provider's HTTP server.

use std::collections::VecDeque;
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use axum::extract::{Request, State};
use axum::http::HeaderMap;
use axum::response::Response;
use axum::serve::ListenerExt;
use bytes::Bytes;
use futures_util::StreamExt;
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use super::strict::{History, Prefixes};
use super::{Api, LATE_POISON, Outcome, POISON, RUNTIME, Received, Reply};

/// Load tests open many connections at once, so the queue of pending ones is longer than the default.
const LISTEN_BACKLOG: i32 = 4096;

/// A request whose URI contains one of these is answered with a token count.
const TOKEN_COUNT_PATHS: [&str; 4] = ["count_tokens", "input_tokens", "countTokens", "/compact"];

/// A mock of a model API. Unless a test has scripted the reply, it behaves as follows:
///
/// - It answers 400 if a call lacks its result, a result lacks its call, or a result that it has answered has changed.
/// - It refuses a request that contains [`POISON`] or [`LATE_POISON`].
/// - It answers any other request with [`Outcome::clean`].
pub struct Provider {
    pub url: String,
    state: Arc<ProviderState>,
    server: JoinHandle<()>,
}

/// One request, as the provider received it.
#[derive(Clone, Debug)]
pub struct Seen {
    pub method: String,
    pub uri: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// The tool results in the body. The list is empty if the request is not a valid one.
    pub results: Vec<Received>,
}

#[derive(Default)]
struct ProviderState {
    seen: Mutex<Vec<Seen>>,
    scripted_replies: Mutex<VecDeque<Reply>>,
    constant_reply: Mutex<Option<Reply>>,
    prefixes: Mutex<Prefixes>,
}

impl Provider {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        rustix::net::listen(&listener, LISTEN_BACKLOG).unwrap();
        listener.set_nonblocking(true).unwrap();

        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::new(ProviderState::default());
        let server = RUNTIME.spawn(serve(listener, state.clone()));
        Self { url, state, server }
    }

    /// Queues a reply. Queued replies answer the next requests in order, whatever those contain.
    pub fn next(&self, reply: Reply) {
        self.state.scripted_replies.lock().unwrap().push_back(reply);
    }

    /// Answers all later requests with this reply, without parsing or recording them. A benchmark's floor is then the
    /// cost of the transport alone.
    pub fn always(&self, reply: Reply) {
        *self.state.constant_reply.lock().unwrap() = Some(reply);
    }

    /// Returns the requests that have arrived since the previous call.
    pub fn take(&self) -> Vec<Seen> {
        std::mem::take(&mut self.state.seen.lock().unwrap())
    }

    /// Forgets which results have been answered, so that each may change once, as it does after an operator's edit.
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
    /// Returns the text of each tool result.
    pub fn texts(&self) -> Vec<&str> {
        self.results.iter().map(|result| &*result.text).collect()
    }
}

async fn serve(listener: TcpListener, state: Arc<ProviderState>) {
    let listener = tokio::net::TcpListener::from_std(listener).unwrap();
    let listener = listener.tap_io(|connection| connection.set_nodelay(true).unwrap());
    let router = axum::Router::new().fallback(answer).with_state(state);
    axum::serve(listener, router).await.unwrap();
}

async fn answer(State(state): State<Arc<ProviderState>>, request: Request) -> Response {
    let (head, body) = request.into_parts();

    let constant_reply = state.constant_reply.lock().unwrap().clone();
    if let Some(reply) = constant_reply {
        // Counting the chunks reads the whole body without holding it in memory.
        body.into_data_stream().count().await;
        return reply.into_response();
    }

    let body = axum::body::to_bytes(body, usize::MAX)
        .await
        .unwrap_or_default();
    let uri = head.uri.to_string();
    let parsed = ModelRequest::parse(&uri, &body);
    let results = match &parsed {
        Ok(request) => request.history.results.clone(),
        Err(_) => Vec::new(),
    };
    state.seen.lock().unwrap().push(Seen {
        method: head.method.to_string(),
        uri,
        headers: head.headers,
        body,
        results,
    });

    if let Some(reply) = state.scripted_replies.lock().unwrap().pop_front() {
        return reply.into_response();
    }
    let reply = match parsed {
        Ok(request) => request.reply(&mut state.prefixes.lock().unwrap()),
        Err(message) => bad_request(&message),
    };
    reply.into_response()
}

/// The parts of a valid request that decide the reply.
struct ModelRequest {
    api: Api,
    streamed: bool,
    history: History,
    /// This is set if the request only asks how many tokens it has.
    token_count: Option<usize>,
    outcome: Outcome,
}

impl ModelRequest {
    fn parse(uri: &str, body: &[u8]) -> Result<Self, String> {
        let api = Api::for_path(uri).ok_or("no such path")?;
        let text = String::from_utf8_lossy(body);
        let json: Value = serde_json::from_str(&text).map_err(|error| error.to_string())?;

        let token_count = if TOKEN_COUNT_PATHS.iter().any(|path| uri.contains(path)) {
            Some(body.len() / 4)
        } else {
            None
        };
        let outcome = if text.contains(POISON) {
            Outcome::refusal()
        } else if text.contains(LATE_POISON) {
            Outcome::late_refusal()
        } else {
            Outcome::clean()
        };

        Ok(Self {
            api,
            streamed: json["stream"] == true || uri.contains(":streamGenerate"),
            history: History::read(api, &json)?,
            token_count,
            outcome,
        })
    }

    fn reply(&self, prefixes: &mut Prefixes) -> Reply {
        if let Err(message) = prefixes.check(&self.history) {
            return bad_request(&message);
        }
        if let Some(tokens) = self.token_count {
            return Reply::json(200, &json!({"input_tokens": tokens}));
        }
        if !self.outcome.refused {
            prefixes.remember(&self.history);
        }
        Reply::of(self.api, self.streamed, &self.outcome)
    }
}

fn bad_request(message: &str) -> Reply {
    let body = json!({"error": {"type": "invalid_request_error", "message": message}});
    Reply::json(400, &body)
}
