//! The calls of the workspace.

use std::mem;

use serde::Deserialize;
use toolspool_records::ResultId;
use toolspool_workspace::{Edit, Materialize, SyncOptions, Workspace, WriteOptions};

use crate::Reply;
use crate::failure::Result;

/// How many calls a log has unless the caller says otherwise.
const DEFAULT_LOGGED_CALLS: u32 = 20;

/// One call. The content of a write comes beside it.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Call {
    Read {
        path: String,
        lines: Option<String>,
        offset: Option<u64>,
    },
    Write(WriteArguments),
    Edit {
        path: String,
        old: String,
        new: String,
        #[serde(default)]
        all: bool,
        branch: Option<String>,
    },
    Delete(WriteArguments),
    List {
        path: Option<String>,
        glob: Option<String>,
    },
    Search {
        pattern: String,
        path: Option<String>,
        glob: Option<String>,
    },
    Materialize(MaterializeArguments),
    Sync(SyncArguments),
    Undo {
        call: Option<ResultId>,
    },
    Log {
        max_calls: Option<u32>,
    },
    Branch {
        name: String,
    },
    Switch {
        name: String,
    },
    Branches {},
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct WriteArguments {
    path: String,
    based_on: Option<String>,
    #[serde(default)]
    replace_unread: bool,
    branch: Option<String>,
}

impl WriteArguments {
    fn options(&self) -> WriteOptions<'_> {
        WriteOptions {
            based_on: self.based_on.as_deref(),
            replace_unread: self.replace_unread,
            branch: self.branch.as_deref(),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct MaterializeArguments {
    path: Option<String>,
    apply_deletions: bool,
    force: bool,
    dry_run: bool,
    branch: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SyncArguments {
    path: Option<String>,
    discard: bool,
    accept_root: bool,
}

impl Call {
    pub fn make(self, workspace: &Workspace, input: &[u8]) -> Result<Reply> {
        match self {
            Self::Read {
                path,
                lines,
                offset,
            } => read(workspace, &path, lines, offset),
            Self::Write(arguments) => {
                Reply::of(workspace.write_with(&arguments.path, input, &arguments.options())?)
            }
            Self::Edit {
                path,
                old,
                new,
                all,
                branch,
            } => {
                let edit = Edit {
                    old: &old,
                    new: &new,
                    all,
                };
                Reply::of(workspace.edit(&path, edit, branch.as_deref())?)
            }
            Self::Delete(arguments) => {
                Reply::of(workspace.delete_with(&arguments.path, &arguments.options())?)
            }
            Self::List { path, glob } => {
                Reply::of(workspace.list(path.as_deref(), glob.as_deref())?)
            }
            Self::Search {
                pattern,
                path,
                glob,
            } => Reply::of(workspace.search(&pattern, path.as_deref(), glob.as_deref())?),
            Self::Materialize(arguments) => Reply::of(workspace.materialize(&Materialize {
                path: arguments.path.as_deref(),
                apply_deletions: arguments.apply_deletions,
                force: arguments.force,
                dry_run: arguments.dry_run,
                branch: arguments.branch.as_deref(),
            })?),
            Self::Sync(arguments) => Reply::of(workspace.sync(&SyncOptions {
                path: arguments.path.as_deref(),
                discard: arguments.discard,
                accept_root: arguments.accept_root,
            })?),
            Self::Undo { call } => Reply::of(workspace.undo(call.as_ref())?),
            Self::Log { max_calls } => {
                Reply::of(workspace.log(max_calls.unwrap_or(DEFAULT_LOGGED_CALLS))?)
            }
            Self::Branch { name } => Reply::of(workspace.branch(&name)?),
            Self::Switch { name } => Reply::of(workspace.switch(&name)?),
            Self::Branches {} => Reply::of(workspace.branches()?),
        }
    }
}

/// An image's bytes go beside the JSON, where they need no encoding.
fn read(
    workspace: &Workspace,
    path: &str,
    lines: Option<String>,
    offset: Option<u64>,
) -> Result<Reply> {
    let lines = lines.map(|lines| lines.parse()).transpose()?;
    let mut reading = workspace.read(path, lines, offset)?;
    let bytes = match &mut reading.image {
        Some(image) => mem::take(&mut image.bytes),
        None => Vec::new(),
    };
    Reply::with_bytes(reading, bytes)
}
