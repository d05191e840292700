//! What happens at each stated limit.

use serde_json::json;

use crate::site::*;

#[test]
fn a_directory_that_is_too_deep_is_incomplete() {
    let at_max_depth = "d/".repeat(100);
    let reachable = format!("{at_max_depth}f");
    let too_deep = format!("{at_max_depth}d");
    let site = Site::new(&[(&reachable, ""), (&format!("{too_deep}/f"), "")]);
    let data = site.sync();
    assert_eq!(data["synced"], json!([format!("m/{reachable}")]));
    let reason = "it is more than 100 directories deep";
    assert_eq!(
        data["incomplete"],
        json!([{"path": format!("m/{too_deep}"), "reason": reason}])
    );
}

#[test]
fn hits_past_the_limit_are_counted_and_so_are_their_files() {
    // Each hit repeats its path, so a long path reaches the limit with few lines.
    let long_path = vec!["n".repeat(200); 4].join("/");
    let site = Site::new(&[(&long_path, &"hit\n".repeat(45_000))]);
    site.write("m/searched-last", "hit\n");
    let searched = site.workspace.search("hit", None, None).unwrap();
    let answer = &searched.answer;
    assert_eq!(answer.receipt.more["matches"], 45_001);
    assert_eq!(answer.receipt.more["files"], 2);
    assert_contains(&answer.text, "only 32 MiB of matches were kept");
    assert_eq!(site.stored(answer).len() >> 10, 32 << 10);
    assert!(searched.is_truncated);
}

#[test]
fn an_outcome_has_the_first_thousand_files_and_hits_and_counts_them_all() {
    let site = Site::new(&[]);
    for index in 0..1001 {
        site.put(&format!("{index:04}"), "hit\nhit\n");
    }

    let listed = site.workspace.list(Some("m"), None).unwrap();
    assert_eq!(listed.file_count, 1001);
    assert_eq!(listed.files.len(), 1000);
    assert_eq!(listed.files[999].path, "m/0999");
    assert_eq!(site.stored(&listed.answer).lines().count(), 1001);

    let searched = site.workspace.search("hit", None, None).unwrap();
    assert_eq!(searched.hit_count, 2002);
    assert_eq!(searched.file_count, 1001);
    assert_eq!(searched.hits.len(), 1000);
    assert_eq!(searched.hits[999].path, "m/0499");
    assert!(!searched.is_truncated);
    assert_eq!(site.stored(&searched.answer).lines().count(), 2002);
}

#[test]
fn a_file_with_a_line_too_long_to_search_is_incomplete() {
    let site = Site::new(&[("long", &"x".repeat((64 << 20) + 1)), ("short", "hit\n")]);
    let searched = site.workspace.search("hit", None, None).unwrap();
    let answer = &searched.answer;
    assert_eq!(answer.receipt.more["matches"], 1);
    assert_eq!(answer.receipt.more["incomplete"], 1);
    assert_contains(
        &answer.text,
        "not seen: m/long: it has a line of over 64 MiB",
    );
    assert_eq!(searched.incomplete[0].path, "m/long");
}

#[test]
fn an_image_too_large_for_a_model_is_described() {
    let site = Site::new(&[]);
    for (len, is_shown) in [(3_750_000, true), (3_750_001, false)] {
        site.put("picture", "GIF89a".to_owned() + &"\0".repeat(len - 6));
        let reading = site.workspace.read("m/picture", None, None).unwrap();
        assert_eq!(reading.image.is_some(), is_shown);
        assert_eq!(reading.answer.text.contains("too large"), !is_shown);
    }
}

#[test]
fn a_read_stores_the_whole_file_or_says_that_it_did_not() {
    let text = format!("{}\n", "x".repeat(1023)).repeat(257);
    let site = Site::new(&[("f", &text)]);
    let first = site.read_at("m/f", None);
    assert!(site.stored(&first) == text);
    assert!(!first.text.contains("stored="));

    let second = site.read_at("m/f", first.receipt.next_offset);
    assert!(site.stored(&second) == body(&second));
    assert!(second.text.contains("stored=page"));
}
