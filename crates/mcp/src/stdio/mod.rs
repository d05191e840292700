//! Serving one client on standard input and output.
//!
//! One thread reads and one writes, so that the runtime never blocks on the client.

mod decode;

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use rmcp::model::{ClientNotification, JsonRpcMessage, RequestId};
use rmcp::service::{RxJsonRpcMessage, ServerInitializeError, TxJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::{RoleServer, ServiceExt};
use tokio::sync::{mpsc, oneshot, watch};
use toolspool_json::lines;

use self::decode::{Decoded, MAX_REQUEST_BYTES, decode};
use crate::server::Server;

type Incoming = RxJsonRpcMessage<RoleServer>;
type Outgoing = TxJsonRpcMessage<RoleServer>;

/// While this many requests are unanswered, the server reads no more. A client that does not read
/// its responses therefore cannot fill the memory.
const MAX_UNANSWERED: usize = 256;

/// The server goes on answering for this long after its input has ended. A script may close the
/// input right after its last request, and still want the response.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(1);

/// Serves one client on standard input and output, and returns once that client has gone.
pub fn serve_stdio(server: Server) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let served = runtime.block_on(serve_until_input_ends(server));
    // A call that still blocks a thread must not keep the process alive.
    runtime.shutdown_background();
    served
}

async fn serve_until_input_ends(server: Server) -> io::Result<()> {
    let (sender, mut state) = watch::channel(ConnectionState::default());
    let transport = StdioTransport::start(sender.clone())?;

    let service = match server.serve(transport).await {
        Ok(service) => service,
        Err(ServerInitializeError::ConnectionClosed(_)) => return Ok(()),
        Err(error) => return Err(io::Error::other(error)),
    };

    let timeout_after_input = async {
        let _ = state.wait_for(|state| state.input_has_ended).await;
        tokio::time::sleep(SHUTDOWN_TIMEOUT).await;
    };
    tokio::select! {
        ended = service.waiting() => {
            ended.map_err(io::Error::other)?;
        }
        () = timeout_after_input => {}
    }
    Ok(())
}

#[derive(Default)]
struct ConnectionState {
    /// The requests that have been read, and whose responses have not been written.
    unanswered: HashSet<RequestId>,
    input_has_ended: bool,
}

impl ConnectionState {
    /// Records a message from the client. `None` stands for the end of the input.
    fn record(&mut self, message: Option<&Incoming>) {
        match message {
            Some(JsonRpcMessage::Request(request)) => {
                self.unanswered.insert(request.id.clone());
            }
            Some(JsonRpcMessage::Notification(message)) => {
                // A cancelled request is never answered.
                if let ClientNotification::CancelledNotification(cancelled) = &message.notification
                    && let Some(id) = &cancelled.params.request_id
                {
                    self.unanswered.remove(id);
                }
            }
            Some(_) => {}
            None => self.input_has_ended = true,
        }
    }
}

/// A transport that stops reading while [`MAX_UNANSWERED`] requests are unanswered.
struct StdioTransport {
    incoming: mpsc::Receiver<Box<Incoming>>,
    outgoing: mpsc::UnboundedSender<Queued>,
    state: watch::Sender<ConnectionState>,
}

/// A message that waits to be written. Its sender waits too, which bounds the queue.
struct Queued {
    message: Outgoing,
    written: oneshot::Sender<io::Result<()>>,
}

/// Standard output, without a buffer. Both threads write to it.
struct Output(Mutex<File>);

impl Output {
    fn write(&self, message: &Outgoing) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        let mut file = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        file.write_all(&line)
    }
}

impl StdioTransport {
    fn start(state: watch::Sender<ConnectionState>) -> io::Result<Self> {
        let stdout = io::stdout().as_fd().try_clone_to_owned()?;
        let output = Arc::new(Output(Mutex::new(stdout.into())));

        let (messages, incoming) = mpsc::channel(1);
        let refusals = output.clone();
        thread::Builder::new().spawn(move || read_messages(&messages, &refusals))?;

        let (outgoing, mut queue) = mpsc::unbounded_channel();
        thread::Builder::new().spawn(move || {
            while let Some(Queued { message, written }) = queue.blocking_recv() {
                let _ = written.send(output.write(&message));
            }
        })?;

        Ok(Self {
            incoming,
            outgoing,
            state,
        })
    }
}

fn read_messages(messages: &mpsc::Sender<Box<Incoming>>, output: &Output) {
    lines::for_each(io::stdin(), MAX_REQUEST_BYTES, |line| match decode(line) {
        Decoded::Message(message) => {
            let _ = messages.blocking_send(message);
        }
        Decoded::Refusal(response) => {
            let _ = output.write(&response);
        }
        Decoded::Noise => {}
    });
}

impl Transport<RoleServer> for StdioTransport {
    type Error = io::Error;

    fn send(&mut self, message: Outgoing) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let answered_id = match &message {
            JsonRpcMessage::Response(response) => Some(response.id.clone()),
            JsonRpcMessage::Error(error) => error.id.clone(),
            _ => None,
        };
        let (written, outcome) = oneshot::channel();
        let _ = self.outgoing.send(Queued { message, written });

        let state = self.state.clone();
        async move {
            let outcome = outcome.await;
            if let Some(id) = answered_id {
                state.send_if_modified(|state| state.unanswered.remove(&id));
            }
            outcome.unwrap_or(Err(ErrorKind::BrokenPipe.into()))
        }
    }

    async fn receive(&mut self) -> Option<Incoming> {
        let has_room = |state: &ConnectionState| state.unanswered.len() < MAX_UNANSWERED;
        let _ = self.state.subscribe().wait_for(has_room).await;

        let message = self.incoming.recv().await.map(|message| *message);
        self.state
            .send_modify(|state| state.record(message.as_ref()));
        message
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
