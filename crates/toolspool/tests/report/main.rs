//! `toolspool stats` and `toolspool report`. `checks/report` checks how the page looks in a browser.

mod comparison;
mod failures;
mod file;
mod gateway;
mod given;
mod stats;
mod support;
mod withheld;
