//! `toolspool gateway`.

mod arguments;
mod serve;
mod settings;
mod tenants;

use std::process::ExitCode;

use anyhow::Result;

use self::arguments::Address;
pub(crate) use self::arguments::{Args, Options};
pub(crate) use self::settings::settings;
use crate::context::Context;

pub(crate) fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let mut settings = settings(args.options, context)?;
    if let Some(Address(address)) = args.listen {
        settings.listen = address;
    }
    let tenancies = tenants::tenancies(args.token, &args.tenants, &context.settings)?;

    serve::serve(settings, tenancies, context)?;
    Ok(ExitCode::SUCCESS)
}
