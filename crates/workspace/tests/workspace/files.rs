//! Files of every kind: links, odd names, binaries, images and very large texts.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use serde_json::json;

use crate::site::*;

#[test]
fn a_file_replaced_by_a_directory_is_a_conflict_that_force_leaves() {
    let site = Site::new(&[("f", "f\n")]);
    site.sync();
    site.edit("m/f", "f", "F");
    fs::remove_file(site.path("f")).unwrap();
    site.put("f/inner", "inner\n");

    let data = site.sync();
    assert_eq!(data["conflicts"], json!(["m/f"]));
    assert_eq!(data["synced"], json!(["m/f", "m/f/inner"]));
    assert_skipped(&site.materialize(FORCE), "m/f", "directory");
    assert_contains(&site.read("m/f"), "\nF\n");
    assert_eq!(site.disk("f/inner"), "inner\n");
}

#[test]
fn a_hard_links_other_name_keeps_its_content_and_the_mode_stays() {
    let site = Site::new(&[("f", "old\n")]);
    fs::hard_link(site.path("f"), site.path("../outside")).unwrap();
    fs::set_permissions(site.path("f"), Permissions::from_mode(0o751)).unwrap();
    site.edit("m/f", "old", "new");
    site.materialize(PLAIN);
    site.delete("m/f");
    site.materialize(DELETING);
    site.undo();

    assert_eq!(site.disk("f"), "new\n");
    assert_eq!(site.disk("../outside"), "old\n");
    assert_eq!(fs::metadata(site.path("f")).unwrap().mode() & 0o7777, 0o751);
}

#[cfg(target_os = "linux")]
#[test]
fn names_that_are_not_utf8_or_hold_a_line_end_can_be_used() {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    let site = Site::new(&[]);
    let path = site.path("").join(OsStr::from_bytes(b"caf\xe9\n.txt"));
    fs::write(&path, b"caf\xe9 old\n").unwrap();
    let name = r"m/caf\xe9\x0a.txt";
    assert_eq!(site.sync()["synced"], json!([name]));
    assert_eq!(site.read(name), "caf\\xe9 old\n");

    site.edit(name, "old", "new");
    assert_eq!(site.materialize(PLAIN)["overwritten"], json!([name]));
    assert_eq!(fs::read(path).unwrap(), b"caf\xe9 new\n");
}

#[test]
fn crlf_and_a_bom_survive_an_edit_and_a_merge() {
    let site = Site::new(&[("f", "\u{feff}a\r\nb\r\nc\r\n")]);
    site.edit("m/f", "a\nb", "A\nnew\nb");
    append(&site.path("f"), "d\r\n");
    site.materialize(PLAIN);
    assert_eq!(site.disk("f"), "\u{feff}A\r\nnew\r\nb\r\nc\r\nd\r\n");
    assert_eq!(site.search("^A$"), "m/f:1:A\n");
}

#[test]
fn an_image_is_an_image_and_other_binaries_are_described() {
    let site = Site::new(&[("data", "needle\0\x01"), ("about", "GIF89a is a format\n")]);
    let png = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";
    site.put("picture", png);
    let reading = site.workspace.read("m/picture", None, None).unwrap();
    let image = reading.image.unwrap();
    assert_eq!(image.media_type, "image/png");
    assert_eq!(image.bytes, png);
    assert_eq!(site.read("m/about"), "GIF89a is a format\n");

    assert_contains(&site.read("m/data"), "binary");
    assert_eq!(body(&site.read_at("m/data", Some(0))), "needle\0\x01");
    assert_fails(site.try_edit("m/data", "needle", ""), "binary");
    assert_eq!(site.search_answer("needle").receipt.more["binary"], 2);
}

#[test]
fn a_file_too_large_to_merge_is_paged_and_replaced_but_not_edited() {
    let line_of_one_kib = "x".repeat(1023) + "\n";
    let text = line_of_one_kib.repeat(17 << 10) + "last\n";
    let site = Site::new(&[("big", &text)]);
    let page = site.read_lines("m/big", "17409-");
    assert_eq!(body(&page), "last\n");
    assert_eq!(site.stored(&page), "last\n");
    assert_fails(site.try_edit("m/big", "last", ""), "16 MiB");

    site.replace("m/big", "small\n");
    append(&site.path("big"), "more\n");
    assert_skipped(&site.materialize(PLAIN), "m/big", "too large");
    site.materialize(FORCE);
    site.undo();
    assert!(site.disk("big") == text + "more\n");
}
