//! What a child inherits from this process.
//!
//! A command inherits all of this from its supervisor. So an idle supervisor is used again only if
//! its host has changed none of it since.

use std::ffi::OsString;
use std::{env, fs};

use rustix::process::{Pid, Resource, Rlimit, getpid, getrlimit};

use crate::platform::{self, FileId};

const LIMITS: [Resource; 8] = [
    Resource::As,
    Resource::Core,
    Resource::Cpu,
    Resource::Data,
    Resource::Fsize,
    Resource::Nofile,
    Resource::Nproc,
    Resource::Stack,
];

#[derive(PartialEq)]
pub(super) struct Inheritance {
    /// This changes in the child of a `fork`, which has copies of its parent's links.
    parent: Pid,
    directory: Option<FileId>,
    variables: Vec<(OsString, OsString)>,
    limits: [Rlimit; LIMITS.len()],
    rights: String,
}

impl Inheritance {
    pub fn now() -> Self {
        let directory = fs::metadata(".").ok();
        Self {
            parent: getpid(),
            directory: directory.as_ref().map(FileId::of),
            variables: env::vars_os().collect(),
            limits: LIMITS.map(getrlimit),
            rights: platform::rights(),
        }
    }

    pub fn is_from_this_process(&self) -> bool {
        self.parent == getpid()
    }
}
