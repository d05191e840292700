//! The stand-in shell, which Claude Code starts in place of bash or zsh.
//!
//! Claude Code gives a Bash call a regular file for its output, and reads that file once the shell
//! has exited. So the command writes straight to the file, and the stand-in replaces the text with
//! a view afterwards. A second process makes the view, so that no fault there can change the
//! command's exit status. That process starts early if the output grows long, and stores it while
//! the command runs. For any other call, the stand-in becomes the real shell.

mod directory;
mod output;
mod process;
mod viewer;

use std::env;
use std::ffi::OsString;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use toolspool_view::Budget;

pub use self::directory::{Directory, SHELL_NAMES};
use self::output::OutputFile;
use self::viewer::Viewer;
pub use self::viewer::{StandInLink, VIEW_SUBCOMMAND};
use crate::claude::line;

/// Output of this size is stored while its command runs. Claude Code passes none that large whole.
pub const LONG_OUTPUT_BYTES: u64 = 4 << 20;

/// The output's size is looked at after an eighth of the time so far, but within these bounds.
const MIN_PAUSE: Duration = Duration::from_millis(5);
const MAX_PAUSE: Duration = Duration::from_secs(1);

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
        let mut shell = process::spawn(shell)?;
        let mut viewer = None;
        if runs_until_output_is_long(&mut shell, output) {
            viewer = Viewer::start(&self.directory.program(), line, output).ok();
        }
        let status = process::wait(shell);

        // After any failure, Claude Code finds the output as the command left it.
        let _ = self.replace_with_view(viewer, line, output, status);
        Ok(status)
    }

    fn replace_with_view(
        &self,
        viewer: Option<Viewer>,
        line: &str,
        output: &OutputFile,
        status: ExitStatus,
    ) -> io::Result<()> {
        let is_short = output.length()? <= Budget::LEAST.bytes() as u64;
        // Whoever sent a signal wants an end, and not more work.
        if is_short || process::was_signalled() || output.has_writer()? {
            return viewer.map_or(Ok(()), Viewer::dismiss);
        }

        let length = output.length()?;
        let viewer = match viewer {
            Some(viewer) => viewer,
            None => Viewer::start(&self.directory.program(), line, output)?,
        };
        let exit_code = match status.signal() {
            Some(signal) => 128 + signal,
            None => status.code().unwrap_or_default(),
        };
        let view = viewer.view(exit_code as u8)?;
        if view.is_empty() {
            return Ok(());
        }
        output.replace(length, &view)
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

/// Waits until `shell` has ended or its output is long, and returns whether it still runs.
fn runs_until_output_is_long(shell: &mut Child, output: &OutputFile) -> bool {
    let started = Instant::now();
    loop {
        let pause = (started.elapsed() / 8).clamp(MIN_PAUSE, MAX_PAUSE);
        if process::ends_within(shell, pause) {
            return false;
        }
        if output.length().unwrap_or_default() >= LONG_OUTPUT_BYTES {
            return true;
        }
    }
}
