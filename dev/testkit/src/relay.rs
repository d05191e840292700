//! A stretch of network in front of a loopback server, which a test can break and listen to.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use crate::provider::RUNTIME;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    Up,
    /// Connections are closed.
    Down,
    /// Connections stay open, and nothing passes.
    Silent,
    /// Each answer is this late.
    Slow(Duration),
}

/// What clients have sent.
#[derive(Default)]
pub struct Traffic {
    pub bytes: Vec<u8>,
    /// How often a client spoke after the server had.
    pub round_trips: usize,
}

pub struct Relay {
    pub port: u16,
    link: watch::Sender<Link>,
    traffic: Arc<Mutex<Traffic>>,
    server: tokio::task::JoinHandle<()>,
}

impl Relay {
    pub fn to(port: u16) -> Self {
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (own, (link, state)) = (
            listener.local_addr().unwrap().port(),
            watch::channel(Link::Up),
        );
        let traffic = Arc::<Mutex<Traffic>>::default();
        let heard = traffic.clone();
        let server = RUNTIME.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(carry(client, port, state.clone(), heard.clone()));
            }
        });
        Self {
            port: own,
            link,
            traffic,
            server,
        }
    }

    pub fn set(&self, link: Link) {
        self.link.send_replace(link);
    }

    /// Since the last call.
    pub fn take(&self) -> Traffic {
        std::mem::take(&mut self.traffic.lock().unwrap())
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn carry(
    mut client: TcpStream,
    port: u16,
    mut link: watch::Receiver<Link>,
    traffic: Arc<Mutex<Traffic>>,
) -> io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
    client
        .set_nodelay(true)
        .and_then(|()| server.set_nodelay(true))?;
    let (mut up, mut down, mut answered) = (vec![0; 1 << 16], vec![0; 1 << 16], true);
    loop {
        let state = *link.borrow_and_update();
        let passes = state != Link::Silent;
        let answer = async {
            server.peek(&mut [0]).await?;
            if let Link::Slow(delay) = state {
                tokio::time::sleep(delay).await;
            }
            server.read(&mut down).await
        };
        tokio::select! {
            biased;
            () = std::future::ready(()), if state == Link::Down => return Ok(()),
            changed = link.changed() => changed.map_err(io::Error::other)?,
            len = client.read(&mut up), if passes => {
                let bytes @ [_, ..] = &up[..len?] else { return Ok(()) };
                {
                    let mut traffic = traffic.lock().unwrap();
                    traffic.bytes.extend(bytes);
                    traffic.round_trips += usize::from(std::mem::take(&mut answered));
                }
                server.write_all(bytes).await?;
            }
            len = answer, if passes => {
                let bytes @ [_, ..] = &down[..len?] else { return Ok(()) };
                answered = true;
                client.write_all(bytes).await?;
            }
        }
    }
}
