//! Controls are obeyed or shown, and never vanish.

use toolspool_view::{Budget, Input, clean, clean_page};

use crate::{assert_lacks, assert_shows, lines, prose, shown_text, view, view_of};

#[test]
fn a_separator_is_shown_by_its_picture() {
    for (raw, shown) in [
        ("12\x0034\0", "12␀34␀"),
        ("1\x0123\x1fal\n", "1␁23␟al\n"),
        ("a\x07b\x0cc\x7fd\u{85}e", "a␇b␌c␡d\\u0085e"),
    ] {
        assert_eq!(view(raw, 1024).text, shown);
    }
    let names = lines(5000, |at| format!("dir/f{at}.txt")).replace('\n', "\0");
    assert_shows(&view(names, 1024), &["dir/f1.txt␀dir/f2.txt␀"]);
}

#[test]
fn the_cursor_moves_by_characters() {
    assert_eq!(clean("żółć😀\x1b[3Dx\x1b[1Gé".as_bytes()), "éóxć😀");
}

fn redraws(frames: usize, erase: &str) -> String {
    let frame = |at| format!("{erase}files: {at} done\ntests: {at} passed");
    format!(
        "start\nfiles: none yet\ntests: none yet\n{}",
        lines(frames, frame)
    )
}

#[test]
fn redrawn_lines_become_the_last_frame() {
    let line_by_line = "\x1b[1A\x1b[2K\x1b[1A\x1b[2K\x1b[G";
    for erase in ["\x1b[2A\x1b[J", "\x1b[2F\x1b[0J", line_by_line] {
        for frames in [2, 5000] {
            let output = redraws(frames, erase);
            let view = view(&output, 1024);
            let last = format!("start\nfiles: {frames} done\ntests: {frames} passed\n");
            assert!(
                view.text.starts_with(&(last.clone() + "[overwritten")),
                "{}",
                view.text
            );
            assert!(view.elided);
            let shown = shown_text(&view, output.as_bytes());
            assert_eq!(clean(shown.as_bytes()), last);
        }
    }
}

#[test]
fn a_screen_clear_erases_nothing_however_long_the_row() {
    let clears = "\x1b[A\x1b[2J".repeat(50_000);
    let output = format!("old\rnew\n{}{clears}last\n", " ".repeat(300_000));
    assert_shows(&view(output, 1024), &["new", "\nlast\n"]);
}

#[test]
fn a_poll_shows_the_lines_that_its_stretch_redrew() {
    let erase = "\x1b[2A\x1b[J";
    let output = redraws(9, erase).into_bytes();
    let input = Input {
        range: redraws(4, erase).len() as u64..output.len() as u64,
        ..Input::whole(&output)
    };
    let view = view_of(&input, Budget::LEAST);
    assert_shows(&view, &["files: 9 done\ntests: 9 passed\n"]);
    assert_lacks(&view, &["start", "8 done"]);
}

#[test]
fn overwritten_frames_are_not_recorded_as_shown() {
    for (frames, after) in [(3, String::new()), (3, prose(500)), (9000, prose(500))] {
        let bar = lines(frames, |at| format!("got {at:4}")).replace('\n', "\r");
        let output = format!("start\n{bar}finished\n{after}");
        let shown = shown_text(&view(&output, 1024), output.as_bytes());
        assert!(shown.starts_with("start\nfinished\n"), "{shown:?}");
    }
}

#[test]
fn clean_pages_join_to_the_cleaned_text() {
    let output = lines(900, |at| format!("\x1b[31mrød {at}\x1b[0m\0")).into_bytes();
    let mut text = String::new();
    let mut offset = 0;
    while offset < output.len() as u64 {
        let page = clean_page(&output, offset..u64::MAX, Budget::LEAST).unwrap();
        assert!(Budget::LEAST.holds(page.text.as_bytes()));
        text += &page.text;
        offset = page.end;
    }
    assert_eq!(text, lines(900, |at| format!("rød {at}␀")));
}
