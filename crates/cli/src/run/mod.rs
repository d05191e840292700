//! `toolspool run`.

mod arguments;
mod foreground;
mod printer;

use std::process::ExitCode;

use anyhow::Result;
use toolspool_exec::Supervisor;
use toolspool_results::Receipt;

pub(crate) use self::arguments::Args;
use self::foreground::Foreground;
use self::printer::Printer;
use crate::context::Context;
use crate::exit_code;

pub(crate) fn run(args: Args, context: &Context) -> Result<ExitCode> {
    // Signals are caught first, so that one that arrives during start-up still reaches the command.
    let signals = foreground::catch_signals()?;

    // The supervisor starts up while the store is being opened.
    let setup = context.settings.command_setup()?;
    let inherit_input = true;
    let supervisor = Supervisor::spawn(&setup, inherit_input)?.trusted();
    let wait = args.wait();
    let job = args.into_job(context.json);
    let toolspool = context.open()?;
    let commands = toolspool.commands()?;
    let mut watch = commands.start_under(supervisor, &job)?;

    let mut printer = Printer::new(context, &commands);
    let mut foreground = Foreground::new(signals, job.pty);
    let followed = foreground.follow(&mut watch, &mut printer, wait);
    if foreground.was_interrupted() {
        watch.stop()?;
        printer.print_view(&mut watch, followed?)?;
    } else {
        printer.print_outcome(&mut watch, followed?)?;
    }

    let code = exit_code::from_receipt(&Receipt::of(watch.record()));
    watch.detach();
    // Dropping the handle would wait for the idle supervisor, which exits by itself.
    std::mem::forget(toolspool);
    Ok(code)
}
