//! The bytes that a tree keeps alive.

use std::sync::OnceLock;

use foldhash::HashMap;

use crate::{Array, Buffer};

/// The allocations found so far, by address. [`crate::Encoding::keeps`] adds those that a node holds besides
/// its buffers.
#[derive(Default)]
pub struct Kept {
    sizes: HashMap<usize, usize>,
    /// Whether tables count before a read has built them.
    foresees: bool,
}

impl Kept {
    pub(super) fn now(array: &Array) -> u64 {
        Self::default().total(array)
    }

    pub(super) fn once_read(array: &Array) -> u64 {
        Self { foresees: true, ..Self::default() }.total(array)
    }

    fn total(mut self, array: &Array) -> u64 {
        self.array(array);
        self.sizes.values().fold(0, |total, &size| total.saturating_add(size as u64))
    }

    fn add(&mut self, (address, size): (usize, usize)) {
        let known = self.sizes.entry(address).or_default();
        *known = size.max(*known);
    }

    /// Counts a whole tree.
    pub fn array(&mut self, array: &Array) {
        array.buffers().iter().for_each(|buffer| self.buffer(buffer));
        array.encoding().keeps(array, self);
    }

    /// Counts the whole allocation that a buffer is part of.
    pub fn buffer(&mut self, buffer: &Buffer) {
        self.add(buffer.allocation());
    }

    /// Counts `size` bytes that `owner` holds.
    pub fn bytes<T>(&mut self, owner: &T, size: usize) {
        self.add((std::ptr::from_ref(owner) as usize, size));
    }

    /// Counts a table of `size` bytes that is built on first use.
    pub fn table<T>(&mut self, cell: &OnceLock<T>, size: usize) {
        if self.foresees || cell.get().is_some() {
            self.bytes(cell, size);
        }
    }

    /// Counts the children, which is all that `keeps` does by default.
    pub fn children(&mut self, this: &Array) {
        this.children().iter().for_each(|child| self.array(child));
    }
}
