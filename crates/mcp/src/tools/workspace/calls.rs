//! The arguments of each of the workspace's tools, and the call that the tool makes.

use serde::Deserialize;
use toolspool_results::Answer;
use toolspool_workspace::{Edit, Materialize, SyncOptions, Workspace, WriteOptions};

use crate::toolbox::{Failure, Reply};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ReadArguments {
    path: String,
    lines: Option<String>,
    offset: Option<u64>,
}

pub(super) fn read(workspace: &Workspace, arguments: ReadArguments) -> Result<Reply, Failure> {
    let lines = match arguments.lines.as_deref() {
        None | Some("") => None,
        Some(lines) => Some(lines.parse()?),
    };
    let reading = workspace.read(&arguments.path, lines, arguments.offset)?;
    Ok(Reply {
        answer: reading.answer,
        failed: false,
        image: reading.image,
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct WriteArguments {
    path: String,
    content: String,
    based_on: Option<String>,
    #[serde(default)]
    replace_unread: bool,
    branch: Option<String>,
}

pub(super) fn write(workspace: &Workspace, arguments: WriteArguments) -> Result<Reply, Failure> {
    let content = arguments.content.as_bytes();
    let options = WriteOptions {
        based_on: unless_empty(arguments.based_on.as_deref()),
        replace_unread: arguments.replace_unread,
        branch: arguments.branch.as_deref(),
    };
    Ok(reply(workspace.write_with(
        &arguments.path,
        content,
        &options,
    )?))
}

/// A model that has read nothing may fill the argument with `""`.
fn unless_empty(based_on: Option<&str>) -> Option<&str> {
    based_on.filter(|name| !name.is_empty())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct EditArguments {
    path: String,
    old: String,
    new: String,
    #[serde(default)]
    all: bool,
    branch: Option<String>,
}

pub(super) fn edit(workspace: &Workspace, arguments: EditArguments) -> Result<Reply, Failure> {
    let edit = Edit {
        old: &arguments.old,
        new: &arguments.new,
        all: arguments.all,
    };
    let branch = arguments.branch.as_deref();
    Ok(reply(workspace.edit(&arguments.path, edit, branch)?))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DeleteArguments {
    path: String,
    based_on: Option<String>,
    branch: Option<String>,
}

pub(super) fn delete(workspace: &Workspace, arguments: DeleteArguments) -> Result<Reply, Failure> {
    let options = WriteOptions {
        based_on: unless_empty(arguments.based_on.as_deref()),
        branch: arguments.branch.as_deref(),
        ..WriteOptions::default()
    };
    Ok(reply(workspace.delete_with(&arguments.path, &options)?))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ListArguments {
    path: Option<String>,
    glob: Option<String>,
}

pub(super) fn list(workspace: &Workspace, arguments: ListArguments) -> Result<Reply, Failure> {
    let path = arguments.path.as_deref();
    let glob = arguments.glob.as_deref();
    Ok(reply(workspace.list(path, glob)?))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SearchArguments {
    pattern: String,
    path: Option<String>,
    glob: Option<String>,
}

pub(super) fn search(workspace: &Workspace, arguments: SearchArguments) -> Result<Reply, Failure> {
    let path = arguments.path.as_deref();
    let glob = arguments.glob.as_deref();
    Ok(reply(workspace.search(&arguments.pattern, path, glob)?))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct MaterializeArguments {
    path: Option<String>,
    #[serde(default)]
    apply_deletions: bool,
    #[serde(default)]
    force: bool,
    #[serde(default)]
    dry_run: bool,
    branch: Option<String>,
}

pub(super) fn materialize(
    workspace: &Workspace,
    arguments: MaterializeArguments,
) -> Result<Reply, Failure> {
    let options = Materialize {
        path: arguments.path.as_deref(),
        apply_deletions: arguments.apply_deletions,
        force: arguments.force,
        dry_run: arguments.dry_run,
        branch: arguments.branch.as_deref(),
    };
    Ok(reply(workspace.materialize(&options)?))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SyncArguments {
    path: Option<String>,
    #[serde(default)]
    discard: bool,
    #[serde(default)]
    accept_root: bool,
}

pub(super) fn sync(workspace: &Workspace, arguments: SyncArguments) -> Result<Reply, Failure> {
    let options = SyncOptions {
        path: arguments.path.as_deref(),
        discard: arguments.discard,
        accept_root: arguments.accept_root,
    };
    Ok(reply(workspace.sync(&options)?))
}

/// Makes a reply from an outcome's answer. The outcome's other fields are for programs.
fn reply(outcome: impl Into<Answer>) -> Reply {
    Reply::from(outcome.into())
}
