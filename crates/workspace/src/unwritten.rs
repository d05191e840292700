//! Telling whoever runs a command that the command does not see the drafts.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use toolspool_records::drafts::{ContentId, Version};
use toolspool_results::bounded_message;
use toolspool_store::Store;
use toolspool_view::{Budget, note};

use crate::disk::{Found, Root};
use crate::mount::canonical;
use crate::path::RelPath;
use crate::{MountSpec, Result};

/// A note for the answer of a command that runs in `directory`, or `""` if disk has every draft.
///
/// It covers `mounts`, and any directory around `directory` that another process has mounted. It
/// takes no lock, so no call on the workspace can hold up a command.
pub fn note_on_drafts(store: &Store, mounts: &[MountSpec], directory: &Path) -> String {
    if store.embedded("workspaces").is_err() {
        return String::new();
    }
    let mut roots: BTreeSet<_> = canonical(directory)
        .ancestors()
        .map(PathBuf::from)
        .collect();
    roots.extend(mounts.iter().map(|mount| canonical(&mount.directory)));

    // The command's answer matters more than this note, so a failure only leaves a mount out.
    let files: Vec<_> = roots
        .iter()
        .flat_map(|root| unwritten_files(store, root).unwrap_or_default())
        .collect();
    let Some(first) = files.first() else {
        return String::new();
    };
    let first = bounded_message(first, Budget::LEAST.share(1, 8));
    let others = match files.len() - 1 {
        0 => String::new(),
        count => format!(" and {count} more"),
    };
    note(format_args!(
        "drafts are not on disk, so commands see the old files until materialize: {first}{others}"
    ))
}

/// The paths within the mount at `directory` whose drafts differ from disk.
fn unwritten_files(store: &Store, directory: &Path) -> Result<Vec<RelPath>> {
    if !store.has_mount(directory)? {
        return Ok(Vec::new());
    }
    let Ok(root) = Root::open(directory) else {
        return Ok(Vec::new());
    };
    let ledger = store.mount(directory)?;
    let mut drafts = RelPath::wrap_keys(ledger.drafts(&ledger.branch()?, b"")?);
    drafts.retain(|path, draft| !is_on_disk(&root, path, draft.content));
    Ok(drafts.into_keys().collect())
}

fn is_on_disk(root: &Root, path: &RelPath, content: Version) -> bool {
    match root.find(path) {
        Ok(Found::Nothing) => content.is_none(),
        Ok(Found::File(file)) => content.is_some() && ContentId::of_stream(file).ok() == content,
        Ok(Found::Obstacle(_)) | Err(_) => false,
    }
}
