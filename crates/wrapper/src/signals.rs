//! The signals that ask a process to end.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

/// They are caught while there is something to clean up. Once this is dropped they kill again, so that a client that
/// does not read its last messages cannot keep the process alive.
pub(crate) struct Signals {
    dropped: Arc<AtomicBool>,
}

impl Signals {
    pub fn catch(handle: impl Fn(i32) + Send + 'static) -> io::Result<Self> {
        let dropped = Arc::new(AtomicBool::new(false));
        // Under `nohup` the server inherits the same deafness. TERM is how the keeper is told to stop.
        let wanted = [SIGHUP, SIGINT]
            .into_iter()
            .filter(|&signal| !toolspool_exec::platform::is_ignored(signal));
        let wanted: Vec<_> = wanted.chain([SIGTERM]).collect();
        for &signal in &wanted {
            signal_hook::flag::register_conditional_default(signal, dropped.clone())?;
        }
        let mut signals = signal_hook::iterator::Signals::new(wanted)?;
        std::thread::spawn(move || signals.forever().for_each(handle));
        Ok(Self { dropped })
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        self.dropped.store(true, Ordering::SeqCst);
    }
}
