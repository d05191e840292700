//! The settings in force, and the services that they open.

use std::env;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context as _, Result, anyhow, bail};
use serde::Serialize;
use toolspool::exec::{Commands, Setup};
use toolspool::results::{Answer, Door, Results};
use toolspool::store::{self, Store};
use toolspool::view::Budget;
use toolspool_records::{Origin, ResultId};

use super::output;
use super::settings::{File, Flags};
use super::units::{Size, Span};

pub struct Context {
    /// Flags and variables.
    pub flags: Flags,
    pub file: File,
}

impl Context {
    pub fn new(flags: Flags) -> Result<Self> {
        Ok(Self {
            file: File::load(flags.config.as_deref())?,
            flags,
        })
    }

    pub fn budget(&self) -> Budget {
        self.flags.budget.or(self.file.budget).unwrap_or_default()
    }

    pub fn store(&self) -> Result<Store> {
        Ok(self.open_store()?)
    }

    /// Results for a reader who has this command line.
    pub fn results(&self) -> Result<Results> {
        let results = self.results_through(Door::Cli { store: None })?;
        if self.flags.store.is_none()
            && self.flags.tenant.is_none()
            && (self.flags.config.is_none() || self.file.store.is_none())
        {
            return Ok(results);
        }
        let store = match results.store().ok().and_then(Store::url) {
            Some(url) => url.to_owned(),
            None => self.store_directory()?.to_string_lossy().into_owned(),
        };
        Ok(results.with_door(Door::Cli { store: Some(store) }))
    }

    /// An embedded store that does not open stops only the calls that need it. One of a newer format is refused at
    /// once, and so is a shared one.
    pub fn results_through(&self, door: Door) -> Result<Results> {
        match self.open_store() {
            Ok(store) => Ok(Results::new(store, door, self.budget())),
            Err(newer @ store::Error::NewerFormat { .. }) => Err(newer.into()),
            Err(cause) if self.is_shared()? => Err(cause.into()),
            Err(cause) => Ok(Results::without_store(&cause, door, self.budget())),
        }
    }

    pub fn setup(&self) -> Result<Setup> {
        if let Err(refusal @ store::Error::NotEmbedded(_)) = self.need_embedded("running commands")
        {
            bail!("{refusal}. `read` and `mcp --tools read` can use one");
        }
        let program =
            env::current_exe().context("cannot find this program, to start a supervisor")?;
        let setup = Setup::new(program, |name| env::var_os(name));
        Ok(
            match self.flags.shell.as_ref().or(self.file.shell.as_ref()) {
                Some(shell) => setup.with_shell(&shell.0),
                None => setup,
            },
        )
    }

    /// This program with a subcommand and the settings in force, for a client that passes on no environment.
    pub fn invocation(&self, subcommand: &str) -> Result<Vec<String>> {
        let text = |path: PathBuf| {
            path.into_os_string()
                .into_string()
                .map_err(|path| anyhow!("{path:?} is not UTF-8"))
        };
        let (flags, size, span) = (
            &self.flags,
            |size: Size| size.0.to_string(),
            |span: Span| format!("{}ms", span.0.as_millis()),
        );
        let settings = [
            ("store", Some(text(self.store_directory()?)?)),
            ("config", self.file.path.clone().map(text).transpose()?),
            (
                "shell",
                flags
                    .shell
                    .as_ref()
                    .map(|shell| shlex::try_join(shell.0.iter().map(String::as_str)))
                    .transpose()?,
            ),
            // A higher budget is meant for the gateway. Clients would cut the server's answers.
            (
                "budget",
                flags
                    .budget
                    .filter(|budget| *budget < Budget::default())
                    .map(|budget| budget.bytes().to_string()),
            ),
            ("max-result", flags.max_result.map(size)),
            ("max-store", flags.max_store.map(size)),
            ("keep-for", flags.keep_for.map(span)),
            ("keep-pinned-for", flags.keep_pinned_for.map(span)),
        ];
        let settings = settings
            .into_iter()
            .filter_map(|(name, value)| Some(format!("--{name}={}", value?)));
        Ok([text(env::current_exe()?)?, subcommand.into()]
            .into_iter()
            .chain(settings)
            .collect())
    }

    /// The command that `id` names, and the service that reaches it.
    pub fn command(&self, id: &str) -> Result<(ResultId, Commands)> {
        let (setup, results) = (self.setup()?, self.results()?);
        Ok((
            resolve(results.store()?, id)?,
            Commands::new(results, setup),
        ))
    }

    pub fn print_answer(&self, answer: &Answer) -> Result<()> {
        self.print(answer, &answer.text).map(drop)
    }

    /// Prints `data` with `--json`, and else `text`.
    pub fn print(&self, data: &impl Serialize, text: &str) -> Result<ExitCode> {
        if self.flags.json {
            output::print(serde_json::to_string(data)? + "\n")
        } else {
            output::print(text)
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

/// On the command line, an id may be the start of one, or `last` for the newest result from this directory.
pub fn resolve(store: &Store, id: &str) -> Result<ResultId> {
    Ok(if id == "last" {
        store.last_in(&here().to_string_lossy())
    } else {
        store.complete(id)
    }?)
}

/// The origin of a result that is made in this directory.
pub fn origin(tool: &str, label: String) -> Origin {
    Origin {
        tool: tool.into(),
        label,
        directory: here().to_string_lossy().into_owned(),
    }
}

/// The current directory, which may have been deleted.
pub fn here() -> PathBuf {
    env::current_dir().unwrap_or_default()
}
