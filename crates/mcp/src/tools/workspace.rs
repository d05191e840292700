//! The tools of the workspace.
