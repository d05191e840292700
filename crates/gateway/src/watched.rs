//! A response whose verdict matters: its bytes go on as they came, and a copy is read.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use tokio::time::timeout;
use toolspool_dialects::{Verdict, Watch};

use crate::coding::Decoder;
use crate::{Hold, MAX_BODY_BYTES};

/// Chat reports its usage in a chunk after the refusal. A provider that is slower than this is not waited for.
const USAGE_WAIT: Duration = Duration::from_millis(250);

pub(crate) struct Watched {
    upstream: reqwest::Response,
    /// Absent once the copy cannot be decoded. Then there is no verdict.
    decoder: Option<Decoder>,
    pub watch: Watch,
    /// Read from upstream, and not yet given to the client.
    held: VecDeque<Bytes>,
    /// What a response of known length has yet to send. Nobody asks for its end after its last byte.
    left: Option<u64>,
    ended: bool,
}

impl Watched {
    pub fn new(upstream: reqwest::Response, watch: Watch) -> Self {
        let (decoder, left) = (
            Decoder::new(upstream.headers()).ok(),
            upstream.content_length(),
        );
        Self {
            upstream,
            decoder,
            watch,
            held: VecDeque::new(),
            left,
            ended: false,
        }
    }

    /// Reads ahead until the verdict, the point that `hold` names, or `limit`.
    pub async fn hold(&mut self, hold: Hold, limit: Duration) -> reqwest::Result<()> {
        let enough = |watch: &Watch| {
            watch.verdict().is_some() || hold == Hold::FirstContent && watch.has_content()
        };
        timeout(limit, self.read_until(enough))
            .await
            .unwrap_or(Ok(()))?;
        if let Some(Verdict::Refused(_)) = self.watch.verdict() {
            // The refusal stands however the rest goes.
            let _ = timeout(
                USAGE_WAIT,
                self.read_until(|watch| watch.usage().input_tokens > 0),
            )
            .await;
        }
        Ok(())
    }

    async fn read_until(&mut self, enough: impl Fn(&Watch) -> bool) -> reqwest::Result<()> {
        let mut bytes = 0;
        while !self.ended && !enough(&self.watch) && bytes < MAX_BODY_BYTES {
            bytes += self.read().await?;
        }
        Ok(())
    }

    /// The next bytes for the client. [`Self::watch`] has seen them.
    pub async fn next(&mut self) -> reqwest::Result<Option<Bytes>> {
        if self.held.is_empty() && !self.ended {
            self.read().await?;
        }
        Ok(self.held.pop_front())
    }

    async fn read(&mut self) -> reqwest::Result<usize> {
        let chunk = self.upstream.chunk().await?;
        let bytes = chunk.as_ref().map_or(0, Bytes::len);
        self.left = self.left.map(|left| left.saturating_sub(bytes as u64));
        self.ended = chunk.is_none() || self.left == Some(0);
        if let Some(chunk) = chunk {
            match self.decoder.as_mut().map(|decoder| decoder.decode(&chunk)) {
                Some(Ok(copy)) => self.watch.feed(&copy),
                _ => self.decoder = None,
            }
            self.held.push_back(chunk);
        }
        if self.ended && self.decoder.is_some() {
            self.watch.end();
        }
        Ok(bytes)
    }
}
