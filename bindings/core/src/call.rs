//! The calls that a package can make, with their arguments.

use serde::Deserialize;
use toolspool_facade::read_tool;

use crate::failure::{Kind, Result};
use crate::{Cancellation, Host, Reply, commands, workspace};

/// One call. An argument that is bytes comes beside it.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Call {
    View { tool: String, label: String },
    Read(read_tool::Arguments),
    ReadRaw(read_tool::Arguments),
    ReadTool {},
    Run(commands::Run),
    Poll(commands::Poll),
    Send { id: String, eof: bool },
    Stop { id: String },
    Workspace(workspace::Call),
}

impl Call {
    pub fn make(
        self,
        host: &Host,
        input: &[u8],
        cancellation: Option<&Cancellation>,
    ) -> Result<Reply> {
        let spool = || host.toolspool();
        match self {
            Self::View { tool, label } => Reply::of(spool()?.view(&tool, &label, input)?),
            Self::Read(arguments) => Reply::of(read_tool::call(spool()?, &arguments)?),
            Self::ReadRaw(arguments) => read_raw(host, &arguments),
            Self::ReadTool {} => Reply::of(read_tool::definition()),
            Self::Run(run) => Reply::of(run.make(spool()?, cancellation)?),
            Self::Poll(poll) => Reply::of(poll.make(spool()?, cancellation)?),
            Self::Send { id, eof } => Reply::of(spool()?.send(&id.parse()?, input, eof)?),
            Self::Stop { id } => Reply::of(spool()?.stop(&id.parse()?)?),
            Self::Workspace(call) => {
                let workspace = spool()?.workspace()?;
                host.threads()?.install(|| call.make(&workspace, input))
            }
        }
    }
}

/// The exact bytes. It is a failure if some were not kept, since the caller could not tell.
fn read_raw(host: &Host, arguments: &read_tool::Arguments) -> Result<Reply> {
    let id = arguments.id.as_deref().unwrap_or_default().parse()?;
    let selection = arguments.selection()?;
    let mut bytes = Vec::new();
    match host.toolspool()?.read_raw(&id, &selection, &mut bytes)? {
        None => Reply::with_bytes((), bytes),
        Some(missing) => Err(Kind::Read.because(missing)),
    }
}
