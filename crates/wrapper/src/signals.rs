//! Catches the signals that ask a process to end.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use toolspool_exec::platform;

/// Catches HUP, INT and TERM for as long as there is something to clean up.
///
/// Once this is dropped, those signals kill the process again. Otherwise a client that does not
/// read its last messages could keep the process alive.
pub(crate) struct Signals {
    is_dropped: Arc<AtomicBool>,
}

impl Signals {
    /// Calls `handle` on a thread of its own with the number of each signal that arrives.
    pub fn catch(handle: impl Fn(i32) + Send + 'static) -> io::Result<Self> {
        // A signal that is ignored, as under `nohup`, stays ignored, and so the server ignores it
        // too. TERM is always caught, because the wrapper stops the keeper with it.
        let mut caught = vec![SIGHUP, SIGINT];
        caught.retain(|&signal| !platform::is_ignored(signal));
        caught.push(SIGTERM);

        let is_dropped = Arc::new(AtomicBool::new(false));
        for &signal in &caught {
            signal_hook::flag::register_conditional_default(signal, is_dropped.clone())?;
        }

        let mut signals = signal_hook::iterator::Signals::new(caught)?;
        std::thread::spawn(move || {
            for signal in signals.forever() {
                handle(signal);
            }
        });
        Ok(Self { is_dropped })
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        self.is_dropped.store(true, Ordering::SeqCst);
    }
}
