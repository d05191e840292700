//! `log`: the last calls in the journal.

use std::cmp::Reverse;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::Serialize;
use toolspool_records::ResultId;
use toolspool_records::drafts::{Entry, Step, StepState};
use toolspool_results::Answer;

use crate::journal::path_of;
use crate::locked::LockedMount;
use crate::mount::Mount;
use crate::outcome::impl_into_answer;
use crate::reply::Reply;
use crate::{PathReason, Result, Workspace};

/// The outcome of [`Workspace::log`].
#[derive(Clone, Debug, Serialize)]
pub struct Log {
    /// The answer for a model.
    pub answer: Answer,
    /// The calls that changed disk or discarded a draft, newest first.
    pub calls: Vec<LoggedCall>,
    /// The files of an earlier call that a crash interrupted, and what became of each.
    pub interrupted: Vec<PathReason>,
}

impl_into_answer!(Log);

/// One call in a [`Log`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct LoggedCall {
    /// The id in the call's receipt, which [`Workspace::undo`] takes.
    pub id: ResultId,
    /// The name of the tool that was called.
    pub tool: String,
    /// When the call was made, in milliseconds since the Unix epoch.
    pub at_ms: u64,
    /// The branch whose drafts the call worked on.
    pub branch: String,
    /// What the call did to each path.
    pub steps: Vec<LoggedStep>,
}

/// What one call did to one path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct LoggedStep {
    /// The path as `NAME/relative`.
    pub path: String,
    /// What the step did, or set out to do.
    pub action: Action,
    /// Whether the step happened, and whether it still stands.
    pub status: StepStatus,
    /// The plain file in the store that holds what the step overwrote, deleted or discarded.
    pub earlier_content: Option<PathBuf>,
}

/// The kind of a [`LoggedStep`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// The step created a file.
    Created,
    /// The step replaced the content of a file.
    Overwrote,
    /// The step deleted a file.
    Deleted,
    /// The step discarded a draft, and left disk alone.
    DiscardedDraft,
    /// The step brought back a discarded draft, and left disk alone.
    RestoredDraft,
}

/// What became of a [`LoggedStep`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StepStatus {
    /// The step happened, and has not been undone.
    Done,
    /// The step happened, and was undone later.
    Undone,
    /// The step did not happen.
    NotDone,
    /// A crash interrupted the step, and no call has found out yet whether it happened.
    Interrupted,
}

impl Workspace {
    /// Lists up to `max_calls` of the last calls that changed disk or discarded a draft, and says
    /// where the store has what they displaced.
    pub fn log(&self, max_calls: u32) -> Result<Log> {
        let mut entries = Vec::new();
        for mount in self.mounts.iter() {
            // Locking recovers from a crash. If the mount is unavailable, its journal is still
            // worth reading.
            let _ = LockedMount::lock(self, mount);
            for entry in mount.ledger.recent_steps(max_calls)? {
                entries.push((mount, entry));
            }
        }
        entries.sort_by_key(|(_, entry)| Reverse(entry.call.at_ms));
        let calls: Vec<_> = entries
            .chunk_by(|(_, one), (_, other)| one.call.id == other.call.id)
            .take(max_calls as usize)
            .map(|entries| self.logged_call(entries))
            .collect();
        drop(entries);

        let text: String = calls.iter().map(ToString::to_string).collect();
        let mut reply = Reply::new(&self.results, "workspace_log", None);
        reply.count("calls", calls.len());
        let interrupted = self.take_interrupted();
        Ok(Log {
            answer: reply.answer_with_view(text.as_bytes(), &interrupted),
            calls,
            interrupted,
        })
    }

    /// Describes one call from its entries, of which there is at least one.
    fn logged_call(&self, entries: &[(&Mount, Entry)]) -> LoggedCall {
        let (_, first) = &entries[0];
        let steps = entries
            .iter()
            .map(|(mount, entry)| self.logged_step(mount, entry));
        LoggedCall {
            id: first.call.id.clone(),
            tool: first.call.verb.clone(),
            at_ms: first.call.at_ms,
            branch: first.step.branch.clone(),
            steps: steps.collect(),
        }
    }

    fn logged_step(&self, mount: &Mount, entry: &Entry) -> LoggedStep {
        let step = &entry.step;
        let action = Action::of(step);
        let displaced = match action {
            Action::DiscardedDraft => step.draft.before.and_then(|draft| draft.content),
            _ => step.disk.before,
        };
        LoggedStep {
            path: mount.full_path(&path_of(entry)),
            action,
            status: StepStatus::of(entry),
            earlier_content: displaced.map(|id| self.store.path_of_content(id)),
        }
    }
}

impl Action {
    fn of(step: &Step) -> Self {
        match (step.disk.before, step.disk.after) {
            (None, Some(_)) => Self::Created,
            (Some(_), Some(_)) => Self::Overwrote,
            (Some(_), None) => Self::Deleted,
            (None, None) if step.reverses.is_some() => Self::RestoredDraft,
            (None, None) => Self::DiscardedDraft,
        }
    }
}

impl StepStatus {
    fn of(entry: &Entry) -> Self {
        match entry.state {
            StepState::Planned => Self::Interrupted,
            StepState::Abandoned => Self::NotDone,
            // The steps of an undo are closed from the start. Any other step is closed by an undo.
            StepState::Closed if entry.step.reverses.is_none() => Self::Undone,
            StepState::Done | StepState::Closed => Self::Done,
        }
    }
}

/// Writes a line for the call, and an indented line for each step.
impl Display for LoggedCall {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let time = SystemTime::UNIX_EPOCH + Duration::from_millis(self.at_ms);
        let time = humantime::format_rfc3339_seconds(time);
        let Self {
            tool, id, branch, ..
        } = self;
        writeln!(formatter, "{time} {tool} id={id} branch={branch}")?;
        for step in &self.steps {
            writeln!(formatter, "  {step}")?;
        }
        Ok(())
    }
}

impl Display for LoggedStep {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let action = match self.action {
            Action::Created => "created",
            Action::Overwrote => "overwrote",
            Action::Deleted => "deleted",
            Action::DiscardedDraft => "discarded the draft of",
            Action::RestoredDraft => "restored the draft of",
        };
        let status = match self.status {
            StepStatus::Done => "",
            StepStatus::Undone => " (undone)",
            StepStatus::NotDone => " (not done)",
            StepStatus::Interrupted => " (interrupted)",
        };
        write!(formatter, "{action} {}{status}", self.path)?;
        if let Some(file) = &self.earlier_content {
            formatter.write_str(&where_stored(file))?;
        }
        Ok(())
    }
}

/// The end of a sentence about a step, which names the file that holds what the step displaced.
pub(super) fn where_stored(file: &Path) -> String {
    format!("; the earlier content is in {}", file.display())
}
