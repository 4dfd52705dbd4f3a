//! Waiting for a future from synchronous code, which may itself be running inside another runtime.

use std::io;
use std::sync::{Mutex, PoisonError, mpsc};

use tokio::runtime::{Builder, Runtime};

/// The most threads that move bytes. A few fill any network card.
const MAX_THREADS: usize = 4;

/// This process's runtime. A forked child has none of its parent's threads, so it gets one of its own.
pub(crate) fn runtime() -> io::Result<&'static Runtime> {
    static RUNTIME: Mutex<Option<(u32, &'static Runtime)>> = Mutex::new(None);
    let mut slot = RUNTIME.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, runtime)) = slot.filter(|(process, _)| *process == std::process::id()) {
        return Ok(runtime);
    }
    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS));
    let runtime =
        Builder::new_multi_thread().worker_threads(threads).thread_name("vtx-io").enable_all().build()?;
    Ok(slot.insert((std::process::id(), Box::leak(Box::new(runtime)))).1)
}

pub(crate) fn wait<T: Send + 'static>(future: impl Future<Output = T> + Send + 'static) -> io::Result<T> {
    let (sender, receiver) = mpsc::sync_channel(1);
    runtime()?.spawn(async move { sender.send(future.await).is_ok() });
    // A store panics on a credential that cannot be a header, such as one with a line break.
    receiver
        .recv()
        .map_err(|_| io::Error::other("the request could not be made; check the credentials' form"))
}
