//! Going from the set-up on record to another one. Removal is the way to a set-up with no steps.

use std::fs;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use super::edits::Edits;
use super::installation::Installation;
use super::plan::{Place, Step};
use super::record::{AppliedStep, Record};

/// The edits that lead to a set-up. Nothing is on disk until [`Transition::write`].
pub(super) struct Transition {
    pub changes: Vec<Change>,
    /// The places that are not taken back, because the user has changed them since.
    pub left_alone: Vec<Place>,
    edits: Edits,
    record: Record,
}

/// A place's value before and after. `None` means that the place is absent.
#[derive(Serialize)]
pub(super) struct Change {
    pub place: Place,
    pub before: Option<Value>,
    pub after: Option<Value>,
}

impl Transition {
    pub fn to(steps: &[Step], installation: &Installation) -> Result<Self> {
        let mut record = installation.record.clone().unwrap_or_default();
        let old_steps = std::mem::take(&mut record.steps);
        record.binary = installation.binary.clone();
        let mut transition = Self {
            changes: Vec::new(),
            left_alone: Vec::new(),
            edits: Edits::default(),
            record,
        };

        // Files are written in the order of their first use. The record is written first and
        // removed last, so that an interrupted run can always be taken back.
        let record_file = Place::File(installation.record_path());
        if !steps.is_empty() {
            transition.edits.get(&record_file)?;
            transition.note_missing_paths(record_file.path());
        }

        for step in steps {
            transition.apply(step, installation)?;
        }
        for old in old_steps.iter().rev() {
            if !steps.iter().any(|step| step.place == old.step.place) {
                transition.take_back(old)?;
            }
        }
        transition.remove_emptied()?;

        if steps.is_empty() {
            transition.edits.put(&record_file, None)?;
        } else {
            let text = serde_json::to_string_pretty(&transition.record)?;
            transition.edits.put(&record_file, Some(&text.into()))?;
        }
        Ok(transition)
    }

    pub fn write(self) -> Result<()> {
        self.edits.write()?;
        for path in self.record.created_paths.iter().rev() {
            // This removes only a directory that is empty.
            let _ = fs::remove_dir(path);
        }
        Ok(())
    }

    fn apply(&mut self, step: &Step, installation: &Installation) -> Result<()> {
        self.note_missing_paths(step.place.path());
        for key in step.place.containers() {
            let is_missing = self.edits.get(&Place::Key(key.clone()))?.is_none();
            if is_missing && !self.record.created_containers.contains(&key) {
                self.record.created_containers.push(key);
            }
        }

        let users_value = installation.users_value(&step.place)?;
        let applied = AppliedStep::new(step.clone(), users_value);
        self.record.steps.push(applied);
        self.change(&step.place, Some(&step.value))
    }

    fn take_back(&mut self, applied: &AppliedStep) -> Result<()> {
        let place = &applied.step.place;
        match self.edits.get(place)? {
            Some(value) if value == applied.step.value => self.change(place, applied.users_value()),
            Some(_) => {
                self.left_alone.push(place.clone());
                Ok(())
            }
            None => Ok(()),
        }
    }

    fn change(&mut self, place: &Place, after: Option<&Value>) -> Result<()> {
        let before = self.edits.get(place)?;
        if before.as_ref() != after {
            self.edits.put(place, after)?;
            self.changes.push(Change {
                place: place.clone(),
                before,
                after: after.cloned(),
            });
        }
        Ok(())
    }

    /// Records that `path`, and each missing directory above it, is of the set-up's making.
    fn note_missing_paths(&mut self, path: &Path) {
        let is_missing = |path: &&Path| path.symlink_metadata().is_err();
        let missing: Vec<&Path> = path.ancestors().take_while(is_missing).collect();
        for path in missing.into_iter().rev() {
            if !self.record.created_paths.iter().any(|known| known == path) {
                self.record.created_paths.push(path.to_owned());
            }
        }
    }

    /// Removes the objects, lists and files that the set-up created, if they are empty again.
    fn remove_emptied(&mut self) -> Result<()> {
        let mut remaining = Vec::new();
        while let Some(key) = self.record.created_containers.pop() {
            if !self.edits.remove_container_if_empty(&key)? {
                remaining.insert(0, key);
            }
        }
        self.record.created_containers = remaining;

        for path in &self.record.created_paths {
            if !path.is_symlink() {
                self.edits.remove_file_if_empty(path);
            }
        }
        Ok(())
    }
}
