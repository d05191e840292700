//! Decides what happens to each message, whichever transport leads to the server.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, RwLock, mpsc};
use std::thread;

use toolspool_json::{Change, Json};

use crate::bound::{Bounder, Call};
use crate::in_flight::{InFlight, RequestKind, Ticket};
use crate::lines::Line;
use crate::message::{self, Id, RESPONSE_TOO_LONG, TOO_LONG};
use crate::tools::{ReadCall, Tools};
use crate::{Settings, lock};

/// The state that both directions share. The relay writes to the client itself, and returns to the
/// transport whatever must go to the server.
pub(crate) struct Relay {
    tools: Tools,
    bounder: Bounder,
    in_flight: InFlight,
    /// The tool of each task, by task id. A task's result does not name its tool.
    task_tools: Mutex<HashMap<String, String>>,
    client: Mutex<Box<dyn Write + Send>>,
    /// This is called when a write to the client fails.
    on_hang_up: Box<dyn Fn() + Send + Sync>,
    /// Each running call of the read tool holds a read guard of this lock. [`Self::finish`] waits
    /// for them all by taking the write guard.
    running_reads: RwLock<()>,
}

impl Relay {
    pub fn new(
        settings: Settings,
        client: impl Write + Send + 'static,
        on_hang_up: impl Fn() + Send + Sync + 'static,
    ) -> Arc<Self> {
        let results = settings.results;
        Arc::new(Self {
            bounder: Bounder::new(settings.origin, settings.file_tools, results.clone()),
            tools: Tools::new(results, settings.budgets),
            in_flight: InFlight::default(),
            task_tools: Mutex::default(),
            client: Mutex::new(Box::new(client)),
            on_hang_up: Box::new(on_hang_up),
            running_reads: RwLock::default(),
        })
    }

    /// Takes a line from the client, and returns the line to send to the server, if there is one.
    pub fn client_sent<'a>(self: &Arc<Self>, line: Line<'a>) -> Option<Cow<'a, [u8]>> {
        match line {
            Line::Whole(line) => self.route_client_line(line),
            Line::TooLong(outline) => self.reject_client_line(&outline).map(Cow::Owned),
        }
    }

    /// Takes a line from the server and passes it to the client. If the line was too long and held
    /// requests, this returns the errors to send back to the server.
    pub fn server_sent(&self, line: Line) -> Option<Vec<u8>> {
        match line {
            Line::Whole(line) => {
                self.pass_to_client(line);
                None
            }
            Line::TooLong(outline) => self.reject_server_line(&outline),
        }
    }

    /// Writes a whole line of the server's to the client, with its tool lists and results edited.
    pub fn pass_to_client(&self, line: &[u8]) {
        let document = message::parse(line);
        let edited = match message::edit(&document, |message| self.edit_for_client(message)) {
            Some(edited) => Cow::Owned(edited),
            None => Cow::Borrowed(line),
        };

        if line.ends_with(b"\n") {
            self.send_to_client(&edited);
        } else if document.root().exists() {
            self.send_to_client(&message::line(edited.into_owned()));
        } else {
            tracing::warn!("the server ended in the middle of a message");
        }
    }

    pub fn in_flight(&self) -> &InFlight {
        &self.in_flight
    }

    /// Answers each of these requests with `error`, unless it has been answered already.
    pub fn fail(&self, tickets: &[Ticket], error: &[u8]) {
        for ticket in tickets {
            if let Some(id) = self.in_flight.raw_id(ticket) {
                let response = message::error_response(&id, error);
                self.pass_to_client(&message::line(response));
            }
        }
    }

    /// Fails every request that is still in flight with `cause`, and waits for the calls of the
    /// read tool, so that no request of the client's is left unanswered.
    pub fn finish(&self, cause: &str) {
        self.fail(&self.in_flight.all_tickets(), &message::error(cause));

        let all_reads_ended = self.running_reads.write();
        drop(all_reads_ended);

        self.bounder.finish();
    }

    fn route_client_line<'a>(self: &Arc<Self>, line: &'a [u8]) -> Option<Cow<'a, [u8]>> {
        let document = message::parse(line);
        if document.root().is_array() {
            return match message::edit(&document, |message| self.track_in_batch(message)) {
                Some(edited) => Some(Cow::Owned(edited)),
                None => Some(Cow::Borrowed(line)),
            };
        }

        if let Some(call) = self.track(document.root()) {
            self.spawn_read(call);
            return None;
        }
        Some(Cow::Borrowed(line))
    }

    /// Drops a line of the client's that was too long, and fails the requests in it. Returns the
    /// errors that the server gets in place of the line's responses.
    fn reject_client_line(&self, outline: &[u8]) -> Option<Vec<u8>> {
        let outline = message::parse(outline);
        if let Some(errors) = message::too_long_errors(&outline, Id::of_request) {
            self.send_to_client(&errors);
        }
        message::too_long_errors(&outline, Id::of_response)
    }

    /// Drops a line of the server's that was too long, and fails the requests that it answered.
    /// Returns the errors that the server gets for the line's own requests.
    fn reject_server_line(&self, outline: &[u8]) -> Option<Vec<u8>> {
        tracing::warn!("from the server: {TOO_LONG}");
        let outline = message::parse(outline);
        let answered = message::each(&outline).filter_map(Id::of_response);
        let tickets = self.in_flight.tickets(answered);
        self.fail(&tickets, &message::error(RESPONSE_TOO_LONG));
        message::too_long_errors(&outline, Id::of_request)
    }

    /// Updates the requests in flight for one message of the client's. A call of the read tool is
    /// not tracked, and is returned instead.
    fn track(&self, message: Json) -> Option<ReadCall> {
        if let Some(cancelled) = Id::cancelled_by(message) {
            self.in_flight.remove(&cancelled);
        }
        let id = message.get("id");
        let method = message.get("method");
        let is_request = id.is_set() && method.is_set();
        if !is_request {
            return None;
        }

        let params = message.get("params");
        let kind = match &*method.bytes() {
            b"tools/list" => RequestKind::ToolList,
            b"tools/call" => {
                let tool = params.get("name").text().into_owned();
                if let Some(call) = self.tools.as_read_call(message, &tool) {
                    return Some(call);
                }
                RequestKind::Call { tool }
            }
            b"tasks/result" => RequestKind::TaskResult {
                task: params.get("taskId").text().into_owned(),
            },
            b"tasks/get" | b"tasks/update" | b"tasks/cancel" => RequestKind::Task {
                task: params.get("taskId").text().into_owned(),
            },
            _ => RequestKind::Other,
        };
        self.in_flight.insert(id, kind);
        None
    }

    /// Tracks one message of a batch. For a call of the read tool, this returns the ping that the
    /// server gets in its place.
    fn track_in_batch(&self, message: Json) -> Option<Vec<u8>> {
        let call = self.track(message)?;
        let id = message.get("id");
        self.in_flight.insert(id, RequestKind::Read(call));
        Some(message.with(&[Change::Set("method", b"\"ping\""), Change::Remove("params")]))
    }

    /// Answers a call of the read tool on a thread of its own, so that a search of a large original
    /// does not hold up later messages.
    fn spawn_read(self: &Arc<Self>, call: ReadCall) {
        let relay = self.clone();
        let (locked, wait_until_locked) = mpsc::channel();
        thread::spawn(move || {
            let _running = relay.running_reads.read();
            let _ = locked.send(());
            let response = relay.tools.read(call);
            relay.send_to_client(&message::line(response));
        });
        // Until the thread holds the lock, `finish` would not wait for it.
        let _ = wait_until_locked.recv();
    }

    /// The edited form of one message of the server's, or `None` if it passes as it is.
    fn edit_for_client(&self, message: Json) -> Option<Vec<u8>> {
        let method = message.get("method");
        if !method.is_set() {
            return self.edit_response(message);
        }
        if !method.bytes().starts_with(b"notifications/tasks") {
            return None;
        }
        let params = message.get("params");
        let bounded = self.bound_task(params, &params.get("taskId").text())?;
        Some(message.replace(params, &bounded))
    }

    fn edit_response(&self, response: Json) -> Option<Vec<u8>> {
        let id = Id::of_response(response)?;
        let Some(kind) = self.in_flight.remove(&id) else {
            // The response is late, or its id has another type than the request's. Some clients
            // accept it all the same, so it is bounded as the result of an unknown tool.
            return self.edit_call_response(response, "");
        };

        let result = response.get("result");
        match kind {
            RequestKind::ToolList => {
                let list = self.tools.edit_list(result)?;
                Some(response.replace(result, &list))
            }
            RequestKind::Call { tool } => self.edit_call_response(response, &tool),
            RequestKind::TaskResult { task } => self.bound_task(response, &task),
            RequestKind::Task { task } => {
                let bounded = self.bound_task(result, &task)?;
                Some(response.replace(result, &bounded))
            }
            RequestKind::Read(call) => Some(self.tools.read(call)),
            RequestKind::Other => None,
        }
    }

    /// The response to `tools/call` holds either the call's outcome or a task that will have it.
    fn edit_call_response(&self, response: Json, tool: &str) -> Option<Vec<u8>> {
        let call = Call {
            tools: &self.tools,
            tool,
            task: None,
        };
        if let Some(bounded) = self.bounder.bound(response, call) {
            return Some(bounded);
        }

        let result = response.get("result");
        let task = task_id(result)?;
        lock(&self.task_tools).insert(task.to_string(), tool.to_owned());
        let bounded = self.bound_task(result, &task)?;
        Some(response.replace(result, &bounded))
    }

    /// Bounds the outcome of `task`, which is the `result` or `error` member of `holder`.
    fn bound_task(&self, holder: Json, task: &str) -> Option<Vec<u8>> {
        let tool = lock(&self.task_tools).get(task).cloned();
        let call = Call {
            tools: &self.tools,
            tool: tool.as_deref().unwrap_or_default(),
            task: Some(task),
        };
        self.bounder.bound(holder, call)
    }

    fn send_to_client(&self, line: &[u8]) {
        if self.write_to_client(line).is_err() {
            (self.on_hang_up)();
        }
    }

    fn write_to_client(&self, line: &[u8]) -> io::Result<()> {
        let mut client = lock(&self.client);
        client.write_all(line)?;
        client.flush()
    }
}

/// The id of the task that a call's result is or holds. Revisions differ in where they put it.
fn task_id<'a>(result: Json<'_, 'a>) -> Option<Cow<'a, str>> {
    let places = [result.get("taskId"), result.get("task").get("taskId")];
    let id = places.into_iter().find(|id| id.is_string())?;
    Some(id.text())
}
