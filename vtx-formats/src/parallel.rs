//! Work that runs ahead of its consumer, by a bounded amount.
//!
//! These are threads of their own rather than rayon's, since the consumer may itself be a rayon worker, and
//! would then wait for work that only it could run.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::sync_channel;
use std::sync::{Arc, Mutex};
use std::thread;

use crate::{Error, Result};

/// Runs `work`. A panic, which other crates' decoders raise on some damaged files, becomes an error.
pub(crate) fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        Err(Error::Invalid(format!("the data is damaged or unsupported ({})", message.unwrap_or("a panic"))))
    })
}

/// Maps `items` on `threads` threads, in order, and stops after the first error.
pub(crate) fn map<T, U: Send + 'static>(
    threads: usize,
    items: impl Iterator<Item = Result<T>> + Send + 'static,
    work: impl Fn(T) -> Result<U> + Send + Sync + 'static,
) -> impl Iterator<Item = Result<U>> + Send + 'static {
    let (queue, slots) = sync_channel(threads);
    let shared = Arc::new((Mutex::new((items.fuse(), queue)), work));
    for _ in 0..threads {
        let shared = shared.clone();
        thread::spawn(move || {
            let (source, work) = &*shared;
            // Taking an item and queueing its slot under one lock keeps the order.
            let take = || {
                let (items, queue) = &mut *source.lock().ok()?;
                let item = guarded(|| items.next().transpose()).transpose()?;
                let (fill, slot) = sync_channel(1);
                queue.send(slot).ok().map(|()| (item, fill))
            };
            while let Some((item, fill)) = take() {
                if fill.send(guarded(|| work(item?))).is_err() {
                    break;
                }
            }
        });
    }
    let results = slots.into_iter().map(|slot| slot.recv().map_err(Error::invalid)?);
    results.scan(false, |failed, result| (!std::mem::replace(failed, result.is_err())).then_some(result))
}

/// Opens each of `sources` in turn and chains their items.
pub(crate) fn chain<S, T, I: Iterator<Item = Result<T>>>(
    sources: impl IntoIterator<Item = S>,
    open: impl Fn(S) -> Result<I>,
) -> impl Iterator<Item = Result<T>> {
    sources.into_iter().flat_map(move |source| {
        let (items, error) = match open(source) {
            Ok(items) => (Some(items), None),
            Err(error) => (None, Some(Err(error))),
        };
        items.into_iter().flatten().chain(error)
    })
}
