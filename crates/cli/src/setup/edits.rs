//! Edits of places, held in memory until all of them are known to be possible.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use serde_json::Value;

use super::disk::{self, Content, Kind};
use super::json::Document;
use super::paragraph;
use super::plan::{Key, Place};

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// The files and links that were read, in the order of their first use.
#[derive(Default)]
pub(super) struct Edits(Vec<Entry>);

struct Entry {
    path: PathBuf,
    kind: Kind,
    /// A file's text or a link's target. This is `None` if nothing is at the path.
    on_disk: Option<String>,
    edited: Option<String>,
}

impl Edits {
    /// The value of `place`, with the edits so far.
    pub fn get(&mut self, place: &Place) -> Result<Option<Value>> {
        let Some(text) = &self.entry_of(place)?.edited else {
            return Ok(None);
        };
        value_in(text, place).with_context(|| cannot_use(place.path()))
    }

    /// Gives `place` a value, or removes it for `None`.
    pub fn put(&mut self, place: &Place, value: Option<&Value>) -> Result<()> {
        if self.get(place)?.as_ref() == value {
            return Ok(());
        }
        let entry = self.entry_of(place)?;
        if matches!(place, Place::File(_) | Place::Link(_) | Place::Copy(_)) {
            entry.edited = value.and_then(Value::as_str).map(str::to_owned);
            return Ok(());
        }

        let (mark, text) = split_mark(entry.edited.as_deref().unwrap_or_default());
        let text = with_value(text, place, value).with_context(|| cannot_use(place.path()))?;
        entry.edited = Some([mark, &text].concat());
        Ok(())
    }

    /// Removes the object or list at `key` if it is empty. Returns whether the key is now absent.
    pub fn remove_container_if_empty(&mut self, key: &Key) -> Result<bool> {
        let place = Place::Key(key.clone());
        let text = self.entry_of(&place)?.edited.as_deref().unwrap_or_default();
        if Document::parse(split_mark(text).1)?.is_empty_container(&key.names)? {
            self.put(&place, None)?;
        }
        Ok(self.get(&place)?.is_none())
    }

    /// Removes the file at `path` if the edits have left it blank, or with only an empty object.
    pub fn remove_file_if_empty(&mut self, path: &Path) {
        let Some(entry) = self.0.iter_mut().find(|entry| entry.path == path) else {
            return;
        };
        let text = entry.edited.as_deref().unwrap_or_default();
        let visible: String = text.split_whitespace().collect();
        if visible.is_empty() || visible == "{}" {
            entry.edited = None;
        }
    }

    /// Writes every file and link that has changed. All are prepared before the first one is put in
    /// its place, so a full disk or a directory that is not writable changes nothing.
    pub fn write(self) -> Result<()> {
        let mut prepared = Vec::new();
        for entry in &self.0 {
            if entry.edited == entry.on_disk {
                continue;
            }
            let content = entry.edited.as_deref().map(|text| Content {
                kind: entry.kind,
                text,
            });
            let replacement = disk::prepare(&entry.path, content);
            prepared.push(replacement.with_context(|| disk::cannot_write(&entry.path))?);
        }

        for replacement in prepared {
            replacement.commit()?;
        }
        Ok(())
    }

    fn entry_of(&mut self, place: &Place) -> Result<&mut Entry> {
        let path = place.path();
        if let Some(index) = self.0.iter().position(|entry| entry.path == path) {
            return Ok(&mut self.0[index]);
        }

        let kind = match place {
            Place::Link(_) => Kind::Link,
            Place::Copy(_) => Kind::Copy,
            _ => Kind::File,
        };
        let on_disk = disk::read(path, kind).with_context(|| cannot_use(path))?;
        Ok(self.0.push_mut(Entry {
            path: path.to_owned(),
            kind,
            edited: on_disk.clone(),
            on_disk,
        }))
    }
}

impl Key {
    /// The key's value on disk.
    pub fn read(&self) -> Result<Option<Value>> {
        Edits::default().get(&Place::Key(self.clone()))
    }
}

/// The value of `place`, whose file has this text.
fn value_in(text: &str, place: &Place) -> Result<Option<Value>> {
    let (_, unmarked) = split_mark(text);
    match place {
        Place::File(_) | Place::Link(_) | Place::Copy(_) => Ok(Some(text.into())),
        Place::Paragraph(_) => Ok(paragraph::get(unmarked)?.map(Value::from)),
        Place::Key(key) => Document::parse(unmarked)?.get(&key.names),
        Place::Item { list, item } => {
            if Document::parse(unmarked)?.has_item(&list.names, item)? {
                return Ok(Some(true.into()));
            }
            Ok(None)
        }
    }
}

/// The text of a file after `place`, which is a part of that file, has been given `value`.
fn with_value(text: &str, place: &Place, value: Option<&Value>) -> Result<String> {
    if let Place::Paragraph(_) = place {
        return match value.and_then(Value::as_str) {
            Some(new_text) => paragraph::set(text, new_text),
            None => paragraph::remove(text),
        };
    }

    let document = Document::parse(text)?;
    match (place, value) {
        (Place::Key(key), Some(value)) => document.set(&key.names, value)?,
        (Place::Key(key), None) => document.remove(&key.names)?,
        (Place::Item { list, item }, Some(_)) => document.add_item(&list.names, item)?,
        (Place::Item { list, item }, None) => document.remove_item(&list.names, item)?,
        (Place::File(_) | Place::Link(_) | Place::Copy(_) | Place::Paragraph(_), _) => {}
    }
    Ok(document.text())
}

/// Splits a file's text into its byte order mark, which may be empty, and the rest.
fn split_mark(text: &str) -> (&str, &str) {
    match text.strip_prefix(BYTE_ORDER_MARK) {
        Some(rest) => (BYTE_ORDER_MARK, rest),
        None => ("", text),
    }
}

fn cannot_use(path: &Path) -> String {
    format!("cannot use {}", path.display())
}
