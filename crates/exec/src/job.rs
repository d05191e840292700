//! What to run, and how that becomes the arguments of a process.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use toolspool_records::Origin;

use crate::protocol::Launch;
use crate::setup::Shell;
use crate::{Error, Result, Setup};

/// The tool that a job is recorded under, unless its caller names another.
pub(crate) const COMMAND_LINE_TOOL: &str = "run";

/// This is far more than a system takes as the arguments and the environment of a process.
const MAX_JOB_BYTES: usize = 16 << 20;

/// What a job runs.
#[derive(Clone, Debug)]
pub enum Program {
    /// A command line for the shell.
    Shell(OsString),
    /// A program and its arguments, which are passed exactly as they are.
    Argv(Vec<OsString>),
}

/// What a command finds on its standard input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Input {
    /// The command reads the end of file at once, unless it runs in a terminal, which stays open.
    Closed,
    /// The command reads whatever is sent to it later.
    Open,
    /// The command reads the caller's own standard input.
    Inherited,
    /// The command reads the caller's standard input if that holds anything, and otherwise
    /// whatever is sent to it later.
    InheritedOrOpen,
}

impl Input {
    pub(crate) fn is_inherited(self) -> bool {
        matches!(self, Self::Inherited | Self::InheritedOrOpen)
    }
}

/// A command to run, and the conditions that it runs in.
#[derive(Clone, Debug)]
pub struct Job {
    /// The name of the tool that was called. Statistics are grouped by it.
    pub tool: String,
    /// What to run.
    pub program: Program,
    /// The caller's working directory, which goes on the command's record. It does not change
    /// where the command runs: `cwd` does. An empty path stands for the current directory.
    pub directory: PathBuf,
    /// The directory to run the command in, if that is not the caller's.
    pub cwd: Option<PathBuf>,
    /// The variables to set on top of the inherited ones.
    pub env: Vec<(String, String)>,
    /// How long the command may run before its tree is ended.
    pub timeout: Option<Duration>,
    /// What the command finds on its standard input.
    pub input: Input,
    /// Whether the command runs in a terminal instead of with pipes.
    pub pty: bool,
    /// Whether stderr goes into stdout, as after `2>&1`. Only that keeps the exact order of writes
    /// that alternate quickly, since two pipes do not tell which was written to when.
    pub merge_streams: bool,
}

impl Job {
    /// A job that runs in the caller's directory, with no input, terminal or timeout.
    pub fn new(program: Program) -> Self {
        Self {
            tool: COMMAND_LINE_TOOL.into(),
            program,
            directory: PathBuf::new(),
            cwd: None,
            env: Vec::new(),
            timeout: None,
            input: Input::Closed,
            pty: false,
            merge_streams: false,
        }
    }

    pub(crate) fn origin(&self) -> Origin {
        let mut directory = self.directory.clone();
        if directory.as_os_str().is_empty() {
            directory = env::current_dir().unwrap_or_default();
        }
        if let Some(cwd) = &self.cwd {
            directory.push(cwd);
        }
        Origin {
            tool: self.tool.clone(),
            label: String::from_utf8_lossy(&self.command_line()).into_owned(),
            directory: directory.to_string_lossy().into_owned(),
        }
    }

    /// Checks the job, and describes the process that the supervisor is to start for it.
    pub(crate) fn launch(&self, setup: &Setup) -> Result<Launch> {
        self.check().map_err(Error::Job)?;

        let mut launch = Launch {
            argv: Vec::new(),
            cwd: None,
            env: Vec::new(),
            input: self.input,
            pty: self.pty,
            merge_streams: self.merge_streams,
        };
        match &setup.shell {
            Shell::Plain(shell) => {
                launch.argv = match &self.program {
                    Program::Argv(argv) => argv.clone(),
                    Program::Shell(line) => vec![shell.into(), "-c".into(), line.clone()],
                };
                launch.cwd = self.cwd.clone().map(OsString::from);
                launch.env = self.env.clone();
            }
            Shell::Custom(words) => {
                launch.argv = words.clone();
                launch.argv.push(self.script());
            }
        }
        Ok(launch)
    }

    /// The whole job as a script for a custom shell.
    ///
    /// The script sets the directory and the variables itself. That way they take effect inside
    /// any sandbox, and a variable such as `LD_PRELOAD` cannot affect the sandbox program.
    fn script(&self) -> OsString {
        let mut script = Vec::new();
        if let Some(cwd) = &self.cwd {
            script.extend(b"cd -- ");
            script.extend(quote(cwd.as_os_str()));
            script.extend(b" || exit 126; ");
        }
        for (name, value) in &self.env {
            script.extend(b"export ");
            script.extend(quote(format!("{name}={value}").as_ref()));
            script.extend(b"; ");
        }
        script.extend(self.command_line());
        OsString::from_vec(script)
    }

    fn check(&self) -> Result<(), String> {
        let words = match &self.program {
            Program::Shell(line) => std::slice::from_ref(line),
            Program::Argv(argv) => argv,
        };
        if words.is_empty() {
            return Err("argv is empty: it must name a program".into());
        }

        let word_bytes: usize = words.iter().map(|word| word.len()).sum();
        let variable_bytes: usize = self
            .env
            .iter()
            .map(|(name, value)| name.len() + value.len())
            .sum();
        if word_bytes + variable_bytes > MAX_JOB_BYTES {
            return Err("the command is too long for any system to start: put it in a file".into());
        }

        let nul_in_words = words.iter().any(has_nul);
        let nul_in_cwd = self.cwd.as_ref().is_some_and(has_nul);
        let nul_in_env = self
            .env
            .iter()
            .any(|(name, value)| has_nul(name) || has_nul(value));
        if nul_in_words || nul_in_cwd || nul_in_env {
            return Err(
                "a command, its directory and its environment cannot hold a NUL character".into(),
            );
        }

        for (name, _) in &self.env {
            if name.is_empty() || name.contains('=') {
                return Err(format!(
                    "{name:?} is not a valid name for an environment variable"
                ));
            }
        }
        Ok(())
    }

    /// The command as one would type it into a shell.
    fn command_line(&self) -> Vec<u8> {
        match &self.program {
            Program::Shell(line) => line.as_bytes().to_vec(),
            Program::Argv(argv) => {
                let quoted: Vec<_> = argv.iter().map(|word| quote(word)).collect();
                quoted.join(&b' ')
            }
        }
    }
}

fn has_nul(text: impl AsRef<OsStr>) -> bool {
    text.as_ref().as_bytes().contains(&0)
}

fn quote(word: &OsStr) -> Vec<u8> {
    // Quoting fails only on a NUL, which `Job::check` refuses.
    shlex::bytes::try_quote(word.as_bytes())
        .unwrap_or_default()
        .into_owned()
}
