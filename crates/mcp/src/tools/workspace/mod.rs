//! The tools of the workspace.

mod calls;
mod definitions;

use serde_json::Value;
use toolspool_workspace::{Access, Workspace};

use crate::toolbox::{Call, Failure, Reply, Toolbox};

/// The tools that read, draft and materialize files.
pub(crate) struct WorkspaceTools {
    /// The name of the first mount, for the examples in the descriptions.
    first_mount: String,
    instructions: String,
    /// Whether some mount materializes each edit at once.
    edits_reach_disk: bool,
}

impl WorkspaceTools {
    /// The tools, with descriptions that name the mounts of `workspace`.
    pub fn new(workspace: &Workspace) -> Self {
        let first_mount = workspace.mounts().next().map_or("", |(name, _)| name);
        let edits_reach_disk = workspace
            .mounts()
            .any(|(_, access)| access == Access::AutoMaterialize);
        Self {
            first_mount: first_mount.to_owned(),
            instructions: instructions_for(workspace),
            edits_reach_disk,
        }
    }
}

impl Toolbox for WorkspaceTools {
    fn tools(&self) -> Vec<Value> {
        definitions::all(&self.first_mount, self.edits_reach_disk)
    }

    fn instructions(&self) -> &str {
        &self.instructions
    }

    fn call(&self, call: Call) -> Result<Reply, Failure> {
        let workspace = call.toolspool.workspace()?;
        let arguments = call.arguments;
        match call.name {
            "workspace_read" => calls::read(&workspace, arguments.parse()?),
            "workspace_write" => calls::write(&workspace, arguments.parse()?),
            "workspace_edit" => calls::edit(&workspace, arguments.parse()?),
            "workspace_delete" => calls::delete(&workspace, arguments.parse()?),
            "workspace_list" => calls::list(&workspace, arguments.parse()?),
            "workspace_search" => calls::search(&workspace, arguments.parse()?),
            "materialize" => calls::materialize(&workspace, arguments.parse()?),
            "sync" => calls::sync(&workspace, arguments.parse()?),
            other => Err(format!("there is no tool named {other:?}").into()),
        }
    }
}

fn instructions_for(workspace: &Workspace) -> String {
    let mut mounts = Vec::new();
    for (name, access) in workspace.mounts() {
        mounts.push(match access {
            Access::ReadOnly => format!("{name} (read-only)"),
            Access::Drafts => name.to_owned(),
            Access::AutoMaterialize => format!("{name} (edits reach disk at once)"),
        });
    }
    format!(
        "The workspace_* tools edit files without erasing anyone else's changes. \
         A path is MOUNT/relative, and the mounts are: {}. \
         Edits are drafts, which commands do not see until you call materialize.",
        mounts.join(", ")
    )
}
