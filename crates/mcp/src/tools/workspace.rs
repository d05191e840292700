//! The tools of the workspace.

use serde::Deserialize;
use serde_json::{Value, json};
use toolspool_results::Answer;
use toolspool_workspace::{Access, Edit, Materialize, Reading, SyncOptions, Workspace};

use super::{Call, Failure, Image, Reply, Toolbox};

pub struct WorkspaceTools {
    /// The name of the first mount, for the examples in the descriptions.
    first_mount: String,
    instructions: String,
    /// Some mount materializes each edit at once, so an edit may replace a file.
    edits_reach_disk: bool,
}

/// Declares a tool's arguments and takes them from the call.
macro_rules! arguments {
    ($call:ident => $($name:ident: $type:ty),+) => {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Arguments { $($name: $type),+ }
        let Arguments { $($name),+ } = $call.arguments()?;
    };
}

/// What a tool may do, which clients go by when they ask for approval.
#[derive(Clone, Copy)]
enum Effect {
    Looks,
    Drafts,
    Displaces,
}

impl WorkspaceTools {
    pub fn new(workspace: &Workspace) -> Self {
        let mounts = workspace.mounts().map(|(name, access)| match access {
            Access::ReadOnly => format!("{name} (read-only)"),
            Access::Drafts => name.to_owned(),
            Access::AutoMaterialize => format!("{name} (edits reach disk at once)"),
        });
        let instructions = format!(
            "The workspace_* tools edit files without erasing anyone else's changes. A path is MOUNT/relative, and the \
             mounts are: {}. Edits are drafts, which commands do not see until you call materialize.",
            mounts.collect::<Vec<_>>().join(", ")
        );
        let edits_reach_disk = workspace
            .mounts()
            .any(|(_, access)| access == Access::AutoMaterialize);
        let first_mount = workspace
            .mounts()
            .next()
            .map_or("", |(name, _)| name)
            .to_owned();
        Self {
            first_mount,
            instructions,
            edits_reach_disk,
        }
    }
}

impl Toolbox for WorkspaceTools {
    fn tools(&self) -> Vec<Value> {
        let (text, flag) = (json!({"type": "string"}), json!({"type": "boolean"}));
        let about =
            |kind: &str, description: &str| json!({"type": kind, "description": description});
        let mount = &self.first_mount;
        let file = about("string", &format!("e.g. {mount}/README.md"));
        let glob = about("string", "e.g. *.rs");
        let edits = if self.edits_reach_disk {
            Effect::Displaces
        } else {
            Effect::Drafts
        };
        vec![
            tool(
                ("workspace_read", Effect::Looks),
                "Read a file or image as it is now, with its draft. Shows both sides of a conflict. Go on with offset=next_offset.",
                json!({"path": file, "lines": about("string", "e.g. 120-180"), "offset": about("integer", "In bytes")}),
                &["path"],
            ),
            tool(
                ("workspace_write", edits),
                "Draft a whole file. Read an existing one first: changes since your read are merged, not erased.",
                json!({"path": file, "content": text}),
                &["path", "content"],
            ),
            tool(
                ("workspace_edit", edits),
                "Draft a literal replacement. `old` must match exactly once, unless `all` is set.",
                json!({"path": file, "old": text, "new": text, "all": flag}),
                &["path", "old", "new"],
            ),
            tool(
                ("workspace_delete", Effect::Displaces),
                "Draft a file's deletion, in place of any draft that it has.",
                json!({"path": file}),
                &["path"],
            ),
            tool(
                ("workspace_list", Effect::Looks),
                "List the files under a path, with their state. With no arguments: mounts, drafts and conflicts.",
                json!({"path": text, "glob": glob}),
                &[],
            ),
            tool(
                ("workspace_search", Effect::Looks),
                "Search drafts and files for a regex. Skips what gitignore covers.",
                json!({"pattern": text, "path": text, "glob": glob}),
                &["pattern"],
            ),
            tool(
                ("materialize", Effect::Displaces),
                "Write drafts to disk, merged with what changed there. Skips conflicts. What it replaces is stored first.",
                json!({
                    "path": text,
                    "apply_deletions": flag,
                    "force": about("boolean", "Overwrite disk's side of conflicts"),
                    "dry_run": flag,
                }),
                &[],
            ),
            tool(
                ("sync", Effect::Displaces),
                "Report what changed on disk since the last sync, and merge it into drafts.",
                json!({
                    "path": text,
                    "discard": about("boolean", "Drop every draft under path; without path, those in conflict"),
                    "accept_root": about("boolean", "Accept a mount whose directory was replaced"),
                }),
                &[],
            ),
        ]
    }

    fn instructions(&self) -> &str {
        &self.instructions
    }

    fn call(&self, mut call: Call) -> Result<Reply, Failure> {
        type Text = Option<String>;
        type Flag = Option<bool>;
        let workspace = call.toolspool.workspace()?;
        let is = |flag: Flag| flag.unwrap_or(false);
        let answer: Answer = match call.name {
            "workspace_read" => {
                arguments!(call => path: String, lines: Text, offset: Option<u64>);
                let lines = lines
                    .filter(|lines| !lines.is_empty())
                    .map(|lines| lines.parse())
                    .transpose()?;
                let Reading { answer, image } = workspace.read(&path, lines, offset)?;
                let image = image.map(|image| Image {
                    bytes: image.bytes,
                    mime_type: image.media_type,
                });
                return Ok(Reply {
                    image,
                    ..answer.into()
                });
            }
            "workspace_write" => {
                arguments!(call => path: String, content: String, branch: Text);
                workspace
                    .write(&path, content.as_bytes(), branch.as_deref())?
                    .into()
            }
            "workspace_edit" => {
                arguments!(call => path: String, old: String, new: String, all: Flag, branch: Text);
                workspace
                    .edit(
                        &path,
                        Edit {
                            old: &old,
                            new: &new,
                            all: is(all),
                        },
                        branch.as_deref(),
                    )?
                    .into()
            }
            "workspace_delete" => {
                arguments!(call => path: String, branch: Text);
                workspace.delete(&path, branch.as_deref())?.into()
            }
            "workspace_list" => {
                arguments!(call => path: Text, glob: Text);
                workspace.list(path.as_deref(), glob.as_deref())?.into()
            }
            "workspace_search" => {
                arguments!(call => pattern: String, path: Text, glob: Text);
                workspace
                    .search(&pattern, path.as_deref(), glob.as_deref())?
                    .into()
            }
            "materialize" => {
                arguments!(call => path: Text, apply_deletions: Flag, force: Flag, dry_run: Flag, branch: Text);
                let [apply_deletions, force, dry_run] = [apply_deletions, force, dry_run].map(is);
                let (path, branch) = (path.as_deref(), branch.as_deref());
                workspace
                    .materialize(&Materialize {
                        path,
                        apply_deletions,
                        force,
                        dry_run,
                        branch,
                    })?
                    .into()
            }
            "sync" => {
                arguments!(call => path: Text, discard: Flag, accept_root: Flag);
                workspace
                    .sync(&SyncOptions {
                        path: path.as_deref(),
                        discard: is(discard),
                        accept_root: is(accept_root),
                    })?
                    .into()
            }
            other => return Err(format!("there is no tool named {other:?}").into()),
        };
        Ok(answer.into())
    }
}

fn tool(
    (name, effect): (&str, Effect),
    description: &str,
    properties: Value,
    required: &[&str],
) -> Value {
    let mut schema = json!({"type": "object", "properties": properties});
    if !required.is_empty() {
        schema["required"] = json!(required);
    }
    let annotations = match effect {
        Effect::Looks => json!({"readOnlyHint": true, "openWorldHint": false}),
        Effect::Drafts => {
            json!({"readOnlyHint": false, "destructiveHint": false, "openWorldHint": false})
        }
        Effect::Displaces => {
            json!({"readOnlyHint": false, "destructiveHint": true, "openWorldHint": false})
        }
    };
    json!({"name": name, "description": description, "inputSchema": schema, "annotations": annotations})
}
