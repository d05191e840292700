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

use super::rejections::Violation;
use super::strict::{History, Prefixes};
use super::{Api, LATE_POISON, Limits, Outcome, POISON, RUNTIME, Received, Reply, rules};

/// Load tests open many connections at once, so the queue of pending ones is longer than the default.
const LISTEN_BACKLOG: i32 = 4096;

/// A request whose URI contains one of these is answered with a token count.
const TOKEN_COUNT_PATHS: [&str; 4] = ["count_tokens", "input_tokens", "countTokens", "/compact"];

/// A mock of a model API. Unless a test has scripted the reply, it behaves as follows:
///
/// - It answers 400 if a call lacks its result, a result lacks its call, or a result that it has answered has changed.
/// - It rejects what a real provider does, in that API's words: a bad, large or surplus image, a bad PDF, half a
///   surrogate pair, a result in a wrong shape, and a request that is over its [`Limits`].
/// - It answers a request that only warms the cache without judging it.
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
    /// The tool results in the body. The list is empty if the body is not JSON, or its calls and results do not match.
    pub results: Vec<Received>,
}

#[derive(Default)]
struct ProviderState {
    seen: Mutex<Vec<Seen>>,
    scripted_replies: Mutex<VecDeque<Reply>>,
    constant_reply: Mutex<Option<Reply>>,
    prefixes: Mutex<Prefixes>,
    limits: Mutex<Limits>,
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

    pub fn set_limits(&self, limits: Limits) {
        *self.state.limits.lock().unwrap() = limits;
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
    let api = Api::for_path(&uri);
    let parsed = ModelRequest::parse(api, &uri, &body);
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
    let limits = *state.limits.lock().unwrap();
    let reply = match parsed {
        Ok(request) => request
            .reply(limits, &mut state.prefixes.lock().unwrap())
            .unwrap_or_else(|violation| violation.reply(request.api, request.streamed)),
        Err(message) => Violation::Plain(message).reply(api.unwrap_or(Api::Chat), false),
    };
    reply.into_response()
}

/// The parts of a request that decide the reply.
struct ModelRequest {
    api: Api,
    streamed: bool,
    json: Value,
    body_bytes: usize,
    history: History,
    only_counts_tokens: bool,
    outcome: Outcome,
}

impl ModelRequest {
    fn parse(api: Option<Api>, uri: &str, body: &[u8]) -> Result<Self, String> {
        let api = api.ok_or("no such path")?;
        let text = String::from_utf8_lossy(body);
        let json: Value = serde_json::from_str(&text).map_err(describe_json_error)?;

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
            json,
            body_bytes: body.len(),
            only_counts_tokens: TOKEN_COUNT_PATHS.iter().any(|path| uri.contains(path)),
            outcome,
        })
    }

    fn reply(&self, limits: Limits, prefixes: &mut Prefixes) -> Result<Reply, Violation> {
        let json = &self.json;
        limits.check_bytes(self.api, self.body_bytes)?;
        rules::check(self.api, json)?;
        prefixes.check(&self.history).map_err(Violation::Plain)?;

        let tokens = self.body_bytes / 4;
        if self.only_counts_tokens {
            return Ok(Reply::json(200, &json!({"input_tokens": tokens})));
        }
        limits.check_tokens(tokens)?;
        if json["max_tokens"] == 0 || json["prompt_cache_options"]["prewarm"] == true {
            return Ok(Reply::of(self.api, self.streamed, &Outcome::warm_up()));
        }

        let has_token =
            json["fallback_credit_token"].is_string() || json["resumption"]["token"].is_string();
        if has_token && prefixes.differs_from_latest(&self.history) {
            return Err(Violation::plain("the token is for another body"));
        }
        prefixes.remember(&self.history, self.outcome.refused);
        Ok(Reply::of(self.api, self.streamed, &self.outcome))
    }
}

fn describe_json_error(error: serde_json::Error) -> String {
    let cause = error.to_string();
    if cause.contains("hex escape") {
        return "The request body is not valid JSON: no low surrogate in string".into();
    }
    cause
}
