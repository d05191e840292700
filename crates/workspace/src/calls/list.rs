//! `workspace_list`, and the survey of drafts over disk that it shares with a search.

use std::collections::{BTreeMap, BTreeSet};

use globset::{GlobBuilder, GlobMatcher};
use toolspool_records::drafts::Draft;
use toolspool_results::Answer;

use crate::disk::{Found, Meet, Walked};
use crate::mount::{Access, Mount};
use crate::path::{RelPath, as_path};
use crate::reply::Reply;
use crate::visit::{Terms, Visit};
use crate::{Error, Result, Workspace, plan};

/// Enough to see what kind of thing is in the way. A sync lists them all.
const UNSEEN_NAMED: usize = 3;

/// Picks files as a line of a gitignore would: a glob with no `/` is tried on names, and `!` turns it around.
pub(super) struct Glob {
    matcher: GlobMatcher,
    of_names: bool,
    negated: bool,
}

/// The files of one part of a mount.
pub(super) struct Survey<'a> {
    pub visit: Visit<'a>,
    scope: RelPath,
    glob: Option<&'a Glob>,
    /// Up to date with disk.
    pub drafts: BTreeMap<RelPath, Draft>,
}

/// What a survey passed over.
#[derive(Default)]
pub(super) struct PassedOver {
    ignored: usize,
    unseen: Vec<String>,
}

impl Glob {
    pub fn new(text: &str) -> Result<Self> {
        let glob = text.strip_prefix('!').unwrap_or(text);
        let whole = if glob.ends_with('/') {
            format!("{glob}**")
        } else {
            glob.to_owned()
        };
        let whole = whole.trim_start_matches("./").trim_start_matches('/');
        let matcher = GlobBuilder::new(whole)
            .literal_separator(true)
            .build()?
            .compile_matcher();
        Ok(Self {
            matcher,
            of_names: !glob.contains('/'),
            negated: text.starts_with('!'),
        })
    }
}

impl<'a> Survey<'a> {
    pub fn start(
        workspace: &'a Workspace,
        mount: &'a Mount,
        path: &RelPath,
        glob: Option<&'a Glob>,
    ) -> Result<Self> {
        let mut visit = Visit::start(workspace, mount, Terms::default())?;
        let (scope, recorded) = visit.scope(path)?;
        if recorded.is_empty() && matches!(visit.root.find(&scope), Ok(Found::Nothing)) {
            return Err(Error::NotFound(mount.spell(&scope)));
        }
        let (mut drafts, mut changes) = (BTreeMap::new(), Vec::new());
        for (path, recorded) in recorded {
            let draft = match visit.standing_of(path.clone(), Some(recorded)) {
                Err(Error::Unseen { .. }) => Some(recorded),
                standing => {
                    let standing = standing?;
                    changes.extend(visit.record(&standing)?);
                    standing.draft
                }
            };
            drafts.extend(draft.map(|draft| (path, draft)));
        }
        visit.commit(&changes)?;
        visit.unlock();
        Ok(Self {
            visit,
            scope,
            glob,
            drafts,
        })
    }

    /// A glob may start at the path that was asked for, at the mount, or at the mount's name.
    pub fn picks(&self, path: &RelPath) -> bool {
        let Some(Glob {
            matcher,
            of_names,
            negated,
        }) = self.glob
        else {
            return true;
        };
        let is = |bytes: &[u8]| matcher.is_match(as_path(bytes));
        let in_scope = || {
            path.get(self.scope.len() + 1..)
                .is_some_and(|rest| !self.scope.is_empty() && is(rest))
        };
        let named = || is(&[self.visit.mount.name.as_bytes(), b"/", path].concat());
        *negated
            != if *of_names {
                is(path.name())
            } else {
                is(path) || in_scope() || named()
            }
    }

    /// Meets the picked files on disk that have no draft.
    pub fn walk<T: Send>(&self, passed_over: &mut PassedOver, meet: Meet<T>) -> Result<Walked<T>> {
        let mount = self.visit.mount;
        let tracked: BTreeSet<_> = mount
            .ledger
            .tracked(&self.scope)?
            .into_keys()
            .map(RelPath::known)
            .collect();
        let wanted = |path: &RelPath| self.picks(path) && !self.drafts.contains_key(path);
        let mut walked = self.visit.walk(&self.scope, &tracked, &|met| {
            if wanted(&met.path) {
                meet(met)
            } else {
                Ok(None)
            }
        });
        walked.special.retain(wanted);
        passed_over.ignored += walked
            .ignored
            .iter()
            .filter(|path| !tracked.contains(*path))
            .count();
        passed_over.unseen.extend(
            walked
                .unseen
                .iter()
                .map(|(path, cause)| format!("{}: {cause}", mount.spell(path))),
        );
        Ok(walked)
    }
}

impl PassedOver {
    pub fn unseen(&mut self, what: impl ToString) {
        self.unseen.push(what.to_string());
    }

    pub fn tell(mut self, reply: &mut Reply) {
        reply.fact("ignored", self.ignored);
        reply.fact("incomplete", self.unseen.len());
        self.unseen.sort();
        self.unseen
            .iter()
            .take(UNSEEN_NAMED)
            .for_each(|what| reply.say(format_args!("not seen: {what}")));
    }
}

impl Workspace {
    /// The files at `path` and below it, drafts first. With neither a path nor a glob, the mounts and their drafts.
    pub fn list(&self, path: Option<&str>, glob: Option<&str>) -> Result<Answer> {
        let glob = glob
            .filter(|glob| !glob.is_empty())
            .map(Glob::new)
            .transpose()?;
        let is_overview = glob.is_none() && path.is_none_or(Self::names_everything);
        let (mut text, mut passed_over) = (String::new(), PassedOver::default());
        let (mut files, mut drafts, mut conflicts) = (0, 0, 0);
        for (mount, scope) in self.scopes(path)? {
            let survey = match Survey::start(self, mount, &scope, glob.as_ref()) {
                Err(error) if error.is_unavailable() && path.is_none_or(Self::names_everything) => {
                    passed_over.unseen(error);
                    None
                }
                survey => Some(survey?),
            };
            if is_overview {
                text += &heading(mount, survey.is_some())?;
            }
            let mut lines: Vec<_> = match &survey {
                Some(survey) => survey
                    .drafts
                    .clone()
                    .into_iter()
                    .filter(|(path, _)| survey.picks(path))
                    .collect(),
                None => mount
                    .ledger
                    .drafts(&mount.ledger.branch()?, b"")?
                    .into_iter()
                    .map(|(path, draft)| (RelPath::known(path), draft))
                    .collect(),
            };
            lines.sort_by_key(|(_, draft)| draft.conflict.is_none());
            drafts += lines.len();
            conflicts += lines
                .iter()
                .filter(|(_, draft)| draft.conflict.is_some())
                .count();
            text.extend(
                lines
                    .iter()
                    .map(|(path, draft)| format!("{} ({})\n", mount.spell(path), state(*draft))),
            );

            let Some(survey) = survey.filter(|_| !is_overview) else {
                continue;
            };
            let walked = survey.walk(&mut passed_over, &|met| Ok(Some((met.path, ""))))?;
            let mut lines = walked.found;
            lines.extend(
                walked
                    .special
                    .into_iter()
                    .map(|path| (path, " (symlink or special)")),
            );
            lines.sort_unstable();
            files += lines.len();
            text.extend(
                lines
                    .iter()
                    .map(|(path, state)| format!("{}/{path}{state}\n", mount.name)),
            );
        }
        let mut reply = Reply::new(self, "workspace_list", path);
        reply
            .receipt
            .more
            .insert("clean".into(), (!is_overview).then_some(files).into());
        reply.fact("drafts", drafts);
        reply.fact("conflicts", conflicts);
        passed_over.tell(&mut reply);
        Ok(reply.show(text.as_bytes()))
    }
}

fn heading(mount: &Mount, is_available: bool) -> Result<String> {
    let access = match mount.access {
        _ if !is_available => ", unavailable",
        Access::ReadOnly => ", read-only",
        Access::AutoMaterialize => ", materializes each edit at once",
        Access::Drafts => "",
    };
    let directory = RelPath::known(mount.directory.as_os_str().as_encoded_bytes());
    Ok(format!(
        "mount {} = {directory}, on branch {}{access}\n",
        mount.name,
        mount.ledger.branch()?
    ))
}

fn state(draft: Draft) -> String {
    match draft {
        Draft {
            conflict: Some(conflict),
            ..
        } => format!("conflict: {}", plan::explain(conflict)),
        Draft { content: None, .. } => "deleted, pending".into(),
        Draft { base: None, .. } => "draft, new".into(),
        Draft { .. } => "draft".into(),
    }
}
