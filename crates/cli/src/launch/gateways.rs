//! The gateways of one launch. Each upstream has a port of its own, so that no path has to be guessed at.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use tempfile::NamedTempFile;
use tokio::runtime::Runtime;
use toolspool_gateway::{Gateway, Settings, Tally, Upstream, Upstreams};
use toolspool_store::Store;

use crate::context::Context;
use crate::{gateway, output};

pub const UNKNOWN: &str = "cannot tell where it sends its requests";

pub struct Gateways {
    runtime: Runtime,
    settings: Settings,
    /// From `--upstream`, in place of whatever the client would use. The one in the settings file does not count: it
    /// is for `toolspool gateway`, and may belong to another company than this client's key.
    chosen: Option<Upstream>,
    store: Store,
    /// The address of each upstream's gateway.
    running: BTreeMap<String, (String, Tally)>,
    log: NamedTempFile,
}

impl Gateways {
    pub fn new(options: gateway::Options, context: &Context) -> Result<Self> {
        let log = tempfile::Builder::new()
            .prefix("toolspool-")
            .suffix(".log")
            .tempfile()
            .context("cannot create a log")?;
        let writer = Arc::new(log.reopen()?);
        tracing_subscriber::fmt()
            .with_writer(writer)
            .with_target(false)
            .with_max_level(tracing::Level::WARN)
            .init();
        Ok(Self {
            runtime: Runtime::new()?,
            chosen: options.upstream.clone(),
            settings: Settings {
                listen: (Ipv4Addr::LOCALHOST, 0).into(),
                ..options.settings(context)?
            },
            store: context.store()?,
            running: BTreeMap::new(),
            log,
        })
    }

    pub fn is_chosen(&self) -> bool {
        self.chosen.is_some()
    }

    /// The base URL that stands in for the client's own, which is needed only if there is no `--upstream`.
    /// `version` is the ending that the client expects its base URL to bring, such as `/v1`, or nothing.
    pub fn in_front_of(&mut self, own: Result<String>, version: &str) -> Result<String> {
        let (upstream, version) = match &self.chosen {
            Some(chosen) => (
                chosen.clone(),
                Some(version)
                    .filter(|_| has_no_path(chosen) || chosen.to_string().ends_with(version)),
            ),
            None => {
                let own = own.and_then(|own| Ok(own.parse::<Upstream>()?));
                let own = own.with_context(|| format!("{UNKNOWN}; say so with --upstream URL"))?;
                let ends_so = own.to_string().ends_with(version);
                (own, Some(version).filter(|_| ends_so))
            }
        };
        let key = upstream.to_string();
        if !self.running.contains_key(&key) {
            let settings = Settings {
                upstreams: Upstreams {
                    all: Some(upstream),
                    ..Upstreams::default()
                },
                ..self.settings.clone()
            };
            let _inside = self.runtime.enter();
            let gateway = Gateway::bind(settings, self.store.clone())?;
            self.running.insert(
                key.clone(),
                (format!("http://{}", gateway.address()), gateway.tally()),
            );
            self.runtime.spawn(gateway.serve(std::future::pending()));
        }
        Ok(self.running[&key].0.clone() + version.unwrap_or_default())
    }

    /// Says what was withheld, and where the log is if anything was logged.
    pub fn finish(self) {
        self.runtime.shutdown_background();
        for withheld in self
            .running
            .values()
            .flat_map(|(_, tally)| tally.withheld())
        {
            output::warn(format_args!(
                "withheld a result of {:?} (call {:?}) after a refusal: see `toolspool read {}` and `toolspool guard restore {}`",
                withheld.tool, withheld.call_id, withheld.original, withheld.batch
            ));
        }
        if self.log.as_file().metadata().is_ok_and(|log| log.len() > 0)
            && let Ok((_, path)) = self.log.keep()
        {
            output::warn(format_args!("the gateway's log is in {}", path.display()));
        }
    }
}

fn has_no_path(upstream: &Upstream) -> bool {
    upstream.to_string().matches('/').count() == 2
}
