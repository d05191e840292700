//! Puts a view in the place of a result that is over its budget.

mod passed;
mod payload;
mod view;

use std::collections::VecDeque;
use std::sync::Mutex;

use passed::PassedCounter;
use payload::{MARKS_KEY, Payload};
use toolspool_json::{self as json, Change, Json};
use toolspool_records::Origin;
use toolspool_results::{Answer, Results};
use toolspool_view::Budget;

use crate::lock;
use crate::tools::Tools;

/// The key of the receipt in a result's `_meta`, or in an error's `data`.
const RECEIPT_KEY: &str = "toolspool/receipt";

/// The wrapper remembers this many answers to tasks. A task's result comes again with each poll and
/// notification, and should get the same answer each time. The repeats come only around the time
/// when the task ends, so a few answers are enough.
const MAX_TASK_ANSWERS: usize = 64;

/// Bounds the outcomes of one server's tool calls.
pub(crate) struct Bounder {
    /// The part of their origin that all results share.
    origin: Origin,
    /// The latest answers to the outcomes of tasks, newest first.
    task_answers: Mutex<VecDeque<TaskAnswer>>,
    passed: PassedCounter,
}

struct TaskAnswer {
    /// The hash of the task's id and its outcome.
    hash: blake3::Hash,
    /// This is `None` if the outcome passed as it was.
    answer: Option<Answer>,
}

/// The tool call that an outcome belongs to.
#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub tools: &'a Tools,
    /// The tool's name, which is empty if it is not known.
    pub tool: &'a str,
    /// The task's id, if the call runs as a task.
    pub task: Option<&'a str>,
}

impl Call<'_> {
    fn budget(self) -> Option<Budget> {
        self.tools.budget(self.tool)
    }
}

impl Bounder {
    pub fn new(origin: Origin, results: Results) -> Self {
        Self {
            origin,
            task_answers: Mutex::default(),
            passed: PassedCounter::new(results),
        }
    }

    /// Waits briefly until the counts of the results that passed whole are in the ledger.
    pub fn finish(&self) {
        self.passed.flush();
    }

    /// Returns `holder`, which is a response or a task, with its `error` or `result` bounded.
    /// Returns `None` if that outcome passes as it is.
    pub fn bound(&self, holder: Json, call: Call) -> Option<Vec<u8>> {
        let error = holder.get("error");
        if error.is_object() {
            let bounded = self.bound_error(error, call)?;
            return Some(holder.replace(error, &bounded));
        }
        let result = holder.get("result");
        let bounded = self.bound_result(result, call)?;
        Some(holder.replace(result, &bounded))
    }

    fn bound_result(&self, result: Json, call: Call) -> Option<Vec<u8>> {
        let payload = Payload::of_result(result, call.budget().unwrap_or_default());
        let answer = self.answer(result, &payload, call)?;

        let view_block = serde_json::json!({"type": "text", "text": answer.text}).to_string();
        let mut blocks = payload.passing_blocks;
        blocks.insert(payload.view_position, view_block.as_bytes());

        let meta = result.get("_meta").with(&[
            Change::Remove(MARKS_KEY),
            Change::Set(RECEIPT_KEY, &receipt_json(&answer)),
        ]);
        Some(result.with(&[
            Change::Set("content", &json::array(&blocks)),
            Change::Remove("structuredContent"),
            Change::Set("_meta", &meta),
        ]))
    }

    fn bound_error(&self, error: Json, call: Call) -> Option<Vec<u8>> {
        let payload = Payload::of_error(error, call.budget().unwrap_or_default());
        let answer = self.answer(error, &payload, call)?;

        let data = json::object(&[(RECEIPT_KEY, &receipt_json(&answer))]);
        Some(error.with(&[
            Change::Set("message", json::quoted(&answer.text).as_bytes()),
            Change::Set("data", &data),
        ]))
    }

    /// The answer that replaces `outcome`, or `None` if the outcome passes as it is.
    fn answer(&self, outcome: Json, payload: &Payload, call: Call) -> Option<Answer> {
        if payload.larger_copy_bytes() == 0 {
            return None;
        }
        let Some(task) = call.task else {
            return self.new_answer(payload, call);
        };

        let hash = blake3::Hasher::new()
            .update(task.as_bytes())
            .update(outcome.raw())
            .finalize();
        let mut task_answers = lock(&self.task_answers);
        if let Some(known) = task_answers.iter().find(|known| known.hash == hash) {
            return known.answer.clone();
        }

        let answer = self.new_answer(payload, call);
        task_answers.truncate(MAX_TASK_ANSWERS - 1);
        task_answers.push_front(TaskAnswer {
            hash,
            answer: answer.clone(),
        });
        answer
    }

    /// Stores an outcome and answers with its view, or counts it as passed and returns `None`.
    fn new_answer(&self, payload: &Payload, call: Call) -> Option<Answer> {
        let tool = if call.tool.is_empty() {
            &self.origin.tool
        } else {
            call.tool
        };
        if call.budget().is_none() || !payload.needs_view() {
            self.passed.count(tool, payload.larger_copy_bytes());
            return None;
        }

        let origin = Origin {
            tool: tool.into(),
            label: format!("{} {tool}", self.origin.label),
            ..self.origin.clone()
        };
        Some(view::answer(payload, &call.tools.announce(), &origin))
    }
}

fn receipt_json(answer: &Answer) -> Vec<u8> {
    serde_json::to_vec(&answer.receipt).expect("a receipt is JSON")
}
