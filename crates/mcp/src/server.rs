//! The protocol around the tools: listing, dispatch, progress and cancellation.

use std::convert::Infallible;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult,
    PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use toolspool_exec::Cancel;
use toolspool_facade::Toolspool;
use toolspool_results::bounded_message;
use toolspool_view::Budget;
use toolspool_workspace::Workspace;

use crate::toolbox::{Toolbox, call_tool};
use crate::tools::{CommandTools, ReadTool, WorkspaceTools};

/// Without this key, Claude Code hides a tool behind a search, and its first use costs a turn.
const ALWAYS_LOAD_KEY: &str = "anthropic/alwaysLoad";

/// The time between progress notifications. A client may show them, or restart its timeout at each
/// one.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

/// An MCP server that offers toolspool's tools.
#[derive(Clone)]
pub struct Server {
    toolspool: Toolspool,
    tools: Arc<[OfferedTool]>,
    instructions: String,
}

/// A tool's entry in `tools/list`, and the toolbox that carries out its calls.
struct OfferedTool {
    definition: Tool,
    toolbox: Arc<dyn Toolbox>,
}

impl Server {
    /// A server that offers only `read_result`.
    pub fn with_read_tool(toolspool: Toolspool) -> Self {
        Self::new(toolspool, &[Arc::new(ReadTool)])
    }

    /// A server that offers the command tools and `read_result`. If it is given the workspace of
    /// `toolspool`, it offers the workspace's tools too.
    pub fn with_all_tools(toolspool: Toolspool, workspace: Option<&Workspace>) -> Self {
        let mut toolboxes: Vec<Arc<dyn Toolbox>> = vec![Arc::new(CommandTools), Arc::new(ReadTool)];
        if let Some(workspace) = workspace {
            toolboxes.push(Arc::new(WorkspaceTools::new(workspace)));
        }
        Self::new(toolspool, &toolboxes)
    }

    fn new(toolspool: Toolspool, toolboxes: &[Arc<dyn Toolbox>]) -> Self {
        let mut tools = Vec::new();
        let mut instructions = Vec::new();
        for toolbox in toolboxes {
            instructions.push(toolbox.instructions());
            for mut definition in toolbox.tools() {
                definition["_meta"][ALWAYS_LOAD_KEY] = true.into();
                let definition = serde_json::from_value(definition)
                    .expect("a toolbox describes its tools correctly");
                tools.push(OfferedTool {
                    definition,
                    toolbox: toolbox.clone(),
                });
            }
        }

        Self {
            toolspool,
            tools: tools.into(),
            instructions: instructions.join(" "),
        }
    }

    fn toolbox_of(&self, name: &str) -> Result<Arc<dyn Toolbox>, ErrorData> {
        if let Some(tool) = self.tools.iter().find(|tool| tool.definition.name == name) {
            return Ok(tool.toolbox.clone());
        }
        let message = format!("there is no tool named {name:?}");
        let message = bounded_message(&message, Budget::LEAST);
        Err(ErrorData::invalid_params(message, None))
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("toolspool", env!("CARGO_PKG_VERSION")))
            .with_instructions(&self.instructions)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let definitions = self.tools.iter().map(|tool| tool.definition.clone());
        Ok(ListToolsResult::with_all_items(definitions.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let toolbox = self.toolbox_of(&request.name)?;
        let toolspool = self.toolspool.clone();
        let name = request.name;
        let arguments = request.arguments.unwrap_or_default();

        // Returning from this function drops the canceller, which ends the call's wait.
        let (cancel, _canceller) = Cancel::pair().map_err(internal_error)?;
        let call = tokio::task::spawn_blocking(move || {
            call_tool(&*toolbox, &toolspool, &name, arguments, Some(cancel))
        });

        tokio::select! {
            result = call => Ok(result.map_err(internal_error)?.into()),
            () = context.ct.cancelled() => Err(internal_error(toolspool_exec::Error::Cancelled)),
            never = report_progress(&context) => match never {},
        }
    }
}

fn internal_error(error: impl Display) -> ErrorData {
    ErrorData::internal_error(error.to_string(), None)
}

/// Tells a client that asked for progress how many seconds have passed. This never returns.
async fn report_progress(context: &RequestContext<RoleServer>) -> Infallible {
    let Some(token) = context.meta.get_progress_token() else {
        return std::future::pending().await;
    };
    let mut elapsed = Duration::ZERO;
    loop {
        tokio::time::sleep(PROGRESS_INTERVAL).await;
        elapsed += PROGRESS_INTERVAL;
        let progress = ProgressNotificationParam::new(token.clone(), elapsed.as_secs_f64());
        let _ = context.peer.notify_progress(progress).await;
    }
}
