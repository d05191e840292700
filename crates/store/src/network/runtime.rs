//! The runtime that lets the store's blocking methods use asynchronous clients.

use std::sync::LazyLock;

use tokio::runtime::{Builder, Runtime};

/// Two threads are enough, because they only move bytes. Rows are encoded and decoded on the
/// threads that call the store.
pub(crate) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread()
        .worker_threads(2)
        .thread_name("store")
        .enable_all()
        .build()
        .expect("the operating system starts two threads")
});

/// Blocks until a future is done. Unlike tokio's own `block_on`, this may be called on any thread,
/// including one that belongs to another runtime.
pub(crate) fn block_on<T>(future: impl Future<Output = T>) -> T {
    let _entered = RUNTIME.enter();
    futures_executor::block_on(tokio::task::unconstrained(future))
}
