//! [`Turn`], the guard around one call of a model.

use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use toolspool_guard::{self as guard, Next, Reach, Request};

use crate::failure::{Kind, Result, catch_panic};
use crate::tool_result::{Part, ToolResult, text_of};
use crate::{Host, Reply};

/// One call of a model, with its retries. The first call on it must be `begin`.
pub struct Turn {
    host: Arc<Host>,
    state: Mutex<Option<State>>,
}

struct State {
    turn: guard::Turn,
    results: Vec<ToolResult>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Call {
    Begin(History),
    Finished {
        reason: String,
        was_seen: bool,
    },
    Failed {
        status: Option<u16>,
        message: ByteBuf,
        was_seen: bool,
    },
}

/// Texts are read as bytes, because both languages allow half a surrogate pair in a string.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct History {
    results: Vec<ToolResult>,
    answered: usize,
    #[serde(default)]
    opening: ByteBuf,
    api: Option<String>,
    read_tool: Option<String>,
}

/// What the caller does next.
#[derive(Serialize)]
struct Step {
    /// Whether the model is to be called, with these forms.
    send: bool,
    /// For each result, what is sent in its place, or nothing if it goes as it is.
    forms: Vec<Option<Vec<Part>>>,
}

impl Turn {
    /// A turn that has not begun.
    pub fn new(host: Arc<Host>) -> Self {
        Self {
            host,
            state: Mutex::default(),
        }
    }

    /// Makes a call, which has the same form as for [`Host::call`].
    pub fn call(&self, call: &str) -> Reply {
        let outcome = catch_panic(|| Reply::of(self.step(Kind::Argument.parse(call)?)?));
        outcome.unwrap_or_else(Reply::from)
    }

    fn step(&self, call: Call) -> Result<Step> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        match call {
            Call::Begin(history) => {
                let begun = State::begin(&self.host, history)?;
                Ok(state.insert(begun).step(Next::Retry))
            }
            Call::Finished { reason, was_seen } => {
                let state = begun(&mut state, was_seen)?;
                let next = state.turn.finished(&reason)?;
                Ok(state.step(next))
            }
            Call::Failed {
                status,
                message,
                was_seen,
            } => {
                let state = begun(&mut state, was_seen)?;
                let next = state.turn.failed(status, &text_of(&message))?;
                Ok(state.step(next))
            }
        }
    }
}

/// The state of a turn that has begun. A response that has been seen in part cannot be retried.
fn begun(state: &mut Option<State>, was_seen: bool) -> Result<&mut State> {
    let Some(state) = state else {
        return Err(Kind::Argument.because("the turn has not begun"));
    };
    if was_seen {
        state.turn.forbid_retry();
    }
    Ok(state)
}

impl State {
    fn begin(host: &Host, history: History) -> Result<Self> {
        let results = history.results;
        if history.answered > results.len() {
            return Err(Kind::Argument.because("`answered` is more than the number of results"));
        }

        let attachments: Vec<_> = results.iter().map(ToolResult::attachments).collect();
        let mut for_guard = Vec::new();
        for (result, attachments) in results.iter().zip(&attachments) {
            for_guard.push(result.for_guard(attachments));
        }
        let turn = host.toolspool()?.turn(&Request {
            api: history.api.as_deref().unwrap_or("host"),
            results: &for_guard,
            answered: history.answered,
            conversation: &history.opening,
            reach: match &history.read_tool {
                Some(name) => Reach::Tool(name),
                None => Reach::default(),
            },
            // A framework's history may have been begun with another store, on another machine.
            bounds_old: true,
            ..Request::default()
        })?;
        Ok(Self { turn, results })
    }

    fn step(&self, next: Next) -> Step {
        let send = next == Next::Retry;
        let mut forms = Vec::new();
        if send {
            let pairs = self.turn.forms().zip(&self.results);
            forms.extend(pairs.map(|(form, result)| result.parts_in(form)));
        }
        Step { send, forms }
    }
}
