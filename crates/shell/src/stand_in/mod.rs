//! The stand-in shell, which Claude Code starts in place of bash or zsh.
//!
//! Claude Code gives a Bash call a regular file for its output, and reads that file once the shell
//! has exited. So the command writes straight to the file, and the stand-in replaces the text with
//! a view afterwards. A second process makes the view, so that no fault there can change the
//! command's exit status. For any other call, the stand-in becomes the real shell.

mod directory;
mod output;
mod process;

use std::env;
use std::ffi::OsString;
use std::io::{self, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use toolspool_view::Budget;

pub use self::directory::{Directory, SHELL_NAMES};
use self::output::OutputFile;
use crate::claude::line;

/// The hidden subcommand that reads an output on standard input, and prints its view or nothing.
/// Its arguments are the output's path, the exit code and the shell's command line.
pub const VIEW_SUBCOMMAND: &str = "claude-view";

/// A view of gigabytes takes seconds. One that takes longer than this is waiting for something.
const VIEW_TIMEOUT: Duration = Duration::from_secs(20);

/// The exit code of a shell for a program that it cannot find.
const NOT_FOUND: i32 = 127;

/// Acts as the shell and exits, if this process was started under the name of one.
pub fn run_if_named_as_shell() {
    let mut arguments = env::args_os();
    let own_path = PathBuf::from(arguments.next().unwrap_or_default());
    if !SHELL_NAMES.iter().any(|name| own_path.ends_with(name)) {
        return;
    }
    let stand_in = StandIn {
        directory: Directory::holding(&own_path),
        own_path,
        arguments: arguments.collect(),
    };

    if let Some(line) = stand_in.line_of_bash_call()
        && let Ok(output) = OutputFile::of_this_process()
        && let Ok(status) = stand_in.run_and_view(&line, &output)
    {
        process::exit_as(status);
    }
    stand_in.become_shell();
}

struct StandIn {
    own_path: PathBuf,
    directory: Directory,
    arguments: Vec<OsString>,
}

impl StandIn {
    /// The command line, if this is the shell that runs a command of the Bash tool.
    fn line_of_bash_call(&self) -> Option<String> {
        let (line, options) = self.arguments.split_last()?;
        let line = line.to_string_lossy();
        let has_command = options.iter().any(|option| option == "-c");
        if has_command && line::is_bash_call(&line) && !self.is_started_again_by(&line) {
            return Some(line.into_owned());
        }
        None
    }

    /// Whether `line` starts the stand-in again. Claude Code's sandbox is such a line, and only the
    /// innermost stand-in runs inside all of it. The start of the path may be quoted beyond
    /// recognition, so only its last two names are looked for.
    fn is_started_again_by(&self, line: &str) -> bool {
        let above = self.own_path.ancestors().nth(2).unwrap_or(Path::new(""));
        let end = self.own_path.strip_prefix(above).unwrap_or(&self.own_path);
        line.contains(&*end.to_string_lossy())
    }

    /// Runs the command. This fails only if the command has not been started.
    fn run_and_view(&self, line: &str, output: &OutputFile) -> io::Result<ExitStatus> {
        let mut shell = self.shell_command(&self.directory.real_shell()?);
        output.attach(&mut shell)?;
        let status = process::wait(process::spawn(shell)?);

        // Whoever sent a signal wants an end, and not more work.
        if !process::was_signalled() {
            // After any failure, Claude Code finds the output as the command left it.
            let _ = self.replace_with_view(line, output, status);
        }
        Ok(status)
    }

    fn replace_with_view(
        &self,
        line: &str,
        output: &OutputFile,
        status: ExitStatus,
    ) -> io::Result<()> {
        let length = output.length()?;
        if length <= Budget::LEAST.bytes() as u64 || output.has_writer()? {
            return Ok(());
        }

        let exit_code = match status.signal() {
            Some(signal) => 128 + signal,
            None => status.code().unwrap_or_default(),
        };
        let mut viewer = Command::new(self.directory.program());
        viewer.arg(VIEW_SUBCOMMAND).arg(output.path());
        viewer.arg(exit_code.to_string()).arg(line);
        viewer.stdin(output.reader()?);
        viewer.stdout(Stdio::piped()).stderr(Stdio::null());
        process::kill_after(&mut viewer, VIEW_TIMEOUT);

        let mut viewer = process::spawn(viewer)?;
        let mut view = Vec::new();
        if let Some(mut pipe) = viewer.stdout.take() {
            pipe.read_to_end(&mut view)?;
        }
        if process::wait(viewer).success() && !view.is_empty() {
            output.replace(length, &view)?;
        }
        Ok(())
    }

    /// Becomes the real shell, or the system's shell of the same name if the real one is gone.
    fn become_shell(&self) -> ! {
        if let Ok(shell) = self.directory.real_shell() {
            let _ = self.shell_command(&shell).exec();
        }
        let shell = Path::new("/bin").join(self.own_path.file_name().unwrap_or_default());
        let cause = self.shell_command(&shell).exec();
        eprintln!(
            "toolspool: cannot run {}: {cause}. Run `toolspool setup claude`",
            shell.display()
        );
        std::process::exit(NOT_FOUND);
    }

    fn shell_command(&self, shell: &Path) -> Command {
        let mut command = Command::new(shell);
        command.args(&self.arguments);
        // Claude Code sets `SHELL` to the shell that it starts.
        if env::var_os("SHELL").is_some_and(|value| value == self.own_path) {
            command.env("SHELL", shell);
        }
        command
    }
}
