//! Whole writes after a read that showed a part of the file, nothing, or escapes.

use std::fs;

use crate::site::*;

fn long_text() -> String {
    (0..5000).map(|line| format!("line {line}\n")).collect()
}

#[test]
fn a_write_is_refused_until_every_page_was_read() {
    let site = Site::new(&[("f", &long_text())]);
    let first_page = site.read_at("m/f", None);
    let offset = first_page.receipt.next_offset.unwrap();
    let words = format!("offset={offset}");
    assert_fails(site.try_write("m/f", &body(&first_page)), &words);
    assert_fails(site.try_write_on(None, "m/f", "short\n"), &words);

    site.read_lines("m/f", "4000-");
    assert_fails(site.try_write("m/f", "short\n"), &words);
    site.read_lines("m/f", "1900-3000");
    site.read_lines("m/f", "3001-3999");
    site.write("m/f", "short\n");
    site.materialize(PLAIN);
    assert_eq!(site.disk("f"), "short\n");
}

#[test]
fn any_page_of_a_whole_reading_can_be_named_and_so_can_a_later_look() {
    let site = Site::new(&[("f", &long_text())]);
    let mut ids = site.read_all_pages("m/f");
    ids.extend(site.read_lines("m/f", "7-9").receipt.id);
    let text = long_text() + "more\n";
    for id in ids.iter().rev() {
        site.try_write_on(Some(id), "m/f", &text).unwrap();
    }
}

#[test]
fn another_agents_whole_reading_does_not_make_up_for_a_cut_one() {
    let site = Site::new(&[("f", &long_text())]);
    let other = site.sub_agent();
    let first_page = site.read("m/f");
    other.read_all_pages("m/f");
    assert_fails(site.try_write("m/f", &first_page), "not been shown");
    assert_fails(site.try_write_on(None, "m/f", &first_page), "based_on");
    other.write("m/f", "short\n");
}

#[test]
fn pages_of_different_versions_do_not_add_up() {
    let site = Site::new(&[("f", "a\nb\n")]);
    site.read_lines("m/f", "1-1");
    site.put("f", "A\nb\n");
    site.read_lines("m/f", "2-");
    assert_fails(site.try_write("m/f", "a\nB\n"), "not been shown");
}

#[test]
fn a_file_that_was_not_shown_is_replaced_only_on_request() {
    let site = Site::new(&[]);
    site.put("f", b"\xff\xfeH\0i\0");
    site.read("m/f");
    assert_fails(site.try_write("m/f", "new\n"), "replace_unread");
    site.replace("m/f", "new\n");
    site.materialize(PLAIN);
    assert_eq!(site.disk("f"), "new\n");
}

#[test]
fn escapes_do_not_land_as_text() {
    let site = Site::new(&[]);
    site.put("f", b"name=caf\xe9\nx=1\n");
    let page = site.read("m/f");
    assert_fails(site.try_write("m/f", &page), "not UTF-8");
    assert_fails(site.try_write("m/f", "name=café\nx=1\n"), "not UTF-8");

    let bytes = b"name=caf\xe9\nx=2\n";
    site.workspace.write("m/f", &bytes[..], None).unwrap();
    site.edit("m/f", r"caf\xe9", r"th\xe9 \xff");
    site.materialize(PLAIN);
    assert_eq!(
        fs::read(site.path("f")).unwrap(),
        b"name=th\xe9 \\xff\nx=2\n"
    );
}

#[test]
fn an_escape_that_a_file_has_as_text_stays_text() {
    let site = Site::new(&[]);
    site.put("f", b"\xe9 is \\xe9\n");
    site.edit("m/f", r"is \xe9", r"is '\xe9'");
    site.materialize(PLAIN);
    assert_eq!(fs::read(site.path("f")).unwrap(), b"\xe9 is '\\xe9'\n");
}

#[test]
fn a_draft_that_is_replaced_unread_can_be_brought_back() {
    let site = Site::new(&[]);
    site.another(&["m=m"]).write("m/f", &long_text());
    site.read("m/f");
    site.replace("m/f", "short\n");
    site.undo();
    site.materialize(PLAIN);
    assert!(site.disk("f") == long_text());
}

#[test]
fn a_write_that_drops_crlf_or_a_bom_says_so() {
    let site = Site::new(&[("f", "\u{feff}a\r\n")]);
    site.read("m/f");
    let answer = site.try_write("m/f", "b\n").unwrap().answer;
    assert_contains(&answer.text, "CRLF");
    assert_contains(&answer.text, "byte order mark");
    let answer = site.try_write("m/f", "\u{feff}b\r\n").unwrap().answer;
    assert!(!answer.text.contains("disk has"), "{}", answer.text);
}

#[test]
fn another_agents_whole_reading_does_not_make_up_for_a_few_lines() {
    let site = Site::new(&[("f", "a\nb\nc\nd\ne\n")]);
    site.read("m/f");
    let other = site.sub_agent();
    other.read_lines("m/f", "1-2");

    assert_fails(other.try_write("m/f", "a\nB\n"), "only a part");
    assert_fails(other.try_write_on(None, "m/f", "a\nB\n"), "only a part");
    site.try_write_on(None, "m/f", "a\nB\nc\nd\n").unwrap();
    site.read("m/f");
    site.write("m/f", "all new\n");
    site.materialize(PLAIN);
    assert_eq!(site.disk("f"), "all new\n");
}

#[test]
fn pages_that_went_to_different_agents_do_not_add_up_for_one_of_them() {
    let site = Site::new(&[("f", &long_text())]);
    let first_page = site.read("m/f");
    let other = site.sub_agent();
    other.read_lines("m/f", "1900-3000");
    let middle_page = body(&other.read_lines("m/f", "3001-4900"));
    other.read_lines("m/f", "4901-");

    assert_fails(site.try_write("m/f", &first_page), "only a part");
    for page in [first_page, middle_page] {
        assert_fails(site.try_write_on(None, "m/f", &page), "only a part");
    }
    let all = long_text().replace("line 7\n", "");
    site.try_write_on(None, "m/f", &all).unwrap();
}

#[test]
fn the_agent_that_got_only_the_last_page_cannot_write_it_as_the_file() {
    let site = Site::new(&[("f", &long_text())]);
    site.read("m/f");
    site.read_lines("m/f", "1900-3000");
    site.read_lines("m/f", "3001-4900");
    let other = site.sub_agent();
    let last_page = body(&other.read_lines("m/f", "4901-"));

    let edited = last_page.replace("line 4950\n", "changed\n");
    assert_fails(other.try_write("m/f", &edited), "or set replace_unread");
    other.write("m/f", &long_text().replace("line 7\n", ""));
}

#[test]
fn lines_that_were_not_shown_are_missed_even_if_they_repeat_shown_ones() {
    let site = Site::new(&[("f", &"0,0\n".repeat(100))]);
    site.read("m/f");
    let page = body(&site.sub_agent().read_lines("m/f", "1-2"));
    assert_fails(site.try_write_on(None, "m/f", &page), "only a part");
}
