//! The call on the workspace that each verb makes.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use toolspool_results::Answer;
use toolspool_store::Store;
use toolspool_workspace::{Edit, Materialize, SyncOptions, Workspace, WriteOptions};

use super::arguments::Verb;

pub(super) fn call(workspace: &Workspace, store: &Store, verb: Verb) -> Result<Answer> {
    let answer = match verb {
        Verb::Read {
            path,
            lines,
            offset,
        } => workspace.read(&path, lines, offset)?.answer,
        Verb::Write {
            path,
            content,
            from,
            basis,
            replace_unread,
            on,
        } => {
            let content = content_of(content, from)?;
            let options = WriteOptions {
                based_on: basis.based_on.as_deref(),
                replace_unread,
                branch: on.branch.as_deref(),
            };
            workspace.write_with(&path, content, &options)?.into()
        }
        Verb::Edit {
            path,
            old,
            new,
            all,
            on,
        } => {
            let edit = Edit {
                old: &old,
                new: &new,
                all,
            };
            workspace.edit(&path, edit, on.branch.as_deref())?.into()
        }
        Verb::Delete { path, basis, on } => {
            let options = WriteOptions {
                based_on: basis.based_on.as_deref(),
                branch: on.branch.as_deref(),
                ..WriteOptions::default()
            };
            workspace.delete_with(&path, &options)?.into()
        }
        Verb::List { path, glob } => workspace.list(path.as_deref(), glob.as_deref())?.into(),
        Verb::Search {
            pattern,
            path,
            glob,
        } => {
            let path = path.as_deref();
            workspace.search(&pattern, path, glob.as_deref())?.into()
        }
        Verb::Materialize {
            path,
            apply_deletions,
            force,
            dry_run,
            on,
        } => {
            let options = Materialize {
                path: path.as_deref(),
                apply_deletions,
                force,
                dry_run,
                branch: on.branch.as_deref(),
            };
            workspace.materialize(&options)?.into()
        }
        Verb::Sync {
            path,
            discard,
            accept_root,
        } => {
            let options = SyncOptions {
                path: path.as_deref(),
                discard,
                accept_root,
            };
            workspace.sync(&options)?.into()
        }
        Verb::Branch { name: Some(name) } => workspace.branch(&name)?.into(),
        Verb::Branch { name: None } => workspace.branches()?.into(),
        Verb::Switch { name } => workspace.switch(&name)?.into(),
        Verb::Log { last } => workspace.log(last)?.into(),
        Verb::Undo { id: Some(name) } => workspace.undo(Some(&store.complete(&name)?))?.into(),
        Verb::Undo { id: None } => workspace.undo(None)?.into(),
    };
    Ok(answer)
}

/// What `write` drafts: the text of `--content`, the file of `--from`, or standard input.
fn content_of(text: Option<String>, file: Option<PathBuf>) -> Result<Box<dyn io::Read>> {
    if let Some(text) = text {
        return Ok(Box::new(io::Cursor::new(text)));
    }
    let Some(path) = file else {
        return Ok(Box::new(io::stdin().lock()));
    };
    let file = File::open(&path).with_context(|| format!("cannot open {}", path.display()))?;
    Ok(Box::new(file))
}
