//! Decodes the escapes of a JSON string.

/// The length of a surrogate pair, such as `\ud83d\ude00`.
pub(crate) const MAX_ESCAPE_BYTES: usize = 12;

/// Returns the length and the character of the escape that starts `raw`. Half a surrogate pair is
/// U+FFFD.
pub(crate) fn escape(raw: &[u8]) -> (usize, char) {
    let character = match raw.get(1) {
        Some(b'b') => '\x08',
        Some(b'f') => '\x0c',
        Some(b'n') => '\n',
        Some(b'r') => '\r',
        Some(b't') => '\t',
        Some(b'u') => return unicode_escape(raw),
        Some(&byte) => char::from(byte),
        None => '\\',
    };
    (raw.len().min(2), character)
}

fn unicode_escape(raw: &[u8]) -> (usize, char) {
    let unit = |at: usize| {
        let digits = raw.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let units = [0, 6].into_iter().map_while(unit);
    match char::decode_utf16(units).next() {
        Some(Ok(character)) => (6 * character.len_utf16(), character),
        _ => (raw.len().min(6), char::REPLACEMENT_CHARACTER),
    }
}

/// Decodes the bytes and the escapes that start in the first `length` bytes of `raw`. Returns their
/// text and their length in `raw`.
pub(crate) fn decode(raw: &[u8], length: usize) -> (Vec<u8>, usize) {
    let end = length.min(raw.len());
    let mut text = Vec::with_capacity(end);
    let mut at = 0;
    while at < end {
        let plain = memchr::memchr(b'\\', &raw[at..end]).unwrap_or(end - at);
        text.extend_from_slice(&raw[at..at + plain]);
        at += plain;
        if at < end {
            let (length, character) = escape(&raw[at..]);
            text.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
            at += length;
        }
    }
    (text, at)
}

/// How many bytes of `raw` spell the first `length` bytes of its text.
pub(crate) fn raw_length(raw: &[u8], mut length: usize) -> usize {
    let mut used = 0;
    // Text never grows when it is decoded, so decoding `length` raw bytes cannot overshoot by more
    // than the one escape that they end in.
    while length > 0 && used < raw.len() {
        let (text, taken) = decode(&raw[used..], length);
        length = length.saturating_sub(text.len());
        used += taken;
    }
    used
}
