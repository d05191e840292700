//! Times the view of each kind of output in a large file, beside `cat FILE | cat > OUT`.
//!
//! `cargo bench -p toolspool-view --bench kinds [-- KIND]`

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::process::Command;
use std::time::{Duration, Instant};

use toolspool_view::{Budget, Input, Route, Source, clean, render};

const SIZE: u64 = 200_000_000;
const ROUNDS: usize = 3;

/// A name, the file's start, its nth part, and its end.
type Case = (&'static str, &'static str, fn(u64) -> Vec<u8>, &'static str);

const CASES: [Case; 12] = [
    ("json", "[", |nth| (record(nth) + ",").into(), "{}]"),
    (
        "numbers",
        "[",
        |nth| format!("{},", nth * 7919 % 1_000_003).into(),
        "0]",
    ),
    ("jsonl", "", |nth| (record(nth) + "\n").into(), ""),
    (
        "csv",
        "id,name,status,ms\n",
        |nth| format!("{nth},\"case {nth} of the suite\",passed,{}\n", nth % 997).into(),
        "",
    ),
    ("diff", "", patch, ""),
    (
        "search",
        "",
        |nth| {
            format!(
                "src/d{}/f{}.rs:{nth}:    let total = spool(input);\n",
                nth / 900,
                nth / 9
            )
            .into()
        },
        "",
    ),
    (
        "files",
        "",
        |nth| format!("./packages/p{}/src/components/file{nth}.ts\n", nth / 20).into(),
        "",
    ),
    (
        "prose",
        "",
        |nth| format!("This is sentence {nth} of a long and quiet story that goes on.\n").into(),
        "",
    ),
    ("utf-16", "", utf16, ""),
    (
        "string",
        "{\"log\":\"",
        |nth| format!("step {nth} of the \\\"build\\\" is done\\n").into(),
        "\"}",
    ),
    ("one-line", "", |_| b"words without end ".into(), ""),
    (
        "random",
        "",
        |nth| fastrand::Rng::with_seed(nth).u128(..).to_le_bytes().into(),
        "",
    ),
];

fn record(nth: u64) -> String {
    let (user, ms) = (nth % 1013, nth % 997);
    format!(
        r#"{{"id":{nth},"url":"https://example.com/api/v1/cases/{nth}","status":"passed","user":{{"login":"user{user}"}},"ms":{ms}}}"#
    )
}

fn utf16(nth: u64) -> Vec<u8> {
    let mark = if nth == 0 { "\u{feff}" } else { "" };
    let line = format!("{mark}This is sentence {nth} of a long and quiet story.\r\n");
    line.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn patch(nth: u64) -> Vec<u8> {
    let context = "     let total = spool(input, budget);\n".repeat(3);
    let hunk = format!("@@ -10,7 +10,7 @@\n{context}-    old(total);\n+    new(total);\n{context}");
    format!(
        "diff --git a/f{nth}.rs b/f{nth}.rs\n--- a/f{nth}.rs\n+++ b/f{nth}.rs\n{}",
        hunk.repeat(4)
    )
    .into()
}

/// A file with the number of the line at each part of its length, as the store keeps it.
struct Stored {
    file: File,
    len: u64,
    index: Vec<(u64, u64)>,
}

impl Source for Stored {
    fn len(&self) -> u64 {
        self.len
    }

    fn read_at(&self, offset: u64, buf: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buf, offset)
    }

    fn line_at(&self, offset: u64) -> io::Result<u64> {
        let (start, line) =
            self.index[self.index.partition_point(|&(start, _)| start <= offset) - 1];
        let mut bytes = vec![0; (offset - start) as usize];
        self.file.read_exact_at(&mut bytes, start)?;
        Ok(line + memchr::memchr_iter(b'\n', &bytes).count() as u64)
    }
}

fn store(file: File, (_, start, part, end): Case) -> io::Result<Stored> {
    let (mut len, mut line, mut index) = (0, 1, vec![(0, 1)]);
    let mut out = BufWriter::new(&file);
    for bytes in [start.into()].into_iter().chain((0..).map(part)) {
        let bytes = if len < SIZE { &bytes } else { end.as_bytes() };
        let is_last = len >= SIZE;
        out.write_all(bytes)?;
        len += bytes.len() as u64;
        line += memchr::memchr_iter(b'\n', bytes).count() as u64;
        index.extend((len >> 18 >= index.len() as u64).then_some((len, line)));
        if is_last {
            break;
        }
    }
    out.into_inner()?;
    Ok(Stored { file, len, index })
}

fn best<T>(mut work: impl FnMut() -> io::Result<T>) -> io::Result<Duration> {
    (0..ROUNDS).try_fold(Duration::MAX, |best, _| {
        let start = Instant::now();
        work().map(|_| best.min(start.elapsed()))
    })
}

fn main() -> io::Result<()> {
    let only = std::env::args().skip(1).find(|word| !word.starts_with('-'));
    let directory = tempfile::tempdir()?;
    let route = Route::Cli {
        id: "k3x9".into(),
        store: None,
    };
    println!(
        "{:10}{:8}{:>9}{:>9}{:>7}",
        "input", "kind", "view ms", "cat ms", "ratio"
    );
    for case in CASES
        .into_iter()
        .filter(|case| only.as_deref().is_none_or(|only| only == case.0))
    {
        let file = File::options()
            .create(true)
            .truncate(true)
            .read(true)
            .write(true)
            .open(directory.path().join("in"))?;
        let stored = store(file, case)?;
        let view = || render(&Input::whole(&stored), Budget::default(), &route);
        let floor = best(|| {
            Command::new("sh")
                .args(["-c", "rm -f out; cat in | cat > out"])
                .current_dir(&directory)
                .status()
        })?;
        let (kind, time) = (view()?.kind.to_string(), best(view)?);
        let ratio = time.div_duration_f64(floor);
        println!(
            "{:10}{kind:8}{:>9}{:>9}{ratio:>7.2}",
            case.0,
            time.as_millis(),
            floor.as_millis()
        );
    }
    let short = "   Compiling spool v0.1.0 (/home/me/spool)\n"
        .repeat(50)
        .into_bytes();
    let thousand = best(|| {
        (0..1000)
            .try_for_each(|_| render(&Input::whole(&short), Budget::default(), &route).map(drop))
    })?;
    println!("2 KB that fit: {:.1?}", thousand / 1000);
    let moves = "żółć ▓▓▓░░░\x1b[6D▓▓▓▓░░\r✓ żółć\x1b[K".repeat(100_000);
    let cleaning = best(|| Ok(clean(moves.as_bytes())))?;
    let speed = moves.len() as f64 / 1e6 / cleaning.as_secs_f64();
    println!("cleaning cursor moves over UTF-8: {speed:.0} MB/s");
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status
        .lines()
        .filter_map(|line| line.strip_prefix("VmHWM:"))
        .for_each(|peak| println!("peak memory: {}", peak.trim()));
    Ok(())
}
