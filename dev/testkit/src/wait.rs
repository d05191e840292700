//! Waits that panic after [`MAX_WAIT`], so that a test fails with a message instead of hanging.

use std::io;
use std::process::{Child, ExitStatus, Output};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use crate::pipe::{self, Capture};
use crate::process;

/// The maximum for any wait in this crate. It exceeds the 55 s for which a tool call may wait on purpose.
pub const MAX_WAIT: Duration = Duration::from_secs(60);

/// Does what [`Child::wait_with_output`] does, but kills the child and panics after [`MAX_WAIT`].
#[track_caller]
pub fn for_output(child: Child) -> Output {
    match output_within(child, MAX_WAIT) {
        Ok(output) => output,
        Err(message) => panic!("{message}"),
    }
}

/// Returns the child's output, or a message that quotes what the child had printed when the time ran out.
pub(crate) fn output_within(mut child: Child, timeout: Duration) -> Result<Output, String> {
    let deadline = Instant::now() + timeout;
    let mut stdout = Vec::new();
    let mut stderr = Vec::new();

    // A child that reads its input would not end while the input is open.
    child.stdin = None;
    let finished = read_output(&mut child, &mut stdout, &mut stderr, deadline)
        .and_then(|()| wait_until(&mut child, deadline));

    match finished {
        Ok(status) => Ok(Output {
            status,
            stdout,
            stderr,
        }),
        Err(error) => {
            process::kill(&mut child);
            Err(format!(
                "the process did not end and close its output within {timeout:?}: {error}\nstdout: {}\nstderr: {}",
                tail(&stdout),
                tail(&stderr),
            ))
        }
    }
}

fn read_output(
    child: &mut Child,
    stdout: &mut Vec<u8>,
    stderr: &mut Vec<u8>,
    deadline: Instant,
) -> io::Result<()> {
    let mut captures = Vec::new();
    if let Some(pipe) = child.stdout.take() {
        captures.push(Capture {
            pipe: pipe.into(),
            bytes: stdout,
        });
    }
    if let Some(pipe) = child.stderr.take() {
        captures.push(Capture {
            pipe: pipe.into(),
            bytes: stderr,
        });
    }
    pipe::read_all(captures, deadline)
}

/// Waits for the child to end, and reaps it.
pub(crate) fn wait_until(child: &mut Child, deadline: Instant) -> io::Result<ExitStatus> {
    // If the child has been reaped already, its id may belong to another process.
    if let Some(status) = child.try_wait()? {
        return Ok(status);
    }
    let remaining = deadline.saturating_duration_since(Instant::now());
    if !process::ends_within(child.id(), remaining) {
        return Err(io::ErrorKind::TimedOut.into());
    }
    child.wait()
}

/// Returns the end of a process's output, for a failure message.
fn tail(bytes: &[u8]) -> String {
    const MAX_QUOTED_BYTES: usize = 2000;
    let start = bytes.len().saturating_sub(MAX_QUOTED_BYTES);
    String::from_utf8_lossy(&bytes[start..]).into_owned()
}

/// Does what [`Child::wait`] does, but kills the child and panics after [`MAX_WAIT`].
#[track_caller]
pub fn for_exit(child: &mut Child) -> ExitStatus {
    child.stdin = None;
    match wait_until(child, Instant::now() + MAX_WAIT) {
        Ok(status) => status,
        Err(error) => {
            process::kill(child);
            panic!("the process did not end within {MAX_WAIT:?}: {error}")
        }
    }
}

/// Makes a blocking call that has no timeout of its own, such as opening a named pipe, in another thread.
/// `what` names the call in the failure message.
#[track_caller]
pub fn for_call<T: Send + 'static>(what: &str, call: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, receiver) = channel();
    std::thread::spawn(move || sender.send(call()));
    match receiver.recv_timeout(MAX_WAIT) {
        Ok(value) => value,
        Err(RecvTimeoutError::Timeout) => panic!("{what} did not finish within {MAX_WAIT:?}"),
        Err(RecvTimeoutError::Disconnected) => panic!("{what} panicked"),
    }
}

#[cfg(test)]
mod tests {
    use std::process::Stdio;

    use super::*;

    const SHORT_TIMEOUT: Duration = Duration::from_millis(200);

    fn shell(script: &str) -> Child {
        process::command("sh")
            .args(["-c", script])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    }

    #[test]
    fn both_streams_are_read_past_the_size_of_a_pipe() {
        let script = "head -c 300000 /dev/zero >&2; head -c 200000 /dev/zero; cat; exit 3";
        let output = for_output(shell(script));
        assert_eq!(output.status.code(), Some(3));
        assert_eq!(output.stdout.len(), 200_000);
        assert_eq!(output.stderr.len(), 300_000);
    }

    #[test]
    fn a_child_that_does_not_end_is_killed() {
        let silent = "exec sleep 50";
        let with_closed_output = "exec sleep 50 >&- 2>&-";
        let always_printing = "while :; do echo more; done";
        for script in [silent, with_closed_output, always_printing] {
            let child = shell(script);
            let pid = child.id();
            let message = output_within(child, SHORT_TIMEOUT).unwrap_err();
            assert!(message.contains("within 200ms"), "{message}");
            assert!(!process::is_running(pid));
        }
    }

    #[test]
    fn a_write_that_nobody_reads_times_out() {
        let mut child = shell("exec sleep 50");
        let input = child.stdin.as_mut().unwrap();
        let result = pipe::write_all(input, &vec![0; 1 << 22], Instant::now() + SHORT_TIMEOUT);
        process::kill(&mut child);
        assert_eq!(result.unwrap_err().kind(), io::ErrorKind::TimedOut);
    }
}
