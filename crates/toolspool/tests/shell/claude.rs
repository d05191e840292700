//! What the tests share: a home in which the stand-in is called as Claude Code calls it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use serde_json::{Value, json};
use toolspool_testkit::{Ran, Sandbox, sandbox, wait};

pub const ERROR: &str = "error[E0308]: mismatched types in the middle";
pub const FAILING: &str = "cat build.log; exit 101";

pub fn log() -> String {
    let mut log = String::new();
    for number in 0..4600 {
        log += &format!("   Compiling part-{number} v0.1.{number}\n");
        if number == 2300 {
            log += &format!("{ERROR}\n");
        }
    }
    log
}

/// Bash, and zsh where it is installed.
pub fn shells() -> Vec<&'static str> {
    let shells = ["/bin/bash", "/bin/zsh"].into_iter();
    shells.filter(|shell| Path::new(shell).exists()).collect()
}

/// The ready call in the last note of `view`, without its selectors.
pub fn recall_in(view: &str) -> &str {
    let (_, call) = view.rsplit_once("read: ").expect(view);
    let (_, after) = call.split_once(" recall ").expect(view);
    &call[..call.len() - after.len() + 16]
}

pub struct Claude {
    pub sandbox: Sandbox,
    pub directory: PathBuf,
    pub stand_in: PathBuf,
    pub output: PathBuf,
}

impl Claude {
    pub fn with_bash() -> Self {
        Self::with_shell("/bin/bash")
    }

    pub fn with_shell(shell: &str) -> Self {
        let sandbox = sandbox!();
        sandbox.write("build.log", log());
        Ran::of(sandbox.command(&["setup", "claude"]).env("SHELL", shell)).ok();

        let directory = sandbox.root().join(".claude/hooks/toolspool");
        let claude = Self {
            stand_in: directory.join(Path::new(shell).file_name().unwrap()),
            output: sandbox.root().join("task1.output"),
            directory,
            sandbox,
        };
        claude.hook(json!({"hook_event_name": "PreToolUse"}));
        claude
    }

    pub fn hook(&self, event: Value) {
        let event = self.sandbox.write("event.json", event.to_string());
        let mut hook = self.sandbox.program(self.directory.join("toolspool"));
        Ran::of(hook.arg("claude-hook").stdin(File::open(event).unwrap())).ok();
    }

    /// A call of the Bash tool.
    pub fn call(&self, command: &str) -> Command {
        let quoted = command.replace('\'', r#"'"'"'"#);
        self.shell(&format!("eval '{quoted}' && pwd -P >| cwd"))
    }

    /// Any call of the shell, with a new output file.
    pub fn shell(&self, line: &str) -> Command {
        fs::write(&self.output, "").unwrap();
        let output = File::options().append(true).open(&self.output).unwrap();
        let mut shell = self.sandbox.program(&self.stand_in);
        shell.args(["-c", line]).env("SHELL", &self.stand_in);
        shell.stdout(output.try_clone().unwrap()).stderr(output);
        shell
    }

    pub fn status(&self, call: &mut Command) -> ExitStatus {
        wait::for_exit(&mut call.spawn().unwrap())
    }

    /// Runs `call`, and returns the text that Claude Code would then read.
    pub fn text_after(&self, call: &mut Command) -> String {
        self.status(call);
        self.text()
    }

    pub fn run(&self, command: &str) -> String {
        self.text_after(&mut self.call(command))
    }

    pub fn text(&self) -> String {
        fs::read_to_string(&self.output).unwrap()
    }
}
