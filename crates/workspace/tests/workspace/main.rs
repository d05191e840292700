//! The workspace on real directories, through its library face.

mod answers;
mod branches;
mod files;
mod limits;
mod merging;
mod model;
mod paths;
mod reconciling;
mod scanning;
mod site;
