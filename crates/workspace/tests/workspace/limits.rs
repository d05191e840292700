//! What happens at each stated limit.

use serde_json::json;

use crate::site::*;

#[test]
fn a_directory_that_is_too_deep_is_incomplete() {
    let deepest = "d/".repeat(100);
    let site = Site::new(&[(&format!("{deepest}f"), ""), (&format!("{deepest}d/f"), "")]);
    let data = site.sync();
    assert_eq!(data["synced"], json!([format!("m/{deepest}f")]));
    assert_eq!(
        data["incomplete"],
        json!([{"path": format!("m/{deepest}d"), "reason": "it is more than 100 directories deep"}])
    );
}

#[test]
fn hits_past_the_limit_are_counted_and_so_are_their_files() {
    // Each hit repeats its path, so a long one fills the limit with few lines.
    let long = vec!["n".repeat(200); 4].join("/");
    let site = Site::new(&[(&long, &"hit\n".repeat(45_000))]);
    site.write("m/searched-last", "hit\n");
    let answer = site.workspace.search("hit", None, None).unwrap();
    assert_eq!(
        [
            &answer.receipt.more["matches"],
            &answer.receipt.more["files"]
        ],
        [45_001, 2]
    );
    assert!(
        answer.text.contains("only 32 MiB of matches were kept"),
        "{}",
        answer.text
    );
    assert_eq!(site.stored(&answer).len() >> 10, 32 << 10);
}

#[test]
fn a_file_with_a_line_too_long_to_search_is_incomplete() {
    let site = Site::new(&[("long", &"x".repeat((64 << 20) + 1)), ("short", "hit\n")]);
    let answer = site.workspace.search("hit", None, None).unwrap();
    assert_eq!(
        [
            &answer.receipt.more["matches"],
            &answer.receipt.more["incomplete"]
        ],
        [1, 1]
    );
    assert!(
        answer
            .text
            .contains("not seen: m/long: it has a line of over 64 MiB"),
        "{}",
        answer.text
    );
}

#[test]
fn an_image_too_large_for_a_model_is_described() {
    let site = Site::new(&[]);
    for (len, is_shown) in [(3_750_000, true), (3_750_001, false)] {
        site.put("picture", "GIF89a".to_owned() + &"\0".repeat(len - 6));
        let reading = site.workspace.read("m/picture", None, None).unwrap();
        assert_eq!(
            (
                reading.image.is_some(),
                reading.answer.text.contains("too large")
            ),
            (is_shown, !is_shown)
        );
    }
}

#[test]
fn a_read_stores_the_whole_file_or_says_that_it_did_not() {
    let text = format!("{}\n", "x".repeat(1023)).repeat(257);
    let site = Site::new(&[("f", &text)]);
    let first = site.workspace.read("m/f", None, None).unwrap().answer;
    assert!(site.stored(&first) == text && !first.text.contains("stored="));
    let next = site
        .workspace
        .read("m/f", None, first.receipt.next_offset)
        .unwrap()
        .answer;
    assert!(site.stored(&next) == body(&next) && next.text.contains("stored=page"));
}
