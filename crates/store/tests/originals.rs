//! Whatever is spooled reads back as a plain list of bytes would, apart from the gap.

mod support;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use support::new_store;
use toolspool_store::{Error, Original, Retention, Spool};
use toolspool_view::{Source, Stream, Streams};

/// The bytes of one write, and the stream that they went to.
type Chunk = (Stream, Vec<u8>);

fn any_chunks() -> impl Strategy<Value = Vec<Chunk>> {
    let stream = prop_oneof![Just(Stream::Stdout), Just(Stream::Stderr)];
    let byte = prop_oneof![Just(b'\n'), any::<u8>()];
    let bytes = prop::collection::vec(byte, 1..30);
    prop::collection::vec((stream, bytes), 0..25)
}

fn spool_all(mut spool: Spool, chunks: &[Chunk]) -> Original {
    for (stream, bytes) in chunks {
        spool.append(*stream, bytes);
    }
    spool.original().unwrap()
}

/// The bytes of one stream, or of both.
fn bytes_of(chunks: &[Chunk], only: Option<Stream>) -> Vec<u8> {
    let mut all = Vec::new();
    for (stream, bytes) in chunks {
        if only.is_none() || only == Some(*stream) {
            all.extend(bytes);
        }
    }
    all
}

/// Compares each reader of `original` with `chunks`. `offsets` is given the reader's length, and
/// chooses where to compare.
fn check(original: &Original, chunks: &[Chunk], offsets: impl Fn(u64) -> Vec<u64>) {
    for only in [None, Some(Stream::Stdout), Some(Stream::Stderr)] {
        let expected = bytes_of(chunks, only);
        let len = original.reader(only).len();
        assert_eq!(len, expected.len() as u64);
        for offset in offsets(len) {
            check_offset(original, only, &expected, offset);
        }
    }
}

fn check_offset(original: &Original, only: Option<Stream>, expected: &[u8], offset: u64) {
    let reader = original.reader(only);
    let gap = reader.gap().unwrap_or_default();
    let index = offset as usize;

    let mut buffer = [0; 40];
    let read = reader.read_at(offset, &mut buffer).unwrap();
    let has_no_byte = gap.contains(&offset) || index == expected.len();
    assert_eq!(read == 0, has_no_byte, "{only:?} at {offset}");
    assert_eq!(buffer[..read], expected[index..index + read]);

    // Of the offsets in the gap, only the first has a known line number.
    if gap.contains(&offset) && offset > gap.start {
        return;
    }
    let line = reader.line_at(offset).unwrap();
    let line_ends = expected[..index].iter().filter(|&&byte| byte == b'\n');
    assert_eq!(line, line_ends.count() as u64 + 1, "{only:?} at {offset}");

    let follows_line_end = index > 0 && expected[index - 1] == b'\n';
    if follows_line_end && !gap.contains(&(offset - 1)) {
        assert_eq!(reader.offset_of_line(line).unwrap(), offset);
    }

    if read > 0
        && let Some(stream) = only
    {
        let in_whole = original.offset_in_whole(stream, offset).unwrap();
        assert_eq!(original.offset_in(stream, in_whole).unwrap(), offset);
    }
}

fn config() -> ProptestConfig {
    ProptestConfig {
        cases: 40,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn every_offset_and_line_reads_back(chunks in any_chunks(), max_result in 16..600u64) {
        let (_directory, store) = new_store(Retention { max_result, ..Retention::default() });
        let original = spool_all(store.spool().unwrap(), &chunks);
        check(&original, &chunks, |len| (0..=len).collect());

        let len = original.bytes(None);
        let gap = original.reader(None).gap();
        prop_assert_eq!(gap.is_some(), len > max_result);
        if let Some(gap) = gap {
            let stored_bytes = len - (gap.end - gap.start);
            prop_assert!(gap.start > 0);
            prop_assert!(gap.end < len);
            prop_assert!(stored_bytes <= max_result);
        }
    }
}

fn numbered_lines(count: u32) -> Vec<u8> {
    (0..count)
        .flat_map(|line| format!("line {line}\n").into_bytes())
        .collect()
}

#[test]
fn long_originals_read_back_from_disk_and_from_memory() {
    let chunks = [
        (Stream::Stdout, numbered_lines(90_000)),
        (Stream::Stderr, numbered_lines(5)),
        (Stream::Stdout, numbered_lines(99_000)),
    ];
    let seven_offsets = |len: u64| (0..=6).map(|step| len * step / 6).collect();

    let (_directory, store) = new_store(Retention::default());
    let on_disk = spool_all(store.spool().unwrap(), &chunks);
    assert!(on_disk.reader(None).gap().is_none());
    check(&on_disk, &chunks, seven_offsets);

    let spool = Spool::unstored(Error::Unavailable("no store".into()));
    let in_memory = spool_all(spool, &chunks);
    assert!(in_memory.reader(None).gap().is_some());
    check(&in_memory, &chunks, seven_offsets);
}
