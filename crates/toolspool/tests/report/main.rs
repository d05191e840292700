//! `toolspool stats` and `toolspool report`. How the page looks in a browser is checked by `checks/report`.

mod comparison;
mod file;
mod stats;
mod support;
mod withheld;
