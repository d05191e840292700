//! Checks that no API key is written anywhere, and that neither another user nor a web page can reach toolspool's data.

mod another_user;
mod planted_key;
mod web_page;

use std::fs;
use std::path::{Path, PathBuf};

use crate::check::{Check, Requirement};

const OTHER_USER: Requirement = Requirement::Tool("setpriv --reuid 65534 true");
const CHROMIUM: Requirement = Requirement::Tool("chromium --version");

pub const CHECKS: &[Check] = &[
    Check::new("leaks/planted_key", planted_key::check),
    Check::new("leaks/another_user", another_user::check).requiring(OTHER_USER),
    Check::new("leaks/web_page", web_page::check).requiring(CHROMIUM),
];

/// Returns every path below `directory`, at any depth.
fn paths_below(directory: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(directory) else {
        return Vec::new();
    };

    let mut paths = Vec::new();
    for entry in entries {
        let path = entry.unwrap().path();
        paths.extend(paths_below(&path));
        paths.push(path);
    }
    paths
}
