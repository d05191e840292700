//! Collects what an API's reader finds in the events of one response.

use toolspool_json::Json;

use super::verdict::MODEL_REFUSAL;
use crate::{Call, Refusal, Remedy, Usage, Verdict};

/// A refusal's category is cut to this length, because it goes into the ledger and the log. Real
/// categories are single words.
const MAX_CATEGORY_CHARS: usize = 64;

/// No model makes this many calls in one response, so later ones are not recorded.
const MAX_CALLS: usize = 4096;

/// What has been learnt from a response so far. The first verdict is final.
#[derive(Default)]
pub(crate) struct Findings {
    /// The opt-in signals that the settings name.
    opted_in: Vec<String>,
    /// The response's status, if that is not one of success.
    pub error_status: Option<u16>,
    /// The host that the response came from, in lower case. It is empty if it is not known.
    pub host: String,
    /// Whether the model produced text or a tool call before any verdict.
    pub has_content: bool,
    /// Whether the model has finished. This is not yet a verdict, since a filter may still object.
    has_model_finished: bool,
    /// Whether the model itself has refused. This is set only if the settings do not opt in to that
    /// signal. It is not yet a verdict, since a filter's signal may follow and would count instead.
    has_model_refused: bool,
    pub verdict: Option<Verdict>,
    pub usage: Usage,
    pub calls: Vec<Call>,
}

impl Findings {
    pub fn new(opted_in: &[String]) -> Self {
        Self {
            opted_in: opted_in.to_vec(),
            ..Self::default()
        }
    }

    /// Records text or a tool call. Content that follows a verdict does not count.
    pub fn record_content(&mut self) {
        if self.verdict.is_none() {
            self.has_content = true;
        }
    }

    /// Records a tool call. A stream may report one call several times.
    pub fn record_call(&mut self, id: Json, tool: &str, for_code: bool) {
        let id = id.text();
        let is_known = self.calls.iter().any(|call| call.id == id);
        if id.is_empty() || is_known || self.calls.len() == MAX_CALLS {
            return;
        }
        self.calls.push(Call {
            id: id.into_owned(),
            tool: tool.to_owned(),
            for_code,
        });
    }

    /// Records that the model has finished, unless the response's status says otherwise.
    pub fn record_model_finished(&mut self) {
        self.has_model_finished = self.error_status.is_none();
    }

    pub fn record_refusal(&mut self, category: &str, remedy: Remedy) {
        if self.verdict.is_some() {
            return;
        }
        let category = category
            .chars()
            .filter(|character| !character.is_control())
            .take(MAX_CATEGORY_CHARS)
            .collect();
        self.verdict = Some(Verdict::Refused(Refusal { category, remedy }));
    }

    /// Records a refusal that the model itself gave, as opposed to a filter.
    pub fn record_model_refusal(&mut self) {
        match self.remedy_for(MODEL_REFUSAL) {
            Remedy::Withhold => self.record_refusal(MODEL_REFUSAL, Remedy::Withhold),
            Remedy::PassOn => self.has_model_refused = true,
        }
    }

    /// Streams report running totals, so the largest figure of each kind is the one that counts.
    pub fn record_usage(&mut self, input_tokens: u64, output_tokens: u64) {
        self.usage.input_tokens = self.usage.input_tokens.max(input_tokens);
        self.usage.output_tokens = self.usage.output_tokens.max(output_tokens);
    }

    /// The remedy for one of the [`crate::OPT_IN_SIGNALS`], according to the settings.
    pub fn remedy_for(&self, opt_in_signal: &str) -> Remedy {
        if self.opted_in.iter().any(|name| name == opt_in_signal) {
            Remedy::Withhold
        } else {
            Remedy::PassOn
        }
    }

    /// Decides the verdict, once nothing more can come that would change it. A response in which
    /// the model neither finished nor refused still has none.
    pub fn conclude(&mut self) {
        if self.has_model_refused {
            self.record_refusal(MODEL_REFUSAL, Remedy::PassOn);
        } else if self.has_model_finished && self.verdict.is_none() {
            self.verdict = Some(Verdict::Clean);
        }
    }
}
