//! Compressing what lies inside an array whose own shape stays: fields, elements, offsets and storage.

use vortex_array::arrays::{Dict, Dictionary, ListView, Relabel, VarBin};
use vortex_array::scheme::{Cascade, Estimate, Input, Scheme};
use vortex_array::{Array, Kind, Nested, Physical, Result};

/// Compresses an extension type as its storage.
pub(crate) struct StorageScheme;

impl Scheme for StorageScheme {
    fn name(&self) -> &'static str {
        "storage"
    }

    fn wire_ids(&self) -> &'static [&'static str] {
        &["vortex.ext"]
    }

    fn keeps_nulls(&self) -> bool {
        true
    }

    fn estimate(&self, input: &Input, cascade: &mut dyn Cascade) -> Result<Estimate> {
        if !matches!(input.dtype().kind(), Kind::Extension(_)) {
            return Ok(Estimate::Skip);
        }
        cascade.estimate(&input.array()?.storage()?, &[]).map(Estimate::Bytes)
    }

    fn compress(&self, input: &Input, cascade: &mut dyn Cascade) -> Result<Option<Array>> {
        Relabel::try_new(input.dtype(), cascade.compress(0, &input.array()?.storage()?, &[])?).map(Some)
    }
}

/// The array with its codes and values compressed, if it is a dictionary that must stay as it is.
pub(crate) fn keep_pinned(array: &Array, cascade: &mut dyn Cascade) -> Result<Option<Array>> {
    let Some((codes, dictionary)) = array.as_dictionary()?.filter(|found| found.1.is_pinned()) else {
        return Ok(None);
    };
    let codes = cascade.compress(0, &codes, &["dictionary"])?;
    let values = cascade.compress(1, &dictionary.values().decode_level()?, &["dictionary"])?;
    Dict::try_new(codes, Dictionary::pinned(values)).map(Some)
}

/// A plain array with its children compressed.
pub(crate) fn compress_children(plain: &Array, cascade: &mut dyn Cascade) -> Result<Array> {
    let dtype = plain.dtype();
    let mut compress_offsets =
        |slot, offsets: Array| cascade.compress(slot, &offsets.narrowed()?, &["dictionary"]);
    match dtype.physical() {
        Physical::Fixed(_) | Physical::Bits => Ok(plain.clone()),
        Physical::Bytes => {
            let strings = plain.strings()?;
            VarBin::try_new(
                dtype,
                strings.heap().clone().into(),
                compress_offsets(0, strings.offsets().clone().into())?,
            )
        }
        Physical::Nested => {
            let Nested { children, offsets } = plain.nested()?;
            let (offsets, sizes) = match (offsets, dtype.kind()) {
                (Some(offsets), Kind::Map(..)) => {
                    let (offsets, sizes) = ListView::offsets_and_sizes(&offsets);
                    (Some(compress_offsets(0, offsets)?), Some(compress_offsets(1, sizes)?))
                }
                (offsets, _) => {
                    (offsets.map(|offsets| compress_offsets(0, offsets.into())).transpose()?, None)
                }
            };
            let children = (2..).zip(&children).map(|(slot, child)| cascade.compress(slot, child, &[]));
            let mut children = children.collect::<Result<Vec<_>>>()?;
            match (offsets, sizes) {
                (Some(offsets), Some(sizes)) => {
                    Relabel::around(dtype, |list| ListView::try_new(list, children.remove(0), offsets, sizes))
                }
                (offsets, _) => Array::from_children(dtype, plain.len(), children, offsets),
            }
        }
    }
}
