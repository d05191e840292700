//! The settings in force, and the services that they open.

use std::env;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context as _, Result, anyhow};
use serde::Serialize;
use toolspool::exec::{self, Commands, Setup};
use toolspool::results::{Answer, Door, Results};
use toolspool::store::{self, Origin, ResultId, Retention, Store};
use toolspool::view::Budget;

use super::output;
use super::settings::{self, File, Flags};
use super::units::{Size, Span};

pub struct Context {
    /// Flags and variables.
    pub flags: Flags,
    pub file: File,
}

impl Context {
    pub fn new(flags: Flags) -> Result<Self> {
        Ok(Self { file: File::load(flags.config.as_deref())?, flags })
    }

    pub fn budget(&self) -> Budget {
        self.flags.budget.or(self.file.budget).unwrap_or_default()
    }

    pub fn store_directory(&self) -> Result<PathBuf> {
        let chosen = self.flags.store.clone().or_else(|| Some(self.file.resolve(self.file.store.as_ref()?)));
        Ok(std::path::absolute(chosen.map_or_else(settings::default_store, Ok)?)?)
    }

    /// Opens the store, and cleans up after any supervisor that has died.
    pub fn store(&self) -> Result<Store> {
        Ok(self.open_store()?)
    }

    fn open_store(&self) -> store::Result<Store> {
        let (flags, file, usual) = (&self.flags, &self.file, Retention::default());
        let retention = Retention {
            max_result: flags.max_result.or(file.max_result).map_or(usual.max_result, |size| size.0),
            max_store: flags.max_store.or(file.max_store).map_or(usual.max_store, |size| size.0),
            keep_for: flags.keep_for.or(file.keep_for).map_or(usual.keep_for, |span| span.0),
            keep_pinned_for: flags
                .keep_pinned_for
                .or(file.keep_pinned_for)
                .map_or(usual.keep_pinned_for, |span| span.0),
        };
        let directory = self.store_directory().map_err(|error| store::Error::Unavailable(error.to_string()))?;
        Store::open(&directory, retention).inspect(exec::recover)
    }

    /// Results for a reader who has this command line.
    pub fn results(&self) -> Result<Results> {
        let elsewhere = self.flags.store.is_some() || self.flags.config.is_some() && self.file.store.is_some();
        let store = elsewhere.then(|| self.store_directory()).transpose()?;
        self.results_through(Door::Cli { store: store.map(|store| store.to_string_lossy().into_owned()) })
    }

    /// A store that does not open stops only the calls that need it. One of a newer format is refused at once.
    pub fn results_through(&self, door: Door) -> Result<Results> {
        match self.open_store() {
            Ok(store) => Ok(Results::new(store, door, self.budget())),
            Err(newer @ store::Error::NewerFormat { .. }) => Err(newer.into()),
            Err(cause) => Ok(Results::without_store(&cause, door, self.budget())),
        }
    }

    pub fn setup(&self) -> Result<Setup> {
        let program = env::current_exe().context("cannot find this program, to start a supervisor")?;
        let setup = Setup::new(program, |name| env::var_os(name));
        Ok(match self.flags.shell.as_ref().or(self.file.shell.as_ref()) {
            Some(shell) => setup.with_shell(&shell.0),
            None => setup,
        })
    }

    /// This program with a subcommand and the settings in force, for a client that passes on no environment.
    pub fn invocation(&self, subcommand: &str) -> Result<Vec<String>> {
        let text = |path: PathBuf| path.into_os_string().into_string().map_err(|path| anyhow!("{path:?} is not UTF-8"));
        let (flags, size, span) =
            (&self.flags, |size: Size| size.0.to_string(), |span: Span| format!("{}ms", span.0.as_millis()));
        let settings = [
            ("store", Some(text(self.store_directory()?)?)),
            ("config", self.file.path.clone().map(text).transpose()?),
            (
                "shell",
                flags.shell.as_ref().map(|shell| shlex::try_join(shell.0.iter().map(String::as_str))).transpose()?,
            ),
            // A higher budget is meant for the gateway. Clients would cut the server's answers.
            (
                "budget",
                flags.budget.filter(|budget| *budget < Budget::default()).map(|budget| budget.bytes().to_string()),
            ),
            ("max-result", flags.max_result.map(size)),
            ("max-store", flags.max_store.map(size)),
            ("keep-for", flags.keep_for.map(span)),
            ("keep-pinned-for", flags.keep_pinned_for.map(span)),
        ];
        let settings = settings.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?)));
        Ok([text(env::current_exe()?)?, subcommand.into()].into_iter().chain(settings).collect())
    }

    /// The command that `id` names, and the service that reaches it.
    pub fn command(&self, id: &str) -> Result<(ResultId, Commands)> {
        let results = self.results()?;
        Ok((resolve(results.store()?, id)?, Commands::new(results, self.setup()?)))
    }

    pub fn print_answer(&self, answer: &Answer) -> Result<()> {
        self.print(answer, &answer.text).map(drop)
    }

    /// Prints `data` with `--json`, and else `text`.
    pub fn print(&self, data: &impl Serialize, text: &str) -> Result<ExitCode> {
        if self.flags.json { output::print(serde_json::to_string(data)? + "\n") } else { output::print(text) }?;
        Ok(ExitCode::SUCCESS)
    }
}

/// On the command line, an id may be the start of one, or `last` for the newest result from this directory.
pub fn resolve(store: &Store, id: &str) -> Result<ResultId> {
    Ok(if id == "last" { store.last_in(&here().to_string_lossy()) } else { store.complete(id) }?)
}

/// The origin of a result that is made in this directory.
pub fn origin(tool: &str, label: String) -> Origin {
    Origin { tool: tool.into(), label, directory: here().to_string_lossy().into_owned() }
}

/// The current directory, which may have been deleted.
pub fn here() -> PathBuf {
    env::current_dir().unwrap_or_default()
}
