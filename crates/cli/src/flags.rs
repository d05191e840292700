//! The flags that every subcommand takes.

use std::path::PathBuf;

use toolspool_facade::Options;
use toolspool_facade::settings::{BudgetSize, ShellWords, Size, TimeSpan};

#[derive(clap::Args)]
#[command(next_help_heading = "Settings")]
pub(crate) struct Flags {
    /// The store's directory, or a shared store's postgres:// URL [default: toolspool in the user's
    /// state directory]
    #[arg(
        long,
        global = true,
        env = "TOOLSPOOL_STORE",
        hide_env_values = true,
        value_name = "DIR|URL"
    )]
    store: Option<PathBuf>,
    /// Where a shared store keeps its originals: s3://BUCKET/PREFIX or file:///DIRECTORY [default:
    /// where it first did]
    #[arg(
        long,
        global = true,
        env = "TOOLSPOOL_OBJECTS",
        hide_env_values = true,
        value_name = "URL",
        hide_short_help = true
    )]
    objects: Option<String>,
    /// Whose part of a shared store to use [default: default]
    #[arg(
        long,
        global = true,
        env = "TOOLSPOOL_TENANT",
        value_name = "NAME",
        hide_short_help = true
    )]
    tenant: Option<String>,
    /// The most text in one response [default: 24KiB, and 64KiB for the gateway; at least 1KiB]
    #[arg(long, global = true, env = "TOOLSPOOL_BUDGET", value_name = "SIZE")]
    budget: Option<BudgetSize>,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// The settings file [default: toolspool/config.toml in the user's config directory]
    #[arg(long, global = true, env = "TOOLSPOOL_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Past this size, a result keeps only its start and its end [default: 2GiB]
    #[arg(
        long,
        global = true,
        env = "TOOLSPOOL_MAX_RESULT",
        value_name = "SIZE",
        hide_short_help = true
    )]
    max_result: Option<Size>,
    /// Past this size, the store lets its largest results go [default: 10GiB]
    #[arg(
        long,
        global = true,
        env = "TOOLSPOOL_MAX_STORE",
        value_name = "SIZE",
        hide_short_help = true
    )]
    max_store: Option<Size>,
    /// How long results are kept [default: 14d]
    #[arg(
        long,
        global = true,
        env = "TOOLSPOOL_KEEP_FOR",
        value_name = "DURATION",
        hide_short_help = true
    )]
    keep_for: Option<TimeSpan>,
    /// How long a replaced result is kept after the last request that held it, and a file after the
    /// workspace call that read or displaced it [default: 90d]
    #[arg(
        long,
        global = true,
        env = "TOOLSPOOL_KEEP_PINNED_FOR",
        value_name = "DURATION",
        hide_short_help = true
    )]
    keep_pinned_for: Option<TimeSpan>,
    /// The shell that runs every command, behind any sandbox of yours, e.g. "firejail --quiet bash"
    #[arg(
        long,
        global = true,
        env = "TOOLSPOOL_SHELL",
        value_name = "WORDS",
        hide_short_help = true
    )]
    shell: Option<ShellWords>,
}

impl Flags {
    pub fn into_options(self) -> Options {
        Options {
            config: self.config,
            store: self.store,
            objects: self.objects,
            tenant: self.tenant,
            budget: self.budget.map(Into::into),
            max_result: self.max_result.map(Into::into),
            max_store: self.max_store.map(Into::into),
            keep_for: self.keep_for.map(Into::into),
            keep_pinned_for: self.keep_pinned_for.map(Into::into),
            shell: self.shell.map(Into::into),
            // This binary supervises its own commands.
            supervisor: std::env::current_exe().ok(),
            ..Options::default()
        }
    }
}
