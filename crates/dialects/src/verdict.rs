//! What a response says about the request that drew it.

use crate::json::Json;

/// The signals that a setting may name, so that they withhold a batch like any other refusal.
pub const OPT_IN_SIGNALS: [&str; 3] = [MODEL_REFUSAL, "bio_policy", "cyber_policy"];

/// The model's own refusal, in a field for that purpose.
const MODEL_REFUSAL: &str = "model_refusal";

/// A signal goes into the ledger, the log and a metric. Real ones are single words.
const LONGEST_CATEGORY: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The model answered to the end.
    Clean,
    Refused(Refusal),
}

/// A structured refusal. Refusing prose and ordinary errors are not one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// The provider's category where it gives one, and else the signal.
    pub category: String,
    pub remedy: Remedy,
}

/// Whether taking tool results out is a proper answer to a refusal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    Withhold,
    /// Its cause lies elsewhere, the vendor forbids a retry, or it needs a setting that was not given.
    PassOn,
}

/// The tokens that a response reports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
}

/// What has been learnt from a response so far. The first refusal stands.
#[derive(Default)]
pub(crate) struct Findings {
    opted_in: Vec<String>,
    pub content: bool,
    /// The model has finished, but a filter may yet object.
    pub finished: bool,
    /// The model itself has refused, which no setting names. A filter's signal may yet follow.
    model_refused: bool,
    pub verdict: Option<Verdict>,
    pub usage: Usage,
}

impl Findings {
    pub fn new(opted_in: &[String]) -> Self {
        Self {
            opted_in: opted_in.to_vec(),
            ..Self::default()
        }
    }

    /// Content that follows a verdict does not count.
    pub fn content_if(&mut self, found: bool) {
        self.content |= found && self.verdict.is_none();
    }

    pub fn refuse(&mut self, category: &str, remedy: Remedy) {
        let category = category
            .chars()
            .filter(|letter| !letter.is_control())
            .take(LONGEST_CATEGORY)
            .collect();
        self.verdict
            .get_or_insert(Verdict::Refused(Refusal { category, remedy }));
    }

    fn remedy_for(&self, opt_in_signal: &str) -> Remedy {
        if self.opted_in.iter().any(|name| name == opt_in_signal) {
            Remedy::Withhold
        } else {
            Remedy::PassOn
        }
    }

    pub fn model_refuses(&mut self) {
        match self.remedy_for(MODEL_REFUSAL) {
            Remedy::Withhold => self.refuse(MODEL_REFUSAL, Remedy::Withhold),
            Remedy::PassOn => self.model_refused = true,
        }
    }

    /// Nothing more can come that would change the outcome.
    pub fn close(&mut self) {
        if self.model_refused {
            self.refuse(MODEL_REFUSAL, Remedy::PassOn);
        } else if self.finished {
            self.verdict.get_or_insert(Verdict::Clean);
        }
    }

    /// Streams report running totals.
    pub fn tokens(&mut self, input: u64, output: u64) {
        self.usage.input_tokens = self.usage.input_tokens.max(input);
        self.usage.output_tokens = self.usage.output_tokens.max(output);
    }

    /// An error object of OpenAI or Azure, from a body, a failed response or an event.
    pub fn openai_error(&mut self, error: Json) {
        let inner = error.get("innererror").or(error.get("inner_error"));
        for code in [error.get("code").word(), inner.get("code").word()] {
            match &*code {
                "invalid_prompt"
                | "content_filter"
                | "content_policy_violation"
                | "image_content_policy_violation"
                | "ResponsibleAIPolicyViolation"
                | "ContentFiltered" => self.refuse(&code, Remedy::Withhold),
                "bio_policy" | "cyber_policy" => self.refuse(&code, self.remedy_for(&code)),
                "misalignment_policy_violation" => self.refuse(&code, Remedy::PassOn),
                _ => {}
            }
        }
    }
}
