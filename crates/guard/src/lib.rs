//! Keeps one tool result from wedging a conversation.
//!
//! A host asks [`Guard::prepare`] what to send, sends it, and reports the verdict. After a refusal the newest batch is
//! withheld, and the host may try once more. The guard removes results. It never disguises them.
//!
//! ```
//! use toolspool_guard::{Cause, Decision, Form, Guard, Policy, Refusal, Remedy, Request, ToolResult};
//! # let directory = tempfile::tempdir()?;
//! # let store = toolspool_store::Store::open(directory.path(), Default::default())?;
//!
//! let guard = Guard::new(store, Policy::default());
//! let text = br#"{"deleted": ["LOG.md"], "output": "..."}"#;
//! let results = [ToolResult { call_id: "call_7fQ2", text, keep_when_withheld: &["deleted"], ..Default::default() }];
//! let mut plan = guard.prepare(&Request { results: &results, ..Default::default() })?;
//! assert_eq!(plan.forms().next(), Some(&Form::Whole));
//!
//! let refusal = Refusal { cause: Cause::default(), remedy: Remedy::Retry };
//! assert!(matches!(guard.refuse(&mut plan, &refusal)?, Decision::Retry(_)));
//! let Some(Form::Stub(stub)) = plan.forms().next() else { panic!() };
//! assert!(stub.ends_with(r#"Kept from its result: {"deleted":["LOG.md"]}"#));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bounds;
mod identity;
mod kept;
mod ledger;
mod operator;
mod own;
mod plan;
mod policy;
mod prepare;
mod request;
mod stage;
mod stub;
mod verdict;

pub use ledger::Ledger;
pub use plan::{Form, Plan, Withheld};
pub use policy::Policy;
pub use request::{Purpose, Reach, Request, ToolResult};
pub use toolspool_records::batches::{BatchId, BatchRecord, Cause, Selection, State, Step};
use toolspool_store::Store;
pub use verdict::{Decision, MAX_WITHHELD_BATCHES, Reason, Refusal, Remedy};

/// It holds no state of its own, so any number of guards, in any number of processes, can share a ledger.
pub struct Guard<L = Store> {
    ledger: L,
    policy: Policy,
}

impl<L: Ledger> Guard<L> {
    pub fn new(ledger: L, policy: Policy) -> Self {
        Self { ledger, policy }
    }

    pub fn ledger(&self) -> &L {
        &self.ledger
    }

    pub fn policy(&self) -> &Policy {
        &self.policy
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] toolspool_store::Error),
    #[error("cannot make a view: {0}")]
    View(std::io::Error),
    #[error("unknown batch {0:?}: `toolspool guard log` lists them")]
    UnknownBatch(String),
    #[error("{0:?} is the start of several batches' ids: give more of it")]
    AmbiguousBatch(String),
    #[error("batch {0} is {1}, not withheld")]
    NotWithheld(BatchId, State),
    #[error("batch {0} is withheld already, and has no kept fields to drop")]
    AlreadyBare(BatchId),
    #[error(
        "no stuck conversation has a batch left to withhold: name a batch, or look for the cause in the messages"
    )]
    NoSuspect,
}
