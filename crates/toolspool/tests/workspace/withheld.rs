//! An agent learns what its materialize did, though the provider refuses the receipt.

use std::io::{Read, Write};
use std::path::Path;
use std::process::{Child, Stdio};

use serde_json::{Value, json};
use toolspool_records::Durability;
use toolspool_records::drafts::{Change, Draft};
use toolspool_store::Store;
use toolspool_testkit::provider::{
    Api, Conversation, Gateway, Outcome, POISON, Provider, Reply, id_in,
};
use toolspool_testkit::{Sandbox, Timed, sandbox, wait};

use crate::{MOUNT, data, on_disk, workspace};

/// Sends a result through the gateway, and returns the stub that the retry had in its place.
fn stub_for(
    gateway: &Gateway,
    provider: &Provider,
    api: Api,
    streamed: bool,
    result: &str,
) -> String {
    let call = format!("call_{api:?}_{streamed}");
    let conversation = Conversation::new(api, streamed, &call)
        .offering("read_result")
        .round_of("materialize", &[(&call, result)]);
    assert!(!gateway.client.ask(&conversation).refused);

    let requests = provider.take();
    assert_eq!(requests.len(), 2);
    assert_eq!(requests[0].texts(), [result]);
    requests[1].texts()[0].to_owned()
}

fn kept_fields_in(stub: &str) -> Value {
    let Some((_, rest)) = stub.split_once("Kept from its result: ") else {
        panic!("the stub has no kept fields: {stub}");
    };
    // More text follows the JSON object.
    let mut values = serde_json::Deserializer::from_str(rest).into_iter();
    values.next().unwrap().unwrap()
}

/// A shell that holds `project/LOG.md` open, and appends each line that it is given.
struct LoggingShell(Child);

impl LoggingShell {
    fn start(sandbox: &Sandbox) -> Self {
        let script = r#"exec 3>>project/LOG.md; while read line; do echo "$line" >&3; echo; done"#;
        let mut shell = sandbox.program("sh");
        shell.args(["-c", script]);
        shell.stdin(Stdio::piped()).stdout(Stdio::piped());
        Self(shell.spawn().unwrap())
    }

    /// Returns once the line is in the file.
    fn append(&mut self, line: &str) {
        let input = self.0.stdin.as_mut().unwrap();
        writeln!(input, "{line}").unwrap();
        let output = self.0.stdout.as_mut().unwrap();
        Timed::new("the shell's output", output)
            .read_exact(&mut [0])
            .unwrap();
    }

    fn finish(mut self) {
        wait::for_exit(&mut self.0);
    }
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
    // The provider refuses any text with this name. The answer will list the name as left on disk,
    // and no kept field will have it.
    agent.call("workspace_delete", json!({"path": format!("m/{POISON}")}));

    let mut shell = LoggingShell::start(&sandbox);
    shell.append("shell 1");
    let plain = agent.call("materialize", json!({}));
    assert_eq!(data(&sandbox, plain.id())["skipped"][0]["path"], "m/LOG.md");
    shell.append("shell 2");
    assert_eq!(on_disk(&sandbox, "LOG.md"), "# Log\nshell 1\nshell 2\n");
    let synced = data(&sandbox, agent.call("sync", json!({})).id());
    assert_eq!(synced["synced"], json!(["m/LOG.md"]));
    assert_eq!(synced["conflicts"], json!(["m/LOG.md"]));

    let forced = agent.call("materialize", json!({"force": true}));
    assert_eq!(on_disk(&sandbox, "LOG.md"), "# Log\nthe agent's line\n");
    let provider = Provider::start();
    let gateway = Gateway::start(&sandbox, &provider, &[]);
    for (api, streamed) in Api::every_way() {
        let stub = stub_for(&gateway, &provider, api, streamed, &forced.text);
        assert_eq!(
            kept_fields_in(&stub).to_string(),
            r#"{"deleted":[],"overwritten":["m/LOG.md"],"created":[]}"#
        );
        assert!(stub.contains("read_result"), "{stub}");
        let withheld = agent.call("read_result", json!({"id": id_in(&stub)}));
        assert!(withheld.body().contains(&forced.text));
    }

    workspace(&sandbox, &["undo"]).ok();
    assert_eq!(on_disk(&sandbox, "LOG.md"), "# Log\nshell 1\nshell 2\n");
    let draft = agent.call("workspace_read", json!({"path": "m/LOG.md"}));
    assert!(draft.body().contains("the agent's line"));
    shell.finish();
}

/// Drafts `count` new files in one commit. As many calls would each wait for the disk.
fn draft_new_files(sandbox: &Sandbox, project: &Path, count: usize) {
    let store = Store::open(&sandbox.store(), Default::default()).unwrap();
    let mount = store.mount(&project.canonicalize().unwrap()).unwrap();
    let draft = Draft {
        content: Some(store.put_content(b"new\n").unwrap()),
        base: None,
        conflict: None,
    };
    let changes: Vec<_> = (0..count)
        .map(|index| Change::Draft {
            branch: "main".into(),
            path: format!("out/{index}").into(),
            draft: Some(draft),
        })
        .collect();
    mount.commit(&changes, Durability::Synced).unwrap();
}

#[test]
fn ten_thousand_written_files_do_not_hide_one_deletion_at_the_least_budget() {
    const WRITTEN: usize = 10_000;
    let sandbox = sandbox!();
    sandbox.write("project/zz-precious", "precious\n");
    let project = sandbox.root().join("project");
    draft_new_files(&sandbox, &project, WRITTEN);

    let mut agent = sandbox.mcp(&["--budget", "1KiB", MOUNT[0], MOUNT[1]]);
    agent.call("workspace_delete", json!({"path": "m/zz-precious"}));
    let result = agent.call("materialize", json!({"apply_deletions": true}));
    assert!(result.text.len() <= 1024, "{}", result.text);
    assert!(result.text.contains("m/zz-precious"), "{}", result.text);
    let on_disk = std::fs::read_dir(project.join("out")).unwrap();
    assert_eq!(on_disk.count(), WRITTEN);
    let stored = data(&sandbox, result.id());
    assert_eq!(stored["created"].as_array().unwrap().len(), WRITTEN);

    let provider = Provider::start();
    let gateway = Gateway::start(&sandbox, &provider, &["--budget", "1KiB"]);
    provider.next(Reply::of(Api::Anthropic, false, &Outcome::refusal()));
    let stub = stub_for(&gateway, &provider, Api::Anthropic, false, &result.text);
    let kept_fields = kept_fields_in(&stub);
    assert_eq!(kept_fields["deleted"], json!(["m/zz-precious"]));
    let left_out = WRITTEN - kept_fields["created"].as_array().unwrap().len();
    assert!(stub.len() <= 1024, "{stub}");
    assert!(stub.contains(&left_out.to_string()), "{stub}");
    assert!(left_out < WRITTEN, "{stub}");
}
