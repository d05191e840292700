//! A gateway's settings, from the flags and the `[gateway]` table of the settings file.

use std::fmt::Display;
use std::str::FromStr;

use anyhow::{Result, anyhow};
use toolspool_facade::settings::{BudgetSize, File, NamedBudget, Unparsed};
use toolspool_gateway::{Api, Settings, Upstreams};
use toolspool_guard::Policy;
use toolspool_view::Budget;

use super::arguments::{Address, HoldMode, Options};
use crate::context::Context;

/// The gateway's settings, with no token. The flags win over the settings file. A wrong value in
/// the file is an error even if a flag replaces it.
pub(crate) fn settings(options: Options, context: &Context) -> Result<Settings> {
    let mut settings = settings_of_file(&context.settings.file)?;
    settings.policy = context.settings.policy()?;
    settings.read_budget = context.budget().min(settings.read_budget);

    apply_policy_flags(&options, &mut settings.policy);
    if let Some(upstream) = options.upstream {
        settings.upstreams.all = Some(upstream);
    }
    if let Some(hold) = options.hold {
        settings.hold = hold.into();
    }
    if let Some(signals) = options.opt_in {
        settings.opt_in = signals;
    }
    Ok(settings)
}

fn apply_policy_flags(options: &Options, policy: &mut Policy) {
    if let Some(BudgetSize(budget)) = options.batch_budget {
        policy.batch_budget = budget.bytes();
    }
    for NamedBudget { tool, budget } in &options.tool_budget {
        let bytes = budget.0.map(Budget::bytes);
        policy.tool_budgets.insert(tool.clone(), bytes);
    }
    if let Some(readback) = options.readback {
        policy.readback = readback;
    }
    if options.no_guard {
        policy.withhold = false;
    }
}

/// The default settings, changed by the keys of the file that are not part of the guard's policy.
fn settings_of_file(file: &File) -> Result<Settings> {
    let table = &file.gateway;
    let mut settings = Settings {
        upstreams: upstreams_of_file(file)?,
        opt_in: table.opt_in.clone(),
        hold_limit: table.hold_limit.map(Into::into),
        ..Settings::default()
    };
    if let Some(value) = &table.listen {
        let Address(address) = parse(file, "listen", value)?;
        settings.listen = address;
    }
    if let Some(value) = &table.hold {
        let mode: HoldMode = parse(file, "hold", value)?;
        settings.hold = mode.into();
    }
    if let Some(timeout) = table.ledger_deadline {
        settings.ledger_deadline = timeout.into();
    }
    if let Some(timeout) = table.shutdown_limit {
        settings.shutdown_limit = timeout.into();
    }
    Ok(settings)
}

fn upstreams_of_file(file: &File) -> Result<Upstreams> {
    let table = &file.gateway;
    let mut upstreams = Upstreams::default();
    if let Some(url) = &table.upstream {
        upstreams.all = Some(parse(file, "upstream", url)?);
    }
    for (name, url) in &table.upstreams {
        let Some(api) = Api::ALL.into_iter().find(|api| api.name() == name) else {
            let known = Api::ALL.map(Api::name).join(", ");
            let cause = format!("unknown API {name:?}: those are {known} in `gateway.upstreams`");
            return Err(file.error_at(url, cause).into());
        };
        let upstream = parse(file, &format!("upstreams.{name}"), url)?;
        upstreams.by_api.insert(api, upstream);
    }
    Ok(upstreams)
}

/// Parses the value of `key` in the `[gateway]` table. An error names the file, the line and the
/// key.
fn parse<T: FromStr<Err: Display>>(file: &File, key: &str, value: &Unparsed) -> Result<T> {
    file.parse(value)
        .map_err(|error| anyhow!("{error} in `gateway.{key}`"))
}
