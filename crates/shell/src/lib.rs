//! Views of what an agent's own shell tool prints.
//!
//! A client runs a command, captures its output, and cuts whatever is over its [`Limits`].
//! [`bound`] takes that whole output before the cut, and has one of three outcomes.
//!
//! | Outcome | Meaning | The caller |
//! |---|---|---|
//! | [`Outcome::PassesWhole`] | the client would not cut it, and no store was opened | changes nothing |
//! | [`Outcome::View`] | the original is stored, and the view fits the limits | gives the model the view |
//! | an [`Error`] | the original could not be stored, or no view could be made | changes nothing |
//!
//! A plugin reaches it through the hidden subcommand `toolspool bound`, which prints the view, or
//! prints nothing if the output passes whole, or fails:
//!
//! ```text
//! toolspool bound [FILE] --tool NAME --command=LINE [--exit-code N]
//!     (--max-bytes N | --max-characters N) [--max-lines N] [--read-tool NAME | --read-file]
//! ```
//!
//! By default a note names [`recall_command`], which is `/path/to/toolspool recall ID`. It takes
//! the selectors of `toolspool read`, but only a whole id and no settings, so a user can approve it
//! for good. `--read-tool` names a tool with the arguments of `read_result` instead, and
//! `--read-file` names the original's file.
//!
//! Claude Code has no plugin that sees uncut output. It gets a [`stand_in`] shell, and [`claude`]
//! has what that must know of it.

mod bound;
pub mod claude;
mod limits;
mod own_cut;
mod recall;
pub mod stand_in;
mod stored;

pub use bound::{Call, Error, Outcome, TRIAL_VARIABLE, bound};
pub use limits::{Limits, Unit};
pub use own_cut::OwnCut;
pub use recall::{RECALL, recall_command};
pub use stored::StoredOutput;
