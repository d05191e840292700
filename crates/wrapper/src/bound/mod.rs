//! Puts a view in the place of a result that is over its budget, and mends one that is invalid.

mod mend;
mod passed;
mod payload;
mod view;

use std::collections::VecDeque;
use std::sync::Mutex;

use passed::PassedCounter;
use payload::{MARKS_KEY, Payload, text_block};
use toolspool_json::{self as json, Change, Json, without_half_pairs};
use toolspool_records::Origin;
use toolspool_results::{Answer, Results};
use toolspool_view::{Budget, Place};

use crate::tools::Tools;
use crate::{lock, message};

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
    file_tools: Vec<String>,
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
    pub fn new(origin: Origin, file_tools: Vec<String>, results: Results) -> Self {
        Self {
            origin,
            file_tools,
            task_answers: Mutex::default(),
            passed: PassedCounter::new(results),
        }
    }

    /// Waits briefly until the counts of the results that passed whole are in the ledger.
    pub fn finish(&self) {
        self.passed.flush();
    }

    /// Returns `holder`, which is a response or a task, with its `error` or `result` bounded and
    /// mended. Returns `None` if that outcome passes as it is.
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
        let feeds_widget = call.tools.feeds_widget(call.tool, result);
        // The original is stored as it came, so mending comes second.
        let Some(viewed) = self.with_view(result, call, feeds_widget) else {
            return self.mend(result, call, feeds_widget);
        };
        let mended = self.mend(message::parse(&viewed).root(), call, feeds_widget);
        mended.or(Some(viewed))
    }

    fn mend(&self, result: Json, call: Call, feeds_widget: bool) -> Option<Vec<u8>> {
        call.budget()?;
        mend::mended_result(result, feeds_widget, |block| {
            // With no directory, the block is not the result that the id `last` means.
            let origin = Origin {
                directory: String::new(),
                ..self.origin_of(call)
            };
            let results = call.tools.announce();
            let record = results.store_beside(origin, block);
            if let Ok(store) = results.store() {
                store.tidy_now_and_then(Some(&record.id));
            }
            results.route(&record).way_to(&Place::default())
        })
    }

    fn with_view(&self, result: Json, call: Call, feeds_widget: bool) -> Option<Vec<u8>> {
        let payload = Payload::of_result(result, call.budget().unwrap_or_default(), feeds_widget);
        let answer = self.answer(result, &payload, call)?;

        let view_block = text_block(&answer.text);
        let mut blocks = payload.passing_blocks;
        blocks.insert(payload.view_position, &view_block);

        let meta = result.get("_meta").with(&[
            Change::Remove(MARKS_KEY),
            Change::Set(RECEIPT_KEY, &receipt_json(&answer)),
        ]);
        let content = json::array(&blocks);
        let mut changes = vec![
            Change::Set("content", &content),
            Change::Set("_meta", &meta),
        ];
        if !feeds_widget {
            changes.push(Change::Remove("structuredContent"));
        }
        Some(result.with(&changes))
    }

    fn bound_error(&self, error: Json, call: Call) -> Option<Vec<u8>> {
        let payload = Payload::of_error(error, call.budget().unwrap_or_default());
        let Some(answer) = self.answer(error, &payload, call) else {
            return call.budget().and_then(|_| without_half_pairs(error.raw()));
        };

        let data = json::object(&[(RECEIPT_KEY, &receipt_json(&answer))]);
        Some(error.with(&[
            Change::Set("message", json::quoted(&answer.text).as_bytes()),
            Change::Set("data", &data),
        ]))
    }

    /// The answer that replaces `outcome`, or `None` if the outcome passes as it is.
    fn answer(&self, outcome: Json, payload: &Payload, call: Call) -> Option<Answer> {
        if payload.larger_copy_bytes() == 0 && payload.kept_fields.is_none() {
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
        if call.budget().is_none() || !payload.needs_view() {
            self.passed
                .count(self.tool_of(call), payload.larger_copy_bytes());
            return None;
        }
        let results = call.tools.announce();
        let origin = self.origin_of(call);
        Some(view::answer(payload, &results, &origin, &self.file_tools))
    }

    fn tool_of<'a>(&'a self, call: Call<'a>) -> &'a str {
        if call.tool.is_empty() {
            &self.origin.tool
        } else {
            call.tool
        }
    }

    fn origin_of(&self, call: Call) -> Origin {
        let tool = self.tool_of(call);
        Origin {
            tool: tool.into(),
            label: format!("{} {tool}", self.origin.label),
            ..self.origin.clone()
        }
    }
}

fn receipt_json(answer: &Answer) -> Vec<u8> {
    serde_json::to_vec(&answer.receipt).expect("a receipt is JSON")
}
