//! A TCP proxy in front of a loopback server. A test can break its connections and inspect what clients sent.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinHandle;

use crate::provider::RUNTIME;

const BUFFER_BYTES: usize = 1 << 16;

/// The state of the simulated network.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    Up,
    /// The relay closes every connection.
    Down,
    /// Connections stay open, but the relay forwards nothing.
    Silent,
    /// The relay delays each of the server's answers by this long.
    Slow(Duration),
}

/// What clients have sent through the relay.
#[derive(Default)]
pub struct Traffic {
    pub bytes: Vec<u8>,
    /// The number of times that a client sent bytes on a new connection or after an answer from the server.
    pub round_trips: usize,
}

pub struct Relay {
    /// The port on which the relay listens.
    pub port: u16,
    link: watch::Sender<Link>,
    traffic: Arc<Mutex<Traffic>>,
    acceptor: JoinHandle<()>,
}

impl Relay {
    /// Starts a relay to the server on a loopback port.
    pub fn to(server_port: u16) -> Self {
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let port = listener.local_addr().unwrap().port();
        let (link, link_receiver) = watch::channel(Link::Up);
        let traffic = Arc::new(Mutex::new(Traffic::default()));

        let forwarder = Forwarder {
            server_port,
            link: link_receiver,
            traffic: traffic.clone(),
        };
        let acceptor = RUNTIME.spawn(async move {
            while let Ok((client, _address)) = listener.accept().await {
                tokio::spawn(forwarder.clone().forward(client));
            }
        });

        Self {
            port,
            link,
            traffic,
            acceptor,
        }
    }

    pub fn set(&self, link: Link) {
        self.link.send_replace(link);
    }

    /// Returns the traffic since the previous call.
    pub fn take(&self) -> Traffic {
        std::mem::take(&mut self.traffic.lock().unwrap())
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.acceptor.abort();
    }
}

/// Forwards one connection.
#[derive(Clone)]
struct Forwarder {
    server_port: u16,
    link: watch::Receiver<Link>,
    traffic: Arc<Mutex<Traffic>>,
}

impl Forwarder {
    async fn forward(mut self, mut client: TcpStream) -> io::Result<()> {
        let mut server = TcpStream::connect(("127.0.0.1", self.server_port)).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;

        let mut request = vec![0; BUFFER_BYTES];
        let mut answer = vec![0; BUFFER_BYTES];
        let mut starts_round_trip = true;
        loop {
            let link = *self.link.borrow_and_update();
            if link == Link::Down {
                return Ok(());
            }
            let is_forwarding = link != Link::Silent;

            tokio::select! {
                biased;
                changed = self.link.changed() => changed.map_err(io::Error::other)?,
                length = client.read(&mut request), if is_forwarding => {
                    let bytes = &request[..length?];
                    if bytes.is_empty() {
                        return Ok(());
                    }
                    self.record(bytes, starts_round_trip);
                    starts_round_trip = false;
                    server.write_all(bytes).await?;
                }
                length = read_answer(&mut server, &mut answer, link), if is_forwarding => {
                    let bytes = &answer[..length?];
                    if bytes.is_empty() {
                        return Ok(());
                    }
                    starts_round_trip = true;
                    client.write_all(bytes).await?;
                }
            }
        }
    }

    fn record(&self, bytes: &[u8], starts_round_trip: bool) {
        let mut traffic = self.traffic.lock().unwrap();
        traffic.bytes.extend(bytes);
        if starts_round_trip {
            traffic.round_trips += 1;
        }
    }
}

/// Reads from the server after the link's delay. It only peeks before the delay, so cancelling it loses no bytes.
async fn read_answer(server: &mut TcpStream, buffer: &mut [u8], link: Link) -> io::Result<usize> {
    server.peek(&mut [0]).await?;
    if let Link::Slow(delay) = link {
        tokio::time::sleep(delay).await;
    }
    server.read(buffer).await
}
