//! A scratch directory with a store and a home of its own, and the binary run inside it.

use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use crate::Client;

pub struct Sandbox {
    binary: PathBuf,
    root: TempDir,
}

/// What one run of the binary did.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub bytes: Vec<u8>,
    /// `bytes` as text.
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        Self {
            binary: binary.into(),
            root: TempDir::new().unwrap(),
        }
    }

    pub fn binary(&self) -> &Path {
        &self.binary
    }

    /// The working directory, which is also the home directory.
    pub fn root(&self) -> &Path {
        self.root.path()
    }

    pub fn store(&self) -> PathBuf {
        self.root().join("store")
    }

    /// Writes a file, with its directories.
    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.root().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    /// Any program, with nothing of the caller's environment but its path.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command
            .env("HOME", self.root())
            .env("TOOLSPOOL_STORE", self.store())
            .env("TOOLSPOOL", &self.binary);
        command.current_dir(self.root()).stdin(Stdio::null());
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(&self.binary);
        command.args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        self.command(arguments).output().unwrap().into()
    }

    pub fn run_with_input(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Ran {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(input.as_ref())
            .and_then(|()| file.rewind())
            .unwrap();
        self.command(arguments).stdin(file).output().unwrap().into()
    }

    /// Runs a bash script, in which `$TOOLSPOOL` is the binary.
    pub fn script(&self, script: &str) -> Ran {
        self.program("bash")
            .args(["-c", script])
            .output()
            .unwrap()
            .into()
    }

    /// The exact bytes of an original.
    pub fn original(&self, id: &str) -> Vec<u8> {
        self.run(&["read", id, "--raw"]).ok().bytes
    }

    /// Starts `toolspool mcp` with more arguments, and shakes hands.
    pub fn mcp(&self, arguments: &[&str]) -> Client {
        Client::connect(self.command(&["mcp"]).args(arguments))
    }
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts a failure whose message has these words.
    #[track_caller]
    pub fn fails_with(self, words: &str) -> Self {
        assert!(
            self.code.is_some_and(|code| code != 0) && self.stderr.contains(words),
            "wanted {words:?}: {self:?}"
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}: {}{}", self.stdout, self.stderr))
    }

    /// The id in the receipt, in either form.
    #[track_caller]
    pub fn id(&self) -> String {
        match self.stdout.strip_prefix("id=") {
            Some(line) => line.split_whitespace().next().unwrap().to_owned(),
            None => self.json()["receipt"]["id"].as_str().unwrap().to_owned(),
        }
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
            bytes: output.stdout,
        }
    }
}
