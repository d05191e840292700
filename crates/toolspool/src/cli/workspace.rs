//! `toolspool workspace`, and the mounts that `toolspool mcp` serves.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use indicatif::ProgressBar;
use toolspool::results::{Answer, LineRange, Results};
use toolspool::workspace::{
    Access, Edit, Materialize, MountSpec, Progress, Settings, SyncOptions, Watcher, Workspace,
    global_ignores,
};
use toolspool_mcp::tools::Toolbox;
use toolspool_mcp::tools::workspace::WorkspaceTools;
use toolspool_records::ResultId;

use super::context::Context;
use super::{output, progress};

/// Every command line is the same reader, so that a `write` is built on the `read` before it.
const READER: &str = "command line";

const MOUNT_VARIABLE: &str = "TOOLSPOOL_MOUNT";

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

/// The `[workspace]` table of the settings file.
#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Table {
    mounts: BTreeMap<String, MountTable>,
}

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct MountTable {
    directory: PathBuf,
    #[serde(default)]
    read_only: bool,
    #[serde(default)]
    auto_materialize: bool,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let line = progress::line();
    // A write may be reading from the same terminal.
    let shows_progress = !line.is_hidden() && !matches!(args.verb, Verb::Write { .. });
    let settings = Settings {
        reader: Some(READER.into()),
        watcher: shows_progress.then(|| watcher(line.clone())),
        ..args.mounts.settings(context)
    };
    let answer = call(&Workspace::open(context.results()?, settings)?, args.verb);
    line.finish_and_clear();
    context.print_answer(&answer?).map(|()| ExitCode::SUCCESS)
}

/// The workspace's tools, if anything is mounted.
pub fn toolbox(
    mounts: &Mounts,
    context: &Context,
    results: &Results,
) -> Result<Option<Arc<dyn Toolbox>>> {
    let settings = mounts.settings(context);
    if settings.mounts.is_empty() {
        return Ok(None);
    }
    for MountSpec {
        name, directory, ..
    } in settings
        .mounts
        .iter()
        .filter(|mount| !mount.directory.is_dir())
    {
        output::warn(format_args!(
            "the mount {name} is unavailable: {} is not a directory",
            directory.display()
        ));
    }
    Ok(Some(Arc::new(WorkspaceTools::new(Workspace::open(
        results.clone(),
        settings,
    )?))))
}

fn call(workspace: &Workspace, verb: Verb) -> Result<Answer> {
    Ok(match verb {
        Verb::Read {
            path,
            lines,
            offset,
        } => workspace
            .read(&path, lines, offset)
            .map(|reading| reading.answer),
        Verb::Write {
            path,
            content,
            from,
            on,
        } => {
            let content: Box<dyn io::Read> = match (content, from) {
                (Some(text), _) => Box::new(io::Cursor::new(text)),
                (_, Some(file)) => Box::new(
                    File::open(&file).with_context(|| format!("cannot open {}", file.display()))?,
                ),
                (None, None) => Box::new(io::stdin().lock()),
            };
            workspace.write(&path, content, on.branch.as_deref())
        }
        Verb::Edit {
            path,
            old,
            new,
            all,
            on,
        } => workspace.edit(
            &path,
            Edit {
                old: &old,
                new: &new,
                all,
            },
            on.branch.as_deref(),
        ),
        Verb::Delete { path, on } => workspace.delete(&path, on.branch.as_deref()),
        Verb::List { path, glob } => workspace.list(path.as_deref(), glob.as_deref()),
        Verb::Search {
            pattern,
            path,
            glob,
        } => workspace.search(&pattern, path.as_deref(), glob.as_deref()),
        Verb::Materialize {
            path,
            apply_deletions,
            force,
            dry_run,
            on,
        } => {
            let (path, branch) = (path.as_deref(), on.branch.as_deref());
            workspace.materialize(&Materialize {
                path,
                apply_deletions,
                force,
                dry_run,
                branch,
            })
        }
        Verb::Sync {
            path,
            discard,
            accept_root,
        } => workspace.sync(&SyncOptions {
            path: path.as_deref(),
            discard,
            accept_root,
        }),
        Verb::Branch { name: Some(name) } => workspace.branch(&name),
        Verb::Branch { name: None } => workspace.branches(),
        Verb::Switch { name } => workspace.switch(&name),
        Verb::Log { last } => workspace.log(last),
        Verb::Undo { id } => workspace.undo(id.as_ref()),
    }?)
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

    fn settings(&self, Context { file, .. }: &Context) -> Settings {
        // A client's configuration passes no shell that would expand a `~`.
        let from_flag = |mount: &MountSpec| match &mount.directory {
            directory if directory.starts_with("~") => MountSpec {
                directory: file.resolve(directory),
                ..mount.clone()
            },
            _ => mount.clone(),
        };
        let from_file = |(name, mount): (&String, &MountTable)| {
            let access = match mount {
                MountTable {
                    read_only: true, ..
                } => Access::ReadOnly,
                MountTable {
                    auto_materialize: true,
                    ..
                } => Access::AutoMaterialize,
                _ => Access::Drafts,
            };
            MountSpec {
                name: name.clone(),
                directory: file.resolve(&mount.directory),
                access,
            }
        };
        let mounts = match &self.mount[..] {
            [] => file.workspace.mounts.iter().map(from_file).collect(),
            given => given.iter().map(from_flag).collect(),
        };
        Settings {
            mounts,
            global_ignores: global_ignores(),
            ..Settings::default()
        }
    }
}
