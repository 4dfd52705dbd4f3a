//! The thread pool. It has one thread a core unless `RAYON_NUM_THREADS` says otherwise.

use std::sync::{Mutex, PoisonError, RwLock};

use rayon::ThreadPool;
use rayon::prelude::*;

use crate::Result;

type Slot = RwLock<Option<(u32, &'static ThreadPool)>>;

/// The threads of [`waiting_pool`].
const WAITING_THREADS: usize = 32;

/// This process's pool.
pub fn pool() -> Result<&'static ThreadPool> {
    static POOL: Slot = RwLock::new(None);
    pool_in(&POOL, 0)
}

/// A pool for work that mostly waits for the network, and so wants more threads than there are cores.
pub fn waiting_pool() -> Result<&'static ThreadPool> {
    static POOL: Slot = RwLock::new(None);
    pool_in(&POOL, WAITING_THREADS.max(pool()?.current_num_threads()))
}

/// A forked child has none of its parent's threads, so it gets a pool of its own.
fn pool_in(slot: &Slot, threads: usize) -> Result<&'static ThreadPool> {
    let process = std::process::id();
    if let Ok(Some((_, pool))) = slot.read().map(|pool| pool.filter(|pool| pool.0 == process)) {
        return Ok(pool);
    }
    let mut slot = slot.write().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, pool)) = slot.filter(|pool| pool.0 == process) {
        return Ok(pool);
    }
    let builder = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(8 << 20);
    let pool = builder.thread_name(|index| format!("vtx-{index}")).build().map_err(std::io::Error::other)?;
    let pool = &*Box::leak(Box::new(pool));
    *slot = Some((process, pool));
    Ok(pool)
}

/// The result of `work` for each item, in order. Inside [`pool`] each item is a task, and they start in order; outside they run in turn,
/// which is faster for jobs too small to repay waking threads.
pub fn map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> Result<R> + Sync + Send,
) -> Result<Vec<R>> {
    let items: Vec<_> = items.into_iter().collect();
    if items.len() < 2 || rayon::current_thread_index().is_none() {
        return items.into_iter().map(work).collect();
    }
    // Whichever task runs takes the next item, so that items start in order.
    let (count, queue) = (items.len(), Mutex::new(items.into_iter().enumerate()));
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    let tasks = (0..count).into_par_iter().with_max_len(1);
    let mut results: Vec<_> = tasks.filter_map(|_| next()).map(|(index, item)| (index, work(item))).collect();
    results.sort_unstable_by_key(|result| result.0);
    results.into_iter().map(|result| result.1).collect()
}

/// How many threads [`map`] would use from here.
pub fn threads() -> usize {
    rayon::current_thread_index().map_or(1, |_| rayon::current_num_threads())
}

/// Runs `job` inside [`pool`] if it is `large`.
pub fn run<R: Send>(large: bool, job: impl FnOnce() -> Result<R> + Send) -> Result<R> {
    if large { pool()?.install(job) } else { job() }
}
