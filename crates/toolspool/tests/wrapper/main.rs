//! `toolspool wrap`, between a client and a server that the tests both play.

mod bounding;
mod ending;
mod http;
mod limits;
mod mending;
mod pair;
mod relaying;
mod settings;
mod tasks;
mod tools;
mod web;
