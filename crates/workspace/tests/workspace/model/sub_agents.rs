//! Random histories of sub-agents that share one reader, beside a person who edits on disk.
//!
//! The rule is that no write replaces a value which its writer has not seen, whether or not the
//! write names its read.

use fastrand::Rng;
use toolspool_workspace::{Error, FileState};

use super::reference::text;
use crate::site::*;

const SEEDS: u64 = 24;
const TURNS: u32 = 30;

fn slots_of(text: &str) -> [u32; 3] {
    let values = text.split(['<', '>']).filter_map(|part| part.parse().ok());
    values.collect::<Vec<_>>().try_into().unwrap()
}

/// Plays one history, and returns how many of its writes were merged with unseen changes.
fn play(seed: u64) -> usize {
    let mut rng = Rng::with_seed(seed);
    let site = Site::new(&[("f", &text(Some([1, 2, 3])).unwrap())]);
    let agents = [site.sub_agent(), site.sub_agent(), site.sub_agent()];
    let mut known: [Option<[u32; 3]>; 3] = [None; 3];
    let mut merges = 0;

    for value in 10..10 + TURNS {
        let who = rng.usize(..3);
        let slot = rng.usize(..3);
        let before = slots_of(&site.disk("f"));
        match (rng.u8(..8), known[who]) {
            (0, _) => {
                let mut slots = before;
                slots[slot] = value;
                site.put("f", text(Some(slots)).unwrap());
            }
            (1, _) => {
                site.edit("m/f", &format!("<{}>", before[slot]), &format!("<{value}>"));
            }
            (2..4, _) | (_, None) => known[who] = Some(slots_of(&agents[who].read("m/f"))),
            (_, Some(seen)) => {
                let mut slots = seen;
                slots[slot] = value;
                let written = text(Some(slots)).unwrap();
                let outcome = if rng.bool() {
                    agents[who].try_write("m/f", &written)
                } else {
                    agents[who].try_write_on(None, "m/f", &written)
                };
                let drafted = match outcome {
                    Ok(drafted) => drafted,
                    Err(Error::AmbiguousRead(_)) => continue,
                    Err(error) => panic!("seed {seed}: {error}"),
                };
                if drafted.state == FileState::Conflict {
                    assert_ne!(seen[slot], before[slot], "seed {seed}: a needless conflict");
                    site.discard(None);
                    known[who] = None;
                    continue;
                }

                site.materialize(PLAIN);
                assert_eq!(
                    seen[slot], before[slot],
                    "seed {seed}: replaced an unseen value"
                );
                let mut expected = before;
                expected[slot] = value;
                assert_eq!(slots_of(&site.disk("f")), expected, "seed {seed}");
                known[who] = Some(slots);
                merges += usize::from(drafted.merged);
            }
        }
        site.materialize(PLAIN);
    }
    merges
}

#[test]
fn no_sub_agent_erases_what_it_has_not_seen() {
    let merges: usize = (0..SEEDS).map(play).sum();
    assert!(merges >= 10, "only {merges} writes were merged");
}
