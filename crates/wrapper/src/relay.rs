//! What happens to each message, whatever carries it to the server.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, RwLock};

use crate::bound::{Bounds, Call};
use crate::json::{self, Json};
use crate::lines::Line;
use crate::message::{self, Id, RESPONSE_TOO_LONG, TOO_LONG};
use crate::tools::{ReadCall, Tools};
use crate::{Settings, lock};

pub(crate) struct Relay {
    tools: Tools,
    bounds: Bounds,
    /// The client's requests that the server has yet to answer. The server's own need no account.
    in_flight: Mutex<HashMap<Id, Request>>,
    requests: AtomicU64,
    /// The tool of each task, since a task's result does not name it.
    tasks: Mutex<HashMap<String, String>>,
    client: Mutex<Box<dyn Write + Send>>,
    /// Called when the client no longer reads.
    hung_up: Box<dyn Fn() + Send + Sync>,
    /// Shared by the calls of the read tool, so that the end can wait for them.
    reading: RwLock<()>,
}

struct Request {
    /// As the client wrote it.
    id: Vec<u8>,
    asks: Asks,
    serial: u64,
}

/// One request in flight. Its id is not enough, since a client may use that again as soon as it has the response.
pub(crate) struct Ticket(Id, u64);

enum Asks {
    ToolList,
    Call {
        tool: String,
    },
    /// `tasks/result`, whose response is that of the task's call.
    TaskResult {
        task: String,
    },
    /// A request whose result is a task, with its outcome inside once it has one.
    Task {
        task: String,
    },
    /// A call of the read tool inside a batch. The server got a ping instead, which holds its place in the response.
    Read(ReadCall),
    Other,
}

impl Relay {
    pub fn new(
        Settings {
            results,
            budgets,
            origin,
        }: Settings,
        client: impl Write + Send + 'static,
        hung_up: impl Fn() + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            bounds: Bounds::new(origin, results.clone()),
            tools: Tools::new(results, budgets),
            in_flight: Mutex::default(),
            requests: AtomicU64::default(),
            tasks: Mutex::default(),
            client: Mutex::new(Box::new(client)),
            hung_up: Box::new(hung_up),
            reading: RwLock::default(),
        })
    }

    /// Takes a line from the client, and returns what the server is to get.
    pub fn client_sent<'a>(self: &Arc<Self>, line: Line<'a>) -> Option<Cow<'a, [u8]>> {
        let line = match line {
            Line::Whole(line) => line,
            Line::TooLong(outline) => {
                self.tell_client(&errors(&outline, Id::of_request, TOO_LONG).unwrap_or_default());
                return errors(&outline, Id::of_response, TOO_LONG).map(Cow::Owned);
            }
        };
        let json = Json::parse(line);
        if json.is_array() {
            return Some(edit(line, &json, |message| {
                let (id, call) = (message.get("id"), self.note_request(message)?);
                self.expect(&id, Asks::Read(call));
                Some(message.with(&[("method", Some(b"\"ping\"")), ("params", None)]))
            }));
        }
        let Some(call) = self.note_request(&json) else {
            return Some(line.into());
        };
        self.read_aside(call);
        None
    }

    /// Takes a line from the server, and returns any answer to it that is not the client's to give.
    pub fn server_sent(&self, line: Line) -> Option<Vec<u8>> {
        match line {
            Line::Whole(line) => {
                let json = Json::parse(line);
                let edited = edit(line, &json, |message| self.edit_for_client(message));
                if line.ends_with(b"\n") {
                    self.tell_client(&edited);
                } else if json.exists() {
                    self.tell_client(&message::line(edited.into_owned()));
                } else {
                    tracing::warn!("the server ended in the middle of a message");
                }
                None
            }
            Line::TooLong(outline) => {
                tracing::warn!("from the server: {TOO_LONG}");
                let responses = message::each(&Json::parse(&outline));
                self.fail(
                    &self.tickets(responses.iter().filter_map(Id::of_response)),
                    &message::error(RESPONSE_TOO_LONG),
                );
                errors(&outline, Id::of_request, TOO_LONG)
            }
        }
    }

    /// For those of these requests that are in flight.
    pub fn tickets(&self, ids: impl IntoIterator<Item = Id>) -> Vec<Ticket> {
        let in_flight = lock(&self.in_flight);
        ids.into_iter()
            .filter_map(|id| in_flight.get(&id).map(|request| Ticket(id, request.serial)))
            .collect()
    }

    /// The request's id as the client wrote it, while there has been no response.
    pub fn unanswered(&self, Ticket(id, serial): &Ticket) -> Option<Vec<u8>> {
        lock(&self.in_flight)
            .get(id)
            .filter(|request| request.serial == *serial)
            .map(|request| request.id.clone())
    }

    /// Answers those of these requests that are still in flight with an error.
    pub fn fail(&self, tickets: &[Ticket], error: &[u8]) {
        for id in tickets.iter().filter_map(|ticket| self.unanswered(ticket)) {
            self.server_sent(Line::Whole(&message::line(message::response(
                &id, "error", error,
            ))));
        }
    }

    /// Leaves no request of the client's unanswered.
    pub fn finish(&self, cause: &str) {
        let ids: Vec<_> = lock(&self.in_flight).keys().cloned().collect();
        self.fail(&self.tickets(ids), &message::error(cause));
        drop(self.reading.write());
        self.bounds.finish();
    }

    /// Puts a request on account, unless it is a call of the read tool.
    fn note_request(&self, message: &Json) -> Option<ReadCall> {
        if let Some(cancelled) = Id::cancelled_by(message) {
            lock(&self.in_flight).remove(&cancelled);
        }
        Id::of_request(message)?;
        let params = message.get("params");
        let asks = match &*message.get("method").bytes() {
            b"tools/list" => Asks::ToolList,
            b"tools/call" => {
                let tool = params.get("name").word();
                if let Some(call) = self.tools.read_call(message, &tool) {
                    return Some(call);
                }
                Asks::Call { tool }
            }
            b"tasks/result" => Asks::TaskResult {
                task: params.get("taskId").word(),
            },
            b"tasks/get" | b"tasks/update" | b"tasks/cancel" => Asks::Task {
                task: params.get("taskId").word(),
            },
            _ => Asks::Other,
        };
        self.expect(&message.get("id"), asks);
        None
    }

    fn expect(&self, id: &Json, asks: Asks) {
        let request = Request {
            id: id.raw().into(),
            asks,
            serial: self.requests.fetch_add(1, Ordering::Relaxed),
        };
        lock(&self.in_flight).extend(Id::of(id).map(|id| (id, request)));
    }

    /// A search of a large original must not hold up the messages behind it.
    fn read_aside(self: &Arc<Self>, call: ReadCall) {
        let (relay, (started, has_started)) = (self.clone(), std::sync::mpsc::channel::<()>());
        std::thread::spawn(move || {
            let _reading = relay.reading.read();
            drop(started);
            relay.tell_client(&message::line(relay.tools.read(call)));
        });
        let _ = has_started.recv();
    }

    fn edit_for_client(&self, message: &Json) -> Option<Vec<u8>> {
        let (method, result) = (message.get("method"), message.get("result"));
        let within = |part: &Json, new: Vec<u8>| part.replaced_in(message.raw(), &new);
        if method.is_set() {
            let params = Some(message.get("params"))
                .filter(|_| method.bytes().starts_with(b"notifications/tasks"))?;
            return Some(within(
                &params,
                self.task_outcome(&params, &params.get("taskId").word())?,
            ));
        }
        let request = lock(&self.in_flight).remove(&Id::of_response(message)?);
        // A response that nobody awaits is late, or has its id in another type. Some clients take it all the same.
        match request.map_or(
            Asks::Call {
                tool: String::new(),
            },
            |request| request.asks,
        ) {
            Asks::ToolList => Some(within(&result, self.tools.list(&result)?)),
            Asks::Call { tool } => {
                let task = [result.get("taskId"), result.get("task").get("taskId")]
                    .into_iter()
                    .find(Json::is_string);
                let call = Call {
                    tools: &self.tools,
                    tool: &tool,
                    task: None,
                };
                self.bounds.outcome(message, call).or_else(|| {
                    let task = task?.word();
                    lock(&self.tasks).insert(task.clone(), tool.clone());
                    Some(within(&result, self.task_outcome(&result, &task)?))
                })
            }
            Asks::TaskResult { task } => self.task_outcome(message, &task),
            Asks::Task { task } => Some(within(&result, self.task_outcome(&result, &task)?)),
            Asks::Read(call) => Some(self.tools.read(call)),
            Asks::Other => None,
        }
    }

    fn task_outcome(&self, holder: &Json, task: &str) -> Option<Vec<u8>> {
        let tool = lock(&self.tasks).get(task).cloned().unwrap_or_default();
        self.bounds.outcome(
            holder,
            Call {
                tools: &self.tools,
                tool: &tool,
                task: Some(task),
            },
        )
    }

    fn tell_client(&self, line: &[u8]) {
        let write = |client: &mut dyn Write| -> io::Result<()> {
            client.write_all(line).and_then(|()| client.flush())
        };
        if write(&mut **lock(&self.client)).is_err() {
            (self.hung_up)();
        }
    }
}

/// A line with some of its messages replaced, or else the very line.
fn edit<'a>(
    line: &'a [u8],
    json: &Json<'a>,
    mut new: impl FnMut(&Json<'a>) -> Option<Vec<u8>>,
) -> Cow<'a, [u8]> {
    let messages = message::each(json);
    let edited: Vec<_> = messages
        .iter()
        .map(|message| new(message).map_or(message.raw().into(), Cow::Owned))
        .collect();
    if edited
        .iter()
        .all(|message| matches!(message, Cow::Borrowed(_)))
    {
        line.into()
    } else if json.is_array() {
        json.replaced_in(line, &json::array(edited)).into()
    } else {
        json.replaced_in(line, &edited[0]).into()
    }
}

/// A line with an error for each message of `outline` that `chosen` gives an id for.
fn errors(outline: &[u8], chosen: fn(&Json) -> Option<Id>, cause: &str) -> Option<Vec<u8>> {
    let outline = Json::parse(outline);
    let messages = message::each(&outline);
    let error = |message: &Json| {
        message::response(message.get("id").raw(), "error", &message::error(cause)).into()
    };
    let errors: Vec<Cow<[u8]>> = messages
        .iter()
        .filter(|message| chosen(message).is_some())
        .map(error)
        .collect();
    let first = errors.first()?.to_vec();
    Some(message::line(if outline.is_array() {
        json::array(errors)
    } else {
        first
    }))
}
