//! Branches and their drafts. A new branch shares the layers of the one it starts from, so making it copies nothing.

use std::collections::BTreeMap;

use super::json::{decode, encode};
use super::{Draft, MountLedger, under};
use crate::ledger::{Session, params};
use crate::{Durability, Result};

/// The branch that a mount starts on.
pub(super) const FIRST: &str = "main";

impl MountLedger {
    /// The branch that the mount is on.
    pub fn branch(&self) -> Result<String> {
        let sql = "SELECT branch FROM mounts WHERE id = ?1";
        Ok(self
            .store
            .ledger
            .session(|session| session.column(sql, params![self.id]))?
            .remove(0))
    }

    pub fn branches(&self) -> Result<Vec<String>> {
        let sql = "SELECT name FROM branches WHERE mount = ?1 ORDER BY name";
        self.store
            .ledger
            .session(|session| session.column(sql, params![self.id]))
    }

    /// Makes a branch that starts with the drafts of `from`.
    pub fn fork(&self, from: &str, name: &str) -> Result<()> {
        self.store
            .ledger
            .transaction(Durability::Synced, |session| {
                let top = layer_of(session, self.id, from)?;
                let shared = if session
                    .first(
                        "SELECT 1 FROM drafts WHERE layer = ?1 LIMIT 1",
                        params![top],
                    )?
                    .is_some()
                {
                    start(session, self.id, from, Some(top))?;
                    Some(top)
                } else {
                    below(session, top)?
                };
                start(session, self.id, name, shared).map(drop)
            })
    }

    /// Moves the mount to a branch, which starts without drafts if the mount does not have it yet.
    pub fn switch(&self, name: &str) -> Result<()> {
        self.store
            .ledger
            .transaction(Durability::Synced, |session| {
                layer_of(session, self.id, name)?;
                session
                    .execute(
                        "UPDATE mounts SET branch = ?2 WHERE id = ?1",
                        params![self.id, name],
                    )
                    .map(drop)
            })
    }

    pub fn draft(&self, branch: &str, path: &[u8]) -> Result<Option<Draft>> {
        Ok(self
            .drafts_between(branch, path, &[path, &[0]].concat())?
            .remove(path))
    }

    /// The drafts at `scope` and below it. The empty scope is the whole mount.
    pub fn drafts(&self, branch: &str, scope: &[u8]) -> Result<BTreeMap<Vec<u8>, Draft>> {
        let (from, to) = under(scope);
        let mut drafts = self.drafts_between(branch, &from, &to)?;
        drafts.extend(
            self.draft(branch, scope)?
                .map(|draft| (scope.to_owned(), draft)),
        );
        Ok(drafts)
    }

    fn drafts_between(
        &self,
        branch: &str,
        from: &[u8],
        to: &[u8],
    ) -> Result<BTreeMap<Vec<u8>, Draft>> {
        self.store
            .ledger
            .session(|session| visible(session, (self.id, branch), from, to))
    }
}

/// A branch's drafts in a range of paths. One statement reads them, so another process cannot flatten in between.
fn visible(
    session: &mut dyn Session,
    (mount, branch): (i64, &str),
    from: &[u8],
    to: &[u8],
) -> Result<BTreeMap<Vec<u8>, Draft>> {
    let sql = "WITH RECURSIVE stack (id) AS (
                   SELECT layer FROM branches WHERE mount = ?1 AND name = ?2
                   UNION ALL SELECT below FROM layers JOIN stack USING (id) WHERE below IS NOT NULL)
               SELECT path, draft FROM drafts WHERE layer IN (SELECT id FROM stack) AND path >= ?3 AND path < ?4
               ORDER BY layer";
    let mut drafts = BTreeMap::new();
    for mut row in session.query(sql, params![mount, branch, from, to])? {
        let path: Vec<u8> = row.take()?;
        match row.take()? {
            Some(draft) => drafts.insert(path, decode(draft)?),
            None => drafts.remove(&path),
        };
    }
    Ok(drafts)
}

pub(super) fn put(
    session: &mut dyn Session,
    (mount, branch): (i64, &str),
    path: &[u8],
    draft: Option<Draft>,
) -> Result<()> {
    let layer = layer_of(session, mount, branch)?;
    if draft.is_none() && below(session, layer)?.is_none() {
        return session
            .execute(
                "DELETE FROM drafts WHERE layer = ?1 AND path = ?2",
                params![layer, path],
            )
            .map(drop);
    }
    let sql = "INSERT INTO drafts (layer, path, draft) VALUES (?1, ?2, ?3)
               ON CONFLICT (layer, path) DO UPDATE SET draft = ?3";
    session
        .execute(sql, params![layer, path, draft.as_ref().map(encode)])
        .map(drop)
}

/// Gives each branch one layer, so that stacks stay short and a draft that no branch sees lets go of its content.
pub(super) fn flatten(session: &mut dyn Session) -> Result<()> {
    let stacked =
        "SELECT mount, name FROM branches JOIN layers ON id = layer WHERE below IS NOT NULL";
    for mut row in session.query(stacked, &[])? {
        let (mount, name): (i64, String) = (row.take()?, row.take()?);
        let (from, to) = under(b"");
        let drafts = visible(session, (mount, &name), &from, &to)?;
        start(session, mount, &name, None)?;
        drafts
            .into_iter()
            .try_for_each(|(path, draft)| put(session, (mount, &name), &path, Some(draft)))?;
    }
    session.execute(
        "DELETE FROM drafts WHERE layer NOT IN (SELECT layer FROM branches)",
        &[],
    )?;
    session
        .execute(
            "DELETE FROM layers WHERE id NOT IN (SELECT layer FROM branches)",
            &[],
        )
        .map(drop)
}

/// The layer that a branch writes to.
pub(super) fn layer_of(session: &mut dyn Session, mount: i64, branch: &str) -> Result<i64> {
    let sql = "SELECT layer FROM branches WHERE mount = ?1 AND name = ?2";
    session
        .column(sql, params![mount, branch])?
        .pop()
        .map_or_else(|| start(session, mount, branch, None), Ok)
}

fn below(session: &mut dyn Session, layer: i64) -> Result<Option<i64>> {
    Ok(session
        .column("SELECT below FROM layers WHERE id = ?1", params![layer])?
        .pop()
        .flatten())
}

/// Points a branch at a new, empty layer.
fn start(session: &mut dyn Session, mount: i64, branch: &str, below: Option<i64>) -> Result<i64> {
    let new = "INSERT INTO layers (id, below) SELECT coalesce(max(id), 0) + 1, ?1 FROM layers RETURNING id";
    let layer: i64 = session.column(new, params![below])?.remove(0);
    let point = "INSERT INTO branches (mount, name, layer) VALUES (?1, ?2, ?3)
                 ON CONFLICT (mount, name) DO UPDATE SET layer = ?3";
    session.execute(point, params![mount, branch, layer])?;
    Ok(layer)
}
