//! Times the Rust call that the packages' benchmarks compare themselves with.
//!
//! Usage: `floor STORE FILE`. For each line of input, it views the file once, and prints how many
//! microseconds that took.

use std::error::Error;
use std::time::Instant;
use std::{env, fs, io};

use toolspool_facade::{Options, Toolspool};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [store, file] = &arguments[..] else {
        return Err("usage: floor STORE FILE".into());
    };
    let output = fs::read(file)?;
    let toolspool = Toolspool::open(Options {
        store: Some(store.into()),
        ..Options::default()
    })?;

    for _line in io::stdin().lines() {
        let started = Instant::now();
        toolspool.view("tool", "", &output[..])?;
        println!("{}", started.elapsed().as_micros());
    }
    Ok(())
}
