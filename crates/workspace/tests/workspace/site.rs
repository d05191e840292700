//! A store and one mount, `m`, in a directory of their own.

use std::fs;
use std::io::Write;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;
use tempfile::TempDir;
use toolspool_records::drafts::ContentId;
use toolspool_results::{Answer, Door, Results};
use toolspool_store::Store;
use toolspool_view::Budget;
use toolspool_workspace::{Edit, Materialize, Progress, Settings, SyncOptions, Workspace};

pub const FORCE: Materialize = Materialize {
    force: true,
    ..PLAIN
};
pub const DELETING: Materialize = Materialize {
    apply_deletions: true,
    ..PLAIN
};
pub const PLAIN: Materialize = Materialize {
    path: None,
    apply_deletions: false,
    force: false,
    dry_run: false,
    branch: None,
};

pub struct Site {
    pub agent: Agent,
    pub store: Store,
    pub home: TempDir,
}

/// One reader's workspace. Its calls must succeed, and return their stored data.
pub struct Agent {
    pub workspace: Workspace,
    store: Store,
}

impl Site {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let home = tempfile::tempdir().unwrap();
        fs::create_dir(home.path().join("m")).unwrap();
        let store = Store::open(&home.path().join("store"), Default::default()).unwrap();
        let mounts = vec![format!("m={}/m", home.path().display()).parse().unwrap()];
        let site = Self {
            agent: Agent::new(
                &store,
                Budget::default(),
                Settings {
                    mounts,
                    ..Settings::default()
                },
            ),
            store,
            home,
        };
        files.iter().for_each(|(path, text)| site.put(path, text));
        site
    }

    /// Settings for mounts whose directories are given from the site's own, as in `m=m:ro`.
    pub fn settings(&self, mounts: &[&str]) -> Settings {
        let home = format!("={}/", self.home.path().display());
        Settings {
            mounts: mounts
                .iter()
                .map(|mount| mount.replace('=', &home).parse().unwrap())
                .collect(),
            ..Settings::default()
        }
    }

    pub fn another(&self, mounts: &[&str]) -> Agent {
        Agent::new(&self.store, Budget::default(), self.settings(mounts))
    }

    pub fn watched(&self, watcher: impl Fn(Progress) + Send + Sync + 'static) -> Agent {
        Agent::new(
            &self.store,
            Budget::default(),
            Settings {
                watcher: Some(Arc::new(watcher)),
                ..self.settings(&["m=m"])
            },
        )
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.home.path().join("m").join(path)
    }

    pub fn put(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    pub fn disk(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    pub fn names(&self, directory: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(directory)).unwrap();
        let mut names: Vec<_> = entries
            .map(|entry| entry.unwrap().file_name().to_string_lossy().into_owned())
            .collect();
        names.sort();
        names
    }

    pub fn has_stored(&self, text: &str) -> bool {
        self.store
            .content(ContentId::of(text.as_bytes()), u64::MAX)
            .unwrap()
            .is_some()
    }
}

impl Deref for Site {
    type Target = Agent;

    fn deref(&self) -> &Agent {
        &self.agent
    }
}

impl Agent {
    pub fn new(store: &Store, budget: Budget, settings: Settings) -> Self {
        let results = Results::new(
            store.clone(),
            Door::Tool {
                name: "read_result".into(),
            },
            budget,
        );
        Self {
            workspace: Workspace::open(results, settings).unwrap(),
            store: store.clone(),
        }
    }

    pub fn stored(&self, answer: &Answer) -> String {
        fs::read_to_string(self.store.path_of(answer.receipt.id.as_ref().unwrap())).unwrap()
    }

    pub fn data(&self, answer: toolspool_workspace::Result<Answer>) -> Value {
        serde_json::from_str(&self.stored(&answer.unwrap())).unwrap()
    }

    /// The kept fields, as JSON text.
    pub fn kept(&self, answer: &Answer) -> Option<String> {
        self.store
            .answers(answer.receipt.id.as_ref().unwrap())
            .unwrap()
            .remove(0)
            .kept_fields
    }

    pub fn read(&self, path: &str) -> String {
        body(&self.workspace.read(path, None, None).unwrap().answer)
    }

    pub fn write(&self, path: &str, text: &str) -> Value {
        self.data(self.workspace.write(path, text.as_bytes(), None))
    }

    pub fn edit(&self, path: &str, old: &str, new: &str) -> Value {
        self.data(self.workspace.edit(
            path,
            Edit {
                old,
                new,
                all: false,
            },
            None,
        ))
    }

    pub fn delete(&self, path: &str) -> Value {
        self.data(self.workspace.delete(path, None))
    }

    pub fn materialize(&self, options: Materialize) -> Value {
        self.data(self.workspace.materialize(&options))
    }

    pub fn sync(&self) -> Value {
        self.data(self.workspace.sync(&SyncOptions::default()))
    }

    pub fn discard(&self, path: Option<&str>) -> Value {
        self.data(self.workspace.sync(&SyncOptions {
            path,
            discard: true,
            accept_root: false,
        }))
    }

    pub fn undo(&self) -> Value {
        self.data(self.workspace.undo(None))
    }

    pub fn list(&self, path: Option<&str>, glob: Option<&str>) -> String {
        self.stored(&self.workspace.list(path, glob).unwrap())
    }

    pub fn search(&self, pattern: &str) -> String {
        self.stored(&self.workspace.search(pattern, None, None).unwrap())
    }
}

/// What follows the receipt.
pub fn body(answer: &Answer) -> String {
    answer.text.split_once('\n').unwrap().1.to_owned()
}

pub fn append(path: &std::path::Path, text: &str) {
    fs::File::options()
        .append(true)
        .open(path)
        .unwrap()
        .write_all(text.as_bytes())
        .unwrap();
}

#[track_caller]
pub fn assert_fails<T>(outcome: toolspool_workspace::Result<T>, words: &str) {
    let message = outcome.map(drop).unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

#[track_caller]
pub fn assert_skipped(data: &Value, path: &str, words: &str) {
    let skipped = data["skipped"]
        .as_array()
        .unwrap()
        .iter()
        .find(|skipped| skipped["path"] == path);
    assert!(
        skipped.is_some_and(|skipped| skipped["reason"].as_str().unwrap().contains(words)),
        "{data}"
    );
}
