//! The temporary directory in which an original is written before it is uploaded.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use toolspool_records::ResultId;

use crate::error::{FileContext, Result};
use crate::files::PRIVATE_DIRECTORY_MODE;
use crate::original::spool::Spool;

/// A spool whose files are deleted when it is dropped.
pub(super) fn spool(max_bytes: u64) -> Result<Spool> {
    let id = ResultId::random();
    let path = path_of(&id);
    let directory = tempfile::Builder::new()
        .prefix(&directory_name(&id))
        .rand_bytes(0)
        .permissions(Permissions::from_mode(PRIVATE_DIRECTORY_MODE))
        .tempdir()
        .context("create", &path)?;
    let spool = Spool::on_disk(path, id, max_bytes)?.live()?;
    Ok(spool.with_temporary_directory(directory))
}

/// The file that the spool with this id writes to.
pub(super) fn path_of(id: &ResultId) -> PathBuf {
    let directory = tempfile::env::temp_dir().join(directory_name(id));
    directory.join("original")
}

/// Other users can see this name, and whoever knows an id may read its result. So the name holds
/// only a hash of the id.
fn directory_name(id: &ResultId) -> String {
    let hash = blake3::hash(id.as_str().as_bytes()).to_hex();
    format!("toolspool-{}", &hash[..ResultId::LEN])
}
