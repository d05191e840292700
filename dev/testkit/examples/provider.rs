//! Runs the mock provider for checks that are written in other languages.
//!
//! It first prints the provider's URL. Then, for each line of input, it prints the requests that have arrived since the
//! previous line.

use serde_json::{Value, json};
use toolspool_testkit::provider::Provider;

fn main() {
    let provider = Provider::start();
    println!("{}", provider.url);

    for _line in std::io::stdin().lines() {
        let requests: Value = provider
            .take()
            .into_iter()
            .map(|seen| json!({"uri": seen.uri, "results": seen.results}))
            .collect();
        println!("{requests}");
    }
}
