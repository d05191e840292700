//! The layers that hold drafts.
//!
//! A branch is a stack of layers, and writes only to the top one. A new branch shares the layers
//! of the branch that it starts from, so making one copies nothing.

use std::collections::BTreeMap;

use toolspool_records::drafts::Draft;

use super::json::{decode, encode};
use super::path_range::{self, PathRange};
use crate::error::Result;
use crate::ledger::session::Session;
use crate::ledger::value::params;

/// Names one branch of one mount.
#[derive(Clone, Copy)]
pub(super) struct Branch<'a> {
    pub mount: i64,
    pub name: &'a str,
}

impl Branch<'_> {
    /// The branch's drafts in a range of paths.
    pub fn drafts(
        self,
        session: &mut dyn Session,
        paths: PathRange,
    ) -> Result<BTreeMap<Vec<u8>, Draft>> {
        // This is one statement, so that no other process can flatten the layers half-way through.
        let sql = "WITH RECURSIVE stack (id) AS (
                SELECT layer FROM branches WHERE mount = ?1 AND name = ?2
                UNION ALL SELECT below FROM layers JOIN stack USING (id) WHERE below IS NOT NULL)
            SELECT path, draft FROM drafts
            WHERE layer IN (SELECT id FROM stack) AND path >= ?3 AND path < ?4
            ORDER BY layer";
        let rows = session.query(sql, params![self.mount, self.name, paths.start, paths.end])?;

        // The lowest layer comes first, so each row overrides the earlier ones for its path.
        let mut drafts = BTreeMap::new();
        for mut row in rows {
            let path: Vec<u8> = row.take()?;
            if let Some(draft) = row.take()? {
                drafts.insert(path, decode(draft)?);
            } else {
                drafts.remove(&path);
            }
        }
        Ok(drafts)
    }

    /// Sets the draft of `path`, or with `None` removes it.
    pub fn set_draft(
        self,
        session: &mut dyn Session,
        path: &[u8],
        draft: Option<Draft>,
    ) -> Result<()> {
        let layer = self.ensure_top_layer(session)?;
        // A removal needs a row only to hide a draft that a lower layer may have.
        if draft.is_none() && layer_below(session, layer)?.is_none() {
            let sql = "DELETE FROM drafts WHERE layer = ?1 AND path = ?2";
            return session.defer(sql, params![layer, path]);
        }
        let sql = "INSERT INTO drafts (layer, path, draft) VALUES (?1, ?2, ?3)
            ON CONFLICT (layer, path) DO UPDATE SET draft = ?3";
        session.defer(sql, params![layer, path, draft.as_ref().map(encode)])
    }

    /// Makes `new` a branch that starts with the drafts of this one.
    pub fn fork(self, session: &mut dyn Session, new: Branch) -> Result<()> {
        let top = self.ensure_top_layer(session)?;
        let has_drafts = "SELECT 1 FROM drafts WHERE layer = ?1 LIMIT 1";
        let shared_layer = if session.exists(has_drafts, params![top])? {
            // A shared layer must not change, so this branch gets a new top layer too.
            self.start_layer(session, Some(top))?;
            Some(top)
        } else {
            layer_below(session, top)?
        };
        new.start_layer(session, shared_layer)?;
        Ok(())
    }

    /// The layer that the branch writes to. A branch that does not exist is created, empty.
    pub fn ensure_top_layer(self, session: &mut dyn Session) -> Result<i64> {
        let sql = "SELECT layer FROM branches WHERE mount = ?1 AND name = ?2";
        match session.value(sql, params![self.mount, self.name])? {
            Some(layer) => Ok(layer),
            None => self.start_layer(session, None),
        }
    }

    /// Points the branch at a new, empty layer on top of `below`, and returns the new layer.
    fn start_layer(self, session: &mut dyn Session, below: Option<i64>) -> Result<i64> {
        let insert_layer = "INSERT INTO layers (id, below)
            SELECT coalesce(max(id), 0) + 1, ?1 FROM layers RETURNING id";
        let layer: i64 = session.column(insert_layer, params![below])?[0];

        let point_branch = "INSERT INTO branches (mount, name, layer) VALUES (?1, ?2, ?3)
            ON CONFLICT (mount, name) DO UPDATE SET layer = ?3";
        session.execute(point_branch, params![self.mount, self.name, layer])?;
        Ok(layer)
    }
}

/// Gives each branch a single layer. This keeps the stacks short, and deletes the drafts that no
/// branch sees, so that their contents can be removed.
pub(super) fn flatten(session: &mut dyn Session) -> Result<()> {
    let stacked =
        "SELECT mount, name FROM branches JOIN layers ON id = layer WHERE below IS NOT NULL";
    for mut row in session.query(stacked, &[])? {
        let mount = row.take()?;
        let name: String = row.take()?;
        let branch = Branch { mount, name: &name };

        let drafts = branch.drafts(session, path_range::below(b""))?;
        branch.start_layer(session, None)?;
        for (path, draft) in drafts {
            branch.set_draft(session, &path, Some(draft))?;
        }
    }

    let unused_drafts = "DELETE FROM drafts WHERE layer NOT IN (SELECT layer FROM branches)";
    session.defer(unused_drafts, &[])?;
    let unused_layers = "DELETE FROM layers WHERE id NOT IN (SELECT layer FROM branches)";
    session.defer(unused_layers, &[])
}

fn layer_below(session: &mut dyn Session, layer: i64) -> Result<Option<i64>> {
    let sql = "SELECT below FROM layers WHERE id = ?1";
    Ok(session.value(sql, params![layer])?.flatten())
}
