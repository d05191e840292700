//! Starts each kind of process, has it killed, and records what it acknowledged before it died.

use std::fs;
use std::process::{Child, Stdio};

use serde_json::{Value, json};
use toolspool_testkit::process::Process;
use toolspool_testkit::provider::{
    Answered, Api, Conversation, Gateway, Outcome, POISON, Provider, RUNTIME, Received, build_log,
    id_in,
};
use toolspool_testkit::{Client, Ran, Sandbox, wait};

use super::history::History;
use super::killer::{Attempt, Killer, process_of};
use crate::check::MIB;
use crate::doors::{MOUNT, workspace_arguments};
use crate::ledger::assert_verifies;
use crate::turns::{call_id, last_sent, one_result};
use crate::{rpc, tree};

/// Starts a process and tries to kill it. The function returns whether the process was still running at the kill.
type StartAndKill = fn(&mut History, &mut Killer) -> bool;

pub const VICTIMS: [(&str, StartAndKill); 7] = [
    ("run", run),
    ("supervisor", supervisor),
    ("server", server),
    ("wrapper", wrapper),
    ("gateway", gateway),
    ("materialize", materialize),
    ("prune", prune),
];

/// With this budget, even small results become views.
const SMALL_BUDGET: [&str; 2] = ["--budget", "1KiB"];

const PROJECT_FILES: usize = 6;

/// Writes a new random log to the file `input`, and returns the log.
fn write_input(history: &mut History) -> String {
    let seed = history.random.u64(..);
    let bytes = history.random.usize(2000..60_000);
    let text = build_log(seed, bytes);
    history.sandbox.write("input", &text);
    text
}

fn spawn(sandbox: &Sandbox, arguments: &[&str]) -> Child {
    sandbox
        .command(arguments)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

/// Starts `toolspool run` with a command that prints `input`. Half of these commands would never end by themselves.
fn spawn_run(history: &mut History) -> Child {
    let script = if history.random.bool() {
        "cat input"
    } else {
        "cat input; sleep 600 | cat"
    };
    spawn(&history.sandbox, &["run", "--json", "-c", script])
}

/// Records the receipt that `run --json` printed, unless the kill cut the output short.
fn record_printed_receipt(history: &mut History, ran: &Ran, text: &str) {
    if let Ok(answer) = serde_json::from_str::<Value>(&ran.stdout) {
        history.record_receipt(&answer["receipt"], text);
    }
}

fn run(history: &mut History, killer: &mut Killer) -> bool {
    let text = write_input(history);
    let attempt = killer.kill_command(spawn_run(history));
    record_printed_receipt(history, &attempt.output, &text);
    attempt.was_killed
}

fn supervisor(history: &mut History, killer: &mut Killer) -> bool {
    let text = write_input(history);
    let owner = spawn_run(history);
    let supervisor = find_supervisor(&owner);

    let finish = || Ran::from(wait::for_output(owner));
    let attempt = match supervisor {
        Some(supervisor) => killer.kill_during(&supervisor, finish),
        None => Attempt {
            was_killed: false,
            output: finish(),
        },
    };

    let ran = attempt.output;
    assert!(matches!(ran.code, Some(0 | 125)), "{ran:?}");
    record_printed_receipt(history, &ran, &text);
    attempt.was_killed
}

/// Waits for `toolspool run` to start its supervisor. It returns `None` if `run` ends before the supervisor is seen.
fn find_supervisor(owner: &Child) -> Option<Process> {
    let owner_process = process_of(owner);
    while !owner_process.has_ended() {
        if let Some(pid) = tree::children(owner.id()).pop()
            && let Some(supervisor) = Process::open(pid)
        {
            return Some(supervisor);
        }
    }
    None
}

fn server(history: &mut History, killer: &mut Killer) -> bool {
    let text = write_input(history);
    let scripts = [
        "cat input",
        "cat input; sleep 600 | cat",
        "setsid sleep 600 & cat input; wait",
        "cat input",
    ];
    let mut messages = rpc::handshake().to_vec();
    for (id, script) in (1..).zip(scripts) {
        let arguments = json!({"command": script, "until": "E0308"});
        messages.push(rpc::tool_call(id, "run_command", arguments));
    }

    let client = Client::spawn(&mut history.sandbox.command(&["mcp"]));
    let attempt = killer.kill_server(client, &messages, scripts.len());

    for response in &attempt.output {
        let receipt = rpc::receipt_in(response);
        assert!(receipt["id"].is_string(), "{response}");
        history.record_receipt(receipt, &text);
    }
    assert!(attempt.was_killed, "the server ended by itself");
    true
}

fn wrapper(history: &mut History, killer: &mut Killer) -> bool {
    let text = write_input(history);
    let arguments = rpc::wrap_arguments(&history.sandbox, &text);
    let client = Client::spawn(&mut history.sandbox.command(&arguments));

    let calls = [1, 2, 3].map(|id| rpc::tool_call(id, "fetch", json!({})));
    let attempt = killer.kill_server(client, &calls, calls.len());

    for response in &attempt.output {
        let view = rpc::text_in(response).unwrap();
        let call_number = response["id"].as_u64().unwrap();
        history.record_id(id_in(view), &rpc::wrapped_result(call_number, &text));
    }
    assert!(attempt.was_killed, "the wrapper ended by itself");
    true
}

/// A conversation that ends with one new tool result.
struct Batch {
    conversation: Conversation,
    call_id: String,
    text: String,
}

/// Kills a gateway while it handles two batches. A second gateway must then finish both conversations.
fn gateway(history: &mut History, killer: &mut Killer) -> bool {
    let batches = refused_and_accepted_batches(history);

    let provider = Provider::start();
    let victim = Gateway::start(&history.sandbox, &provider, &SMALL_BUDGET);
    let client = &victim.client;
    let attempt = killer.kill_during(&process_of(&victim.process), || {
        for batch in &batches {
            let request = client.turn(&batch.conversation);
            if RUNTIME.block_on(Answered::receive(request)).is_err() {
                break;
            }
        }
    });
    let requests = provider.take().into_iter();
    let sent_before_kill: Vec<Received> = requests.flat_map(|seen| seen.results).collect();

    let provider = Provider::start();
    let successor = Gateway::start(&history.sandbox, &provider, &SMALL_BUDGET);
    for batch in &batches {
        let outcome = successor.client.ask(&batch.conversation);
        assert_eq!(outcome, Outcome::clean(), "the conversation is stuck");
        let replacement = last_sent(&provider).remove(0);
        check_and_record_batch(history, batch, replacement, &sent_before_kill);
    }
    assert!(attempt.was_killed, "the gateway ended by itself");
    true
}

/// Returns one batch that the provider refuses and one that it accepts as a view, in random order.
fn refused_and_accepted_batches(history: &mut History) -> [Batch; 2] {
    let random = &mut history.random;
    let api = Api::ALL[random.usize(..Api::ALL.len())];
    let streamed = random.bool();

    // The marker is both the first line and the last, so the view shows it.
    let mut batches = [POISON, "harmless"].map(|marker| {
        let number = random.u64(..);
        let text = format!("{marker}\n{}{marker}\n", build_log(number, 1500));
        Batch {
            conversation: one_result(api, streamed, number, &text),
            call_id: call_id(number),
            text,
        }
    });
    random.shuffle(&mut batches);
    batches
}

/// Asserts that the second gateway's `replacement` agrees with what the killed gateway had sent for the batch.
fn check_and_record_batch(
    history: &mut History,
    batch: &Batch,
    replacement: String,
    sent_before_kill: &[Received],
) {
    let was_withheld = replacement.contains("was withheld");
    assert_eq!(was_withheld, batch.text.contains(POISON), "{replacement}");

    for sent in sent_before_kill {
        if sent.call_id != batch.call_id {
            continue;
        }
        let was_refused = sent.text.contains(POISON);
        assert!(
            was_refused || sent.text == replacement,
            "{} became {replacement}",
            sent.text
        );
        history.record_id(id_in(&sent.text), &batch.text);
    }

    history.record_id(id_in(&replacement), &batch.text);
    history.record_replacement(&batch.call_id, &batch.text, replacement);
}

/// Writes the files that [`materialize`] edits.
pub fn create_project(sandbox: &Sandbox) {
    for file in 0..PROJECT_FILES {
        sandbox.write(format!("project/{file}"), file_content(file, 0));
    }
}

fn file_content(file: usize, edit: usize) -> String {
    format!("file {file}, edit {edit}.\n").repeat(100)
}

/// Kills a materialize of every file. Each file must be whole, and a second materialize must finish the work.
fn materialize(history: &mut History, killer: &mut Killer) -> bool {
    let old = history.edits;
    let new = old + 1;
    history.edits = new;
    let sandbox = &history.sandbox;
    draft_edits(sandbox, old, new);

    let arguments = workspace_arguments(&["materialize"]);
    let attempt = killer.kill_command(spawn(sandbox, &arguments));
    let whole_files = files_at_edit(sandbox, old) + files_at_edit(sandbox, new);
    assert_eq!(whole_files, PROJECT_FILES, "a file is neither old nor new");
    assert_verifies(sandbox);

    let output = sandbox.run(&arguments).ok().stdout;
    let entries = fs::read_dir(sandbox.root().join("project")).unwrap();
    assert_eq!(files_at_edit(sandbox, new), PROJECT_FILES, "{output}");
    assert_eq!(entries.count(), PROJECT_FILES, "{output}");

    assert_earlier_contents_are_saved(sandbox, old);
    attempt.was_killed
}

fn draft_edits(sandbox: &Sandbox, old: usize, new: usize) {
    let mut client = sandbox.mcp(&MOUNT);
    for file in 0..PROJECT_FILES {
        let edit = json!({
            "path": format!("m/{file}"),
            "old": file_content(file, old),
            "new": file_content(file, new),
        });
        let edited = client.call("workspace_edit", edit);
        assert!(!edited.is_error, "{}", edited.text);
    }
}

/// Counts the files on disk that have the content of this edit.
fn files_at_edit(sandbox: &Sandbox, edit: usize) -> usize {
    let mut count = 0;
    for file in 0..PROJECT_FILES {
        let path = sandbox.root().join(format!("project/{file}"));
        if fs::read_to_string(path).unwrap() == file_content(file, edit) {
            count += 1;
        }
    }
    count
}

fn assert_earlier_contents_are_saved(sandbox: &Sandbox, edit: usize) {
    let arguments = workspace_arguments(&["log", "--last", "2"]);
    let log = sandbox.run(&arguments).ok().stdout;

    let mut saved = Vec::new();
    for line in log.lines() {
        if let Some((_, path)) = line.split_once("the earlier content is in ") {
            saved.push(fs::read_to_string(path).unwrap());
        }
    }
    for file in 0..PROJECT_FILES {
        assert!(
            saved.contains(&file_content(file, edit)),
            "an earlier content is gone: {log}"
        );
    }
}

/// Kills a prune. Under a cap of one byte it removes the large results, and spares the small and recent other ones.
fn prune(history: &mut History, killer: &mut Killer) -> bool {
    let sandbox = &history.sandbox;
    let large = vec![0; MIB + 1];
    let mut large_ids = Vec::new();
    for _ in 0..3 {
        large_ids.push(sandbox.run_with_input(&["view", "--json"], &large).id());
    }

    let arguments = ["prune", "--max-store", "1"];
    let attempt = killer.kill_command(spawn(sandbox, &arguments));
    assert_verifies(sandbox);
    for id in &large_ids {
        let read = sandbox.run(&["read", id, "--raw"]);
        assert!(
            read.bytes == large || read.stderr.contains("expired"),
            "{id} is half removed: {}",
            read.stderr
        );
    }

    sandbox.run(&arguments).ok();
    sandbox.run(&["read", &large_ids[0]]).fails_with("expired");
    attempt.was_killed
}
