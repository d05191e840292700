//! Serving one client on standard input and output.

use std::collections::HashSet;
use std::io;
use std::time::Duration;

use rmcp::model::{ClientNotification, JsonRpcMessage, RequestId};
use rmcp::service::{RxJsonRpcMessage, ServerInitializeError, TxJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{RoleServer, ServiceExt};
use tokio::sync::watch;

use crate::server::Server;

/// The maximum size of a client's message, which may hold a file to write or input to send.
const MAX_REQUEST_BYTES: usize = 256 << 20;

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
    let (input, output) = rmcp::transport::stdio();
    let (sender, mut state) = watch::channel(ConnectionState::default());
    let transport = ThrottledTransport {
        inner: AsyncRwTransport::new_server(input, output).with_max_line_length(MAX_REQUEST_BYTES),
        state: sender.clone(),
    };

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
    fn record(&mut self, message: Option<&RxJsonRpcMessage<RoleServer>>) {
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
struct ThrottledTransport<T> {
    inner: T,
    state: watch::Sender<ConnectionState>,
}

impl<T: Transport<RoleServer>> Transport<RoleServer> for ThrottledTransport<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<RoleServer>,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        let answered_id = match &message {
            JsonRpcMessage::Response(response) => Some(response.id.clone()),
            JsonRpcMessage::Error(error) => error.id.clone(),
            _ => None,
        };
        let sending = self.inner.send(message);
        let state = self.state.clone();
        async move {
            let sent = sending.await;
            if let Some(id) = answered_id {
                state.send_if_modified(|state| state.unanswered.remove(&id));
            }
            sent
        }
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleServer>> {
        let has_room = |state: &ConnectionState| state.unanswered.len() < MAX_UNANSWERED;
        let _ = self.state.subscribe().wait_for(has_room).await;

        let message = self.inner.receive().await;
        self.state
            .send_modify(|state| state.record(message.as_ref()));
        message
    }

    fn close(&mut self) -> impl Future<Output = Result<(), T::Error>> + Send {
        self.inner.close()
    }
}
