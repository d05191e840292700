//! What a response says about the request that it answers.

/// The refusal signals that withhold a batch only if a setting names them.
pub const OPT_IN_SIGNALS: [&str; 3] = [MODEL_REFUSAL, "bio_policy", "cyber_policy"];

/// The signal for a refusal that the model itself gave, in a field meant for that purpose.
pub(crate) const MODEL_REFUSAL: &str = "model_refusal";

/// Whether the provider accepted a request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The model answered to the end.
    Clean,
    /// The provider or the model refused.
    Refused(Refusal),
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
