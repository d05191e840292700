//! The mock provider, for checks in other languages. It prints its URL, and then for each line of input the requests
//! that it has had since the last.

use serde_json::{Value, json};
use toolspool_testkit::provider::Provider;

fn main() {
    let provider = Provider::start();
    println!("{}", provider.url);
    for _ in std::io::stdin().lines() {
        let requests = provider
            .take()
            .into_iter()
            .map(|seen| json!({"uri": seen.uri, "results": seen.results}));
        println!("{}", Value::from_iter(requests));
    }
}
