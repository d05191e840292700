//! What to run, and in which surroundings.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use toolspool_records::Origin;

use crate::protocol::Launch;
use crate::{Error, Result};

/// Nobody is there to turn a page or answer a prompt. An editor fails, so that nothing is accepted unseen.
const UNATTENDED: [(&str, &str); 17] = [
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GH_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("PSQL_PAGER", "cat"),
    ("SYSTEMD_PAGER", "cat"),
    ("AWS_PAGER", ""),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    ("GIT_EDITOR", "false"),
    ("GIT_SEQUENCE_EDITOR", "false"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GCM_INTERACTIVE", "never"),
    ("GH_PROMPT_DISABLED", "1"),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("PIP_NO_INPUT", "1"),
    ("DEBIAN_FRONTEND", "noninteractive"),
];

/// Set only where the user has not.
const DEFAULTS: [(&str, &str); 1] = [("PYTHONUNBUFFERED", "1")];

/// How commands are started on this machine.
#[derive(Clone, Debug)]
pub struct Setup {
    /// The `toolspool` binary, or any program that calls [`crate::supervise`] when its one argument is `supervise`.
    pub(crate) supervisor: PathBuf,
    pub(crate) environment: Vec<(&'static str, &'static str)>,
    shell: Shell,
}

#[derive(Clone, Debug)]
enum Shell {
    Plain(PathBuf),
    /// The user's words, up to and including `-c`. They may put a sandbox in front, so nothing may get around them.
    Custom(Vec<OsString>),
}

impl Setup {
    /// `variable` looks a name up in the environment that commands will inherit.
    pub fn new(supervisor: PathBuf, variable: impl Fn(&str) -> Option<OsString>) -> Self {
        let path = variable("PATH").unwrap_or_default();
        let mut candidates = std::env::split_paths(&path)
            .chain(["/bin".into()])
            .map(|directory| directory.join("bash"));
        let shell = candidates
            .find(|bash| bash.is_absolute() && bash.is_file())
            .unwrap_or_else(|| "/bin/sh".into());
        let unset = DEFAULTS
            .into_iter()
            .filter(|(name, _)| variable(name).is_none());
        Self {
            supervisor,
            environment: UNATTENDED.into_iter().chain(unset).collect(),
            shell: Shell::Plain(shell),
        }
    }

    /// Runs every command through these words, which must end in a POSIX shell. `-c` is added unless it is there.
    #[must_use]
    pub fn with_shell(self, words: &[String]) -> Self {
        let has_flag = words
            .last()
            .is_some_and(|last| last.starts_with('-') && last.ends_with('c'));
        let words = words
            .iter()
            .map(OsString::from)
            .chain((!has_flag).then(|| "-c".into()));
        Self {
            shell: Shell::Custom(words.collect()),
            ..self
        }
    }
}

#[derive(Clone, Debug)]
pub enum Program {
    Shell(OsString),
    Argv(Vec<OsString>),
}

/// What a command finds on its standard input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Input {
    /// End of file. A terminal stays open all the same.
    Closed,
    /// Whatever is sent to it later.
    Open,
    /// The caller's own standard input.
    Inherited,
    /// The caller's own if that holds anything, and else whatever is sent later.
    InheritedOrOpen,
}

impl Input {
    pub(crate) fn is_inherited(self) -> bool {
        matches!(self, Self::Inherited | Self::InheritedOrOpen)
    }
}

#[derive(Clone, Debug)]
pub struct Job {
    /// The front door's name for the call, for statistics.
    pub tool: String,
    pub program: Program,
    /// Where the caller is.
    pub directory: PathBuf,
    /// Where the command runs, if that is elsewhere.
    pub cwd: Option<PathBuf>,
    pub env: Vec<(String, String)>,
    pub timeout: Option<Duration>,
    pub input: Input,
    pub pty: bool,
}

impl Job {
    pub fn new(program: Program) -> Self {
        let (directory, env) = (PathBuf::new(), Vec::new());
        Self {
            tool: "run".into(),
            program,
            directory,
            cwd: None,
            env,
            timeout: None,
            input: Input::Closed,
            pty: false,
        }
    }

    pub(crate) fn origin(&self) -> Origin {
        let directory = self
            .cwd
            .as_ref()
            .map_or(self.directory.clone(), |cwd| self.directory.join(cwd));
        Origin {
            tool: self.tool.clone(),
            label: String::from_utf8_lossy(&self.line()).into_owned(),
            directory: directory.to_string_lossy().into_owned(),
        }
    }

    pub(crate) fn launch(&self, setup: &Setup) -> Result<Launch> {
        self.check()?;
        let (mut cwd, mut env) = (self.cwd.clone().map(OsString::from), self.env.clone());
        let argv = match (&setup.shell, &self.program) {
            (Shell::Plain(_), Program::Argv(argv)) => argv.clone(),
            (Shell::Plain(shell), Program::Shell(line)) => {
                vec![shell.into(), "-c".into(), line.clone()]
            }
            // The directory and the variables take effect inside, where `LD_PRELOAD` cannot reach the sandbox itself.
            (Shell::Custom(words), _) => {
                let enter = cwd
                    .take()
                    .map(|cwd| [b"cd -- ", &*quote(&cwd), b" || exit 126; "].concat());
                let export = env.drain(..).map(|(name, value)| {
                    [
                        b"export ",
                        &*quote(format!("{name}={value}").as_ref()),
                        b"; ",
                    ]
                    .concat()
                });
                let script = enter
                    .into_iter()
                    .chain(export)
                    .chain([self.line()])
                    .flatten()
                    .collect();
                words
                    .iter()
                    .cloned()
                    .chain([OsString::from_vec(script)])
                    .collect()
            }
        };
        Ok(Launch {
            argv,
            cwd,
            env,
            input: self.input,
            pty: self.pty,
        })
    }

    fn check(&self) -> Result<()> {
        let words = match &self.program {
            Program::Shell(line) => std::slice::from_ref(line),
            Program::Argv(argv) => argv,
        };
        let variables = self
            .env
            .iter()
            .flat_map(|(name, value)| [OsStr::new(name), OsStr::new(value)]);
        let mut all = words
            .iter()
            .map(OsString::as_os_str)
            .chain(variables)
            .chain(self.cwd.iter().map(|cwd| cwd.as_os_str()));
        let problem = if words.is_empty() {
            "argv is empty: it must name a program".into()
        } else if all.any(|word| word.as_bytes().contains(&0)) {
            "a command, its directory and its environment cannot hold a NUL character".into()
        } else if let Some((name, _)) = self
            .env
            .iter()
            .find(|(name, _)| name.is_empty() || name.contains('='))
        {
            format!("{name:?} is not a valid name for an environment variable")
        } else {
            return Ok(());
        };
        Err(Error::Job(problem))
    }

    /// The command as a shell would take it.
    fn line(&self) -> Vec<u8> {
        match &self.program {
            Program::Shell(line) => line.as_bytes().to_vec(),
            Program::Argv(argv) => argv
                .iter()
                .map(|word| quote(word))
                .collect::<Vec<_>>()
                .join(&b' '),
        }
    }
}

fn quote(word: &OsStr) -> Vec<u8> {
    // Quoting fails only on a NUL, which `Job::check` refuses.
    shlex::bytes::try_quote(word.as_bytes())
        .unwrap_or_default()
        .into_owned()
}
