//! What a set-up has done, so that it can be repeated, checked and taken back.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::disk::{self, Kind};
use super::plan::{Key, Place, Step};

/// The record of one client's set-up.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Record {
    /// The toolspool that the set-up runs.
    pub binary: PathBuf,
    pub steps: Vec<AppliedStep>,
    /// The objects and lists that the set-up created, each after the one that holds it.
    pub created_containers: Vec<Key>,
    /// The files and directories that the set-up created, each after the directory that holds it.
    pub created_paths: Vec<PathBuf>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct AppliedStep {
    pub step: Step,
    /// The user's own value, in a list so that JSON's `null` differs from no value.
    users_value: Vec<Value>,
}

impl AppliedStep {
    pub fn new(step: Step, users_value: Option<Value>) -> Self {
        let users_value = users_value.into_iter().collect();
        Self { step, users_value }
    }

    pub fn users_value(&self) -> Option<&Value> {
        self.users_value.first()
    }
}

impl Record {
    /// Returns `None` if the client has not been set up.
    pub fn load(path: &Path) -> Result<Option<Self>> {
        let unreadable = || format!("cannot read {}; delete it, and try again", path.display());
        let Some(text) = disk::read(path, Kind::File).with_context(unreadable)? else {
            return Ok(None);
        };
        serde_json::from_str(&text).with_context(unreadable)
    }

    pub fn step_at(&self, place: &Place) -> Option<&AppliedStep> {
        let mut steps = self.steps.iter();
        steps.find(|applied| applied.step.place == *place)
    }
}
