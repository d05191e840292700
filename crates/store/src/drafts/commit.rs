//! Applying a set of changes to a mount's records.

use toolspool_records::drafts::{Change, ContentId, News, StepState};
use toolspool_records::{Durability, now_ms};

use super::journal;
use super::json::encode;
use super::mount::MountLedger;
use crate::cap;
use crate::error::Result;
use crate::ledger::session::Session;
use crate::ledger::value::params;

impl MountLedger {
    /// Makes all of the changes, or none.
    pub fn commit(&self, changes: &[Change], durability: Durability) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let contents = contents_to_sync(changes);
        if durability == Durability::Synced {
            self.store.sync_contents(&contents)?;
        }
        let added_bytes = self.store.bytes_of_large(&contents);
        self.ledger().transaction(durability, |session| {
            for change in changes {
                self.apply(session, change)?;
            }
            // Many versions of a large file bring the next sweep forward, as large results do.
            cap::add(session, added_bytes)
        })
    }

    fn apply(&self, session: &mut dyn Session, change: &Change) -> Result<()> {
        match change {
            Change::Draft {
                branch,
                path,
                draft,
            } => self.branch_named(branch).set_draft(session, path, *draft),
            Change::Journal(entry) => journal::write_entry(session, self.id, entry),
            Change::Seen {
                reader,
                path,
                versions,
            } => session.defer(
                "INSERT INTO seen (mount, path, reader, seen, used_ms) VALUES (?1, ?2, ?3, ?4, ?5)
                 ON CONFLICT (mount, path, reader) DO UPDATE SET seen = ?4, used_ms = ?5",
                params![self.id, &path[..], &reader[..], encode(versions), now_ms()],
            ),
            Change::Track { path, news } => {
                let replaces_earlier_news = matches!(news, News::Written(_));
                session.defer(
                    "INSERT INTO tracked (mount, path, news) VALUES (?1, ?2, ?3)
                     ON CONFLICT (mount, path) DO UPDATE SET news = ?3 WHERE ?4",
                    params![self.id, &path[..], encode(news), replaces_earlier_news],
                )
            }
            Change::Synced { path } => session.defer(
                "UPDATE tracked SET news = NULL WHERE mount = ?1 AND path = ?2",
                params![self.id, &path[..]],
            ),
            Change::Untrack { path } => session.defer(
                "DELETE FROM tracked WHERE mount = ?1 AND path = ?2",
                params![self.id, &path[..]],
            ),
            Change::Root(root) => session.defer(
                "UPDATE mounts SET root = ?2 WHERE id = ?1",
                params![self.id, &root[..]],
            ),
        }
    }
}

/// The contents that must be durable before `changes` are: those of the drafts, and what each
/// planned step expects on disk before and after it.
fn contents_to_sync(changes: &[Change]) -> Vec<ContentId> {
    let mut contents = Vec::new();
    for change in changes {
        match change {
            Change::Draft {
                draft: Some(draft), ..
            } => contents.extend(draft.contents()),
            Change::Journal(entry) if entry.state == StepState::Planned => {
                contents.extend(entry.step.disk.before);
                contents.extend(entry.step.disk.after);
            }
            _ => {}
        }
    }
    contents.sort_unstable();
    contents.dedup();
    contents
}
