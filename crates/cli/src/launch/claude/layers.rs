//! Claude Code's settings, which come in layers from several files and a flag.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use serde_json::Value;

use crate::context::current_directory;
use crate::launch::environment::{read_settings, variable};

/// The directories of an administrator's settings, on Linux and on macOS.
const MANAGED_DIRECTORIES: [&str; 2] = [
    "/etc/claude-code",
    "/Library/Application Support/ClaudeCode",
];

/// A project's settings files, each with its name in `--setting-sources`.
const PROJECT_FILES: [(&str, &str); 2] = [
    ("project", ".claude/settings.json"),
    ("local", ".claude/settings.local.json"),
];

/// Who wrote a layer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Author {
    User,
    /// The layer came with a repository, and Claude Code may ask before it trusts the layer.
    Project,
    /// The layer wins over the command line.
    Administrator,
}

pub(super) struct Layer {
    pub author: Author,
    pub path: PathBuf,
    settings: Value,
}

/// The layers that exist, from the weakest to the strongest.
pub(crate) struct Layers(Vec<Layer>);

impl Layers {
    /// Reads the layers. `from_flag` holds the settings from `--settings`, and `sources` is the
    /// value of `--setting-sources`.
    pub fn load(from_flag: Option<Value>, sources: Option<&str>) -> Result<Self> {
        let is_enabled = |source: &str| match sources {
            Some(sources) => sources.split(',').any(|named| named.trim() == source),
            None => true,
        };
        let state_file = match variable("CLAUDE_CONFIG_DIR") {
            Some(directory) => Path::new(&directory).join(".claude.json"),
            None => etcetera::home_dir()?.join(".claude.json"),
        };

        let mut layers = Self(Vec::new());
        layers.add_file(Author::User, state_file)?;
        for (author, file) in own_files(is_enabled) {
            layers.add_file(author, file)?;
        }
        if let Some(settings) = from_flag {
            layers.0.push(Layer {
                author: Author::User,
                path: "--settings".into(),
                settings,
            });
        }
        for file in managed_files() {
            layers.add_file(Author::Administrator, file)?;
        }
        Ok(layers)
    }

    /// The layers of the settings files that can be read, for a caller that can do without the rest.
    pub fn readable() -> Self {
        let mut files = own_files(|_| true);
        for file in managed_files() {
            files.push((Author::Administrator, file));
        }

        let mut layers = Self(Vec::new());
        for (author, file) in files {
            // Reading a named pipe would never end.
            if file.is_file() {
                let _ = layers.add_file(author, file);
            }
        }
        layers
    }

    /// The layers that hold in every directory.
    pub fn without_projects(mut self) -> Self {
        self.0.retain(|layer| layer.author != Author::Project);
        self
    }

    /// The directory of the user's own settings.
    pub fn user_directory() -> Result<PathBuf> {
        match variable("CLAUDE_CONFIG_DIR") {
            Some(directory) => Ok(directory.into()),
            None => Ok(etcetera::home_dir()?.join(".claude")),
        }
    }

    /// The value at a JSON pointer, from the strongest layer that has one.
    pub fn setting(&self, pointer: &str) -> Option<&Value> {
        let mut layers = self.0.iter().rev();
        layers.find_map(|layer| layer.settings.pointer(pointer))
    }

    /// Whether the setting at a JSON pointer is `true`.
    pub fn is_on(&self, pointer: &str) -> bool {
        self.setting(pointer) == Some(&Value::Bool(true))
    }

    /// An administrator's file that has a value at a JSON pointer.
    pub fn managed_file_with(&self, pointer: &str) -> Option<&Path> {
        let layer = self.0.iter().find(|layer| {
            layer.author == Author::Administrator && layer.settings.pointer(pointer).is_some()
        })?;
        Some(&layer.path)
    }

    fn add_file(&mut self, author: Author, path: PathBuf) -> Result<()> {
        if let Some(settings) = read_settings(&path, parse)? {
            self.0.push(Layer {
                author,
                path,
                settings,
            });
        }
        Ok(())
    }

    /// The strongest layer that sets the variable `name`.
    pub(super) fn layer_of(&self, name: &str) -> Option<&Layer> {
        self.0
            .iter()
            .rfind(|layer| !layer.settings["env"][name].is_null())
    }

    /// The variable `name` as Claude Code sees it. A layer's value wins over the environment's.
    pub fn value_of(&self, name: &str) -> Option<String> {
        let Some(layer) = self.layer_of(name) else {
            return variable(name);
        };
        match &layer.settings["env"][name] {
            Value::String(text) if text.is_empty() => None,
            Value::String(text) => Some(text.clone()),
            other => Some(other.to_string()),
        }
    }

    /// The names of the variables that any layer sets.
    pub fn variable_names(&self) -> Vec<String> {
        let tables = self.0.iter().map(|layer| &layer.settings["env"]);
        let objects = tables.filter_map(Value::as_object);
        objects.flat_map(|object| object.keys().cloned()).collect()
    }

    /// Whether any layer sets up an MCP server called `name`.
    pub fn has_server(&self, name: &str) -> bool {
        self.0
            .iter()
            .any(|layer| layer.settings["mcpServers"].get(name).is_some())
    }
}

/// Parses the value of `--settings`, which is JSON or the name of a file.
pub(super) fn parse_flag(value: &str) -> Result<Value> {
    if value.trim_start().starts_with('{') {
        return parse(value);
    }
    let settings = read_settings(Path::new(value), parse)?;
    settings.with_context(|| format!("there are no settings in {value}"))
}

fn parse(text: &str) -> Result<Value> {
    let settings: Value = serde_json::from_str(text)?;
    let has_valid_env = matches!(settings["env"], Value::Object(_) | Value::Null);
    ensure!(
        settings.is_object() && has_valid_env,
        "these are not Claude Code's settings"
    );
    Ok(settings)
}

/// The file `name` in the current directory, or in the nearest directory above that has one.
fn nearest_file(name: &str) -> Option<PathBuf> {
    current_directory()
        .ancestors()
        .map(|directory| directory.join(name))
        .find(|file| file.exists())
}

/// The settings files of the user and the project, from the weakest to the strongest. `is_enabled`
/// is given each file's name in `--setting-sources`.
fn own_files(is_enabled: impl Fn(&str) -> bool) -> Vec<(Author, PathBuf)> {
    let user_directory = Layers::user_directory().unwrap_or_default();
    let user_file = user_directory.join("settings.json");
    let mut files = Vec::new();
    if is_enabled("user") {
        files.push((Author::User, user_file.clone()));
    }
    for (source, name) in PROJECT_FILES {
        // Under the home directory, the nearest file may be the user's own.
        if is_enabled(source)
            && let Some(file) = nearest_file(name)
            && file != user_file
        {
            files.push((Author::Project, file));
        }
    }
    files
}

/// The files that may hold an administrator's settings.
fn managed_files() -> Vec<PathBuf> {
    let mut files = Vec::new();
    for directory in MANAGED_DIRECTORIES.map(Path::new) {
        if let Ok(entries) = fs::read_dir(directory.join("managed-settings.d")) {
            for entry in entries.flatten() {
                let path = entry.path();
                if path.extension() == Some("json".as_ref()) {
                    files.push(path);
                }
            }
        }
        files.push(directory.join("managed-settings.json"));
    }
    files
}
