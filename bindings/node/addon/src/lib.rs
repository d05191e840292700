//! The addon that lets JavaScript make the calls of [`toolspool_binding`].

// napi registers nothing in a test build, so there every item seems unused.
#![cfg_attr(test, allow(dead_code))]

use std::sync::Arc;
use std::thread;

use napi::bindgen_prelude::{Buffer, Object};
use napi::{Env, Error, Result};
use napi_derive::napi;
use toolspool_binding as binding;

/// A [`binding::Reply`] as JavaScript takes it.
#[napi(object)]
struct Reply {
    pub json: String,
    pub bytes: Option<Buffer>,
}

#[napi]
struct Host(Arc<binding::Host>);

#[napi]
impl Host {
    /// Throws if the settings are wrong.
    #[napi(constructor, catch_unwind)]
    pub fn new(options: String) -> Result<Self> {
        match binding::Host::new(&options) {
            Ok(host) => Ok(Self(Arc::new(host))),
            Err(failure) => Err(Error::from_reason(failure.message)),
        }
    }

    #[napi(getter)]
    pub fn max_bytes(&self) -> f64 {
        self.0.max_bytes() as f64
    }

    /// Whether a model may have these bytes as they are.
    #[napi(catch_unwind)]
    pub fn fits(&self, bytes: &[u8]) -> bool {
        str::from_utf8(bytes).is_ok_and(|text| self.0.fits(text))
    }

    /// The input is copied, since JavaScript may change it while the call runs.
    #[napi(catch_unwind)]
    pub fn call<'env>(
        &self,
        env: &'env Env,
        call: String,
        input: &[u8],
        cancellation: Option<&Cancellation>,
    ) -> Result<Object<'env>> {
        let host = self.0.clone();
        let input = input.to_vec();
        let cancellation = cancellation.map(|cancellation| cancellation.0.clone());
        promise(env, move || {
            host.call(&call, &input, cancellation.as_deref())
        })
    }

    /// Makes a call that does no I/O, and needs no promise.
    #[napi(catch_unwind)]
    pub fn call_now(&self, call: String) -> Reply {
        self.0.call(&call, &[], None).into()
    }

    #[napi]
    pub fn turn(&self) -> Turn {
        Turn(Arc::new(binding::Turn::new(self.0.clone())))
    }
}

#[napi]
struct Turn(Arc<binding::Turn>);

#[napi]
impl Turn {
    #[napi(catch_unwind)]
    pub fn call<'env>(&self, env: &'env Env, call: String) -> Result<Object<'env>> {
        let turn = self.0.clone();
        promise(env, move || turn.call(&call))
    }
}

#[napi]
struct Cancellation(Arc<binding::Cancellation>);

#[napi]
impl Cancellation {
    #[napi(constructor)]
    pub fn new() -> Result<Self> {
        Ok(Self(Arc::new(binding::Cancellation::new()?)))
    }

    #[napi]
    pub fn cancel(&self) {
        self.0.cancel();
    }
}

/// Does `work` on a thread of its own. Node's pool has four threads, which all file operations
/// share, so a few waits for commands would stall the whole program.
fn promise(
    env: &Env,
    work: impl FnOnce() -> binding::Reply + Send + 'static,
) -> Result<Object<'_>> {
    let (deferred, promise) = env.create_deferred()?;
    thread::Builder::new().spawn(move || {
        let reply = work();
        deferred.resolve(move |_| Ok(Reply::from(reply)));
    })?;
    Ok(promise)
}

impl From<binding::Reply> for Reply {
    fn from(reply: binding::Reply) -> Self {
        let bytes = if reply.bytes.is_empty() {
            None
        } else {
            Some(reply.bytes.into())
        };
        Self {
            json: reply.json,
            bytes,
        }
    }
}
