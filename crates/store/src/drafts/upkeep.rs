//! Retention and verification of the workspace's records.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};

use serde::de::DeserializeOwned;

use super::json::decode;
use super::{ContentId, Draft, Seen, Step, branches, journal};
use crate::error::OnFile;
use crate::layout::{self, if_present};
use crate::ledger::params;
use crate::{Durability, Result, Store, now_ms};

/// Retention asks for what is days old. Whoever asks for what is younger than this wants it gone now.
const URGENT_MS: u64 = 60_000;

const DRAFTS: &str = "SELECT draft FROM drafts WHERE draft IS NOT NULL";
const STEPS: &str = "SELECT step FROM steps";

/// Forgets what was displaced or read until `before_ms`. Drafts never expire.
pub(crate) fn expire(store: &Store, before_ms: u64) -> Result<()> {
    let directory = store.contents();
    let Some(contents) = if_present(File::open(&directory)).on("open", &directory)? else {
        return Ok(());
    };
    // A call in progress holds this lock shared, since it has contents that no record names yet. A routine sweep runs
    // inside someone's unrelated call, and leaves the work to the next one.
    if before_ms + URGENT_MS > now_ms() {
        contents.lock().on("lock", &directory)?;
    } else if contents.try_lock().is_err() {
        return Ok(());
    }
    store.ledger.transaction(Durability::Synced, |session| {
        session.execute("DELETE FROM seen WHERE used_ms <= ?1", params![before_ms])?;
        journal::expire(session, before_ms)?;
        branches::flatten(session)
    })?;

    let mut named: HashSet<_> = all::<Draft>(store, DRAFTS)?
        .into_iter()
        .flat_map(Draft::contents)
        .collect();
    named.extend(all::<Step>(store, STEPS)?.iter().flat_map(Step::contents));
    named.extend(
        all::<Seen>(store, "SELECT seen FROM seen")?
            .iter()
            .flat_map(|seen| [seen.content, seen.base])
            .flatten(),
    );
    for entry in fs::read_dir(&directory).on("list", &directory)?.flatten() {
        if !entry
            .file_name()
            .to_str()
            .and_then(ContentId::parse)
            .is_some_and(|id| named.contains(&id))
        {
            layout::remove_file(&entry.path())?;
        }
    }
    Ok(())
}

pub(crate) fn problems(store: &Store) -> Result<Vec<String>> {
    let _held = store
        .contents()
        .exists()
        .then(|| store.hold_contents())
        .transpose()?;
    let mut needed: BTreeSet<_> = all::<Draft>(store, DRAFTS)?
        .iter()
        .filter_map(|draft| draft.content)
        .collect();
    needed.extend(
        all::<Step>(store, STEPS)?
            .iter()
            .flat_map(Step::required_contents),
    );
    let lost = needed.into_iter().filter(|&id| !store.has_whole(id));
    Ok(lost
        .map(|id| {
            format!(
                "workspace: {} is missing or damaged",
                store.path_of_content(id).display()
            )
        })
        .collect())
}

fn all<T: DeserializeOwned>(store: &Store, sql: &str) -> Result<Vec<T>> {
    store
        .ledger
        .session(|session| session.column(sql, &[]))?
        .into_iter()
        .map(decode)
        .collect()
}
