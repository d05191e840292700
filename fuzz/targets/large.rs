//! Fuzzes the skimming of outputs that are too large to parse in full.

#![no_main]

use serde_json::value::RawValue;
use toolspool_fuzz::checked_view;
use toolspool_view::{Budget, Input, Kind};

/// The records follow more than is parsed in full.
const PADDING_BYTES: usize = 33 << 20;

const RECORDS: usize = 300;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [format, record @ ..] = input else {
        return;
    };
    let [start, middle, separator, end]: [&[u8]; 4] = match format % 3 {
        0 => [b"[\"", b"\",", b",", b"]"],
        1 => [b"{}\n{}\n{}\n{\"a\":\"", b"\"}\n", b"\n", b"\n"],
        _ => [b"id,name\n1,a\n2,b\n3,", b"\n", b"\n", b"\n"],
    };
    let padding = vec![b'x'; PADDING_BYTES];
    let records = vec![record; RECORDS].join(separator);
    let bytes = [start, &padding, middle, &records, end].concat();
    let view = checked_view(&Input::whole(&bytes), Budget::LEAST);

    let is_value = serde_json::from_slice::<&RawValue>(record).is_ok();
    if view.kind == Kind::Json && is_value && format % 3 == 0 {
        let count = format!(" of {} items", RECORDS + 1);
        assert!(view.text.contains(&count), "a wrong count: {}", view.text);
    }
});
