//! The arguments of `toolspool workspace`.

use std::path::PathBuf;

use toolspool_results::LineRange;

use crate::mounts::Mounts;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  toolspool workspace edit app/README.md --old teh --new the --mount app=.
  toolspool workspace list --mount app=.           drafts and conflicts
  toolspool workspace materialize --mount app=.    merge them with disk, and write
  toolspool workspace undo --mount app=.           take that back")]
pub(crate) struct Args {
    #[command(flatten)]
    pub(super) mounts: Mounts,
    #[command(subcommand)]
    pub(super) verb: Verb,
}

#[derive(clap::Args)]
pub(super) struct OnBranch {
    /// Refuse unless the workspace is on this branch
    #[arg(long, value_name = "NAME")]
    pub branch: Option<String>,
}

#[derive(clap::Args)]
pub(super) struct BasedOn {
    /// The id of the read or write of this file that you built on. Without it, the oldest that any
    /// command line may still have is assumed
    #[arg(long, value_name = "ID")]
    pub based_on: Option<String>,
}

#[derive(clap::Subcommand)]
pub(super) enum Verb {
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
    /// Draft a whole file, from standard input. An existing file must have been read whole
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
        basis: BasedOn,
        /// Also replace what the read did not show, or showed as escapes
        #[arg(long)]
        replace_unread: bool,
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
        basis: BasedOn,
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
        id: Option<String>,
    },
}
