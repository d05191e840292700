//! The workspace on real directories, through its public functions.

mod answers;
mod branches;
mod checkouts;
mod conflicts;
mod files;
mod history;
mod limits;
mod merging;
mod model;
mod outcomes;
mod paths;
mod races;
mod readers;
mod reconciling;
mod scanning;
mod site;
mod unshown;
