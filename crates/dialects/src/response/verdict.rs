//! What a response says about the request that it answers.

use super::Findings;
use crate::BlockKind;

/// The refusal signals that withhold a batch only if a setting names them.
pub const OPT_IN_SIGNALS: [&str; 4] = [MODEL_REFUSAL, "bio_policy", "cyber_policy", GUARDRAIL];

/// The signal for a refusal that the model itself gave, in a field meant for that purpose.
pub(crate) const MODEL_REFUSAL: &str = "model_refusal";

/// The signal of a guardrail that the account's own operator has set up on Bedrock.
pub(crate) const GUARDRAIL: &str = "guardrail_intervened";

/// Whether the provider accepted a request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The model answered, and stopped for a reason that is known to be no refusal.
    Clean,
    /// The provider or the model refused.
    Refused(Refusal),
    /// The provider found the request invalid, in a way that a tool result can cause.
    Rejected(Rejection),
}

impl Verdict {
    /// The verdict in an error of any API. `text` is the error's body, or an exception's message
    /// that quotes it. `opted_in` holds those of the [`OPT_IN_SIGNALS`] that should withhold a batch.
    pub fn of_error(status: Option<u16>, text: &str, opted_in: &[String]) -> Option<Self> {
        let mut findings = Findings::new(opted_in);
        findings.error_status = status.filter(|status| *status >= 300);
        findings.record_error_text(text);
        findings.verdict
    }

    /// The verdict in a finish reason as any API or framework spells it, such as `end_turn`,
    /// `tool-calls` or `SAFETY`. An unknown reason has none.
    pub fn of_finish_reason(reason: &str, opted_in: &[String]) -> Option<Self> {
        let mut findings = Findings::new(opted_in);
        findings.record_finish_reason(reason);
        findings.conclude();
        findings.verdict
    }
}

/// An error that calls a request invalid.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rejection {
    /// What is wrong with the request.
    pub kind: RejectionKind,
    /// The place that the error names, such as `messages.3.content.1.image`. Its indices may not be
    /// those of the request: see [`Request::named_block`](crate::Request::named_block).
    pub path: Option<String>,
}

/// What a provider can find wrong with a request because of a tool result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RejectionKind {
    /// A block of this kind is broken, too large or not allowed. `Other` stands for any block.
    Block(BlockKind),
    /// The request has too many images or documents.
    TooManyBlocks {
        /// The maximum, if the error gives it.
        max: Option<usize>,
        /// How many are too many, if the error gives a count too. The count covers the user's own
        /// images, and may cover each page of a PDF.
        excess: Option<usize>,
    },
    /// The body, or one string in it, is too large.
    TooManyBytes,
    /// The request overflows the model's window.
    TooManyTokens {
        /// How many tokens are too many, if the error gives the count and the maximum.
        excess: Option<u64>,
    },
    /// A text is invalid: it has half of a surrogate pair, is empty in an error result, or stands
    /// beside search results.
    Text,
    /// The error is a 400 that gives no cause.
    Unexplained,
}

/// A tool call that the model made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    /// The id that the call's result will have.
    pub id: String,
    /// The name of the tool.
    pub tool: String,
    /// Whether code that the model wrote made the call, and will get its result.
    pub for_code: bool,
}

/// A refusal that the API reports in a field of its own. Prose in which the model declines is not a
/// refusal, and neither is an ordinary error.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// The provider's category if it gives one, and otherwise the name of the signal.
    pub category: String,
    /// What may be done about the refusal.
    pub remedy: Remedy,
}

/// Whether taking tool results out of the request is a proper answer to a refusal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    /// The tool results may be the cause, so they should be withheld.
    Withhold,
    /// The refusal should reach the client as it is. Its cause lies elsewhere, the vendor forbids a
    /// retry, or it is one of the [`OPT_IN_SIGNALS`] and no setting names it.
    PassOn,
}

/// The tokens that a response reports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// The tokens of the request, including cached ones.
    pub input_tokens: u64,
    /// The tokens that the model generated, including its reasoning.
    pub output_tokens: u64,
}
