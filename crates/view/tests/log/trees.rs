//! YAML, XML and plans show their top level, and each item that stands out with what names it.

use crate::{assert_shows, lines, name, view};

#[test]
fn yaml_shows_its_top_level_and_the_odd_item_with_its_name() {
    let pod = |nth: usize| {
        let phase = if nth == 317 { "Pending" } else { "Running" };
        let name = name(nth);
        format!("- kind: Pod\n  metadata:\n    name: {name}\n  status:\n    phase: {phase}")
    };
    let pods = lines(600, pod);
    let yaml = format!("apiVersion: v1\nitems:\n{pods}kind: List\n");
    assert_shows(
        &view(&yaml, 4096),
        &["apiVersion: v1\nitems:\n", &pod(317), "kind: List\n"],
    );
}

#[test]
fn xml_shows_a_failure_under_its_path_however_the_lines_are_broken() {
    let failure = r#"<failure message="the total is off by one"/>"#;
    let case = |nth: usize| {
        let outcome = if nth == 433 { failure } else { "" };
        format!(r#"<case name="{}">{outcome}</case>"#, name(nth))
    };
    let suite = |nth: usize| {
        let cases = lines(20, |case_nth| case(nth * 20 + case_nth));
        format!("<suite name=\"part_{nth}\">\n{cases}</suite>")
    };
    let xml = format!("<suites>\n{}</suites>\n", lines(50, suite));

    for xml in [xml.replace('\n', ""), xml] {
        let view = view(&xml, 4096);
        assert_shows(&view, &["<suites>", failure]);
        let (before, _) = view.text.split_once(failure).unwrap();
        let last_name = |tag: &str| before.rsplit(tag).next()?.split('"').nth(1);
        assert_eq!(last_name("<suite "), Some("part_21"), "{}", view.text);
        assert_eq!(last_name("<case "), Some(&*name(433)), "{}", view.text);
    }
}

#[test]
fn a_plan_names_the_few_things_that_it_destroys() {
    let change = |nth: usize| {
        let (fate, sign) = match nth {
            140 | 290 => ("destroyed", '-'),
            _ => ("created", '+'),
        };
        let name = name(nth);
        [
            format!("  # bucket.{name} will be {fate}"),
            format!("  {sign} resource \"bucket\" \"{name}\" {{"),
            format!("      {sign} size = {nth}"),
            "    }\n".to_owned(),
        ]
        .join("\n")
    };
    let summary = "Plan: 398 to add, 0 to change, 2 to destroy.\n";
    let plan = format!("These actions follow:\n\n{}{summary}", lines(400, change));
    let destroyed = |nth| format!("bucket.{} will be destroyed", name(nth));
    assert_shows(
        &view(&plan, 4096),
        &[&destroyed(140), &destroyed(290), summary],
    );
}
