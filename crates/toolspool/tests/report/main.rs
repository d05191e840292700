//! `toolspool stats` and `toolspool report`. `checks/report` checks how the page looks in a browser.

mod comparison;
mod file;
mod given;
mod stats;
mod support;
mod withheld;
