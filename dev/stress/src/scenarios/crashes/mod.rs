//! Sends `kill -9` to each kind of process at random moments, and checks their shared store after every kill.

mod history;
mod killer;
mod victims;

use history::History;
use killer::Killer;
use victims::VICTIMS;

use crate::check::{Check, FailureContext, Options};

pub const CHECKS: &[Check] = &[Check::new("crashes/kills", kills)];

fn kills(options: &Options) -> String {
    let mut random = options.random();
    let mut killers = VICTIMS.map(|_| Killer::new(random.fork()));
    let mut history = History::new(options.sandbox(), random);
    victims::create_project(&history.sandbox);

    let kills = options.short_or_full(42, 1000);
    for kill in 0..kills {
        let index = kill % VICTIMS.len();
        let (name, start_and_kill) = VICTIMS[index];
        let _context = FailureContext(format!("kill {kill}, of the {name}"));

        // A kill counts only if the victim was still running.
        let mut was_killed = false;
        while !was_killed {
            was_killed = start_and_kill(&mut history, &mut killers[index]);
            history.assert_intact();
        }
    }
    history.assert_intact_through_cli();

    format!(
        "{kills} kills; {} distinct ids read back; {} stubs and views replayed",
        history.distinct_ids(),
        history.replacement_count()
    )
}
