//! An agent learns what its materialize did, though the provider refuses the receipt.

use std::io::{Read, Write};
use std::process::Stdio;

use serde_json::{Value, json};
use toolspool_records::Durability;
use toolspool_records::drafts::{Change, Draft};
use toolspool_store::Store;
use toolspool_testkit::provider::{
    Api, Conversation, Gateway, Outcome, POISON, Provider, Reply, id_in,
};
use toolspool_testkit::sandbox;

use crate::{MOUNT, data, on_disk, workspace};

/// Sends a result through the gateway, and returns what the retry had in its place.
fn stub_for(
    gateway: &Gateway,
    provider: &Provider,
    (api, streamed): (Api, bool),
    result: &str,
) -> String {
    let call = format!("call_{api:?}_{streamed}");
    let conversation = Conversation::new(api, streamed, &call)
        .offering("read_result")
        .round_of("materialize", &[(&call, result)]);
    assert!(!gateway.client.ask(&conversation).refused);
    let seen = provider.take();
    assert_eq!((seen.len(), seen[0].texts()), (2, vec![result]));
    seen[1].texts()[0].to_owned()
}

fn kept_in(stub: &str) -> Value {
    let (_, kept) = stub
        .split_once("Kept from its result: ")
        .unwrap_or_else(|| panic!("{stub}"));
    serde_json::Deserializer::from_str(kept)
        .into_iter()
        .next()
        .unwrap()
        .unwrap()
}

#[test]
fn an_overwritten_log_is_named_in_the_stub_and_undo_restores_it() {
    let sandbox = sandbox!();
    sandbox.write("project/.gitignore", "LOG.md\n");
    sandbox.write("project/LOG.md", "# Log\n");
    sandbox.write(format!("project/{POISON}"), "");
    let mut agent = sandbox.mcp(&MOUNT);
    agent.call("sync", json!({}));
    agent.call("workspace_read", json!({"path": "m/LOG.md"}));
    agent.call(
        "workspace_write",
        json!({"path": "m/LOG.md", "content": "# Log\nthe agent's line\n"}),
    );
    // Its name will be in the receipt, as left on disk, and in no kept field.
    agent.call("workspace_delete", json!({"path": format!("m/{POISON}")}));

    let mut shell = sandbox.program("sh");
    shell.args([
        "-c",
        r#"exec 3>>project/LOG.md; while read line; do echo "$line" >&3; echo; done"#,
    ]);
    let mut shell = shell
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut shell_appends = |line: &str| {
        writeln!(shell.stdin.as_mut().unwrap(), "{line}").unwrap();
        shell.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    };
    shell_appends("shell 1");
    let plain = agent.call("materialize", json!({}));
    assert_eq!(data(&sandbox, plain.id())["skipped"][0]["path"], "m/LOG.md");
    shell_appends("shell 2");
    assert_eq!(on_disk(&sandbox, "LOG.md"), "# Log\nshell 1\nshell 2\n");
    let synced = data(&sandbox, agent.call("sync", json!({})).id());
    assert_eq!(
        [&synced["synced"], &synced["conflicts"]],
        [&json!(["m/LOG.md"]); 2]
    );

    let forced = agent.call("materialize", json!({"force": true}));
    assert_eq!(on_disk(&sandbox, "LOG.md"), "# Log\nthe agent's line\n");
    let provider = Provider::start();
    let gateway = Gateway::start(&sandbox, &provider, &[]);
    for way in Api::every_way() {
        let stub = stub_for(&gateway, &provider, way, &forced.text);
        assert_eq!(
            kept_in(&stub).to_string(),
            r#"{"deleted":[],"overwritten":["m/LOG.md"],"created":[]}"#
        );
        assert!(stub.contains("read_result"), "{stub}");
        assert!(
            agent
                .call("read_result", json!({"id": id_in(&stub)}))
                .body()
                .contains(&forced.text)
        );
    }

    workspace(&sandbox, &["undo"]).ok();
    assert_eq!(on_disk(&sandbox, "LOG.md"), "# Log\nshell 1\nshell 2\n");
    assert!(
        agent
            .call("workspace_read", json!({"path": "m/LOG.md"}))
            .body()
            .contains("the agent's line")
    );
    shell.wait().unwrap();
}

#[test]
fn ten_thousand_written_files_do_not_hide_one_deletion_at_the_least_budget() {
    const WRITTEN: usize = 10_000;
    let sandbox = sandbox!();
    let project = sandbox
        .write("project/zz-precious", "precious\n")
        .canonicalize()
        .unwrap()
        .with_file_name("");
    // One commit, where as many calls would each wait for the disk.
    let store = Store::open(&sandbox.store(), Default::default()).unwrap();
    let mount = store.mount(&project.canonicalize().unwrap()).unwrap();
    let draft = Some(Draft {
        content: Some(store.put_content(b"new\n").unwrap()),
        base: None,
        conflict: None,
    });
    let drafts = (0..WRITTEN).map(|index| Change::Draft {
        branch: "main".into(),
        path: format!("out/{index}").into(),
        draft,
    });
    mount
        .commit(&Vec::from_iter(drafts), Durability::Synced)
        .unwrap();

    let mut agent = sandbox.mcp(&["--budget", "1KiB", MOUNT[0], MOUNT[1]]);
    agent.call("workspace_delete", json!({"path": "m/zz-precious"}));
    let result = agent.call("materialize", json!({"apply_deletions": true}));
    assert!(
        result.text.len() <= 1024 && result.text.contains("m/zz-precious"),
        "{}",
        result.text
    );
    assert_eq!(
        std::fs::read_dir(project.join("out")).unwrap().count(),
        WRITTEN
    );
    assert_eq!(
        data(&sandbox, result.id())["created"]
            .as_array()
            .unwrap()
            .len(),
        WRITTEN
    );

    let provider = Provider::start();
    let gateway = Gateway::start(&sandbox, &provider, &["--budget", "1KiB"]);
    provider.next(Reply::of(Api::Anthropic, false, &Outcome::refusal()));
    let stub = stub_for(&gateway, &provider, (Api::Anthropic, false), &result.text);
    let kept = kept_in(&stub);
    assert_eq!(kept["deleted"], json!(["m/zz-precious"]));
    let rest = WRITTEN - kept["created"].as_array().unwrap().len();
    assert!(
        stub.len() <= 1024 && stub.contains(&rest.to_string()) && rest < WRITTEN,
        "{stub}"
    );
}
