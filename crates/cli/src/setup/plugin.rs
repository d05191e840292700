//! What the set-ups of opencode and pi share: a plugin in TypeScript, whose source is in `plugins`.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde_json::Value;

use super::plan::Step;
use super::{INSTRUCTION, Installation, probe};

const BRIDGE: &str = include_str!("plugins/toolspool/bridge.ts");

/// The file that a client loads from `directory`.
pub(crate) fn entry_file(directory: &Path) -> PathBuf {
    directory.join("toolspool.ts")
}

/// The files that make up the plugin with this `source` in `directory`.
pub(super) fn steps(source: &str, directory: &Path, binary: &Path) -> Vec<Step> {
    let literal = |text: &str| Value::from(text).to_string();
    let bridge = BRIDGE
        .replace("\"@INSTRUCTION@\"", &literal(INSTRUCTION))
        .replace("\"@BINARY@\"", &literal(&binary.to_string_lossy()));
    vec![
        Step::file(directory.join("toolspool/bridge.ts"), bridge),
        Step::file(entry_file(directory), source),
    ]
}

/// Makes the call that a plugin makes for output that its client has cut.
pub(super) fn exercise(installation: &Installation) -> Result<()> {
    let mut bound = Command::new(&installation.binary);
    bound.args(["bound", "--exit-code=1", "--max-bytes=51200"]);
    let view = probe::output_of(&mut bound, &probe::failing_log())?;
    probe::ensure_readable(&view, &installation.binary)
}
