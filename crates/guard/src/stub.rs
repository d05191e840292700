//! The words that are sent in place of a withheld result, or of a block that was removed.
//!
//! A stub never gives the reason, because that would steer the model.

use memchr::memmem;
use toolspool_dialects::{Block, BlockKind};
use toolspool_view::{Place, Route, note};

use crate::ToolResult;

/// A client allows an overwrite of a file that it has read, and cannot know what the model saw.
const FILE_WARNING: &str = "You have not seen all of this file. Do not write the file whole.";

/// Clients say what became of a call at the start of its result, within this many bytes.
const STATUS_BYTES: usize = 400;

/// The words, in lower case, with which toolspool, clients and frameworks report a command that
/// runs on.
const RUNNING_WORDS: [&str; 7] = [
    "status=running",
    "still running",
    "running with session id",
    "running with cell id",
    "in background",
    "the background",
    "async agent launched",
];

/// The words, in lower case, with which they report a call that was not allowed or was broken off.
const DENIED_WORDS: [&str; 11] = [
    "rejected",
    "denied",
    "declined",
    "not approved",
    "not allowed",
    "not executed",
    "aborted",
    "cancelled",
    "canceled",
    "interrupted",
    "doesn't want to",
];

/// What a result shows of its tool's work. Other output can hold the same words as a client's
/// report, so words alone give only a "may".
#[derive(Clone, Copy)]
pub(crate) enum Progress {
    Ran,
    Failed,
    Running,
    MaybeRunning,
    MaybeDenied,
    Unknown,
}

impl Progress {
    pub fn of(result: &ToolResult) -> Self {
        let start = result.text[..result.text.len().min(STATUS_BYTES)].to_ascii_lowercase();
        let says = |words: &[&str]| {
            let mut words = words.iter();
            words.any(|word| memmem::find(&start, word.as_bytes()).is_some())
        };
        if result.failed {
            Self::Failed
        } else if result.running {
            Self::Running
        } else if says(&RUNNING_WORDS) {
            Self::MaybeRunning
        } else if says(&DENIED_WORDS) {
            Self::MaybeDenied
        } else {
            Self::Ran
        }
    }

    fn notice(self) -> String {
        let outcome = match self {
            Self::Ran => " The tool has already run.",
            Self::Failed => " The call returned an error.",
            Self::Running => " The tool is still running.",
            Self::MaybeRunning => " The tool was started, and may still be running.",
            Self::MaybeDenied => " The call may or may not have been carried out.",
            Self::Unknown => "",
        };
        note(format_args!("This result was withheld.{outcome}"))
    }
}

/// The notice, and where the originals are. The text has no final line feed, because each line of
/// kept fields starts with one.
pub(crate) fn stub(
    progress: Progress,
    is_file_read: bool,
    original: &Route,
    attachments: Option<&Route>,
) -> String {
    let mut stub = progress.notice();
    if is_file_read {
        stub += &note(FILE_WARNING);
    }
    stub += &location("The whole original is", original);
    if let Some(route) = attachments {
        stub += &location("Its images and other blocks are", route);
    }
    stub.trim_end().to_owned()
}

/// The text that is sent in place of a stub that was purged.
pub(crate) fn purged_stub(failed: bool) -> String {
    let progress = if failed {
        Progress::Failed
    } else {
        Progress::Unknown
    };
    progress.notice() + note("Its original is no longer kept.").trim_end()
}

/// The note that is sent in place of `attachment`. `flaw` is a clause that says why.
pub(crate) fn block_note(
    attachment: &str,
    flaw: &str,
    route: &Route,
    is_file_read: bool,
) -> String {
    let noun = match Block::read(attachment).kind {
        BlockKind::Image => "An image",
        BlockKind::Document => "A document",
        BlockKind::Other => "A block",
    };
    let mut text = note(format_args!("{noun} was left out here, because {flaw}."));
    if is_file_read {
        text += &note(FILE_WARNING);
    }
    text += &location("This result's images and other blocks are", route);
    text.trim_end().to_owned()
}

/// A note that starts with `subject` and says where `route` leads.
fn location(subject: &str, route: &Route) -> String {
    let id = route.id().unwrap_or_default();
    match route {
        Route::Operator { .. } => note(format_args!("{subject} kept as id={id} for an operator.")),
        Route::File { path, .. } => note(format_args!(
            "{subject} kept as id={id} in the file {path} on this machine."
        )),
        _ => note(format_args!(
            "{subject} kept as id={id} and can be read with {}",
            route.call(&Place::default())
        )),
    }
}
