//! Reading a response for its verdict. The client gets the bytes as they came, and the gateway
//! reads a decompressed copy.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use tokio::time;
use toolspool_dialects::{Verdict, Watch};

use crate::coding::Decoder;
use crate::{Hold, MAX_BODY_BYTES};

/// Chat Completions reports its usage in a chunk after the refusal. The gateway waits this long for
/// that chunk.
const USAGE_TIMEOUT: Duration = Duration::from_millis(250);

/// A provider's response, every chunk of which passes through a [`Watch`].
pub(crate) struct WatchedResponse {
    upstream: reqwest::Response,
    /// This is `None` once the body cannot be decompressed. The watch then sees no more of it.
    decoder: Option<Decoder>,
    pub watch: Watch,
    /// The chunks that were read from the provider, and not yet given to the client.
    held: VecDeque<Bytes>,
    /// The bytes that a response of known length has yet to send. The gateway's HTTP server stops
    /// asking for chunks after the last byte, so the end must be noticed by counting.
    bytes_left: Option<u64>,
    has_ended: bool,
}

impl WatchedResponse {
    pub fn new(upstream: reqwest::Response, watch: Watch) -> Self {
        Self {
            decoder: Decoder::new(upstream.headers()).ok(),
            bytes_left: upstream.content_length(),
            upstream,
            watch,
            held: VecDeque::new(),
            has_ended: false,
        }
    }

    /// Reads ahead until the verdict comes, the point that `hold` names is reached, or `timeout`
    /// has passed.
    pub async fn hold(&mut self, hold: Hold, timeout: Duration) -> reqwest::Result<()> {
        let is_enough = |watch: &Watch| match hold {
            Hold::FirstContent => watch.verdict().is_some() || watch.has_content(),
            Hold::Whole => watch.verdict().is_some(),
        };
        // A timeout only ends the hold, but an error of the provider fails the request.
        if let Ok(Err(error)) = time::timeout(timeout, self.read_until(is_enough)).await {
            return Err(error);
        }

        if let Some(Verdict::Refused(_)) = self.watch.verdict() {
            // The refusal stands even if the usage is late or the stream breaks.
            let has_usage = |watch: &Watch| watch.usage().input_tokens > 0;
            let _ = time::timeout(USAGE_TIMEOUT, self.read_until(has_usage)).await;
        }
        Ok(())
    }

    /// Whether the whole body has been read.
    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// The next chunk for the client, or `None` at the end. [`Self::watch`] has seen the chunk.
    pub async fn next(&mut self) -> reqwest::Result<Option<Bytes>> {
        if self.held.is_empty() && !self.has_ended {
            self.read_chunk().await?;
        }
        Ok(self.held.pop_front())
    }

    async fn read_until(&mut self, is_enough: impl Fn(&Watch) -> bool) -> reqwest::Result<()> {
        let mut bytes_read = 0;
        while !self.has_ended && !is_enough(&self.watch) && bytes_read < MAX_BODY_BYTES {
            bytes_read += self.read_chunk().await?;
        }
        Ok(())
    }

    /// Reads one chunk into `held`, and returns its length.
    async fn read_chunk(&mut self) -> reqwest::Result<usize> {
        let Some(chunk) = self.upstream.chunk().await? else {
            self.end();
            return Ok(0);
        };
        let length = chunk.len();
        self.feed_watch(&chunk);
        self.held.push_back(chunk);

        if let Some(bytes_left) = &mut self.bytes_left {
            *bytes_left = bytes_left.saturating_sub(length as u64);
        }
        if self.bytes_left == Some(0) {
            self.end();
        }
        Ok(length)
    }

    fn feed_watch(&mut self, chunk: &Bytes) {
        let Some(decoder) = &mut self.decoder else {
            return;
        };
        match decoder.decode(chunk) {
            Ok(decoded) => self.watch.feed(&decoded),
            Err(_) => self.decoder = None,
        }
    }

    fn end(&mut self) {
        self.has_ended = true;
        if self.decoder.is_some() {
            self.watch.end();
        }
    }
}
