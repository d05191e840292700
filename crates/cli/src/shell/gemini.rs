//! `toolspool gemini-hook`, which Gemini CLI calls at the start of a session and after a command.
//!
//! The hook gets a command's result before the cut. Its one way to replace a result is to deny it
//! with a reason, so the reason holds the view, and says that the command did run.

use std::io;
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};
use toolspool_facade::{Options, Toolspool};
use toolspool_results::Door;
use toolspool_shell::{Call, Limits, Outcome, OwnCut, Unit, bound, recall_command};

use crate::output;
use crate::setup::gemini::{SHELL_TOOL, settings_directory};
use crate::setup::{INSTRUCTION, Key};

pub(crate) const SUBCOMMAND: &str = "gemini-hook";

/// Gemini CLI cuts a result of more characters, unless its settings have another number.
const MAX_CHARACTERS: usize = 40_000;

/// Gemini CLI cuts a result of more bytes, whatever its settings say.
const MAX_BYTES: usize = 64 << 10;

/// Gemini CLI marks a command's output as untrusted with this element.
const OPENING_TAG: &str = "<untrusted_context";
const CLOSING_TAG: &str = "</untrusted_context>";
const ESCAPED_CLOSING_TAG: &str = "&lt;/untrusted_context&gt;";

/// One of these stands before the output. The second is for a command that timed out.
const HEADINGS: [&str; 2] = ["Output: ", "Below is the output before it was cancelled:\n"];

const EXIT_CODE_LABEL: &str = "Exit Code: ";
const SIGNAL_LABEL: &str = "Signal: ";

/// The labels of the lines that may follow the output, from the last to the first.
const LABELS: [&str; 4] = [
    "Process Group PGID: ",
    "Background PIDs: ",
    SIGNAL_LABEL,
    EXIT_CODE_LABEL,
];

/// This follows Gemini CLI's own words, "Tool result blocked: ".
const EXPLANATION: &str = "only for its length. The command did run, and this is a view of its \
    whole output.";

/// A result, split into the command's output and Gemini CLI's words around it.
struct Parts<'a> {
    before: &'a str,
    output: &'a str,
    after: &'a str,
}

pub(crate) fn run() -> Result<()> {
    let event: Value = serde_json::from_reader(io::stdin().lock())?;
    if uses_tool_sandbox(&event) {
        return Ok(());
    }

    let reply = if event["hook_event_name"] == "SessionStart" {
        json!({"hookSpecificOutput": {"additionalContext": INSTRUCTION}})
    } else if let Some(reason) = replacement(&event)? {
        json!({"decision": "deny", "reason": reason})
    } else {
        return Ok(());
    };
    output::print(reply.to_string())
}

/// The text to put in place of the result, if Gemini CLI would cut the result.
fn replacement(event: &Value) -> Result<Option<String>> {
    let response = &event["tool_response"];
    let recall = recall_command(&super::own_program()?);
    let command = event["tool_input"]["command"].as_str().unwrap_or_default();
    let is_page = command.starts_with(&recall);
    if event["tool_name"] != SHELL_TOOL || !response["error"].is_null() || is_page {
        return Ok(None);
    }
    let result = response["llmContent"].as_str().unwrap_or_default();
    let Some(parts) = Parts::of(result) else {
        return Ok(None);
    };

    let limits = limits(event, result, &parts);
    let call = Call {
        exit_code: parts.exit_code(),
        command,
        tool: SHELL_TOOL,
        own_cut: own_cut(limits),
    };
    let outcome = bound(parts.output.as_bytes(), call, limits, || {
        let toolspool = Toolspool::open(Options {
            door: Some(Door::Shell { command: recall }),
            ..Options::default()
        })?;
        Ok(toolspool.results().clone())
    })?;
    let Outcome::View(answer) = outcome else {
        return Ok(None);
    };

    // A view drops escape sequences, which could join the halves of a closing tag.
    let view = answer.text.replace(CLOSING_TAG, ESCAPED_CLOSING_TAG);
    let Parts { before, after, .. } = parts;
    let view = view.trim_end();
    Ok(Some(format!("{EXPLANATION}\n{before}{view}{after}")))
}

/// The most output that passes whole, given that the words around it count too.
fn limits(event: &Value, result: &str, parts: &Parts) -> Limits {
    let threshold = setting(event, &["tools", "truncateToolOutputThreshold"]);
    let max_characters = match threshold.and_then(|value| value.as_i64()) {
        Some(count) if count > 0 => count as usize,
        Some(_) => usize::MAX,
        None => MAX_CHARACTERS,
    };
    let frame_length = parts.before.len() + parts.after.len();

    let (max_length, unit) = if result.encode_utf16().count() > max_characters {
        (max_characters, Unit::Characters)
    } else {
        (MAX_BYTES, Unit::Bytes)
    };
    Limits {
        max_length: max_length.saturating_sub(frame_length),
        unit,
        max_lines: None,
    }
}

/// Over its limit in characters, Gemini CLI gives a fifth of the room to the start and the rest to
/// the end. What it passes over its limit in bytes is not known.
fn own_cut(limits: Limits) -> Option<OwnCut> {
    if limits.unit != Unit::Characters {
        return None;
    }
    let head_bytes = limits.max_length / 5;
    Some(OwnCut {
        head_bytes,
        tail_bytes: limits.max_length - head_bytes,
        ..OwnCut::default()
    })
}

/// With this setting, commands run in a sandbox but hooks do not. The hook would then store an
/// original where the model cannot read it.
fn uses_tool_sandbox(event: &Value) -> bool {
    setting(event, &["security", "toolSandboxing"]) == Some(true.into())
}

/// A setting of the project, or else of the user.
fn setting(event: &Value, names: &[&str]) -> Option<Value> {
    let project = Path::new(event["cwd"].as_str().unwrap_or_default());
    for directory in [project.join(".gemini"), settings_directory().ok()?] {
        let key = Key::new(&directory.join("settings.json"), names);
        if let Ok(Some(value)) = key.read() {
            return Some(value);
        }
    }
    None
}

impl<'a> Parts<'a> {
    /// Returns `None` for a result that has no output in a known place.
    fn of(result: &'a str) -> Option<Self> {
        let mut start = 0;
        let mut end = result.len();
        if result.starts_with(OPENING_TAG) {
            start = result.find('\n')? + 1;
            end = result.strip_suffix(CLOSING_TAG)?.strip_suffix('\n')?.len();
        }

        let first_line = result.get(start..end)?.split_inclusive('\n').next()?;
        let [usual_heading, timeout_heading] = HEADINGS;
        if first_line.starts_with(usual_heading) {
            start += usual_heading.len();
        } else if first_line.ends_with(timeout_heading) {
            start += first_line.len();
        } else {
            return None;
        }

        for label in LABELS {
            if let Some((rest, last_line)) = result[start..end].rsplit_once('\n')
                && last_line.starts_with(label)
            {
                end = start + rest.len();
            }
        }
        Some(Self {
            before: &result[..start],
            output: &result[start..end],
            after: &result[end..],
        })
    }

    /// Gemini CLI gives no code for a command that succeeded, was killed or timed out.
    fn exit_code(&self) -> Option<i32> {
        let mut lines = self.after.lines();
        if let Some(digits) = lines.find_map(|line| line.strip_prefix(EXIT_CODE_LABEL)) {
            return digits.parse().ok();
        }
        let has_succeeded =
            self.before.ends_with(HEADINGS[0]) && !self.after.contains(SIGNAL_LABEL);
        if has_succeeded { Some(0) } else { None }
    }
}
