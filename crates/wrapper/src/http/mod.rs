//! The transport to a server behind streamable HTTP.
//!
//! The client still speaks over its pipes, so the wrapper does what this transport asks of a
//! client. It holds the session, sends the headers that mirror a message, listens to the server's
//! own stream, resumes a broken stream, and cancels a request by hanging up.

mod connection;
mod endpoint;
mod mirror;
mod renewal;
mod session;
mod stream;

use std::collections::HashMap;
use std::fs::File;
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use connection::Connection;
pub use endpoint::{Endpoint, EndpointError};
use session::Session;
use tokio::runtime::Runtime;
use tokio::sync::{mpsc, oneshot};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::timeout;

use crate::message::{self, Id};
use crate::relay::Relay;
use crate::{Client, Ending, SHUTDOWN_TIMEOUT, Settings, Signals, lines};

/// The server must get some messages, such as `initialize`, before any later one. Later messages
/// wait at most this long for such a message to be posted.
const ORDER_TIMEOUT: Duration = Duration::from_secs(10);

/// The wrapper waits this long for the request that ends the session. Clients kill a server that is
/// slow to exit.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

/// This many of the client's messages may be read ahead of the one that is being sent.
const MAX_QUEUED_MESSAGES: usize = 16;

/// A request whose HTTP exchange may still be running.
struct RunningRequest {
    exchange: AbortHandle,
    /// Whether the request names its own revision. Such a request is cancelled by hanging up
    /// alone, so the server is not sent the notification.
    is_stateless: bool,
}

/// Relays between a client and the server at `endpoint` until either ends.
pub fn wrap_url(settings: Settings, client: Client, endpoint: Endpoint) -> io::Result<Ending> {
    let (endings, inbox) = std::sync::mpsc::channel();
    let signal_endings = endings.clone();
    let signals = Signals::catch(move |signal| {
        let _ = signal_endings.send(Ending::Signal(signal));
    })?;
    let hang_up_endings = endings.clone();
    let relay = Relay::new(settings, client.output, move || {
        let _ = hang_up_endings.send(Ending::Exited(0));
    });

    let connection = Connection::new(endpoint).map_err(io::Error::other)?;
    let session = Arc::new(Session::new(connection, relay.clone(), endings.clone()));
    let messages = spawn_client_reader(client.input, relay.clone());

    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()?;
    let sending_session = session.clone();
    let sending = runtime.spawn(async move {
        send_all(sending_session, messages).await;
        let _ = endings.send(Ending::Exited(0));
    });

    // This thread waits outside the runtime, because a client that does not read can block the
    // runtime's only worker.
    let ending = inbox.recv().unwrap_or(Ending::Exited(0));
    sending.abort();
    close(session, &runtime);
    drop(signals);

    match &ending {
        Ending::Signal(_) => {}
        Ending::Lost(cause) => relay.finish(cause),
        Ending::Exited(_) => relay.finish("the client's input ended before the server answered"),
    }
    runtime.shutdown_background();
    Ok(ending)
}

/// Reads the client's lines on a thread, and returns the queue of bodies to post to the server.
fn spawn_client_reader(client_input: File, relay: Arc<Relay>) -> mpsc::Receiver<Vec<u8>> {
    let (queue, messages) = mpsc::channel(MAX_QUEUED_MESSAGES);
    thread::spawn(move || {
        lines::for_each(client_input, crate::message::MAX_BYTES, |line| {
            let Some(line) = relay.client_sent(line) else {
                return;
            };
            let body = line.trim_ascii();
            if !body.is_empty() {
                let _ = queue.blocking_send(body.to_vec());
            }
        });
    });
    messages
}

/// Posts each message. Requests and batches run side by side. After `initialize`, a notification or
/// a response, the next message waits until that post has finished.
async fn send_all(session: Arc<Session>, mut messages: mpsc::Receiver<Vec<u8>>) {
    let mut exchanges = JoinSet::new();
    let mut running: HashMap<Id, RunningRequest> = HashMap::new();
    while let Some(body) = messages.recv().await {
        // Forget the exchanges that have finished.
        while exchanges.try_join_next().is_some() {}
        running.retain(|_, request| !request.exchange.is_finished());

        let document = message::parse(&body);
        let message = document.root();
        if let Some(id) = Id::cancelled_by(message)
            && let Some(cancelled) = running.remove(&id)
        {
            cancelled.exchange.abort();
            if cancelled.is_stateless {
                continue;
            }
        }

        let id = Id::of_request(message);
        let is_stateless = message::revision(message).exists();
        let is_request_or_batch = id.is_some() || message.is_array();
        let must_come_first = message.get("method").is("initialize") || !is_request_or_batch;
        drop(document);

        let session = session.clone();
        let (posted, wait_until_posted) = oneshot::channel();
        let exchange = exchanges.spawn(async move {
            session.post(body).await;
            let _ = posted.send(());
        });
        if let Some(id) = id {
            let request = RunningRequest {
                exchange,
                is_stateless,
            };
            running.insert(id, request);
        }
        if must_come_first {
            let _ = timeout(ORDER_TIMEOUT, wait_until_posted).await;
        }
    }

    let all_finished = async { while exchanges.join_next().await.is_some() {} };
    let _ = timeout(SHUTDOWN_TIMEOUT, all_finished).await;
}

/// Ends the session, and waits at most [`CLOSE_TIMEOUT`] for the server to confirm that.
fn close(session: Arc<Session>, runtime: &Runtime) {
    let (closed, wait_until_closed) = std::sync::mpsc::channel();
    runtime.spawn(async move {
        session.close().await;
        let _ = closed.send(());
    });
    let _ = wait_until_closed.recv_timeout(CLOSE_TIMEOUT);
}
