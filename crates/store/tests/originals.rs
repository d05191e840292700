//! Whatever is spooled reads back as a plain list of bytes would, gap and all.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use toolspool_store::{Error, Original, Retention, Spool, Store};
use toolspool_view::{Source, Stream, Streams};

type Chunk = (Stream, Vec<u8>);

fn chunks() -> impl Strategy<Value = Vec<Chunk>> {
    let stream = prop_oneof![Just(Stream::Stdout), Just(Stream::Stderr)];
    prop::collection::vec(
        (
            stream,
            prop::collection::vec(prop_oneof![Just(b'\n'), any::<u8>()], 1..30),
        ),
        0..25,
    )
}

fn check(original: &Original, chunks: &[Chunk], offsets: impl Fn(u64) -> Vec<u64>) {
    for only in [None, Some(Stream::Stdout), Some(Stream::Stderr)] {
        let chosen = chunks
            .iter()
            .filter(|(stream, _)| only.is_none_or(|only| only == *stream));
        let bytes: Vec<u8> = chosen.flat_map(|(_, bytes)| bytes.clone()).collect();
        let reader = original.reader(only);
        let gap = reader.gap().unwrap_or_default();
        assert_eq!(reader.len(), bytes.len() as u64);
        for offset in offsets(reader.len()) {
            let (mut buffer, at) = ([0; 40], offset as usize);
            let read = reader.read_at(offset, &mut buffer).unwrap();
            assert_eq!(
                read == 0,
                gap.contains(&offset) || at == bytes.len(),
                "{only:?} at {offset}"
            );
            assert_eq!(buffer[..read], bytes[at..at + read]);
            if gap.contains(&offset) && offset > gap.start {
                continue;
            }
            let line = reader.line_at(offset).unwrap();
            assert_eq!(line, bytes.line_at(offset).unwrap(), "{only:?} at {offset}");
            if at > 0 && bytes[at - 1] == b'\n' && !gap.contains(&(offset - 1)) {
                assert_eq!(reader.offset_of_line(line).unwrap(), offset);
            }
            if let Some(stream) = only.filter(|_| read > 0) {
                let in_whole = original.offset_in_whole(stream, offset).unwrap();
                assert_eq!(original.offset_in(stream, in_whole).unwrap(), offset);
            }
        }
    }
}

fn spooled(mut spool: Spool, chunks: &[Chunk]) -> Original {
    chunks
        .iter()
        .for_each(|(stream, bytes)| spool.append(*stream, bytes));
    spool.original().unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_offset_and_line_reads_back(chunks in chunks(), max_result in 16..600u64) {
        let directory = tempfile::tempdir().unwrap();
        let store = Store::open(directory.path(), Retention { max_result, ..Retention::default() }).unwrap();
        let original = spooled(store.spool().unwrap(), &chunks);
        check(&original, &chunks, |len| (0..=len).collect());

        let (len, gap) = (original.bytes(None), original.reader(None).gap());
        prop_assert_eq!(gap.is_some(), len > max_result);
        prop_assert!(gap.is_none_or(|gap| gap.start > 0 && gap.end < len && len - (gap.end - gap.start) <= max_result));
    }
}

#[test]
fn long_originals_read_back_from_disk_and_from_memory() {
    let lines = |count| {
        (0..count)
            .flat_map(|line| format!("line {line}\n").into_bytes())
            .collect()
    };
    let chunks = [
        (Stream::Stdout, lines(90_000)),
        (Stream::Stderr, lines(5)),
        (Stream::Stdout, lines(99_000)),
    ];
    let directory = tempfile::tempdir().unwrap();
    let on_disk = Store::open(directory.path(), Retention::default())
        .unwrap()
        .spool()
        .unwrap();
    for (spool, whole) in [
        (on_disk, true),
        (
            Spool::unstored(Error::Unavailable("no store".into())),
            false,
        ),
    ] {
        let original = spooled(spool, &chunks);
        assert_eq!(original.reader(None).gap().is_none(), whole);
        check(&original, &chunks, |len| {
            (0..=6).map(|step| len * step / 6).collect()
        });
    }
}
