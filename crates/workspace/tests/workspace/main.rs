//! The workspace on real directories, through its public functions.

mod answers;
mod branches;
mod conflicts;
mod files;
mod limits;
mod merging;
mod model;
mod outcomes;
mod paths;
mod races;
mod reconciling;
mod scanning;
mod site;
mod wait;
