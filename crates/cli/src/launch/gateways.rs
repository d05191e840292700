//! The gateways of one launch.
//!
//! Each upstream has a gateway on a port of its own, so the upstream of a request never has to be
//! guessed from its path.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use tempfile::NamedTempFile;
use tokio::runtime::Runtime;
use toolspool_gateway::{Gateway, Settings, Tally, Upstream, Upstreams};
use toolspool_store::Store;

use super::process::ProgramNotFound;
use crate::context::Context;
use crate::{gateway, output};

/// The start of every message about a client whose upstream is unclear.
pub(super) const UNKNOWN_UPSTREAM: &str = "cannot tell where it sends its requests";

/// Starts a gateway for each upstream that the client needs.
pub(super) struct Gateways {
    runtime: Runtime,
    settings: Settings,
    /// The value of `--upstream`, which replaces whatever the client would use. The upstream in the
    /// settings file does not count. It is meant for `toolspool gateway`, and may belong to another
    /// company than this client's API key does.
    upstream_flag: Option<Upstream>,
    store: Store,
    /// The gateways that have been started, by the URL of their upstream.
    running: BTreeMap<String, RunningGateway>,
    log: NamedTempFile,
}

struct RunningGateway {
    url: String,
    /// The results that this gateway has withheld.
    tally: Tally,
}

impl Gateways {
    pub fn new(options: gateway::Options, context: &Context) -> Result<Self> {
        let log = log_to_temporary_file()?;
        let runtime = Runtime::new()?;
        let upstream_flag = options.upstream.clone();
        let mut settings = gateway::settings(options, context)?;
        settings.listen = (Ipv4Addr::LOCALHOST, 0).into();
        Ok(Self {
            runtime,
            settings,
            upstream_flag,
            store: context.store()?,
            running: BTreeMap::new(),
            log,
        })
    }

    /// Whether `--upstream` was given.
    pub fn has_upstream_flag(&self) -> bool {
        self.upstream_flag.is_some()
    }

    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    /// Makes the gateways that start from now on trust the certificate authorities that the client
    /// does. `names` are the variables in which the client looks for a file of those, and `value_of`
    /// gives a variable as the client sees it. A bad file is skipped, as Node.js skips it.
    pub fn trust(&mut self, names: &[&str], value_of: impl Fn(&str) -> Option<String>) {
        for name in names {
            if let Some(path) = value_of(name)
                && let Err(cause) = self.settings.extra_roots.add_file(Path::new(&path))
            {
                output::warn(format_args!("the gateway ignores {name}={path}: {cause}"));
            }
        }
    }

    /// Tells the user why the client gets no gateway. With `--upstream` this fails instead, because
    /// the requests would not go where the user has asked.
    pub fn do_without(&self, reason: anyhow::Error) -> Result<()> {
        if self.has_upstream_flag() || reason.is::<ProgramNotFound>() {
            return Err(reason);
        }
        output::warn(format_args!("starting without the gateway: {reason:#}"));
        Ok(())
    }

    /// Puts a gateway in front of the client's upstream, and returns the client's new base URL.
    ///
    /// `own_url` is the base URL that the client would have used, or the reason why that is
    /// unknown. With `--upstream` it is ignored. `version` is the ending that the client expects of
    /// a base URL, such as `/v1`, and may be empty.
    pub fn in_front_of(&mut self, own_url: Result<String>, version: &str) -> Result<String> {
        let upstream = match &self.upstream_flag {
            Some(upstream) => upstream.clone(),
            None => parse_upstream(own_url)
                .with_context(|| format!("{UNKNOWN_UPSTREAM}; say so with --upstream URL"))?,
        };

        // The new base URL ends as the upstream's does. A bare host in `--upstream` stands for the
        // API's usual paths.
        let is_bare_flag = self.has_upstream_flag() && has_no_path(&upstream);
        let needs_version = is_bare_flag || upstream.to_string().ends_with(version);

        let mut url = self.url_of_gateway(upstream)?;
        if needs_version {
            url.push_str(version);
        }
        Ok(url)
    }

    /// The URL of the gateway for `upstream`. The gateway is started if it is not running yet.
    fn url_of_gateway(&mut self, upstream: Upstream) -> Result<String> {
        let key = upstream.to_string();
        if let Some(running) = self.running.get(&key) {
            return Ok(running.url.clone());
        }

        let mut settings = self.settings.clone();
        settings.upstreams = Upstreams {
            all: Some(upstream),
            ..Upstreams::default()
        };
        let _runtime_guard = self.runtime.enter();
        let gateway = Gateway::bind(settings, self.store.clone())?;

        let url = format!("http://{}", gateway.address());
        let running = RunningGateway {
            url: url.clone(),
            tally: gateway.tally(),
        };
        self.running.insert(key, running);
        self.runtime.spawn(gateway.serve(std::future::pending()));
        Ok(url)
    }

    /// Stops the gateways. This prints what they withheld, and where the log is if it is not empty.
    pub fn finish(self) {
        self.runtime.shutdown_background();

        for running in self.running.values() {
            for withheld in running.tally.withheld() {
                output::warn(format_args!(
                    "withheld a result of {:?} (call {:?}) after a refusal: \
                     see `toolspool read {}` and `toolspool guard restore {}`",
                    withheld.tool, withheld.call_id, withheld.original, withheld.batch
                ));
            }
        }

        let has_logged = self.log.as_file().metadata().is_ok_and(|log| log.len() > 0);
        if has_logged && let Ok((_, path)) = self.log.keep() {
            output::warn(format_args!("the gateway's log is in {}", path.display()));
        }
    }
}

/// Sends the gateways' warnings to a file, because the client has the terminal.
fn log_to_temporary_file() -> Result<NamedTempFile> {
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
    Ok(log)
}

fn parse_upstream(url: Result<String>) -> Result<Upstream> {
    Ok(url?.parse()?)
}

/// The only slashes of a URL with no path are the two after its scheme.
fn has_no_path(upstream: &Upstream) -> bool {
    upstream.to_string().matches('/').count() == 2
}
