//! [`Host`], the state behind one `Toolspool` object of a package.

use std::sync::OnceLock;

use rayon::{ThreadPool, ThreadPoolBuilder};
use toolspool_facade::{Settings, Toolspool};

use crate::call::Call;
use crate::failure::{Failure, Kind, Result, catch_panic};
use crate::{Cancellation, Reply, options};

/// A [`Toolspool`] that opens its store at the first call that needs it. So a program whose results
/// all fit their budget never touches the disk.
pub struct Host {
    settings: Settings,
    toolspool: OnceLock<Toolspool>,
    /// The workspace's threads. Rayon's global pool would have none left in a forked child.
    threads: OnceLock<ThreadPool>,
}

impl Host {
    /// Reads the settings, of which `options` is the caller's part, as a JSON object.
    pub fn new(options: &str) -> std::result::Result<Self, Failure> {
        let settings = catch_panic(|| options::load(options))?;
        Ok(Self::with_settings(settings))
    }

    /// A host with the same settings and nothing open, for a forked child.
    #[must_use]
    pub fn anew(&self) -> Self {
        Self::with_settings(self.settings.clone())
    }

    fn with_settings(settings: Settings) -> Self {
        Self {
            settings,
            toolspool: OnceLock::new(),
            threads: OnceLock::new(),
        }
    }

    /// The most bytes in one answer.
    pub fn max_bytes(&self) -> usize {
        self.settings.budget().bytes()
    }

    /// Whether a model may have this text as it is. It then needs no view, and no stored original.
    pub fn fits(&self, text: &str) -> bool {
        self.settings.budget().holds(text.as_bytes())
    }

    /// Makes a call, and blocks until it is done. `call` is a JSON object whose only key is the
    /// call's name, and `input` is the argument that is bytes, if the call has one.
    pub fn call(&self, call: &str, input: &[u8], cancellation: Option<&Cancellation>) -> Reply {
        let outcome = catch_panic(|| {
            let call: Call = Kind::Argument.parse(call)?;
            call.make(self, input, cancellation)
        });
        outcome.unwrap_or_else(Reply::from)
    }

    pub(crate) fn toolspool(&self) -> Result<&Toolspool> {
        if let Some(toolspool) = self.toolspool.get() {
            return Ok(toolspool);
        }
        let opened = Toolspool::with_settings(self.settings.clone())?;
        Ok(self.toolspool.get_or_init(|| opened))
    }

    pub(crate) fn threads(&self) -> Result<&ThreadPool> {
        if let Some(threads) = self.threads.get() {
            return Ok(threads);
        }
        let started = ThreadPoolBuilder::new().build();
        let started = started.map_err(|cause| Kind::Internal.because(cause))?;
        Ok(self.threads.get_or_init(|| started))
    }
}
