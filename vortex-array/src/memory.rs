//! Recycled memory. Page faults would otherwise be most of a scan, so large blocks sit on huge pages and
//! return to a bounded pool, and small ones return to a bounded cache of their thread.
#![allow(unsafe_code)]

use std::alloc::{Layout, alloc_zeroed, dealloc, handle_alloc_error};
use std::cell::RefCell;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};

/// The most that the process keeps for reuse once it is released.
pub const POOL_BYTES: usize = 1 << 30;
/// The most that one thread keeps in small blocks.
const THREAD_CACHE_BYTES: usize = 2 << 20;
/// Blocks from this size on are whole pages, whatever the page size.
const LARGE: usize = 64 << 10;
/// A block of this size that its thread has no room for is worth the pool's lock, since a new one must be cleared.
const LEAST_POOLED: usize = 8 << 10;
const ALIGNMENT: usize = 64;

/// Initialized bytes of arbitrary content, aligned to 64.
pub(crate) struct Block {
    start: NonNull<u8>,
    size: usize,
}

// SAFETY: a block owns its bytes, as a `Box<[u8]>` does.
unsafe impl Send for Block {}
// SAFETY: as above.
unsafe impl Sync for Block {}

/// Free blocks by size class; there are eight classes to each power of two.
struct FreeLists {
    classes: Vec<Vec<Block>>,
    bytes: usize,
}

static POOL: Mutex<FreeLists> = Mutex::new(FreeLists::new());
thread_local!(static CACHE: RefCell<FreeLists> = const { RefCell::new(FreeLists::new()) });

fn class_of(size: usize) -> usize {
    let power = size.ilog2() as usize;
    power * 8 + (size >> (power - 3)) % 8
}

impl FreeLists {
    const fn new() -> Self {
        Self { classes: Vec::new(), bytes: 0 }
    }

    #[inline]
    fn take(&mut self, size: usize) -> Option<Block> {
        let block = self.classes.iter_mut().skip(class_of(size)).take(2).find_map(Vec::pop)?;
        self.bytes -= block.size;
        Some(block)
    }

    #[inline]
    fn keep(&mut self, block: &mut Block, limit: usize) {
        if self.bytes + block.size <= limit {
            let class = class_of(block.size);
            if self.classes.len() <= class {
                self.classes.resize_with(class + 1, Vec::new);
            }
            self.bytes += block.size;
            self.classes[class].push(std::mem::replace(block, Block::EMPTY));
        }
    }
}

impl Drop for FreeLists {
    fn drop(&mut self) {
        self.classes.iter_mut().flatten().for_each(Block::free);
    }
}

/// Gives the pooled memory back to the operating system.
pub fn release_pool() {
    if let Ok(mut pool) = POOL.lock() {
        *pool = FreeLists::new();
    }
}

/// Never waits for long: after a `fork`, the lock's holder may not exist.
fn with_pool<R>(work: impl FnOnce(&mut FreeLists) -> R) -> Option<R> {
    let mut pool = (0..1000).find_map(|_| POOL.try_lock().inspect_err(|_| std::hint::spin_loop()).ok())?;
    Some(work(&mut pool))
}

impl Block {
    pub(crate) const EMPTY: Self =
        Self { start: NonNull::without_provenance(std::num::NonZero::new(ALIGNMENT).unwrap()), size: 0 };

    /// At least `size` bytes, or `None` if the system has no more.
    #[inline]
    pub(crate) fn try_new(size: usize) -> Option<Self> {
        Self::for_use(size, true)
    }

    /// `is_dense` says that most of the bytes will be touched.
    #[inline]
    fn for_use(size: usize, is_dense: bool) -> Option<Self> {
        if size == 0 {
            return Some(Self::EMPTY);
        }
        let size = size.checked_next_multiple_of((1usize << size.ilog2() >> 3).max(ALIGNMENT))?;
        if size < LARGE {
            let cached = CACHE.try_with(|cache| cache.borrow_mut().take(size)).ok().flatten();
            let pooled = || (size >= LEAST_POOLED).then(|| with_pool(|pool| pool.take(size))?)?;
            return cached.or_else(pooled).or_else(|| Self::from_heap(size));
        }
        let size = pages::round_up(size)?;
        with_pool(|pool| pool.take(size)).flatten().or_else(|| pages::allocate(size, is_dense))
    }

    #[inline]
    pub(crate) fn new(size: usize) -> Self {
        Self::try_new(size)
            .unwrap_or_else(|| handle_alloc_error(Layout::array::<u8>(size).unwrap_or(Layout::new::<u8>())))
    }

    fn from_heap(size: usize) -> Option<Self> {
        // SAFETY: the size is not zero.
        let start = unsafe { alloc_zeroed(Layout::from_size_align(size, ALIGNMENT).ok()?) };
        Some(Self { start: NonNull::new(start)?, size })
    }

    fn free(&mut self) {
        if self.size >= LARGE && cfg!(target_os = "linux") {
            #[cfg(target_os = "linux")]
            // SAFETY: the block is whole pages of an anonymous mapping, and owns them.
            unsafe {
                libc::munmap(self.start.as_ptr().cast(), self.size)
            };
        } else if self.size > 0 {
            // SAFETY: `from_heap` made the block with this layout.
            unsafe { dealloc(self.start.as_ptr(), Layout::from_size_align_unchecked(self.size, ALIGNMENT)) };
        }
        self.size = 0;
    }

    #[inline]
    pub(crate) fn size(&self) -> usize {
        self.size
    }

    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        // SAFETY: the block owns `size` initialized bytes.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.size) }
    }

    #[inline]
    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `bytes`, and the borrow is exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.size) }
    }

    /// Shares the first `len` bytes with Arrow; the block is recycled when Arrow lets go.
    pub(crate) fn into_arrow(self, len: usize) -> arrow_buffer::Buffer {
        assert!(len <= self.size);
        // SAFETY: the block owns the bytes, and nothing can write to it once it is in the `Arc`.
        unsafe { arrow_buffer::Buffer::from_custom_allocation(self.start, len, Arc::new(self)) }
    }
}

impl Drop for Block {
    #[inline]
    fn drop(&mut self) {
        if (1..LARGE).contains(&self.size) {
            let _ = CACHE.try_with(|cache| cache.borrow_mut().keep(self, THREAD_CACHE_BYTES));
        }
        if self.size >= LEAST_POOLED {
            with_pool(|pool| pool.keep(self, POOL_BYTES));
        }
        self.free();
    }
}

/// Bytes that are filled page by page, on first use, and never change afterwards.
pub struct PagedBytes {
    block: Block,
    len: usize,
    page_shift: u32,
    filled: Box<[std::sync::atomic::AtomicBool]>,
    filling: Mutex<()>,
}

impl PagedBytes {
    /// Reserves `len` bytes in pages of `1 << page_shift`. `is_dense` says that most of them will be filled.
    pub fn new(len: usize, page_shift: u32, is_dense: bool) -> crate::Result<Self> {
        let block = Block::for_use(len, is_dense)
            .ok_or_else(|| crate::err!(TooLarge, "no memory for {len} bytes"))?;
        let filled = (0..len.div_ceil(1 << page_shift)).map(|_| false.into()).collect();
        Ok(Self { block, len, page_shift, filled, filling: Mutex::new(()) })
    }

    /// The bytes of `range`. First calls `fill(position, bytes)` for each run of its pages that is still missing,
    /// and if there is any, for those up to position `ahead` too.
    #[inline]
    pub fn read(
        &self,
        range: std::ops::Range<usize>,
        ahead: usize,
        mut fill: impl FnMut(usize, &mut [u8]) -> crate::Result<()>,
    ) -> crate::Result<&[u8]> {
        use std::sync::atomic::Ordering::{Acquire, Release};
        crate::ensure!(
            range.start <= range.end && range.end <= self.len,
            Corrupt,
            "bytes {range:?} of {}",
            self.len
        );
        let (mut page, end) = (range.start >> self.page_shift, range.end.div_ceil(1 << self.page_shift));
        if !range.is_empty() && !self.filled[page..end].iter().all(|filled| filled.load(Acquire)) {
            let _only_filler = self.filling.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
            let end = end.max(ahead.min(self.len).div_ceil(1 << self.page_shift));
            while page < end {
                let missing =
                    self.filled[page..end].iter().take_while(|filled| !filled.load(Acquire)).count();
                if missing > 0 {
                    let start = page << self.page_shift;
                    let len = (missing << self.page_shift).min(self.len - start);
                    // SAFETY: in bounds; no reference to a missing page exists, and the lock keeps other fillers out.
                    fill(start, unsafe {
                        std::slice::from_raw_parts_mut(self.block.start.as_ptr().add(start), len)
                    })?;
                    self.filled[page..page + missing].iter().for_each(|filled| filled.store(true, Release));
                }
                page += missing.max(1);
            }
        }
        // SAFETY: in bounds, and filled pages are never written again.
        Ok(unsafe { std::slice::from_raw_parts(self.block.start.as_ptr().add(range.start), range.len()) })
    }
}

/// Shares a source's bytes with Arrow without copying them.
pub(crate) fn share(
    source: &Arc<dyn crate::ByteSource>,
    range: std::ops::Range<usize>,
) -> crate::Result<arrow_buffer::Buffer> {
    let bytes = source.read(range)?;
    let owner = Arc::new(std::panic::AssertUnwindSafe(source.clone()));
    // SAFETY: the bytes are borrowed from the source, which `owner` keeps alive and never borrows mutably.
    Ok(unsafe {
        arrow_buffer::Buffer::from_custom_allocation(NonNull::from(bytes).cast(), bytes.len(), owner)
    })
}

#[cfg(target_os = "linux")]
mod pages {
    use std::cell::Cell;
    use std::sync::atomic::AtomicUsize;
    use std::sync::atomic::Ordering::Relaxed;

    use super::{Block, NonNull};

    const HUGE_PAGE: usize = 2 << 20;
    /// This many bytes of blocks come before any huge page.
    const SMALL_PAGES_FIRST: usize = 2 << 20;

    // The address and length of the unused end of this thread's last mapping.
    thread_local!(static SPARE: Spare = const { Spare(Cell::new((0, 0))) });

    struct Spare(Cell<(usize, usize)>);

    impl Drop for Spare {
        fn drop(&mut self) {
            unmap(self.0.get());
        }
    }

    fn unmap((address, len): (usize, usize)) {
        if len > 0 {
            // SAFETY: callers pass parts of our own mappings that no block owns.
            unsafe { libc::munmap(address as *mut libc::c_void, len) };
        }
    }

    pub(super) fn round_up(size: usize) -> Option<usize> {
        // SAFETY: `sysconf` has no preconditions.
        size.checked_next_multiple_of(unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize)
    }

    fn map(len: usize) -> Option<usize> {
        let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new anonymous mapping overlaps nothing.
        let mapped = unsafe { libc::mmap(std::ptr::null_mut(), len, access, flags, -1, 0) };
        (mapped != libc::MAP_FAILED).then_some(mapped as usize)
    }

    /// The first touch of a huge page clears all of it, which does not pay for a block that stays mostly untouched,
    /// nor for a process that needs little.
    pub(super) fn allocate(size: usize, is_dense: bool) -> Option<Block> {
        static DENSE_BYTES: AtomicUsize = AtomicUsize::new(0);
        if is_dense && DENSE_BYTES.fetch_add(size, Relaxed).saturating_add(size) > SMALL_PAGES_FIRST {
            return on_huge_pages(size);
        }
        Some(Block { start: NonNull::new(map(size)? as *mut u8)?, size })
    }

    /// Cuts blocks from mappings that are aligned to huge pages.
    fn on_huge_pages(size: usize) -> Option<Block> {
        let (mut address, mut len) = SPARE.try_with(|spare| spare.0.take()).unwrap_or_default();
        if len < size {
            unmap((address, len));
            len = size.checked_next_multiple_of(HUGE_PAGE)?.max(8 * HUGE_PAGE);
            let mapped = map(len.checked_add(HUGE_PAGE)?)?;
            address = mapped.next_multiple_of(HUGE_PAGE);
            unmap((mapped, address - mapped));
            unmap((address + len, HUGE_PAGE - (address - mapped)));
            // SAFETY: advice on our own mapping changes no contents.
            unsafe { libc::madvise(address as *mut libc::c_void, len, libc::MADV_HUGEPAGE) };
        }
        let rest = (address + size, len - size);
        if SPARE.try_with(|spare| spare.0.set(rest)).is_err() {
            unmap(rest);
        }
        Some(Block { start: NonNull::new(address as *mut u8)?, size })
    }
}

#[cfg(not(target_os = "linux"))]
mod pages {
    pub(super) fn round_up(size: usize) -> Option<usize> {
        Some(size)
    }

    pub(super) fn allocate(size: usize, _: bool) -> Option<super::Block> {
        super::Block::from_heap(size)
    }
}
