//! A client's set-up as plain data: the places that it fills, and the value of each.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// All that sets one client up.
#[derive(Default)]
pub(crate) struct Plan {
    /// The steps are written in this order, so a file comes before the setting that names it.
    pub steps: Vec<Step>,
    /// Sentences for the user, such as what a new allow rule permits.
    pub notes: Vec<String>,
}

/// One place, and the value that the set-up gives it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Step {
    pub place: Place,
    pub value: Value,
}

/// Something on disk that has a value or is absent.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Place {
    Key(Key),
    /// One item of a list. Its value is `true` while the list has the item.
    Item {
        list: Key,
        item: Value,
    },
    /// A whole file. Its value is its text.
    File(PathBuf),
    /// A symbolic link. Its value is its target.
    Link(PathBuf),
    /// A copy of this binary. Its value is its [`super::copy::stamp`].
    Copy(PathBuf),
    /// The text between toolspool's two markers in a Markdown file.
    Paragraph(PathBuf),
}

/// A key in a JSON settings file, which may have comments.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Key {
    pub file: PathBuf,
    /// The names that lead to the key, from the top of the file.
    pub names: Vec<String>,
}

impl Key {
    pub fn new(file: &Path, names: &[&str]) -> Self {
        Self {
            file: file.to_owned(),
            names: names.iter().map(|name| (*name).to_owned()).collect(),
        }
    }

    /// The key that has only the first `depth` names of this one.
    pub fn prefix(&self, depth: usize) -> Self {
        Self {
            file: self.file.clone(),
            names: self.names[..depth].to_vec(),
        }
    }
}

impl Step {
    pub fn key(key: Key, value: impl Into<Value>) -> Self {
        Self::new(Place::Key(key), value)
    }

    pub fn item(list: Key, item: impl Into<Value>) -> Self {
        let item = item.into();
        Self::new(Place::Item { list, item }, true)
    }

    pub fn file(path: PathBuf, text: impl Into<String>) -> Self {
        Self::new(Place::File(path), text.into())
    }

    pub fn link(path: PathBuf, target: &Path) -> Self {
        Self::new(Place::Link(path), target.to_string_lossy())
    }

    /// A copy that is up to date with `binary`.
    pub fn copy(path: PathBuf, binary: &Path) -> std::io::Result<Self> {
        Ok(Self::new(Place::Copy(path), super::copy::stamp(binary)?))
    }

    pub fn paragraph(path: PathBuf, text: impl Into<String>) -> Self {
        Self::new(Place::Paragraph(path), text.into())
    }

    fn new(place: Place, value: impl Into<Value>) -> Self {
        let value = value.into();
        Self { place, value }
    }
}

impl Place {
    /// The file or link that holds the place.
    pub fn path(&self) -> &Path {
        match self {
            Self::Key(key) | Self::Item { list: key, .. } => &key.file,
            Self::File(path) | Self::Link(path) | Self::Copy(path) | Self::Paragraph(path) => path,
        }
    }

    /// The keys of the objects and the list around the place, from the outermost inwards.
    pub fn containers(&self) -> Vec<Key> {
        match self {
            Self::Key(key) => (1..key.names.len()).map(|n| key.prefix(n)).collect(),
            Self::Item { list, .. } => (1..=list.names.len()).map(|n| list.prefix(n)).collect(),
            Self::File(_) | Self::Link(_) | Self::Copy(_) | Self::Paragraph(_) => Vec::new(),
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let names = self.names.join(".");
        write!(formatter, "{names} in {}", self.file.display())
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let path = self.path().display();
        match self {
            Self::Key(key) => write!(formatter, "{key}"),
            Self::Item { list, item } => write!(formatter, "the item {item} of {list}"),
            Self::File(_) => write!(formatter, "the file {path}"),
            Self::Link(_) => write!(formatter, "the link {path}"),
            Self::Copy(_) => write!(formatter, "the copy of toolspool at {path}"),
            Self::Paragraph(_) => write!(formatter, "toolspool's paragraph in {path}"),
        }
    }
}
