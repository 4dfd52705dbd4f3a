//! The jobs on `Patched`.

use std::hint::black_box;

use vortex_array::scheme::{Cascade, Input, Memory};
use vortex_array::{Array, Editions, Predicate, Registry};
use vortex_fastlanes::BitPacked;
use vortex_patched::Patched;

use crate::{Column, Contender, Result, WIDTH};

pub struct Ours {
    array: Array,
    below_threshold: Predicate,
}

impl Ours {
    pub fn new(column: &Column) -> Result<Self> {
        Ok(match column {
            Column::Integers { values, threshold } => {
                let rows: Vec<u32> =
                    (0..values.len() as u32).filter(|&row| values[row as usize] >> WIDTH != 0).collect();
                let outliers: Vec<u32> = rows.iter().map(|&row| values[row as usize]).collect();
                let packed = BitPacked::pack(&Array::from_slice(values), WIDTH, 0)?;
                let array =
                    Patched::from_rows(packed, Array::from_slice(&rows), Array::from_slice(&outliers))?;
                Self { array, below_threshold: Predicate::Int(0, i128::from(*threshold) - 1) }
            }
            Column::Floats { values, threshold } => {
                let below_threshold =
                    Predicate::Float { low: f64::NEG_INFINITY, high: threshold.next_down(), nan: false };
                Self { array: alp_over_bit_packing(values)?, below_threshold }
            }
        })
    }

    fn finish(array: &Array) -> Result<()> {
        black_box(array.decode_level()?);
        Ok(())
    }
}

impl Contender for Ours {
    fn decode(&mut self) -> Result<()> {
        Self::finish(&self.array)
    }

    fn count_below_threshold(&mut self) -> Result<usize> {
        Ok(self.array.test(&self.below_threshold, self.array.all())?.count_set_bits())
    }

    fn take(&mut self, rows: &[usize]) -> Result<()> {
        Self::finish(&self.array.take(rows)?)
    }

    fn point_read(&mut self, row: usize) -> Result<()> {
        black_box(self.array.scalar_at(row)?);
        Ok(())
    }

    fn slice(&mut self, start: usize) -> Result<()> {
        black_box(self.array.slice(start..self.array.len())?);
        Ok(())
    }
}

/// Stands in for the compressor, so that both sides use the same encodings: it bit-packs every integer child.
struct PackIntegers(Editions, Memory);

impl Cascade for PackIntegers {
    fn editions(&self) -> &Editions {
        &self.0
    }

    fn is_compact(&self) -> bool {
        false
    }

    fn compress(&mut self, _: usize, child: &Array, _: &[&str]) -> vortex_array::Result<Array> {
        if child.dtype().int_ptype().is_ok() { BitPacked::encode(child) } else { Ok(child.clone()) }
    }

    fn compress_with(&mut self, slot: usize, child: &Input, _: &str) -> vortex_array::Result<Array> {
        self.compress(slot, &child.array()?, &[])
    }

    fn estimate(&mut self, child: &Array, _: &[&str]) -> vortex_array::Result<usize> {
        Ok(self.compress(0, child, &[])?.nbytes())
    }

    fn memory(&mut self) -> &mut Memory {
        &mut self.1
    }
}

fn alp_over_bit_packing(values: &[f64]) -> Result<Array> {
    let mut registry = Registry::default();
    vortex_alp::register(&mut registry);
    let alp = registry.schemes().iter().find(|scheme| scheme.name() == "alp").ok_or("no ALP scheme")?;
    let cascade = &mut PackIntegers(registry.all_editions()?, None);
    Ok(alp.compress(&Input::new(&Array::from_slice(values))?, cascade)?.ok_or("ALP declined")?)
}
