//! `workspace_list`: the files at a path, or an overview of the mounts.

use std::fmt::{self, Display, Write};

use serde::Serialize;
use toolspool_records::drafts::{Conflict, Draft};
use toolspool_results::Answer;

use super::survey::{PassedOver, Selection, Survey};
use crate::mount::Mount;
use crate::outcome::{MAX_RETURNED_ITEMS, impl_into_answer};
use crate::path::RelPath;
use crate::reply::Reply;
use crate::{Access, FileState, PathReason, Result, Workspace, plan};

/// The outcome of [`Workspace::list`].
///
/// A tree can have millions of files, so `files` has only the first 1,000. The stored original,
/// under the id in the answer's receipt, has a line for every one.
#[derive(Clone, Debug, Serialize)]
pub struct Listed {
    /// The answer for a model.
    pub answer: Answer,
    /// The mounts. Only an overview, which is a listing with no path and no glob, has them.
    pub mounts: Vec<ListedMount>,
    /// All of the selected drafts. In each mount, those in conflict come first.
    pub drafts: Vec<ListedDraft>,
    /// The first selected files that have no draft, by mount and path. An overview has none.
    pub files: Vec<ListedFile>,
    /// The number of selected files that have no draft, including those not in `files`.
    pub file_count: usize,
    /// The number of ignored paths that were passed over. A directory counts once.
    pub ignored: usize,
    /// The files, directories and mounts that could not be read.
    pub incomplete: Vec<PathReason>,
    /// The files of an earlier call that a crash interrupted, and what became of each.
    pub interrupted: Vec<PathReason>,
}

impl_into_answer!(Listed);

/// A mount in an overview.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ListedMount {
    /// The name with which every path in the mount starts.
    pub name: String,
    /// The canonical directory. Control characters and bytes that are not UTF-8 appear as `\xNN`.
    pub directory: String,
    /// The branch that the mount is on.
    pub branch: String,
    /// What may happen to the mount's files.
    pub access: Access,
    /// This is false if the directory is missing or was replaced.
    pub is_available: bool,
}

/// A path that has a draft.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ListedDraft {
    /// The path as `NAME/relative`.
    pub path: String,
    /// The kind of draft. It is never [`FileState::Clean`].
    pub state: FileState,
    /// The kind of conflict, if the draft is in conflict.
    pub conflict: Option<Conflict>,
    /// Whether the draft was written as a new file, and not built on one from disk.
    pub is_new: bool,
}

/// A path on disk that has no draft.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ListedFile {
    /// The path as `NAME/relative`.
    pub path: String,
    /// Whether this is a symlink, a FIFO, a socket or a device, and not a regular file.
    pub is_special: bool,
}

/// The text and the lists of a [`Listed`], which are gathered mount by mount.
#[derive(Default)]
struct ListingParts {
    text: String,
    mounts: Vec<ListedMount>,
    drafts: Vec<ListedDraft>,
    files: Vec<ListedFile>,
    file_count: usize,
}

impl Workspace {
    /// Lists the files at `path` and below it, drafts first. With neither a path nor a glob, it
    /// gives an overview of the mounts and their drafts.
    pub fn list(&self, path: Option<&str>, glob: Option<&str>) -> Result<Listed> {
        let selection = Selection::new(path, glob)?;
        let is_overview = selection.is_everything();
        let mut parts = ListingParts::default();
        let mut passed_over = PassedOver::default();
        for (mount, scope) in self.locate_all(path)? {
            let survey = selection.survey(self, mount, &scope, &mut passed_over)?;
            if is_overview {
                parts.add_mount(mount, survey.is_some())?;
            }
            let Some(survey) = survey else {
                // The drafts of an unavailable mount are listed as the ledger has them.
                let drafts = mount.ledger.drafts(&mount.ledger.branch()?, b"")?;
                parts.add_drafts(mount, RelPath::wrap_keys(drafts).iter());
                continue;
            };
            parts.add_drafts(mount, survey.drafts());
            if !is_overview {
                parts.add_files(mount, &survey, &mut passed_over)?;
            }
        }

        let mut reply = Reply::new(&self.results, "workspace_list", path);
        if !is_overview {
            reply.count("clean", parts.file_count);
        }
        let conflicts = parts.drafts.iter().filter(|draft| draft.conflict.is_some());
        reply.fact("drafts", parts.drafts.len());
        reply.fact("conflicts", conflicts.count());
        passed_over.add_to(&mut reply);
        let interrupted = self.take_interrupted();
        Ok(Listed {
            answer: reply.answer_with_view(parts.text.as_bytes(), &interrupted),
            mounts: parts.mounts,
            drafts: parts.drafts,
            files: parts.files,
            file_count: parts.file_count,
            ignored: passed_over.ignored,
            incomplete: passed_over.into_incomplete(),
            interrupted,
        })
    }
}

impl ListingParts {
    fn add_mount(&mut self, mount: &Mount, is_available: bool) -> Result<()> {
        let directory = RelPath::from_bytes(mount.directory.as_os_str().as_encoded_bytes());
        let listed = ListedMount {
            name: mount.name.clone(),
            directory: directory.to_string(),
            branch: mount.ledger.branch()?,
            access: mount.access,
            is_available,
        };
        self.add_line(&listed);
        self.mounts.push(listed);
        Ok(())
    }

    fn add_drafts<'a>(
        &mut self,
        mount: &Mount,
        drafts: impl Iterator<Item = (&'a RelPath, &'a Draft)>,
    ) {
        let mut drafts: Vec<_> = drafts.collect();
        drafts.sort_by_key(|(_, draft)| draft.conflict.is_none());
        for (path, &draft) in drafts {
            let listed = ListedDraft {
                path: mount.full_path(path),
                state: FileState::of(Some(draft)),
                conflict: draft.conflict,
                is_new: draft.base.is_none(),
            };
            self.add_line(&listed);
            self.drafts.push(listed);
        }
    }

    fn add_files(
        &mut self,
        mount: &Mount,
        survey: &Survey,
        passed_over: &mut PassedOver,
    ) -> Result<()> {
        // Each path is paired with whether it is special.
        let walked = survey.walk(passed_over, &|file| Ok(Some((file.path, false))))?;
        let mut files = walked.found;
        files.extend(walked.special.into_iter().map(|path| (path, true)));
        files.sort_unstable();

        self.file_count += files.len();
        for (path, is_special) in &files {
            let listed = ListedFile {
                path: mount.full_path(path),
                is_special: *is_special,
            };
            self.add_line(&listed);
            if self.files.len() < MAX_RETURNED_ITEMS {
                self.files.push(listed);
            }
        }
        Ok(())
    }

    fn add_line(&mut self, line: &impl Display) {
        // Writing to a string cannot fail.
        let _ = writeln!(self.text, "{line}");
    }
}

impl Display for ListedMount {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let suffix = match self.access {
            _ if !self.is_available => ", unavailable",
            Access::ReadOnly => ", read-only",
            Access::AutoMaterialize => ", materializes each edit at once",
            Access::Drafts => "",
        };
        write!(
            formatter,
            "mount {} = {}, on branch {}{suffix}",
            self.name, self.directory, self.branch
        )
    }
}

impl Display for ListedDraft {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let path = &self.path;
        if let Some(conflict) = self.conflict {
            write!(formatter, "{path} (conflict: {})", plan::explain(conflict))
        } else if self.state == FileState::PendingDeletion {
            write!(formatter, "{path} (deleted, pending)")
        } else if self.is_new {
            write!(formatter, "{path} (draft, new)")
        } else {
            write!(formatter, "{path} (draft)")
        }
    }
}

impl Display for ListedFile {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.path)?;
        if self.is_special {
            formatter.write_str(" (symlink or special)")?;
        }
        Ok(())
    }
}
