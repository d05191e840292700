//! The setting of every test: a store and one mount, `m`, in a temporary directory.

use std::collections::HashMap;
use std::fs;
use std::io::Write;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tempfile::TempDir;
use toolspool_records::ResultId;
use toolspool_records::drafts::ContentId;
use toolspool_results::{Answer, Door, LineRange, Results};
use toolspool_store::{Retention, Store};
use toolspool_view::Budget;
use toolspool_workspace::{
    Drafted, Edit, Materialize, Progress, Result, Settings, SyncOptions, Workspace, WriteOptions,
};

pub const PLAIN: Materialize = Materialize {
    path: None,
    apply_deletions: false,
    force: false,
    dry_run: false,
    branch: None,
};
pub const FORCE: Materialize = Materialize {
    force: true,
    ..PLAIN
};
pub const DELETING: Materialize = Materialize {
    apply_deletions: true,
    ..PLAIN
};
pub const DRY_RUN: Materialize = Materialize {
    dry_run: true,
    ..PLAIN
};

/// A temporary directory with a store and the mount `m`. It dereferences to its first agent.
pub struct Site {
    pub agent: Agent,
    pub store: Store,
    pub home: TempDir,
}

/// One reader's workspace. Its calls must succeed, and they return the data that they stored.
/// It bases each write and deletion on its own last read or write of the file.
pub struct Agent {
    pub workspace: Workspace,
    store: Store,
    last_receipts: Mutex<HashMap<String, ResultId>>,
}

impl Site {
    /// Makes a site whose mount has these files, each given as its path and its text.
    pub fn new(files: &[(&str, &str)]) -> Self {
        Self::with_retention(files, Retention::default())
    }

    pub fn with_retention(files: &[(&str, &str)], retention: Retention) -> Self {
        let home = tempfile::tempdir().unwrap();
        fs::create_dir(home.path().join("m")).unwrap();
        let store = Store::open(&home.path().join("store"), retention).unwrap();
        let agent = Agent::new(&store, Budget::default(), settings(home.path(), &["m=m"]));
        let site = Self { agent, store, home };
        for (path, text) in files {
            site.put(path, text);
        }
        site
    }

    /// Another reader. The directories of its mounts are relative to the site, as in `m=m:ro`.
    pub fn another(&self, mounts: &[&str]) -> Agent {
        let settings = settings(self.home.path(), mounts);
        Agent::new(&self.store, Budget::default(), settings)
    }

    /// Another reader of `m`, with the smallest budget.
    pub fn with_least_budget(&self) -> Agent {
        let settings = settings(self.home.path(), &["m=m"]);
        Agent::new(&self.store, Budget::LEAST, settings)
    }

    /// Another reader of `m`, whose progress goes to `watcher`.
    pub fn watched(&self, watcher: impl Fn(Progress) + Send + Sync + 'static) -> Agent {
        let mut settings = settings(self.home.path(), &["m=m"]);
        settings.watcher = Some(Arc::new(watcher));
        Agent::new(&self.store, Budget::default(), settings)
    }

    /// Where a path of the mount is on disk.
    pub fn path(&self, path: &str) -> PathBuf {
        self.home.path().join("m").join(path)
    }

    /// Writes a file on disk, as another program would.
    pub fn put(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// The text of a file on disk.
    pub fn disk(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    /// The sorted names in a directory on disk.
    pub fn names(&self, directory: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(directory)).unwrap();
        let mut names: Vec<_> = entries
            .map(|entry| entry.unwrap().file_name().to_string_lossy().into_owned())
            .collect();
        names.sort();
        names
    }

    /// Whether the store has a content with this text.
    pub fn has_stored(&self, text: &str) -> bool {
        let id = ContentId::of(text.as_bytes());
        self.store.content(id, u64::MAX).unwrap().is_some()
    }
}

impl Deref for Site {
    type Target = Agent;

    fn deref(&self) -> &Agent {
        &self.agent
    }
}

fn settings(home: &Path, mounts: &[&str]) -> Settings {
    let in_home = format!("={}/", home.display());
    let mounts = mounts
        .iter()
        .map(|mount| mount.replace('=', &in_home).parse().unwrap())
        .collect();
    Settings {
        mounts,
        ..Settings::default()
    }
}

impl Agent {
    fn new(store: &Store, budget: Budget, settings: Settings) -> Self {
        let door = Door::Tool {
            name: "read_result".into(),
        };
        let results = Results::new(store.clone(), door, budget);
        Self {
            workspace: Workspace::open(results, settings).unwrap(),
            store: store.clone(),
            last_receipts: Mutex::default(),
        }
    }

    /// Another agent on the same server, and so with the same reader.
    pub fn sub_agent(&self) -> Self {
        Self {
            workspace: self.workspace.clone(),
            store: self.store.clone(),
            last_receipts: Mutex::default(),
        }
    }

    fn last_receipt(&self, path: &str) -> Option<ResultId> {
        self.last_receipts.lock().unwrap().get(path).cloned()
    }

    fn remember(&self, path: &str, answer: &Answer) {
        let id = answer.receipt.id.clone().unwrap();
        self.last_receipts.lock().unwrap().insert(path.into(), id);
    }

    /// The stored original of an answer.
    pub fn stored(&self, answer: &Answer) -> String {
        let id = answer.receipt.id.as_ref().unwrap();
        fs::read_to_string(self.store.path_of(id)).unwrap()
    }

    /// The JSON that a successful call has stored.
    pub fn data(&self, outcome: Result<impl Into<Answer>>) -> Value {
        let answer = outcome.unwrap().into();
        serde_json::from_str(&self.stored(&answer)).unwrap()
    }

    /// The kept fields of a successful call, as JSON text.
    pub fn kept_fields(&self, outcome: Result<impl Into<Answer>>) -> String {
        let id = outcome.unwrap().into().receipt.id.unwrap();
        let mut answers = self.store.answers(&id).unwrap();
        answers.remove(0).kept_fields.unwrap()
    }

    /// The first page of a file, without the receipt.
    pub fn read(&self, path: &str) -> String {
        body(&self.read_at(path, None))
    }

    pub fn read_at(&self, path: &str, offset: Option<u64>) -> Answer {
        self.try_read(path, None, offset).unwrap()
    }

    pub fn read_lines(&self, path: &str, lines: &str) -> Answer {
        let lines = Some(lines.parse().unwrap());
        self.try_read(path, lines, None).unwrap()
    }

    /// Reads every page of a file, and returns their receipts' ids.
    pub fn read_all_pages(&self, path: &str) -> Vec<ResultId> {
        let mut ids = Vec::new();
        let mut offset = None;
        loop {
            let receipt = self.read_at(path, offset).receipt;
            ids.extend(receipt.id);
            offset = receipt.next_offset;
            if offset.is_none() {
                return ids;
            }
        }
    }

    pub fn try_read(
        &self,
        path: &str,
        lines: Option<LineRange>,
        offset: Option<u64>,
    ) -> Result<Answer> {
        self.last_receipts.lock().unwrap().remove(path);
        let answer = self.workspace.read(path, lines, offset)?.answer;
        self.remember(path, &answer);
        Ok(answer)
    }

    pub fn write(&self, path: &str, text: &str) -> Value {
        self.data(self.try_write(path, text))
    }

    pub fn try_write(&self, path: &str, text: &str) -> Result<Drafted> {
        self.try_write_on(self.last_receipt(path).as_ref(), path, text)
    }

    pub fn try_write_on(
        &self,
        based_on: Option<&ResultId>,
        path: &str,
        text: &str,
    ) -> Result<Drafted> {
        let options = WriteOptions {
            based_on: based_on.map(ResultId::as_str),
            ..WriteOptions::default()
        };
        let drafted = self.workspace.write_with(path, text.as_bytes(), &options)?;
        self.remember(path, &drafted.answer);
        Ok(drafted)
    }

    /// Writes a file, whatever of it was shown.
    pub fn replace(&self, path: &str, text: &str) -> Value {
        let options = WriteOptions {
            replace_unread: true,
            ..WriteOptions::default()
        };
        self.data(self.workspace.write_with(path, text.as_bytes(), &options))
    }

    pub fn edit(&self, path: &str, old: &str, new: &str) -> Value {
        self.data(self.try_edit(path, old, new))
    }

    pub fn try_edit(&self, path: &str, old: &str, new: &str) -> Result<Drafted> {
        let all = false;
        self.workspace.edit(path, Edit { old, new, all }, None)
    }

    pub fn delete(&self, path: &str) -> Value {
        let based_on = self.last_receipt(path);
        let options = WriteOptions {
            based_on: based_on.as_ref().map(ResultId::as_str),
            ..WriteOptions::default()
        };
        let drafted = self.workspace.delete_with(path, &options).unwrap();
        self.remember(path, &drafted.answer);
        self.data(Ok(drafted))
    }

    pub fn materialize(&self, options: Materialize) -> Value {
        self.data(self.workspace.materialize(&options))
    }

    pub fn sync(&self) -> Value {
        self.data(self.workspace.sync(&SyncOptions::default()))
    }

    pub fn discard(&self, path: Option<&str>) -> Value {
        let options = SyncOptions {
            path,
            discard: true,
            accept_root: false,
        };
        self.data(self.workspace.sync(&options))
    }

    pub fn undo(&self) -> Value {
        self.data(self.workspace.undo(None))
    }

    pub fn list(&self, path: Option<&str>, glob: Option<&str>) -> String {
        self.stored(&self.workspace.list(path, glob).unwrap().answer)
    }

    pub fn search(&self, pattern: &str) -> String {
        self.stored(&self.search_answer(pattern))
    }

    pub fn search_answer(&self, pattern: &str) -> Answer {
        self.workspace.search(pattern, None, None).unwrap().answer
    }
}

/// The text of an answer after its receipt.
pub fn body(answer: &Answer) -> String {
    let (_receipt, body) = answer.text.split_once('\n').unwrap();
    body.to_owned()
}

pub fn append(path: &Path, text: &str) {
    let mut file = fs::File::options().append(true).open(path).unwrap();
    file.write_all(text.as_bytes()).unwrap();
}

#[track_caller]
pub fn assert_contains(text: &str, words: &str) {
    assert!(text.contains(words), "{words:?} is not in: {text}");
}

#[track_caller]
pub fn assert_fails<T>(outcome: Result<T>, words: &str) {
    let Err(error) = outcome else {
        panic!("the call succeeded, and should have failed with {words:?}");
    };
    assert_contains(&error.to_string(), words);
}

#[track_caller]
pub fn assert_skipped(data: &Value, path: &str, words: &str) {
    let skipped = data["skipped"].as_array().unwrap();
    let Some(item) = skipped.iter().find(|item| item["path"] == path) else {
        panic!("{path} was not skipped: {data}");
    };
    assert_contains(item["reason"].as_str().unwrap(), words);
}
