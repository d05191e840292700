//! Counting the results that pass whole, so that the savings are a share of everything.

use std::sync::mpsc::{self, Sender, SyncSender};
use std::thread;
use std::time::Duration;

use toolspool_results::Results;

/// Counts that may wait for a busy ledger. Later ones are dropped, which leaves the bytes saved as they are.
const BACKLOG: usize = 16 << 10;

/// At the end, the last counts have this long. Clients kill a server that lingers.
const TIMEOUT: Duration = Duration::from_millis(500);

/// A thread of its own writes the counts, so that no small result waits for the ledger.
pub(super) struct Passed(SyncSender<Entry>);

enum Entry {
    Result {
        tool: String,
        bytes: usize,
    },
    /// Dropped when all before it is written.
    Mark(Sender<()>),
}

impl Passed {
    pub fn new(results: Results) -> Self {
        let (entries, backlog) = mpsc::sync_channel(BACKLOG);
        thread::spawn(move || {
            for entry in backlog {
                match entry {
                    Entry::Result { tool, bytes } => {
                        let _ = results
                            .store()
                            .and_then(|store| store.record_passed(&tool, bytes as u64));
                    }
                    Entry::Mark(mark) => drop(mark),
                }
            }
        });
        Self(entries)
    }

    pub fn count(&self, tool: &str, bytes: usize) {
        let _ = self.0.try_send(Entry::Result {
            tool: tool.into(),
            bytes,
        });
    }

    pub fn flush(&self) {
        let (mark, reached) = mpsc::channel();
        let _ = self.0.try_send(Entry::Mark(mark));
        let _ = reached.recv_timeout(TIMEOUT);
    }
}
