//! The vocabulary of build, test and service output, in families. It belongs to no tool and no project.

use super::marks::*;
use crate::text::lanes::scatter;

/// A word is known by its first eight letters, so one long entry stands for all its endings.
const FAMILIES: &[(Marks, &str)] = &[
    (
        ERROR,
        "error errors err errored erroring fatal severe critical crit emerg errno",
    ),
    (
        FAIL,
        "fail fails failed failing failure failures unsuccessful",
    ),
    (
        EXCEPTION,
        "exception uncaught unhandled thrown threw throw raised caught traceback backtrace stacktrace caused",
    ),
    (
        CRASH,
        "panic panicked panics segfault segmentation segv sigsegv sigabrt sigkill sigbus sigill abort aborted",
    ),
    (
        CRASH,
        "aborting crash crashed killed died dumped deadlock oom sanitizer halted dubious bailout",
    ),
    (ASSERT, "assert asserts asserted assertion"),
    (
        EXPECT,
        "expected expect expects expecting actual actually got received want wanted but instead differ differs",
    ),
    (EXPECT, "difference diff equal equals obtained"),
    (
        CANNOT,
        "cannot unable couldn denied refused rejected forbidden unauthorized impossible insufficient",
    ),
    (
        INVALID,
        "invalid illegal unexpected undefined unknown unresolved unrecognized unsupported undeclared unbound",
    ),
    (
        INVALID,
        "incompatible incorrect inconsistent mismatch malformed corrupt corrupted wrong bad broken missing",
    ),
    (
        INVALID,
        "conflict conflicts duplicate ambiguous violation violates offense offenses problem problems issues",
    ),
    (
        INVALID,
        "exceeded exceeds overflow exhausted unavailable unreachable unmet unsatisfied unterminated leak leaks",
    ),
    (
        INVALID,
        "unused trailing syntax vulnerability outdated disconnected unparsable sorry oops nonzero",
    ),
    (
        TIMEOUT,
        "timeout timed stalled hung terminated deadline interrupted canceled cancelled",
    ),
    (WARNING, "warning warnings warn deprecated notice"),
    (PASS, "ok pass passed passes passing done finished complete"),
    (PASS | SUCCESS, "success successful succeeded"),
    (
        SKIP,
        "skip skipped skipping ignored ignoring pending todo xfail xfailed disabled optional retrying",
    ),
    (
        FETCH,
        "download fetch fetching fetched install installed installing unpacking extracting cloning resolving",
    ),
    (
        FETCH,
        "receiving collecting selecting preparing pulling pull get hit ign using satisfied remote kb mb kib mib",
    ),
    (
        PROGRESS,
        "compiling compiled building built checking running starting started creating created generating",
    ),
    (
        PROGRESS,
        "copying linking writing loading reading processing setting adding updating entering leaving",
    ),
    (CHATTER, "info debug trace verbose export"),
    (
        TEST,
        "test tests spec specs suite suites example examples case scenario",
    ),
    (
        ADVICE,
        "note help hint please try see rerun consider usage mean fix details report information",
    ),
    (
        DEMAND,
        "should must requires required needs need only too never already longer",
    ),
    (EXIT, "exit exited exits exiting returned"),
    (MODAL, "can could"),
    (REQUEST, "http get post put patch delete status"),
    (STEP, "command process"),
    (NEGATION, "not no t nothing neither"),
    (
        FOUND,
        "found find such exist exists defined declared match matching matches resolve locate open load read",
    ),
    (
        FOUND,
        "available allowed permitted supported recognized valid member module attribute method named space",
    ),
    (
        FOUND,
        "assignable rule connect parse compile create satisfy formatted",
    ),
    (PLACE, "line lines column col"),
    (
        CLEANUP,
        "cache caches cached caching cleanup cleaning uploading upload archive removing coverage",
    ),
    (
        KEYWORD,
        "def fn func function class struct enum impl pub use import package return if else elif for while let",
    ),
    (
        KEYWORD,
        "export var const static public private raise throw try except catch self end echo local fi then do",
    ),
    (
        GRAMMAR,
        "the a an of and that which is are be it this you we or with as",
    ),
];

/// Slots in the table: a power of two, and sparse enough that most unknown words meet an empty one.
const SLOTS: usize = 4096;

/// Open addressing, built by the compiler so that a view has no start-up cost.
static TABLE: ([u64; SLOTS], [u32; SLOTS]) = {
    let (mut keys, mut families) = ([0; SLOTS], [0; SLOTS]);
    let mut row = 0;
    while row < FAMILIES.len() {
        let (family, words) = (FAMILIES[row].0, FAMILIES[row].1.as_bytes());
        assert!(family <= u32::MAX as Marks);
        let (mut at, mut key, mut length) = (0, 0, 0);
        while at <= words.len() {
            if at == words.len() || words[at] == b' ' {
                let mut slot = first_slot(key);
                while keys[slot] != 0 && keys[slot] != key {
                    slot = (slot + 1) % SLOTS;
                }
                keys[slot] = key;
                families[slot] |= family as u32;
                (key, length) = (0, 0);
            } else if length < 8 {
                key |= (words[at] as u64) << (8 * length);
                length += 1;
            }
            at += 1;
        }
        row += 1;
    }
    (keys, families)
};

#[inline]
const fn first_slot(key: u64) -> usize {
    (scatter(key) >> (64 - SLOTS.ilog2())) as usize
}

/// The key of the word of `length` ASCII letters that `bytes` starts with: up to eight of them, in lower case.
#[inline]
pub const fn key(bytes: [u8; 8], length: usize) -> u64 {
    let unused = 8usize.saturating_sub(length);
    (u64::from_le_bytes(bytes) | 0x2020_2020_2020_2020) & (u64::MAX >> (8 * unused))
}

/// The families of a word; none for most.
#[inline]
pub fn families(key: u64) -> Marks {
    let mut slot = first_slot(key);
    while (TABLE.0[slot] != key) & (TABLE.0[slot] != 0) {
        slot = (slot + 1) % SLOTS;
    }
    Marks::from(TABLE.1[slot])
}
