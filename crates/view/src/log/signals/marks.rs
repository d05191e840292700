//! The yes-or-no facts about one line, as bits. Their order is the order of the model's inputs.

/// A set of the constants in this module.
pub type Marks = u64;

macro_rules! marks {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Bit { $($name,)* Count }
        $($(#[$doc])* pub const $name: Marks = 1 << Bit::$name as u32;)*
        /// How many marks there are.
        pub const COUNT: usize = Bit::Count as usize;
    };
}

marks! {
    // Families of words, listed in `vocabulary.rs`.
    ERROR,
    FAIL,
    EXCEPTION,
    CRASH,
    ASSERT,
    EXPECT,
    CANNOT,
    INVALID,
    TIMEOUT,
    WARNING,
    PASS,
    SUCCESS,
    SKIP,
    FETCH,
    PROGRESS,
    CHATTER,
    TEST,
    ADVICE,
    DEMAND,
    EXIT,
    STEP,
    NEGATION,
    FOUND,
    PLACE,
    CLEANUP,
    KEYWORD,
    GRAMMAR,
    MODAL,
    REQUEST,
    /// "not found", "no such", "does not match".
    MISSING,
    /// A word of failure that is only part of a name or a path.
    MENTION,
    /// A word of failure with a count of none: "0 failed", "errors: 0".
    NONE_FAILED,
    /// A word of failure with a count: "3 failed".
    TALLY,
    /// A word of failure in capitals.
    SHOUTED,
    /// A word of failure that opens the line or stands before a colon.
    LABEL,
    /// A word of failure as tools print it and programs do not: unquoted, and in capitals or before a colon.
    REPORTED,
    /// Opens with a word of routine work or a level: "Compiling", "INFO".
    ROUTINE,
    /// The line opens or closes with a word of success, or has a tick.
    PASSED,
    /// A cross or another sign that test runners put before a failure.
    CROSS,
    /// An exit status other than zero.
    BAD_EXIT,
    /// An exit status of zero.
    GOOD_EXIT,
    /// `file.ext:12`, `file.ext(12`, or `line 12`.
    LOCATION,
    /// A location opens the line, as in a compiler's or a linter's message.
    DIAGNOSTIC,
    /// A frame of a stack trace.
    FRAME,
    /// A frame in a runtime, a test runner or a dependency.
    LIBRARY,
    /// A numbered line of source, or the carets under one.
    EXCERPT,
    /// Opens like a line of a diff.
    DIFF,
    /// A row of dashes or the like, with or without a title.
    RULE,
    /// A rule that heads the report of one test.
    TITLE,
    /// `1)`: how test runners number failures.
    NUMBERED,
    /// A command that a shell or a CI runner echoed.
    COMMAND,
    BLANK,
    INDENTED,
    RED,
    URL,
    QUOTED,
    /// Ends with a colon.
    INTRODUCES,
    /// Opens or ends as a line of a program does.
    CODE,
    /// Opens with a date or a time of day.
    TIMED,
}

/// The words that say outright that something failed.
pub const FAILURE: Marks = ERROR | FAIL | EXCEPTION | CRASH;

/// Levels of a line's alarm, which runs from 0 to 1: it hints at trouble, it speaks of failure, it reports one.
pub const SUSPECT: f32 = 0.4;
pub const LIKELY: f32 = 0.6;
pub const CERTAIN: f32 = 0.9;

#[inline]
pub fn when(condition: bool, marks: Marks) -> Marks {
    Marks::from(condition) * marks
}
