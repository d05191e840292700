//! Putting a view in the place of a result that is over its budget.

mod passed;
mod payload;
mod view;

use std::borrow::Cow;
use std::collections::VecDeque;
use std::sync::Mutex;

use passed::Passed;
use payload::{MARKS_KEY, Payload};
use toolspool_records::Origin;
use toolspool_results::{Answer, Results};

use crate::json::{self, Json};
use crate::lock;
use crate::tools::Tools;

const RECEIPT_KEY: &str = "toolspool/receipt";

/// A task's result comes again with each poll and notification, but only around the time that the task ends.
const REMEMBERED_ANSWERS: usize = 64;

pub(crate) struct Bounds {
    /// What the results have in common.
    origin: Origin,
    /// The latest answers for tasks, by the hash of the task's id and result. A result that passed has none.
    answers: Mutex<VecDeque<(blake3::Hash, Option<Answer>)>>,
    passed: Passed,
}

/// Where a result comes from.
#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub tools: &'a Tools,
    pub tool: &'a str,
    pub task: Option<&'a str>,
}

impl Bounds {
    pub fn new(origin: Origin, results: Results) -> Self {
        Self {
            origin,
            answers: Mutex::default(),
            passed: Passed::new(results),
        }
    }

    /// Gives the ledger a moment to take the last counts.
    pub fn finish(&self) {
        self.passed.flush();
    }

    /// A response or a task with its `result` or `error` bounded, if that needs it.
    pub fn outcome(&self, holder: &Json, call: Call) -> Option<Vec<u8>> {
        let (error, result) = (holder.get("error"), holder.get("result"));
        Some(if error.is_object() {
            error.replaced_in(holder.raw(), &self.error(&error, call)?)
        } else {
            result.replaced_in(holder.raw(), &self.result(&result, call)?)
        })
    }

    fn result(&self, result: &Json, call: Call) -> Option<Vec<u8>> {
        let payload = Payload::of_result(result, call.tools.budget(call.tool).unwrap_or_default());
        let answer = self.answer(result, &payload, call)?;
        let view = serde_json::json!({"type": "text", "text": answer.text}).to_string();
        let mut blocks: Vec<Cow<[u8]>> =
            payload.passing.iter().map(|&block| block.into()).collect();
        blocks.insert(payload.place, view.as_bytes().into());
        let meta = result
            .get("_meta")
            .with(&[(MARKS_KEY, None), (RECEIPT_KEY, Some(&receipt(&answer)))]);
        Some(result.with(&[
            ("content", Some(&json::array(blocks))),
            ("structuredContent", None),
            ("_meta", Some(&meta)),
        ]))
    }

    fn error(&self, error: &Json, call: Call) -> Option<Vec<u8>> {
        let payload = Payload::of_error(error, call.tools.budget(call.tool).unwrap_or_default());
        let answer = self.answer(error, &payload, call)?;
        let data = Json::default().with(&[(RECEIPT_KEY, Some(&receipt(&answer)))]);
        Some(error.with(&[
            ("message", Some(&json::quoted(&answer.text))),
            ("data", Some(&data)),
        ]))
    }

    /// Nothing for a result that goes on as it is.
    fn answer(&self, whole: &Json, payload: &Payload, call: Call) -> Option<Answer> {
        let bytes = Some(payload.larger_copy()).filter(|&bytes| bytes > 0)?;
        let tool = Some(call.tool)
            .filter(|tool| !tool.is_empty())
            .unwrap_or(&self.origin.tool);
        let settle = || {
            if call.tools.budget(call.tool).is_none() || !payload.needs_view() {
                self.passed.count(tool, bytes);
                return None;
            }
            let origin = Origin {
                tool: tool.into(),
                label: format!("{} {tool}", self.origin.label),
                ..self.origin.clone()
            };
            Some(view::answer(payload, &call.tools.announce(), &origin))
        };
        let Some(task) = call.task else {
            return settle();
        };
        let hash = blake3::Hasher::new()
            .update(task.as_bytes())
            .update(whole.raw())
            .finalize();
        let mut answers = lock(&self.answers);
        answers
            .iter()
            .find(|(known, _)| *known == hash)
            .map(|(_, answer)| answer.clone())
            .unwrap_or_else(|| {
                answers.truncate(REMEMBERED_ANSWERS - 1);
                answers.push_front((hash, settle()));
                answers[0].1.clone()
            })
    }
}

fn receipt(answer: &Answer) -> Vec<u8> {
    serde_json::to_vec(&answer.receipt).expect("a receipt is JSON")
}
