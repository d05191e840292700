//! What a listing and a search share: the files that a path and a glob select. A draft takes the
//! place of its file on disk.

use std::collections::BTreeMap;

use globset::{GlobBuilder, GlobMatcher};
use toolspool_records::drafts::Draft;

use crate::disk::{OnFile, Walked};
use crate::locked::LockedMount;
use crate::mount::Mount;
use crate::path::{RelPath, as_path};
use crate::reply::Reply;
use crate::workspace::specific_path;
use crate::{Error, PathReason, Result, Workspace};

/// The notes name this many unreadable paths, which shows what kind of thing is in the way. A sync
/// lists them all.
const MAX_UNREADABLE_NAMED: usize = 3;

/// The `path` and `glob` arguments of a listing or a search.
pub(super) struct Selection<'a> {
    path: Option<&'a str>,
    glob: Option<Glob>,
}

/// A glob that selects files as a line of a gitignore file would.
struct Glob {
    matcher: GlobMatcher,
    /// A glob with no `/` is tried on the names of files, and any other on their paths.
    matches_names: bool,
    /// A glob that starts with `!` selects the files that do not match.
    is_negated: bool,
}

/// The selected files of one mount. The mount's lock has been released again, so that a long walk
/// holds up no other call.
pub(super) struct Survey<'a> {
    unlocked: LockedMount<'a>,
    scope: RelPath,
    glob: Option<&'a Glob>,
    /// All drafts in the scope, reconciled with disk.
    drafts: BTreeMap<RelPath, Draft>,
}

/// What a listing or a search did not look at.
#[derive(Default)]
pub(super) struct PassedOver {
    pub ignored: usize,
    pub unreadable: Vec<PathReason>,
    unavailable_mounts: Vec<PathReason>,
}

impl<'a> Selection<'a> {
    pub fn new(path: Option<&'a str>, glob: Option<&str>) -> Result<Self> {
        let glob = match glob {
            None | Some("") => None,
            Some(text) => Some(Glob::new(text)?),
        };
        Ok(Self { path, glob })
    }

    /// Whether there is neither a path nor a glob.
    pub fn is_everything(&self) -> bool {
        self.glob.is_none() && specific_path(self.path).is_none()
    }

    /// Surveys one mount. If the call is over all mounts and this one is unavailable, the mount is
    /// added to `passed_over` and there is no survey.
    pub fn survey(
        &'a self,
        workspace: &'a Workspace,
        mount: &'a Mount,
        path: &RelPath,
        passed_over: &mut PassedOver,
    ) -> Result<Option<Survey<'a>>> {
        match LockedMount::lock(workspace, mount) {
            Ok(locked) => Ok(Some(Survey::new(locked, path, self.glob.as_ref())?)),
            Err(error) if error.is_unavailable() && specific_path(self.path).is_none() => {
                let unavailable = PathReason::new(&mount.name, error);
                passed_over.unavailable_mounts.push(unavailable);
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }
}

impl Glob {
    fn new(text: &str) -> Result<Self> {
        let glob = text.strip_prefix('!').unwrap_or(text);
        let mut pattern = glob.to_owned();
        // A directory stands for everything in it.
        if pattern.ends_with('/') {
            pattern.push_str("**");
        }
        let pattern = pattern.trim_start_matches("./").trim_start_matches('/');
        let matcher = GlobBuilder::new(pattern)
            .literal_separator(true)
            .build()?
            .compile_matcher();
        Ok(Self {
            matcher,
            matches_names: !glob.contains('/'),
            is_negated: text.starts_with('!'),
        })
    }

    /// Whether the glob matches `path`. A glob may start at the mount, at the `scope` that was
    /// asked for, or at the mount's name.
    fn matches(&self, mount: &Mount, scope: &RelPath, path: &RelPath) -> bool {
        let is_match = |bytes: &[u8]| self.matcher.is_match(as_path(bytes));
        if self.matches_names {
            return is_match(path.name());
        }
        if is_match(path) {
            return true;
        }
        if !scope.is_empty()
            && let Some(below_scope) = path.get(scope.len() + 1..)
            && is_match(below_scope)
        {
            return true;
        }
        is_match(&[mount.name.as_bytes(), b"/", path].concat())
    }
}

impl<'a> Survey<'a> {
    /// Reconciles the drafts at `path` with disk, and releases the lock.
    fn new(mut locked: LockedMount<'a>, path: &RelPath, glob: Option<&'a Glob>) -> Result<Self> {
        let scope = locked.existing_scope(path)?;
        let mut drafts = BTreeMap::new();
        let mut changes = Vec::new();
        for (path, recorded) in scope.drafts {
            let reconciled = match locked.path_state_with(path.clone(), Some(recorded)) {
                Ok(state) => {
                    changes.extend(locked.change_to_record(&state));
                    state.draft
                }
                // A draft whose file cannot be read stays as it is.
                Err(Error::Unseen { .. }) => Some(recorded),
                Err(error) => return Err(error),
            };
            if let Some(draft) = reconciled {
                drafts.insert(path, draft);
            }
        }
        locked.commit(&changes)?;

        locked.unlock();
        Ok(Self {
            unlocked: locked,
            scope: scope.path,
            glob,
            drafts,
        })
    }

    /// The selected drafts, in the order of their paths.
    pub fn drafts(&self) -> impl Iterator<Item = (&RelPath, &Draft)> {
        self.drafts.iter().filter(|(path, _)| self.selects(path))
    }

    /// Calls `on_file` for each selected file on disk that has no draft.
    pub fn walk<T: Send>(
        &self,
        passed_over: &mut PassedOver,
        on_file: OnFile<T>,
    ) -> Result<Walked<T>> {
        let mount = self.unlocked.mount;
        let tracked = mount.ledger.tracked(&self.scope)?;
        let tracked = tracked.into_keys().map(RelPath::from_bytes).collect();

        let is_wanted = |path: &RelPath| self.selects(path) && !self.drafts.contains_key(path);
        let mut walked = self.unlocked.walk(&self.scope, &tracked, &|file| {
            if is_wanted(&file.path) {
                on_file(file)
            } else {
                Ok(None)
            }
        });
        walked.special.retain(is_wanted);

        passed_over.ignored += walked.count_ignored(&tracked);
        for (path, cause) in &walked.unreadable {
            let unreadable = PathReason::new(mount.full_path(path), cause);
            passed_over.unreadable.push(unreadable);
        }
        Ok(walked)
    }

    fn selects(&self, path: &RelPath) -> bool {
        let Some(glob) = self.glob else {
            return true;
        };
        let is_match = glob.matches(self.unlocked.mount, &self.scope, path);
        if glob.is_negated { !is_match } else { is_match }
    }
}

impl PassedOver {
    pub fn add_to(&self, reply: &mut Reply) {
        // The reason of an unavailable mount names the mount itself.
        let mounts = self.unavailable_mounts.iter();
        let mut descriptions: Vec<_> = mounts.map(|mount| mount.reason.clone()).collect();
        descriptions.extend(self.unreadable.iter().map(ToString::to_string));
        descriptions.sort();

        reply.fact("ignored", self.ignored);
        reply.fact("incomplete", descriptions.len());
        for description in descriptions.iter().take(MAX_UNREADABLE_NAMED) {
            reply.note(format_args!("not seen: {description}"));
        }
    }

    /// The mounts and paths that could not be read, sorted by path.
    pub fn into_incomplete(self) -> Vec<PathReason> {
        let mut incomplete = self.unreadable;
        incomplete.extend(self.unavailable_mounts);
        incomplete.sort();
        incomplete
    }
}
