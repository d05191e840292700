//! Runs the binary in a scratch directory that has its own store and home.

use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use crate::wait::{self, MAX_WAIT};
use crate::{Client, process};

pub struct Sandbox {
    binary: PathBuf,
    root: TempDir,
}

/// The exit code and the output of a finished process.
#[derive(Debug)]
pub struct Ran {
    /// This is `None` if a signal ended the process.
    pub code: Option<i32>,
    /// The exact bytes of the standard output.
    pub bytes: Vec<u8>,
    /// The standard output as text, with invalid UTF-8 replaced.
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        Self {
            binary: binary.into(),
            root: TempDir::new_in(temporary_directory()).unwrap(),
        }
    }

    pub fn binary(&self) -> &Path {
        &self.binary
    }

    /// Returns the working directory, which is also the home directory.
    pub fn root(&self) -> &Path {
        self.root.path()
    }

    pub fn store(&self) -> PathBuf {
        self.root().join("store")
    }

    /// Writes a file under the root, creating its parent directories, and returns its path.
    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.root().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    /// Returns a command that runs any program in the sandbox. Of the caller's environment it inherits only `PATH`.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = process::command(program);
        command.env_clear();
        if let Some(path) = std::env::var_os("PATH") {
            command.env("PATH", path);
        }
        command
            .env("HOME", self.root())
            .env("TOOLSPOOL_STORE", self.store())
            .env("TOOLSPOOL", &self.binary)
            .current_dir(self.root())
            .stdin(Stdio::null());
        command
    }

    /// Returns a command that runs the binary in the sandbox.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(&self.binary);
        command.args(arguments);
        command
    }

    /// Runs the binary to its end.
    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    /// Runs the binary to its end, with `input` as its standard input.
    #[track_caller]
    pub fn run_with_input(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Ran {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(input.as_ref()).unwrap();
        file.rewind().unwrap();
        Ran::of(self.command(arguments).stdin(file))
    }

    /// Runs a bash script, in which `$TOOLSPOOL` is the binary.
    #[track_caller]
    pub fn script(&self, script: &str) -> Ran {
        Ran::of(self.program("bash").args(["-c", script]))
    }

    /// Returns the exact bytes of an original.
    #[track_caller]
    pub fn original(&self, id: &str) -> Vec<u8> {
        self.run(&["read", id, "--raw"]).ok().bytes
    }

    /// Starts `toolspool mcp` with more arguments, and completes the handshake.
    #[track_caller]
    pub fn mcp(&self, arguments: &[&str]) -> Client {
        Client::connect(self.command(&["mcp"]).args(arguments))
    }
}

impl Ran {
    /// Runs a command to its end and captures both output streams. It kills the process and panics after [`MAX_WAIT`].
    #[track_caller]
    pub fn of(command: &mut Command) -> Self {
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let child = command.spawn().unwrap();
        match wait::output_within(child, MAX_WAIT) {
            Ok(output) => output.into(),
            Err(message) => panic!("{command:?}: {message}"),
        }
    }

    /// Asserts that the exit code is 0.
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that the process failed and that its standard error contains `words`.
    #[track_caller]
    pub fn fails_with(self, words: &str) -> Self {
        let failed = self.code.is_some_and(|code| code != 0);
        assert!(
            failed && self.stderr.contains(words),
            "wanted {words:?}: {self:?}"
        );
        self
    }

    /// Parses the standard output as JSON.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("{error}: {}{}", self.stdout, self.stderr),
        }
    }

    /// Returns the id in the receipt, whether the output is text or JSON.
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
        Self {
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
            bytes: output.stdout,
        }
    }
}

/// On macOS the temporary directory is behind a symlink, and a child would report another path than the test has.
fn temporary_directory() -> PathBuf {
    std::env::temp_dir().canonicalize().unwrap()
}
