//! How much an array keeps alive and must decompress, and the operations that lower either.
//!
//! ```
//! use vortex_array::Array;
//! let slice = Array::from_slice(&vec![7u64; 1_000_000]).slice(0..1000)?;
//! assert_eq!(slice.storage_efficiency()?, 1000.0);
//! assert_eq!(slice.compact(3.0)?.storage_efficiency()?, 1.0);
//! # Ok::<(), vortex_array::Error>(())
//! ```
//!
//! Three optional methods of [`crate::Encoding`] serve this module: `work` with a [`Tally`], `keeps` with a
//! [`Kept`], and `rebuild` with a [`Parts`].

mod kept;
mod reach;
mod reshape;
mod tally;

pub use kept::Kept;
pub use reach::Reach;
pub use reshape::Parts;
pub use tally::{Content, Tally};

use crate::{Array, Result};

/// The three sizes, in bytes, that the two figures come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Footprint {
    /// What the array keeps alive, each allocation counted once.
    pub retained: u64,
    /// What the leaves of its tree must produce for every row to be read.
    pub decoded: u64,
    /// Its rows in canonical form.
    pub canonical: u64,
}

impl Footprint {
    /// Retained over canonical bytes. Lower is better, and a canonical array has 1.
    pub fn storage_efficiency(self) -> f64 {
        figure(self.retained, self.canonical)
    }

    /// Decoded over canonical bytes. Lower is better, and a canonical array has 1.
    pub fn compute_efficiency(self) -> f64 {
        figure(self.decoded, self.canonical)
    }
}

fn figure(bytes: u64, canonical: u64) -> f64 {
    if canonical == 0 { bytes.max(1) as f64 } else { bytes as f64 / canonical as f64 }
}

impl Array {
    /// Measures the tree. It may read a few offsets, codes and run ends, and decodes no values.
    pub fn footprint(&self) -> Result<Footprint> {
        let (decoded, canonical) = Tally::measure(self)?;
        Ok(Footprint { retained: Kept::now(self), decoded, canonical })
    }

    /// The bytes that the array keeps alive, over those of its rows in canonical form.
    pub fn storage_efficiency(&self) -> Result<f64> {
        self.footprint().map(Footprint::storage_efficiency)
    }

    /// The bytes that must be decompressed to read every row, over those of the rows in canonical form.
    pub fn compute_efficiency(&self) -> Result<f64> {
        self.footprint().map(Footprint::compute_efficiency)
    }

    /// The encoding tree, one node a line, each with the figures that it would have as an array of its own.
    pub fn tree(&self) -> String {
        let mut text = String::new();
        self.add_lines(0, &mut text);
        text
    }

    fn add_lines(&self, depth: usize, text: &mut String) {
        let figures = self.footprint().map_or_else(
            |error| format!("no figures: {error}"),
            |sizes| {
                let [storage, compute] = [sizes.storage_efficiency(), sizes.compute_efficiency()];
                format!("storage={storage:.3} compute={compute:.3}")
            },
        );
        // A field's name must not start a line of its own or steer a terminal.
        for letter in format!("{:indent$}{self:?} {figures}", "", indent = 2 * depth).chars() {
            match letter.is_control() {
                true => text.extend(letter.escape_debug()),
                false => text.push(letter),
            }
        }
        text.push('\n');
        self.children().iter().for_each(|child| child.add_lines(depth + 1, text));
    }
}
