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

use crate::Server;

/// The longest message from a client: a file to write, or input to send.
const MAX_REQUEST_BYTES: usize = 256 << 20;

/// With this many requests unanswered, no more are read, so a client that does not read cannot fill the memory.
const MAX_UNANSWERED: usize = 256;

/// A script may close its input right after its last request, and still wants the answer to a quick one.
const LAST_ANSWERS: Duration = Duration::from_secs(1);

impl Server {
    /// Serves one client on standard input and output, and returns once that client has gone.
    pub fn serve_stdio(self) -> io::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let served = runtime.block_on(self.serve_until_gone());
        // A call that still blocks a thread must not keep the process alive.
        runtime.shutdown_background();
        served
    }

    async fn serve_until_gone(self) -> io::Result<()> {
        let (input, output) = rmcp::transport::stdio();
        let (traffic, mut seen) = watch::channel(Traffic::default());
        let inner =
            AsyncRwTransport::new_server(input, output).with_max_line_length(MAX_REQUEST_BYTES);
        let running = match self
            .serve(Paced {
                inner,
                traffic: traffic.clone(),
            })
            .await
        {
            Err(ServerInitializeError::ConnectionClosed(_)) => return Ok(()),
            started => started.map_err(io::Error::other)?,
        };
        let gone = async {
            let _ = seen.wait_for(|traffic| traffic.ended).await;
            tokio::time::sleep(LAST_ANSWERS).await;
        };
        tokio::select! {
            ended = running.waiting() => ended.map(drop).map_err(io::Error::other),
            () = gone => Ok(()),
        }
    }
}

#[derive(Default)]
struct Traffic {
    unanswered: HashSet<RequestId>,
    ended: bool,
}

/// A transport that reads no faster than its answers are taken.
struct Paced<T> {
    inner: T,
    traffic: watch::Sender<Traffic>,
}

impl<T: Transport<RoleServer>> Transport<RoleServer> for Paced<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<RoleServer>,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        let answered = match &message {
            JsonRpcMessage::Response(response) => Some(response.id.clone()),
            JsonRpcMessage::Error(error) => error.id.clone(),
            _ => None,
        };
        let (sending, traffic) = (self.inner.send(message), self.traffic.clone());
        async move {
            let sent = sending.await;
            traffic.send_if_modified(|traffic| {
                answered.is_some_and(|id| traffic.unanswered.remove(&id))
            });
            sent
        }
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleServer>> {
        let _ = self
            .traffic
            .subscribe()
            .wait_for(|traffic| traffic.unanswered.len() < MAX_UNANSWERED)
            .await;
        let message = self.inner.receive().await;
        self.traffic.send_modify(|traffic| match &message {
            Some(JsonRpcMessage::Request(request)) => {
                traffic.unanswered.extend([request.id.clone()])
            }
            // A cancelled request is never answered.
            Some(JsonRpcMessage::Notification(message)) => {
                if let ClientNotification::CancelledNotification(cancelled) = &message.notification
                {
                    traffic
                        .unanswered
                        .retain(|id| cancelled.params.request_id.as_ref() != Some(id));
                }
            }
            Some(_) => {}
            None => traffic.ended = true,
        });
        message
    }

    fn close(&mut self) -> impl Future<Output = Result<(), T::Error>> + Send {
        self.inner.close()
    }
}
