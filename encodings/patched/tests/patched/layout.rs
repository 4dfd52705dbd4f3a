use vortex_array::{Array, Result};
use vortex_patched::Patched;

/// Valid parts, which each test breaks in one way.
struct Parts {
    indices: Array,
    values: Array,
    chunk_offsets: Array,
    offset: usize,
}

impl Default for Parts {
    fn default() -> Self {
        Self {
            indices: Array::from_slice(&[5u16, 900, 2]),
            values: Array::from_slice(&[10u8, 20, 30]),
            chunk_offsets: Array::from_slice(&[0u32, 2, 3]),
            offset: 0,
        }
    }
}

impl Parts {
    fn build(self) -> Result<Array> {
        Patched::try_new(
            Array::from_slice(&[0u8; 2000]),
            self.indices,
            self.values,
            self.chunk_offsets,
            self.offset,
        )
    }
}

macro_rules! refused {
    ($($name:ident: $($field:ident = $value:expr),+ => $message:literal;)*) => {$(
        #[test]
        fn $name() {
            let error = Parts { $($field: $value,)+ ..Parts::default() }.build().unwrap_err().to_string();
            assert!(error.contains($message), "{error}");
        }
    )*};
}

refused! {
    indices_of_another_type: indices = Array::from_slice(&[5u32, 900, 2]) => "patch indices are u32, not u16";
    nullable_indices: indices = Parts::default().indices.nullable() => "patch indices are u16?, not u16";
    offsets_of_another_type: chunk_offsets = Array::from_slice(&[0u8, 2, 3]) => "chunk offsets are u8, not u32";
    nullable_offsets: chunk_offsets = Parts::default().chunk_offsets.nullable() => "chunk offsets are u32?, not u32";
    values_of_another_type: values = Array::from_slice(&[1i8, 2, 3]) => "patch values are i8, not u8";
    too_few_values: values = Array::from_slice(&[1u8]) => "3 patch indices but 1 patch values";
    offset_past_the_chunk: offset = 1024 => "offset 1024 is not below 1024";
    no_terminator: chunk_offsets = Array::from_slice(&[0u32, 2]) => "2 chunk offsets where 3 belong";
    offset_that_adds_a_chunk: offset = 49 => "3 chunk offsets where 4 belong";
    decreasing_offsets: chunk_offsets = Array::from_slice(&[0u32, 3, 2]) => "chunk offsets decrease";
    offsets_past_the_patches: chunk_offsets = Array::from_slice(&[0u32, 2, 4]) => "chunk offset 4 is past the 3 patches";
    index_past_the_chunk: indices = Array::from_slice(&[5u16, 1024, 2]) => "patch index 1024 is not below 1024";
    decreasing_indices: indices = Array::from_slice(&[900u16, 5, 2]) => "do not increase strictly";
    repeated_index: indices = Array::from_slice(&[5u16, 5, 6]) => "do not increase strictly";
    crowded_chunk: indices = Array::from_slice(&[0u16; 1025]), values = Array::from_slice(&[0u8; 1025]),
        chunk_offsets = Array::from_slice(&[0u32, 1025, 1025]) => "a chunk has more than 1024 patches";
}

#[test]
fn a_slice_shares_the_patches_and_skips_the_dead_ones() -> Result<()> {
    let array = Parts::default().build()?;
    let slice = array.slice(6..1000)?;
    assert!(
        [Patched::INDICES, Patched::VALUES].iter().all(|&slot| slice.child(slot).ptr_eq(array.child(slot)))
    );
    assert_eq!(slice.child(Patched::INNER).len(), 994);
    assert_eq!(*slice.child(Patched::CHUNK_OFFSETS).values::<u32>()?, [0, 2]);
    let patched = slice.downcast::<Patched>().unwrap();
    assert_eq!(patched.offset(), 6);
    assert_eq!(patched.view()?.iter(0..994).collect::<Vec<_>>(), [(894, 1)]);
    Ok(())
}

#[test]
fn rows_of_any_unsigned_width_are_accepted_and_checked() -> Result<()> {
    let build = |rows| Patched::from_rows(Array::from_slice(&[0u8; 200]), rows, Array::from_slice(&[1u8, 2]));
    let rows = Array::from_slice(&[1u8, 199]);
    for ptype in &vortex_array::PType::ALL[..4] {
        assert_eq!(*build(rows.cast_ints(*ptype)?)?.take(&[199, 0, 1])?.values::<u8>()?, [2, 0, 1]);
    }
    let error = |rows| build(rows).unwrap_err().to_string();
    assert!(error(Array::from_slice(&[1i8, 2])).contains("not unsigned"));
    assert!(error(Array::from_slice(&[2u8, 2])).contains("do not increase"));
    assert!(error(Array::from_slice(&[2u64, 200])).contains("out of bounds"));
    Ok(())
}
