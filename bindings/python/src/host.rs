//! The classes through which Python makes its calls.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};
use toolspool_binding as binding;

use crate::fork::ProcessLocal;

/// Python runs a signal's handler only when it is asked to. A wait asks this often.
const SIGNAL_CHECK_INTERVAL: Duration = Duration::from_millis(50);

/// A [`binding::Reply`] as Python takes it.
type Reply<'py> = (String, Bound<'py, PyBytes>);

#[pyclass(frozen, module = "toolspool._native")]
pub struct Host {
    /// This is locked only while the interpreter's lock is held, so never during a fork.
    host: Mutex<ProcessLocal<binding::Host>>,
}

#[pymethods]
impl Host {
    /// Raises `ValueError` if the settings are wrong.
    #[new]
    fn new(options: &str) -> PyResult<Self> {
        match binding::Host::new(options) {
            Ok(host) => Ok(Self {
                host: Mutex::new(ProcessLocal::new(host)),
            }),
            Err(failure) => Err(PyValueError::new_err(failure.message)),
        }
    }

    /// A `str` or `bytes` as text, with its size in bytes, if a model may have it as it is.
    fn text_if_it_fits<'py>(
        &self,
        content: &Bound<'py, PyAny>,
    ) -> PyResult<Option<(Bound<'py, PyString>, usize)>> {
        let host = self.host();
        // Asking for a string's UTF-8 may copy it, so a long one is ruled out by its characters.
        if content.len()? > host.max_bytes() {
            return Ok(None);
        }

        if let Ok(string) = content.cast::<PyString>() {
            // Half a surrogate pair has no UTF-8.
            return match string.to_str() {
                Ok(text) if host.fits(text) => Ok(Some((string.clone(), text.len()))),
                _ => Ok(None),
            };
        }
        match str::from_utf8(content.cast::<PyBytes>()?.as_bytes()) {
            Ok(text) if host.fits(text) => {
                Ok(Some((PyString::new(content.py(), text), text.len())))
            }
            _ => Ok(None),
        }
    }

    fn call<'py>(&self, python: Python<'py>, call: &str, input: &[u8]) -> Reply<'py> {
        let host = self.host();
        let reply = python.detach(|| host.call(call, input, None));
        to_python(python, reply)
    }

    /// Makes a call that may wait for long. A signal whose handler raises an exception, as Ctrl-C's
    /// does, cancels the call, and the exception is raised once the call has ended.
    fn wait<'py>(
        &self,
        python: Python<'py>,
        call: &str,
        cancellation: &Cancellation,
    ) -> PyResult<Reply<'py>> {
        let host = self.host();
        let cancellation = &cancellation.0;
        let reply = python.detach(|| {
            thread::scope(|scope| {
                let (sender, replies) = mpsc::channel();
                thread::Builder::new().spawn_scoped(scope, move || {
                    let _ = sender.send(host.call(call, &[], Some(cancellation)));
                })?;
                await_reply(&replies).inspect_err(|_| cancellation.cancel())
            })
        })?;
        Ok(to_python(python, reply))
    }

    fn turn(&self) -> Turn {
        Turn(binding::Turn::new(self.host()))
    }
}

impl Host {
    fn host(&self) -> Arc<binding::Host> {
        let mut host = self.host.lock().unwrap_or_else(PoisonError::into_inner);
        host.get(binding::Host::anew)
    }
}

fn await_reply(replies: &mpsc::Receiver<binding::Reply>) -> PyResult<binding::Reply> {
    loop {
        match replies.recv_timeout(SIGNAL_CHECK_INTERVAL) {
            Ok(reply) => return Ok(reply),
            Err(RecvTimeoutError::Timeout) => Python::attach(|python| python.check_signals())?,
            Err(ended) => return Ok(binding::Kind::Internal.because(ended).into()),
        }
    }
}

fn to_python(python: Python<'_>, reply: binding::Reply) -> Reply<'_> {
    (reply.json, PyBytes::new(python, &reply.bytes))
}

#[pyclass(frozen, module = "toolspool._native")]
pub struct Turn(binding::Turn);

#[pymethods]
impl Turn {
    fn call(&self, python: Python<'_>, call: &str) -> String {
        python.detach(|| self.0.call(call)).json
    }
}

#[pyclass(frozen, module = "toolspool._native")]
pub struct Cancellation(binding::Cancellation);

#[pymethods]
impl Cancellation {
    #[new]
    fn new() -> PyResult<Self> {
        Ok(Self(binding::Cancellation::new()?))
    }

    fn cancel(&self) {
        self.0.cancel();
    }
}
