//! Reading FlatBuffers lazily, at any alignment, with every access checked.
//!
//! Generated accessors would need a verification pass over each segment's tree before a point read, and
//! aligned bytes, which files do not promise.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytemuck::Pod;
pub use flatbuffers::{FlatBufferBuilder as Builder, TableFinishedWIPOffset, WIPOffset};

use crate::{Error, Result, ensure, err};

/// A finished table in a [`Builder`].
pub type Built = WIPOffset<TableFinishedWIPOffset>;

/// How deep tables may nest; the reference implementation has the same limit.
pub const MAX_DEPTH: u8 = 64;

/// The vtable offset of a zero-based slot, as a [`Builder`] wants it.
pub const fn slot(index: u16) -> u16 {
    4 + 2 * index
}

/// Builds a table whose slots `fill` pushes.
pub fn table<'a>(builder: &mut Builder<'a>, fill: impl FnOnce(&mut Builder<'a>)) -> Built {
    let start = builder.start_table();
    fill(builder);
    builder.end_table(start)
}

/// Builds a whole FlatBuffer around the root table that `build` returns.
pub fn finish(build: impl FnOnce(&mut Builder<'static>) -> Built) -> Vec<u8> {
    let mut builder = Builder::with_capacity(512);
    let root = build(&mut builder);
    builder.finish_minimal(root);
    builder.finished_data().to_vec()
}

/// An untrusted FlatBuffer.
pub struct Flat<'a> {
    bytes: &'a [u8],
    /// Tables can be shared, so that a small buffer unfolds without end; reading stops when this runs out.
    budget: Cell<usize>,
}

#[cold]
fn malformed() -> Error {
    err!(Corrupt, "an offset in the metadata points outside it")
}

impl<'a> Flat<'a> {
    /// Wraps the bytes; reads none.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, budget: Cell::new(8 * bytes.len() + 1024) }
    }

    /// Reads the table at a [`Table::place`] of the same bytes. All who do so draw on one `budget`.
    pub(super) fn resume<R>(
        bytes: &[u8],
        (at, depth): (usize, u8),
        budget: &AtomicUsize,
        read: impl FnOnce(Table) -> Result<R>,
    ) -> Result<R> {
        let before = budget.load(Relaxed);
        let flat = Flat { bytes, budget: before.into() };
        let result = flat.table_at(at, depth).and_then(read);
        budget.update(Relaxed, Relaxed, |left| left.saturating_sub(before - flat.budget.get()));
        result
    }

    /// How many more bytes may be read.
    pub(super) fn budget(&self) -> usize {
        self.budget.get()
    }

    /// The root table.
    pub fn root(&'a self) -> Result<Table<'a>> {
        self.table_at(self.follow(0)?, 1)
    }

    #[inline]
    fn slice(&self, at: usize, len: usize) -> Result<&'a [u8]> {
        self.bytes.get(at..at.wrapping_add(len)).ok_or_else(malformed)
    }

    #[inline]
    fn get<T: Pod>(&self, at: usize) -> Result<T> {
        self.slice(at, size_of::<T>()).map(bytemuck::pod_read_unaligned)
    }

    #[inline]
    fn follow(&self, at: usize) -> Result<usize> {
        Ok(at + self.get::<u32>(at)? as usize)
    }

    #[inline]
    fn spend(&self, bytes: usize) -> Result<()> {
        self.budget.set(
            self.budget
                .get()
                .checked_sub(bytes)
                .ok_or_else(|| err!(Corrupt, "the metadata repeats itself"))?,
        );
        Ok(())
    }

    fn table_at(&'a self, at: usize, depth: u8) -> Result<Table<'a>> {
        ensure!(depth <= MAX_DEPTH, TooLarge, "metadata nested more than {MAX_DEPTH} deep");
        self.spend(8)?;
        let vtable = at.wrapping_add_signed(-(self.get::<i32>(at)? as isize));
        Ok(Table { flat: self, at, vtable: self.slice(vtable, self.get::<u16>(vtable)?.into())?, depth })
    }
}

/// A table of a [`Flat`]. Slots count from zero; an absent vector is empty.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    flat: &'a Flat<'a>,
    at: usize,
    vtable: &'a [u8],
    depth: u8,
}

impl<'a> Table<'a> {
    /// Where the table is, and how deep.
    pub(super) fn place(&self) -> (usize, u8) {
        (self.at, self.depth)
    }

    #[inline]
    fn position(&self, index: u16) -> Option<usize> {
        let offset = u16::from_le_bytes(*self.vtable.get(usize::from(slot(index))..)?.first_chunk()?);
        (offset != 0).then(|| self.at + usize::from(offset))
    }

    /// A number, if it is present.
    #[inline]
    pub fn find<T: Pod>(&self, index: u16) -> Result<Option<T>> {
        self.position(index).map(|at| self.flat.get(at)).transpose()
    }

    /// A number; zero if it is absent.
    #[inline]
    pub fn number<T: Pod>(&self, index: u16) -> Result<T> {
        Ok(self.find(index)?.unwrap_or(T::zeroed()))
    }

    /// A boolean; false if it is absent.
    pub fn flag(&self, index: u16) -> Result<bool> {
        Ok(self.number::<u8>(index)? != 0)
    }

    /// A table, if it is present.
    pub fn find_table(&self, index: u16) -> Result<Option<Self>> {
        self.position(index).map(|at| self.flat.table_at(self.flat.follow(at)?, self.depth + 1)).transpose()
    }

    /// A table that must be present.
    pub fn table(&self, index: u16) -> Result<Self> {
        self.find_table(index)?.ok_or_else(|| err!(Corrupt, "a required part of the metadata is missing"))
    }

    /// The position and the bytes of a vector.
    #[inline]
    fn span(&self, index: u16, width: usize) -> Result<(usize, &'a [u8])> {
        let Some(at) = self.position(index) else { return Ok((0, &[])) };
        let at = self.flat.follow(at)?;
        let bytes = self.flat.slice(at + 4, self.flat.get::<u32>(at)? as usize * width)?;
        self.flat.spend(bytes.len())?;
        Ok((at + 4, bytes))
    }

    /// A vector of numbers or structs of `WIDTH` bytes.
    pub fn vector<const WIDTH: usize>(&self, index: u16) -> Result<&'a [[u8; WIDTH]]> {
        Ok(self.span(index, WIDTH)?.1.as_chunks().0)
    }

    /// A vector of bytes.
    pub fn bytes(&self, index: u16) -> Result<&'a [u8]> {
        Ok(self.span(index, 1)?.1)
    }

    /// A string.
    pub fn string(&self, index: u16) -> Result<&'a str> {
        text(self.bytes(index)?)
    }

    /// A vector of tables or strings.
    pub fn items(&self, index: u16) -> Result<Items<'a>> {
        let (at, offsets) = self.span(index, 4)?;
        Ok(Items { flat: self.flat, at, len: offsets.len() / 4, depth: self.depth + 1 })
    }
}

pub(super) fn text(bytes: &[u8]) -> Result<&str> {
    std::str::from_utf8(bytes).map_err(|_| err!(Corrupt, "a name in the metadata is not UTF-8"))
}

/// A vector of tables or strings.
#[derive(Clone, Copy)]
pub struct Items<'a> {
    flat: &'a Flat<'a>,
    at: usize,
    len: usize,
    depth: u8,
}

impl<'a> Items<'a> {
    /// The number of items.
    pub fn count(&self) -> usize {
        self.len
    }

    /// One table.
    pub fn table(&self, index: usize) -> Result<Table<'a>> {
        ensure!(index < self.len, Corrupt, "child {index} is missing: there are {}", self.len);
        self.flat.table_at(self.flat.follow(self.at + 4 * index)?, self.depth)
    }

    /// The tables.
    pub fn tables(self) -> impl ExactSizeIterator<Item = Result<Table<'a>>> {
        (0..self.len).map(move |index| self.table(index))
    }

    /// The strings.
    pub fn strings(self) -> impl ExactSizeIterator<Item = Result<&'a str>> {
        (0..self.len).map(move |index| {
            let at = self.flat.follow(self.at + 4 * index)?;
            let bytes = self.flat.slice(at + 4, self.flat.get::<u32>(at)? as usize)?;
            self.flat.spend(bytes.len())?;
            text(bytes)
        })
    }
}
