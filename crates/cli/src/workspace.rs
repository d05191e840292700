//! `toolspool workspace`, and the mounts that `toolspool mcp` serves.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use indicatif::ProgressBar;
use toolspool_facade::settings::MOUNT_VARIABLE;
use toolspool_results::{Answer, LineRange};
use toolspool_workspace::{
    Edit, Materialize, MountSpec, Progress, SyncOptions, Watcher, Workspace,
};

use toolspool_records::ResultId;

use crate::context::Context;
use crate::progress;

/// Every command line is the same reader, so that a `write` is built on the `read` before it.
const READER: &str = "command line";

const PROGRESS_EVERY: Duration = Duration::from_millis(100);

/// Edit files as drafts, and write them to disk without erasing anyone's changes
///
/// A path is NAME/relative, where NAME is a mount's. Whatever is overwritten, deleted or discarded is stored first.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  toolspool workspace edit app/README.md --old teh --new the --mount app=.
  toolspool workspace list --mount app=.           drafts and conflicts
  toolspool workspace materialize --mount app=.    merge them with disk, and write
  toolspool workspace undo --mount app=.           take that back")]
pub struct Args {
    #[command(flatten)]
    mounts: Mounts,
    #[command(subcommand)]
    verb: Verb,
}

/// The flags that `mcp` takes too.
#[derive(clap::Args)]
pub struct Mounts {
    /// A directory for the workspace; `:ro` makes it read-only, `:auto` materializes each edit at once. May be
    /// repeated, and replaces the settings file's mounts
    #[arg(long, global = true, env = MOUNT_VARIABLE, value_name = "NAME=DIR[:ro|:auto]")]
    mount: Vec<MountSpec>,
}

#[derive(clap::Args)]
struct OnBranch {
    /// Refuse unless the workspace is on this branch
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Print a page of a file as it is now, with its draft; or both sides of its conflict
    #[command(
        after_help = "Example:\n  toolspool workspace read app/src/main.rs --lines 120-180 --mount app=."
    )]
    Read {
        path: String,
        /// These lines, counted from 1
        #[arg(long, value_name = "A-B")]
        lines: Option<LineRange>,
        /// From this byte, as `next_offset` gave it
        #[arg(long, value_name = "N")]
        offset: Option<u64>,
    },
    /// Draft a whole file, from standard input. An existing file must have been read
    #[command(
        after_help = "Example:\n  echo hello | toolspool workspace write app/hello.txt --mount app=."
    )]
    Write {
        path: String,
        /// This text, in place of standard input
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        content: Option<String>,
        /// This file's bytes, in place of standard input
        #[arg(long, value_name = "FILE", conflicts_with = "content")]
        from: Option<PathBuf>,
        #[command(flatten)]
        on: OnBranch,
    },
    /// Draft a literal replacement
    #[command(
        after_help = "Example:\n  toolspool workspace edit app/README.md --old teh --new the --all --mount app=."
    )]
    Edit {
        path: String,
        /// The text to replace, which must be there exactly once
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        old: String,
        /// What takes its place
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        new: String,
        /// Replace every match
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        on: OnBranch,
    },
    /// Draft a file's deletion
    #[command(after_help = "Example:\n  toolspool workspace delete app/old.txt --mount app=.")]
    Delete {
        path: String,
        #[command(flatten)]
        on: OnBranch,
    },
    /// List files with their state; with no arguments, the mounts, drafts and conflicts
    #[command(
        after_help = "Example:\n  toolspool workspace list app/src --glob '*.rs' --mount app=."
    )]
    List {
        path: Option<String>,
        /// Only the files that match
        #[arg(long)]
        glob: Option<String>,
    },
    /// Search drafts and files for a regular expression
    #[command(
        after_help = "Example:\n  toolspool workspace search '(?i)todo' app/src --mount app=."
    )]
    Search {
        pattern: String,
        path: Option<String>,
        /// Only the files that match
        #[arg(long)]
        glob: Option<String>,
    },
    /// Write drafts to disk, merged with what changed there. Conflicts are skipped
    #[command(
        after_help = "Example:\n  toolspool workspace materialize --apply-deletions --dry-run --mount app=."
    )]
    Materialize {
        path: Option<String>,
        /// Also unlink the files whose deletion is drafted
        #[arg(long)]
        apply_deletions: bool,
        /// Overwrite disk's side of conflicts, and files that are held open
        #[arg(long)]
        force: bool,
        /// Only say what would happen
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        on: OnBranch,
    },
    /// Report what changed on disk since the last sync, and merge it into drafts
    #[command(
        after_help = "Example:\n  toolspool workspace sync app/notes.txt --discard --mount app=."
    )]
    Sync {
        path: Option<String>,
        /// Drop every draft under PATH; without PATH, those in conflict
        #[arg(long)]
        discard: bool,
        /// Go on with a mount whose directory was replaced
        #[arg(long)]
        accept_root: bool,
    },
    /// Make a branch that starts with the current drafts; with no name, list the branches
    #[command(after_help = "Example:\n  toolspool workspace branch experiment --mount app=.")]
    Branch { name: Option<String> },
    /// Move to another branch's drafts. Disk is not touched
    #[command(after_help = "Example:\n  toolspool workspace switch experiment --mount app=.")]
    Switch { name: String },
    /// List the calls that changed disk or discarded a draft, and where the earlier content is
    #[command(after_help = "Example:\n  toolspool workspace log --last 3 --mount app=.")]
    Log {
        /// This many calls
        #[arg(long, value_name = "N", default_value_t = 20)]
        last: u32,
    },
    /// Reverse the last such call, but for files that have changed again since
    #[command(after_help = "Example:\n  toolspool workspace undo --mount app=.")]
    Undo {
        /// Another call than the last, by the id in its receipt or in the log
        id: Option<ResultId>,
    },
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let line = progress::line();
    // A write may be reading from the same terminal.
    let shows_progress = !line.is_hidden() && !matches!(args.verb, Verb::Write { .. });
    let watcher = if shows_progress {
        Some(watcher(line.clone()))
    } else {
        None
    };
    let toolspool = args.mounts.apply_to(context).open()?;
    let workspace = toolspool.workspace_as(Some(READER.into()), watcher)?;
    let answer = call(&workspace, args.verb);
    line.finish_and_clear();
    context.print_answer(&answer?)
}

fn call(workspace: &Workspace, verb: Verb) -> Result<Answer> {
    Ok(match verb {
        Verb::Read {
            path,
            lines,
            offset,
        } => workspace.read(&path, lines, offset)?.answer,
        Verb::Write {
            path,
            content,
            from,
            on,
        } => {
            let content = content_of(content, from)?;
            workspace
                .write(&path, content, on.branch.as_deref())?
                .into()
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
        Verb::Delete { path, on } => workspace.delete(&path, on.branch.as_deref())?.into(),
        Verb::List { path, glob } => workspace.list(path.as_deref(), glob.as_deref())?.into(),
        Verb::Search {
            pattern,
            path,
            glob,
        } => workspace
            .search(&pattern, path.as_deref(), glob.as_deref())?
            .into(),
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
        Verb::Undo { id } => workspace.undo(id.as_ref())?.into(),
    })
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

fn watcher(line: ProgressBar) -> Watcher {
    line.enable_steady_tick(PROGRESS_EVERY);
    Arc::new(move |progress| match progress {
        Progress::Looked { files } => {
            line.inc(files as u64);
            line.set_message(format!("{} files looked at", line.position()));
        }
        Progress::Landed { done, total } => {
            line.set_message(format!("{done} of {total} files done"))
        }
        _ => {}
    })
}

impl Mounts {
    /// Whether they were given for this command, and do not stand for all commands in the environment.
    pub fn are_flags(&self) -> bool {
        let standing = std::env::var(MOUNT_VARIABLE)
            .ok()
            .and_then(|mount| mount.parse().ok());
        self.mount
            .iter()
            .any(|mount| Some(mount) != standing.as_ref())
    }

    /// `context` with these mounts in place of any that the settings name.
    pub fn apply_to(&self, context: &Context) -> Context {
        let mut context = context.clone();
        context.settings.options.mounts.clone_from(&self.mount);
        context
    }
}
