//! A server behind streamable HTTP.
//!
//! The client still speaks over its pipes, so what the transport asks of a client is done here: sessions, the headers
//! that mirror a message, the server's own stream, resuming, and cancelling by hanging up.

mod endpoint;
mod exchange;
mod mirror;

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

pub use endpoint::{Endpoint, EndpointError};
use exchange::Session;
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::timeout;

use crate::json::Json;
use crate::message::{self, Id};
use crate::relay::Relay;
use crate::{Client, Ending, LAST_WORDS, Settings, Signals, lines};

/// The next message waits this long at most for the server to accept one that has to come first.
const ORDER_TIMEOUT: Duration = Duration::from_secs(10);

/// For the end of the session. Clients kill a server that lingers.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

/// Messages read ahead of those being sent.
const QUEUE: usize = 16;

/// Relays between a client and the server at `endpoint` until either ends.
pub fn wrap_url(settings: Settings, client: Client, endpoint: Endpoint) -> io::Result<Ending> {
    let (ends, ended) = std::sync::mpsc::channel();
    let (stops, hang_ups) = (ends.clone(), ends.clone());
    let signals = Signals::catch(move |signal| drop(stops.send(Ending::Signal(signal))))?;
    let relay = Relay::new(settings, client.output, move || {
        drop(hang_ups.send(Ending::Exited(0)))
    });
    let session =
        Arc::new(Session::new(endpoint, relay.clone(), ends.clone()).map_err(io::Error::other)?);

    let (queue, queued) = mpsc::channel(QUEUE);
    std::thread::spawn({
        let relay = relay.clone();
        move || {
            lines::for_each(client.input, |line| {
                let message = relay
                    .client_sent(line)
                    .filter(|line| !line.trim_ascii().is_empty());
                let _ = message.map(|message| queue.blocking_send(message.trim_ascii().to_vec()));
            });
        }
    });

    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()?;
    let sending = runtime.spawn({
        let session = session.clone();
        async move {
            send_all(session, queued).await;
            let _ = ends.send(Ending::Exited(0));
        }
    });
    // This thread stays out of the runtime, which a client that does not read can hold up.
    let ending = ended.recv().unwrap_or(Ending::Exited(0));
    sending.abort();
    let (closed, closing) = std::sync::mpsc::channel();
    runtime.spawn(async move {
        session.close().await;
        closed.send(())
    });
    let _ = closing.recv_timeout(CLOSE_TIMEOUT);
    drop(signals);
    match &ending {
        Ending::Signal(_) => {}
        Ending::Lost(cause) => relay.finish(cause),
        Ending::Exited(_) => relay.finish("the client's input ended before the server answered"),
    }
    runtime.shutdown_background();
    Ok(ending)
}

/// Posts each message. Requests run side by side; the handshake and notifications keep their order.
async fn send_all(session: Arc<Session>, mut queued: mpsc::Receiver<Vec<u8>>) {
    let mut exchanges = JoinSet::new();
    let mut cancellable = HashMap::<Id, (AbortHandle, bool)>::new();
    while let Some(body) = queued.recv().await {
        while exchanges.try_join_next().is_some() {}
        cancellable.retain(|_, (exchange, _)| !exchange.is_finished());
        let json = Json::parse(&body);
        if let Some((exchange, by_hanging_up)) =
            Id::cancelled_by(&json).and_then(|id| cancellable.remove(&id))
        {
            exchange.abort();
            if by_hanging_up {
                continue;
            }
        }
        let (id, by_hanging_up) = (Id::of_request(&json), message::revision(&json).exists());
        let goes_first = json.get("method").is("initialize") || id.is_none() && !json.is_array();
        let (running, done) = tokio::sync::oneshot::channel::<()>();
        let exchange = exchanges.spawn({
            let session = session.clone();
            async move {
                session.post(body).await;
                drop(running);
            }
        });
        cancellable.extend(id.map(|id| (id, (exchange, by_hanging_up))));
        if goes_first {
            let _ = timeout(ORDER_TIMEOUT, done).await;
        }
    }
    let _ = timeout(LAST_WORDS, async {
        while exchanges.join_next().await.is_some() {}
    })
    .await;
}
