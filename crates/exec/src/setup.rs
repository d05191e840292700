//! What all commands on this machine share: the supervisor program, the shell and some variables.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::{self, PathBuf};
use std::process::Command;

use crate::platform;

/// These variables turn off pagers and prompts, because nobody is there to answer them. Editors
/// fail, so that no text is accepted unseen.
const UNATTENDED_VARIABLES: [(&str, &str); 17] = [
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

/// Each of these variables is set only if the user has not set it.
const DEFAULT_VARIABLES: [(&str, &str); 1] = [("PYTHONUNBUFFERED", "1")];

/// How commands are started on this machine.
#[derive(Clone, Debug)]
pub struct Setup {
    pub(crate) supervisor: PathBuf,
    /// Whether the supervisor is the program that this process runs.
    is_own_program: bool,
    pub(crate) shell: Shell,
}

#[derive(Clone, Debug)]
pub(crate) enum Shell {
    /// The system's shell, which runs command lines only.
    Plain(PathBuf),
    /// The user's words, up to and including `-c`. They may put a sandbox in front of the shell,
    /// so every command must go through them.
    Custom(Vec<OsString>),
}

impl Setup {
    /// Chooses the supervisor and the shell for commands.
    ///
    /// `supervisor` is the `toolspool` binary, or any program that calls [`crate::supervise`] when
    /// its one argument is `supervise`. `variable` looks a name up in the environment that commands
    /// will inherit.
    pub fn new(mut supervisor: PathBuf, variable: impl Fn(&str) -> Option<OsString>) -> Self {
        let search_path = variable("PATH").unwrap_or_default();
        let shell = find_bash(&search_path).unwrap_or_else(|| "/bin/sh".into());

        // A relative path must not come to name another program when the host changes directory.
        let is_relative_path = supervisor.is_relative() && supervisor.components().count() > 1;
        if is_relative_path && let Ok(absolute) = path::absolute(&supervisor) {
            supervisor = absolute;
        }

        Self {
            is_own_program: env::current_exe().is_ok_and(|own| own == supervisor),
            supervisor,
            shell: Shell::Plain(shell),
        }
    }

    /// The command that starts a supervisor, with the variables that its commands inherit.
    pub(crate) fn supervisor_command(&self) -> Command {
        let program = if self.is_own_program {
            platform::own_program(&self.supervisor)
        } else {
            &self.supervisor
        };
        let mut command = Command::new(program);
        command.arg0(&self.supervisor).arg("supervise");

        command.envs(UNATTENDED_VARIABLES);
        for (name, value) in DEFAULT_VARIABLES {
            if env::var_os(name).is_none() {
                command.env(name, value);
            }
        }
        command
    }

    /// Runs every command through these words, which must end in a POSIX shell. `-c` is added
    /// unless the last word has it.
    #[must_use]
    pub fn with_shell(self, words: &[String]) -> Self {
        let has_flag = words
            .last()
            .is_some_and(|last| last.starts_with('-') && last.ends_with('c'));
        let mut words: Vec<_> = words.iter().map(OsString::from).collect();
        if !has_flag {
            words.push("-c".into());
        }
        Self {
            shell: Shell::Custom(words),
            ..self
        }
    }
}

fn find_bash(search_path: &OsStr) -> Option<PathBuf> {
    env::split_paths(search_path)
        .chain(["/bin".into()])
        .map(|directory| directory.join("bash"))
        .find(|bash| bash.is_absolute() && bash.is_file())
}
