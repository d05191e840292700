//! Counts the results that pass whole, so that `stats` can give the savings as a share of all
//! bytes.

use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::thread;
use std::time::Duration;

use toolspool_results::Results;

/// This many counts may wait for a busy ledger. Later ones are dropped, which does not change the
/// number of bytes that are reported as saved.
const MAX_QUEUED_COUNTS: usize = 16 << 10;

/// When the wrapper ends, it waits this long for the last counts to be written. Clients kill a
/// server that is slow to exit.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(500);

/// Hands the counts to a thread that writes them, so that no small result waits for the ledger.
pub(super) struct PassedCounter {
    queue: SyncSender<Job>,
}

enum Job {
    /// Record that a result passed.
    Count { tool: String, bytes: usize },
    /// Report on this channel that all earlier counts have been written.
    Flush(Sender<()>),
}

impl PassedCounter {
    pub fn new(results: Results) -> Self {
        let (queue, jobs) = mpsc::sync_channel(MAX_QUEUED_COUNTS);
        thread::spawn(move || write_counts(&results, jobs));
        Self { queue }
    }

    /// Counts one result of `tool`, without waiting.
    pub fn count(&self, tool: &str, bytes: usize) {
        let tool = tool.to_owned();
        let _ = self.queue.try_send(Job::Count { tool, bytes });
    }

    /// Waits until the queued counts are written, or for [`FLUSH_TIMEOUT`].
    pub fn flush(&self) {
        let (flushed, wait_until_flushed) = mpsc::channel();
        let _ = self.queue.try_send(Job::Flush(flushed));
        let _ = wait_until_flushed.recv_timeout(FLUSH_TIMEOUT);
    }
}

fn write_counts(results: &Results, jobs: Receiver<Job>) {
    for job in jobs {
        match job {
            Job::Count { tool, bytes } => {
                if let Ok(store) = results.store() {
                    // A count serves only the statistics, so a failure to write it is ignored.
                    let _ = store.record_passed(&tool, bytes as u64);
                }
            }
            Job::Flush(flushed) => {
                let _ = flushed.send(());
            }
        }
    }
}
