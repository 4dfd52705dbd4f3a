//! Decoded pages that wait for their next block of rows.
//!
//! A page goes when its node does, when a first scan has passed it, or when the thread that decoded it has
//! decoded [`CACHE_BYTES`] since.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use vortex_array::Result;

use crate::Page;

/// The most that one thread keeps in decoded pages, besides the last that it decoded.
pub const CACHE_BYTES: usize = 64 << 20;
/// A page counts as at least this, which bounds the list of them.
const LEAST_PAGE_BYTES: usize = 16 << 10;

#[derive(Default)]
struct Slot {
    page: Option<Arc<Page>>,
    loads: usize,
}

type Slots = [Mutex<Slot>];

/// The pages that a thread decoded, oldest first, each as its node's slots, its index and its size.
#[derive(Default)]
struct Recent {
    pages: VecDeque<(Weak<Slots>, usize, usize)>,
    bytes: usize,
}

thread_local!(static RECENT: RefCell<Recent> = RefCell::default());

/// One node's decoded pages.
pub(crate) struct Cache(Arc<Slots>);

impl std::fmt::Debug for Cache {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Cache({} pages)", self.0.len())
    }
}

fn lock(slot: &Mutex<Slot>) -> MutexGuard<'_, Slot> {
    slot.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Cache {
    pub(crate) fn new(pages: usize) -> Self {
        Self((0..pages).map(|_| Mutex::default()).collect())
    }

    pub(crate) fn get(&self, index: usize, load: &dyn Fn(usize) -> Result<Page>) -> Result<Arc<Page>> {
        if let Some(page) = &lock(&self.0[index]).page {
            return Ok(page.clone());
        }
        // No lock is held meanwhile: loading may wait for a disk, and a forked child would wait for ever.
        let page = Arc::new(load(index)?);
        let size = LEAST_PAGE_BYTES.max(page.bytes.len() + 2 * size_of_val(&*page.starts));
        RECENT.with_borrow_mut(|recent| {
            while recent.bytes > CACHE_BYTES
                && let Some((slots, oldest, size)) = recent.pages.pop_front()
            {
                slots.upgrade().inspect(|slots| lock(&slots[oldest]).page = None);
                recent.bytes -= size;
            }
            recent.pages.push_back((Arc::downgrade(&self.0), index, size));
            recent.bytes += size;
        });
        let mut slot = lock(&self.0[index]);
        *slot = Slot { page: Some(page.clone()), loads: slot.loads + 1 };
        Ok(page)
    }

    /// Drops a page, unless it has shown that readers come back to it.
    pub(crate) fn release(&self, index: usize) {
        let mut slot = lock(&self.0[index]);
        if slot.loads < 2 {
            slot.page = None;
        }
    }
}
