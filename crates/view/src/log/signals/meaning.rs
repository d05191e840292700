//! What a word means where it stands: "error" in a path, in "0 errors" and before a colon are three things.

use super::layout::digits;
use super::marks::*;
use super::words::Word;

/// The families whose meaning turns on the value of a number beside them.
pub const TAKE_A_NUMBER: Marks = FAILURE | EXIT | REQUEST;

/// The marks that `word` gives its line. `previous` are those of the word before it.
#[inline]
pub fn of(word: &Word, families: Marks, previous: Marks) -> Marks {
    let mut marks = match families & (TAKE_A_NUMBER | PLACE | MODAL) {
        0 => families & (when(!word.is_joined(), Marks::MAX) | ASSERT),
        _ => by_context(word, families),
    };
    if previous & NEGATION != 0 {
        marks = when(marks & FOUND != 0, MISSING)
            | if word.line.starts_with(b"not ok") && word.start == 4 {
                FAIL | LABEL
            } else {
                marks & !PASS
            };
    }
    if marks & TIMEOUT != 0 && word.line[word.end..] == *b" 0" {
        marks &= !TIMEOUT;
    }
    if word.opens {
        marks |= when(marks & PASS != 0, PASSED)
            | when(marks & (FETCH | PROGRESS | CHATTER | WARNING) != 0, ROUTINE)
            | when(
                marks & KEYWORD != 0 && word.start == 0 && word.line[0].is_ascii_lowercase(),
                CODE,
            );
    }
    if matches!(word.around[1], b':' | b'(') {
        marks |= location(word);
    }
    marks
}

fn by_context(word: &Word, families: Marks) -> Marks {
    let (before, text, after) = word.parts();
    if families & PLACE != 0 {
        when(
            matches!(
                after,
                [b' ' | b':', b'0'..=b'9', ..] | [b':', b' ', b'0'..=b'9', ..]
            ),
            PLACE | LOCATION,
        )
    } else if families & EXIT != 0 {
        // A runner that quotes a command of several lines reports on a line that only closes the quote.
        when(!word.is_joined(), EXIT) | exit_status(after) | when(before.ends_with(b"\" "), STEP)
    } else if families & MODAL != 0 {
        when(
            after.starts_with(b" not") || after.starts_with(b"'t"),
            CANNOT,
        )
    } else if families & REQUEST != 0 {
        when(!word.is_joined(), families & FETCH)
            | when(
                server_failed(text, after),
                ERROR | LABEL | REPORTED | REQUEST,
            )
    } else {
        failure(word, families)
    }
}

fn failure(word: &Word, families: Marks) -> Marks {
    let (before, text, after) = word.parts();
    let unless_quoted = |marks| when(!before.contains(&b'"') && !before.contains(&b'\''), marks);
    let ends_type = word.around[0].is_ascii_alphabetic()
        && matches!(text, b"Error" | b"Exception" | b"Failure");
    match after {
        [b':', b' ', ..] if ends_type => return EXCEPTION | LABEL | unless_quoted(REPORTED),
        [] | [b':'] | [b')', ..] if ends_type => return EXCEPTION | LABEL,
        [b' ' | b']', ..] if ends_type => return EXCEPTION,
        _ => {}
    }
    let shouted = text[1].is_ascii_uppercase();
    let labels = matches!(after, [b':'] | [b':', b' ', ..] | [b'[' | b']' | b'!', ..]);
    let is_member =
        word.around[0] == b'.' && !shouted || after.starts_with(b"::") || after.starts_with(b"(");
    if (word.is_joined() || is_member) && !(shouted && labels) {
        return MENTION;
    }
    // `make: *** [all] Error 2`
    if before.ends_with(b"] ")
        && matches!(after, [b' ', b'1'..=b'9', rest @ ..] if digits(rest) == rest.len())
    {
        return families | LABEL | REPORTED | BAD_EXIT;
    }
    let is_assignment = word.opens && after.starts_with(b"=");
    let tally = match count_before(before)
        .filter(|_| !labels)
        .or(count_after(after).filter(|_| !is_assignment))
    {
        Some(Count::None) => return NONE_FAILED,
        Some(Count::Some) => TALLY,
        None => 0,
    };
    if [&b"level="[..], b"\":\"", b"\": \""]
        .iter()
        .any(|field| before.ends_with(field))
    {
        return families | LABEL | REPORTED | when(shouted, SHOUTED);
    }
    let has_code = matches!(after, [b' ', b'A'..=b'Z', rest @ ..] if rest.iter().take(3).any(u8::is_ascii_digit));
    let is_column = before.ends_with(b": ") || before.ends_with(b"  ") && after.starts_with(b"  ");
    families
        | tally
        | when(shouted, SHOUTED)
        | when(labels || has_code || is_column || word.opens, LABEL)
        | when(
            shouted || labels && after != b":" || has_code,
            unless_quoted(REPORTED),
        )
}

enum Count {
    None,
    Some,
}

/// The count in "3 failed", "3 tests failed" or "no errors".
fn count_before(before: &[u8]) -> Option<Count> {
    let mut words = before
        .strip_suffix(b" ")?
        .rsplit(|byte| b" ([,".contains(byte));
    let word = words.next()?;
    let is_counted = [&b"test"[..], b"tests", b"specs", b"checks", b"unexpected"].contains(&word);
    match if is_counted { words.next()? } else { word } {
        b"0" | b"no" | b"No" | b"without" | b"zero" => Some(Count::None),
        word => (!word.is_empty() && digits(word) == word.len()).then_some(Count::Some),
    }
}

/// The count in "Failures: 2,", "errors=0", "fail 0" or `"error": null`.
fn count_after(after: &[u8]) -> Option<Count> {
    if after == b" 0" {
        return Some(Count::None);
    }
    let after = after.strip_prefix(b"\"").unwrap_or(after);
    let value = after
        .strip_prefix(b":")
        .or(after.strip_prefix(b"="))?
        .trim_ascii_start();
    let (number, rest) = value.split_at(digits(value));
    match (number, rest) {
        ([], _) => ["null", "nil", "<nil>", "false", "\"\"", "[]"]
            .iter()
            .filter_map(|nothing| rest.strip_prefix(nothing.as_bytes()))
            .any(|rest| {
                matches!(rest, [] | [b',' | b'}', ..]) || rest[0] == b' ' && after[0] == b'='
            })
            .then_some(Count::None),
        (b"0", [] | [b',' | b' ' | b')' | b';' | b'}', ..]) => Some(Count::None),
        (_, [] | [b',' | b')' | b';', ..]) => Some(Count::Some),
        _ => None,
    }
}

/// The verdict of the number that closely follows a word such as "exited".
fn exit_status(after: &[u8]) -> Marks {
    const WITHIN: usize = " with non-zero exit status ".len();
    let Some(at @ 1..) = after.iter().take(WITHIN).position(u8::is_ascii_digit) else {
        return 0;
    };
    let number = &after[at..at + digits(&after[at..])];
    let status = match str::from_utf8(number)
        .ok()
        .and_then(|number| number.parse::<u8>().ok())
    {
        Some(0) => GOOD_EXIT,
        // HTTP's.
        Some(200..=206) | None => 0,
        Some(_) => BAD_EXIT,
    };
    when(b" (=-:".contains(&after[at - 1]), status)
}

/// Whether a status from 500 to 509 follows `HTTP/1.1"`, `GET /path` or `status=`.
fn server_failed(word: &[u8], after: &[u8]) -> bool {
    let skip = |text: &'_ [u8], fields: usize| {
        text.splitn(fields + 1, |&byte| byte == b' ')
            .nth(fields)
            .map_or(0, <[u8]>::len)
    };
    let rest = match after {
        [b'/', b'0'..=b'9', ..] => skip(after, 1),
        [b' ', b'/', ..] if word[1].is_ascii_uppercase() => skip(after, 2),
        _ if word.eq_ignore_ascii_case(b"status") => {
            after.len()
                - after
                    .iter()
                    .take_while(|byte| b" =:\"".contains(byte))
                    .count()
        }
        _ => 0,
    };
    matches!(
        after[after.len() - rest..],
        [b'5', b'0', b'0'..=b'9'] | [b'5', b'0', b'0'..=b'9', b' ' | b',' | b'}', ..]
    )
}

/// Whether a word that a colon or a bracket follows ends a file's name, before a line number.
fn location(word: &Word) -> Marks {
    let (before, text, after) = word.parts();
    if after.starts_with(b"://") {
        return URL;
    }
    let number = after[1..].strip_prefix(b"[").unwrap_or(&after[1..]);
    let (number, rest) = number.split_at(digits(number));
    let is_version = matches!(rest, [b'.', b'0'..=b'9', ..] | [b'/', ..]);
    if number.is_empty() || is_version || !(before.ends_with(b".") || text.ends_with(b"file")) {
        return 0;
    }
    LOCATION
        | when(
            rest.len() > ":123:456".len() && !before.contains(&b' '),
            DIAGNOSTIC,
        )
}
