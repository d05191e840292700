//! The client's requests that the server has not answered yet.
//!
//! The server's own requests are not tracked, because the wrapper never edits a response to one.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use toolspool_json::Json;

use crate::lock;
use crate::message::Id;
use crate::tools::ReadCall;

/// The table of unanswered requests.
#[derive(Default)]
pub(crate) struct InFlight {
    requests: Mutex<HashMap<Id, Request>>,
    next_serial: AtomicU64,
}

struct Request {
    /// The id as the client wrote it.
    raw_id: Vec<u8>,
    kind: RequestKind,
    serial: u64,
}

/// What a request asked for, which decides how its response is edited.
pub(crate) enum RequestKind {
    /// `tools/list`.
    ToolList,
    /// `tools/call` of one of the server's tools.
    Call { tool: String },
    /// `tasks/result`, whose response is that of the call that started the task.
    TaskResult { task: String },
    /// A request whose result is a task. A task that has ended holds the outcome of its call.
    Task { task: String },
    /// A call of the read tool inside a batch. The server was sent a ping instead, and the read
    /// tool's response will replace the response to that ping.
    Read(ReadCall),
    /// A request whose response passes untouched.
    Other,
}

/// Identifies one request. An id alone does not, since a client may use the id again as soon as it
/// has the response.
pub(crate) struct Ticket {
    id: Id,
    serial: u64,
}

impl InFlight {
    /// Adds the request whose id is `id`.
    pub fn insert(&self, id: Json, kind: RequestKind) {
        let Some(key) = Id::of(id) else {
            return;
        };
        let request = Request {
            raw_id: id.raw().into(),
            kind,
            serial: self.next_serial.fetch_add(1, Ordering::Relaxed),
        };
        lock(&self.requests).insert(key, request);
    }

    /// Removes a request that was answered or cancelled, and returns what it asked for.
    pub fn remove(&self, id: &Id) -> Option<RequestKind> {
        let request = lock(&self.requests).remove(id)?;
        Some(request.kind)
    }

    /// A ticket for each of `ids` that is in flight.
    pub fn tickets(&self, ids: impl IntoIterator<Item = Id>) -> Vec<Ticket> {
        let requests = lock(&self.requests);
        let mut tickets = Vec::new();
        for id in ids {
            if let Some(request) = requests.get(&id) {
                let serial = request.serial;
                tickets.push(Ticket { id, serial });
            }
        }
        tickets
    }

    /// A ticket for every request that is in flight.
    pub fn all_tickets(&self) -> Vec<Ticket> {
        let ids: Vec<_> = lock(&self.requests).keys().cloned().collect();
        self.tickets(ids)
    }

    /// The request's id as the client wrote it, or `None` if the request is no longer in flight.
    pub fn raw_id(&self, ticket: &Ticket) -> Option<Vec<u8>> {
        let requests = lock(&self.requests);
        let request = requests.get(&ticket.id)?;
        if request.serial != ticket.serial {
            return None;
        }
        Some(request.raw_id.clone())
    }

    /// Whether any of these requests is still in flight.
    pub fn contains_any(&self, tickets: &[Ticket]) -> bool {
        tickets.iter().any(|ticket| self.raw_id(ticket).is_some())
    }
}
