//! The storage figure against the memory that dropping an array frees, and the bounds, in every encoding.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicIsize, Ordering};

use fastrand::Rng;
use vtx::array::conformance::assert_same;
use vtx::array::{Nested, Physical};
use vtx::{Array, Result};

use crate::catalog::CATALOG;
use crate::{chain, is_honest};

/// Few enough that every buffer comes from the allocator, and none straight from the operating system.
const ROWS: usize = 3000;

static FREED: AtomicIsize = AtomicIsize::new(0);
thread_local!(static IS_COUNTED: Cell<bool> = const { Cell::new(false) });

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count(bytes: isize) {
    if IS_COUNTED.get() {
        FREED.fetch_add(bytes, Ordering::Relaxed);
    }
}

// SAFETY: every call is passed on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(-(layout.size() as isize));
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        count(layout.size() as isize);
        unsafe { System.dealloc(start, layout) }
    }
}

/// Drops the array on a thread of its own, whose end also frees the blocks that it would recycle.
fn bytes_freed(array: Array) -> usize {
    let dropping = std::thread::spawn(move || {
        IS_COUNTED.set(true);
        drop(array);
    });
    dropping.join().unwrap();
    FREED.swap(0, Ordering::Relaxed) as usize
}

#[test]
fn the_storage_figure_is_honest() -> Result<()> {
    let (mut random, mut lies) = (Rng::with_seed(1), Vec::new());
    for (name, make) in CATALOG {
        for round in 0..8 {
            let mut array = chain(&make(ROWS)?, &mut random);
            if round % 4 == 3 {
                array = vtx::from_ipc(&vtx::to_ipc(&array)?[..])?;
            } else if round % 4 == 2 {
                array = array.compact(0.0)?;
            }
            // Decoded pages belong to a thread's bounded cache, and are not part of the figure.
            if round >= 4 && !name.starts_with("zstd") && *name != "pco" {
                array.canonical()?;
            }
            let (estimate, tree) = (array.footprint()?.retained, array.tree());
            // Nor are the nodes themselves.
            let counted = bytes_freed(array).saturating_sub(200 * tree.lines().count());
            if !is_honest(estimate, counted) {
                lies.push(format!("{name}: {estimate} bytes claimed, {counted} freed:\n{tree}"));
            }
        }
    }
    assert!(lies.is_empty(), "{}", lies.join("\n"));
    Ok(())
}

fn canonical_bytes(array: &Array) -> Result<usize> {
    let (len, bitmap) = (array.len(), array.len().div_ceil(8));
    let values = match array.dtype().physical() {
        Physical::Fixed(width) => len * width,
        Physical::Bits => bitmap,
        Physical::Bytes => 4 * len + array.strings()?.span().len(),
        Physical::Nested => {
            let Nested { children, offsets } = array.nested()?;
            offsets.map_or(0, |_| 4 * len) + children.iter().map(canonical_bytes).sum::<Result<usize>>()?
        }
    };
    Ok(values + array.validity(array.all())?.map_or(0, |_| bitmap))
}

#[test]
fn the_canonical_size_is_honest() -> Result<()> {
    let (mut random, mut lies) = (Rng::with_seed(2), Vec::new());
    for (name, make) in CATALOG {
        let whole = make(20_000)?;
        for _ in 0..8 {
            let array = chain(&whole, &mut random);
            let estimate = array.footprint()?.canonical;
            let counted = canonical_bytes(&array)?;
            if !is_honest(estimate, counted) {
                lies.push(format!("{name}: {estimate} bytes claimed, {counted} decoded:\n{}", array.tree()));
            }
        }
    }
    assert!(lies.is_empty(), "{}", lies.join("\n"));
    Ok(())
}

#[test]
fn bounds_hold_even_after_a_read_and_values_never_change() -> Result<()> {
    let mut random = Rng::with_seed(3);
    for (_, make) in CATALOG {
        let whole = make(20_000)?;
        for bound in [1.0, 1.0, 1.0, 1.5, 3.0, 3.0, 20.0] {
            let array = chain(&whole, &mut random);
            array.canonical()?;
            let (compacted, executed) = (vtx::compact(&array, bound)?, array.execute_until(bound)?);
            for reshaped in [&compacted, &executed, &vtx::from_ipc(&vtx::to_ipc(&array)?[..])?] {
                assert_eq!(reshaped.dtype(), array.dtype());
                assert_same(reshaped, &array);
            }
            assert!(compacted.storage_efficiency()? <= bound, "{bound}:\n{}", compacted.tree());
            assert!(executed.compute_efficiency()? <= bound, "{bound}:\n{}", executed.tree());
        }
    }
    Ok(())
}
