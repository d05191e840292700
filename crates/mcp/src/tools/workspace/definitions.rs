//! The entries of the workspace's tools in `tools/list`.

use serde_json::{Value, json};

/// What a tool may do. Clients go by this when they decide whether to ask for approval.
#[derive(Clone, Copy)]
enum Effect {
    /// The tool changes nothing.
    ReadOnly,
    /// The tool only drafts a change.
    Drafts,
    /// The tool may replace a file or drop a draft.
    Destructive,
}

/// The entry of each tool. The examples use the name `mount`. If `edits_reach_disk` is set, some
/// mount materializes each edit at once, so an edit may replace a file.
pub(super) fn all(mount: &str, edits_reach_disk: bool) -> Vec<Value> {
    let string = json!({"type": "string"});
    let boolean = json!({"type": "boolean"});
    let file = property("string", &format!("e.g. {mount}/README.md"));
    let glob = property("string", "e.g. *.rs");
    let based_on = property("string", "The id of your last read or write of it");
    let edit_effect = if edits_reach_disk {
        Effect::Destructive
    } else {
        Effect::Drafts
    };

    vec![
        tool(
            "workspace_read",
            Effect::ReadOnly,
            "Read a file or image as it is now, with its draft. Shows both sides of a conflict. Go on with offset=next_offset.",
            json!({"path": file, "lines": property("string", "e.g. 120-180"), "offset": property("integer", "In bytes")}),
            &["path"],
        ),
        tool(
            "workspace_write",
            edit_effect,
            "Draft a whole file. Read all of an existing one first, and give based_on: changes since are merged, not erased.",
            json!({"path": file, "content": string, "based_on": based_on, "replace_unread": boolean}),
            &["path", "content"],
        ),
        tool(
            "workspace_edit",
            edit_effect,
            "Draft a literal replacement. `old` must match exactly once, unless `all` is set.",
            json!({"path": file, "old": string, "new": string, "all": boolean}),
            &["path", "old", "new"],
        ),
        tool(
            "workspace_delete",
            Effect::Destructive,
            "Draft a file's deletion, in place of any draft that it has.",
            json!({"path": file, "based_on": based_on}),
            &["path"],
        ),
        tool(
            "workspace_list",
            Effect::ReadOnly,
            "List the files under a path, with their state. With no arguments: mounts, drafts and conflicts.",
            json!({"path": string, "glob": glob}),
            &[],
        ),
        tool(
            "workspace_search",
            Effect::ReadOnly,
            "Search drafts and files for a regex. Skips what gitignore covers.",
            json!({"pattern": string, "path": string, "glob": glob}),
            &["pattern"],
        ),
        tool(
            "materialize",
            Effect::Destructive,
            "Write drafts to disk, merged with what changed there. Skips conflicts. What it replaces is stored first.",
            json!({
                "path": string,
                "apply_deletions": boolean,
                "force": property("boolean", "Overwrite disk's side of conflicts"),
                "dry_run": boolean,
            }),
            &[],
        ),
        tool(
            "sync",
            Effect::Destructive,
            "Report what changed on disk since the last sync, and merge it into drafts.",
            json!({
                "path": string,
                "discard": property("boolean", "Drop every draft under path; without path, those in conflict"),
                "accept_root": property("boolean", "Accept a mount whose directory was replaced"),
            }),
            &[],
        ),
    ]
}

fn property(json_type: &str, description: &str) -> Value {
    json!({"type": json_type, "description": description})
}

fn tool(
    name: &str,
    effect: Effect,
    description: &str,
    properties: Value,
    required: &[&str],
) -> Value {
    let mut schema = json!({"type": "object", "properties": properties});
    if !required.is_empty() {
        schema["required"] = json!(required);
    }
    let annotations = match effect {
        Effect::ReadOnly => json!({"readOnlyHint": true, "openWorldHint": false}),
        Effect::Drafts => {
            json!({"readOnlyHint": false, "destructiveHint": false, "openWorldHint": false})
        }
        Effect::Destructive => {
            json!({"readOnlyHint": false, "destructiveHint": true, "openWorldHint": false})
        }
    };
    json!({
        "name": name,
        "description": description,
        "inputSchema": schema,
        "annotations": annotations,
    })
}
