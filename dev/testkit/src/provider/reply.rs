//! HTTP responses that a test builds piece by piece, and gates that pause them.

use std::convert::Infallible;
use std::sync::{Arc, Condvar, Mutex};

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use serde_json::Value;
use tokio::sync::watch;

use super::{Api, Outcome};
use crate::process::TIMEOUT;

/// A response that a test tells the provider to send.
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

impl Reply {
    /// Returns a reply with no headers and an empty body.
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

    /// Returns an event stream that has no events yet.
    pub fn stream() -> Self {
        Self::new(200).header("content-type", "text/event-stream")
    }

    /// Returns the whole response with which `api` reports `outcome`.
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

    /// Appends bytes to the body.
    #[must_use]
    pub fn then(mut self, bytes: impl Into<Bytes>) -> Self {
        self.pieces.push(Piece::Bytes(bytes.into()));
        self
    }

    /// Pauses the body at this point until the gate is open.
    #[must_use]
    pub fn wait(mut self, gate: &Gate) -> Self {
        self.pieces.push(Piece::Wait(gate.clone()));
        self
    }

    pub(super) fn into_response(self) -> Response {
        let mut response = Response::builder().status(self.status);
        for (name, value) in self.headers {
            response = response.header(name, value);
        }

        let chunks = stream::iter(self.pieces).filter_map(Piece::into_chunk);
        let body = Body::from_stream(chunks.map(Ok::<Bytes, Infallible>));
        response.body(body).unwrap()
    }
}

impl Piece {
    /// Returns the piece's bytes. A gate has none, and returns when it is open.
    async fn into_chunk(self) -> Option<Bytes> {
        match self {
            Self::Bytes(bytes) => Some(bytes),
            Self::Wait(gate) => {
                gate.until_open().await;
                None
            }
        }
    }
}

/// Pauses responses partway through their bodies, until a test opens it.
#[derive(Clone, Default)]
pub struct Gate {
    is_open: watch::Sender<bool>,
    waiters: Arc<Waiters>,
}

impl Gate {
    pub fn open(&self) {
        self.is_open.send_replace(true);
    }

    /// Returns when exactly this many responses wait at the gate. A response that its client cancelled does not count.
    #[track_caller]
    pub fn until_waiting(&self, responses: usize) {
        let Waiters { count, changed } = &*self.waiters;
        let (guard, _timed_out) = changed
            .wait_timeout_while(count.lock().unwrap(), TIMEOUT, |count| *count != responses)
            .unwrap();

        // Release the lock first, so that a failed assertion does not poison it.
        let waiting = *guard;
        drop(guard);
        assert_eq!(
            waiting, responses,
            "responses at the gate after {TIMEOUT:?}"
        );
    }

    async fn until_open(&self) {
        let _waiter = Waiter::new(&self.waiters);
        let mut is_open = self.is_open.subscribe();
        is_open.wait_for(|&is_open| is_open).await.unwrap();
    }
}

/// The number of responses that wait at a gate.
#[derive(Default)]
struct Waiters {
    count: Mutex<usize>,
    changed: Condvar,
}

/// Counts one response as waiting until this value is dropped, which also happens when the response is cancelled.
struct Waiter<'a>(&'a Waiters);

impl<'a> Waiter<'a> {
    fn new(waiters: &'a Waiters) -> Self {
        *waiters.count.lock().unwrap() += 1;
        waiters.changed.notify_all();
        Self(waiters)
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        *self.0.count.lock().unwrap() -= 1;
        self.0.changed.notify_all();
    }
}
