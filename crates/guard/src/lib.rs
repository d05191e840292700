//! Keeps one tool result from wedging a conversation.
//!
//! A host asks [`Guard::prepare`] what to send, sends it, and reports the verdict. After a refusal
//! the newest batch is withheld, and the host may try once more. The guard removes results. It
//! never disguises them. After a rejection, which says that the request is invalid, the offending
//! blocks become notes or the views shrink, and the host may try once more too. A [`Turn`] does all
//! of this for a host that has only a finish reason or an error's text.
//!
//! All state is in a [`Ledger`]. toolspool's store is a ledger, and the [`ledger`] module has what
//! a host needs to write another.
//!
//! ```
//! use toolspool_guard::{Cause, Decision, Form, Guard, Policy, Refusal, Remedy};
//! use toolspool_guard::{Request, ToolResult};
//! # let directory = tempfile::tempdir()?;
//! # let store = toolspool_store::Store::open(directory.path(), Default::default())?;
//!
//! let guard = Guard::new(store, Policy::default());
//! let results = [ToolResult {
//!     call_id: "call_7fQ2",
//!     text: br#"{"deleted": ["LOG.md"], "output": "..."}"#,
//!     keep_when_withheld: &["deleted"],
//!     ..Default::default()
//! }];
//! let mut plan = guard.prepare(&Request { results: &results, ..Default::default() })?;
//! assert_eq!(plan.forms().next(), Some(&Form::Whole));
//!
//! let refusal = Refusal { cause: Cause::default(), remedy: Remedy::Retry };
//! assert!(matches!(guard.refuse(&mut plan, &refusal)?, Decision::Retry(_)));
//! let Some(Form::Stub(stub)) = plan.forms().next() else { panic!() };
//! assert!(stub.ends_with(r#"Kept from its result: {"deleted":["LOG.md"]}"#));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod body;
mod bounds;
mod error;
mod history;
mod identity;
mod kept_fields;
pub mod ledger;
mod operator;
mod own_answers;
mod plan;
mod policy;
mod prepare;
mod rejection;
mod request;
mod stage;
mod stand_in;
mod stub;
mod transition;
mod turn;
mod verdict;

pub use error::{Error, Result};
pub use ledger::Ledger;
pub use plan::{Form, Plan, Withheld};
pub use policy::Policy;
pub use rejection::Rejection;
pub use request::{Purpose, Reach, Request, ToolResult};
pub use toolspool_dialects::{BlockKind, RejectionKind};
pub use toolspool_records::batches::{
    BatchId, BatchRecord, BlockNote, Cause, Selection, State, Step,
};
use toolspool_store::Store;
pub use turn::{Next, Turn};
pub use verdict::{Decision, MAX_WITHHELD_BATCHES, Outcome, Reason, Refusal, Remedy};

/// Decides in which form each tool result is sent.
///
/// A guard holds no state of its own, so any number of guards, in any number of processes, can
/// share a ledger.
#[derive(Clone)]
pub struct Guard<L = Store> {
    ledger: L,
    policy: Policy,
}

impl<L: Ledger> Guard<L> {
    /// A guard that records its batches in `ledger`.
    pub fn new(ledger: L, policy: Policy) -> Self {
        Self { ledger, policy }
    }

    /// The ledger in which this guard records its batches.
    pub fn ledger(&self) -> &L {
        &self.ledger
    }

    /// The settings that this guard applies to new batches.
    pub fn policy(&self) -> &Policy {
        &self.policy
    }
}
