//! Reads what a provider made of a request: an answer, a refusal or a rejection.

mod errors;
mod findings;
mod finish;
mod objects;
mod rejections;
mod verdict;
mod watch;

pub(crate) use findings::Findings;
pub use verdict::{
    Call, OPT_IN_SIGNALS, Refusal, Rejection, RejectionKind, Remedy, Usage, Verdict,
};
pub use watch::Watch;
