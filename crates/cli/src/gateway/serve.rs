//! Running this process as a gateway, until a signal stops it.

use std::io;

use anyhow::Result;
use rustix::process::{Resource, getrlimit, setrlimit};
use serde_json::json;
use tokio::runtime::Runtime;
use tokio::signal::unix::{Signal, SignalKind, signal};
use toolspool_gateway::{Gateway, Settings, Tenancy};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::context::Context;
use crate::memory;
use crate::output;

/// Serves until a signal has arrived and the running responses have ended.
pub(super) fn serve(settings: Settings, tenancies: Vec<Tenancy>, context: &Context) -> Result<()> {
    raise_open_file_limit();
    memory::retain_freed();
    log_to_stderr();

    let runtime = Runtime::new()?;
    let served = runtime.block_on(listen(settings, tenancies, context));
    runtime.shutdown_background();
    served
}

async fn listen(settings: Settings, tenancies: Vec<Tenancy>, context: &Context) -> Result<()> {
    let signals = StopSignals::catch()?;
    let gateway = Gateway::bind_tenants(settings, tenancies)?;

    let url = format!("http://{}", gateway.address());
    output::warn(format_args!("listening on {url}"));
    context.print(&json!({"url": url}), "")?;

    gateway.serve(wait_for_stop(signals)).await;
    Ok(())
}

/// Returns at the first signal. A second signal then ends the process at once.
async fn wait_for_stop(mut signals: StopSignals) {
    signals.next().await;
    output::warn("stopping when running responses have ended; a second signal stops at once");
    tokio::spawn(async move {
        signals.next().await;
        std::process::exit(1)
    });
}

/// The signals that ask a gateway to stop.
struct StopSignals {
    terminate: Signal,
    interrupt: Signal,
}

impl StopSignals {
    fn catch() -> io::Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
        })
    }

    async fn next(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }
}

/// Each streamed response takes two descriptors, and the usual soft limit is only 1,024.
fn raise_open_file_limit() {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    let _ = setrlimit(Resource::Nofile, limit);
}

/// Logs only toolspool's own events. Libraries log what clients and servers sent them, which may
/// hold credentials.
fn log_to_stderr() {
    let only_ours = Targets::new().with_target("toolspool", Level::INFO);
    tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .with_target(false)
        .log_internal_errors(false)
        .finish()
        .with(only_ours)
        .init();
}
