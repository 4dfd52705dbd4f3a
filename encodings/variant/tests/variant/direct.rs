//! An encoding may answer a path itself.

use std::any::Any;

use vortex_array::{Array, DType, Encoding, Kind, Out, PType, Result, Rows, Values, bail};
use vortex_variant::{VariantGet, get};

/// Row `n` is `{"id": n}`, and cannot be decoded.
#[derive(Debug)]
struct Ids;

impl Encoding for Ids {
    fn name(&self) -> &'static str {
        "ids"
    }

    fn decode(&self, _: &Array, _: Rows, _: Out) -> Result<()> {
        bail!(Unsupported, "it was decoded")
    }

    fn compute(&self, _: &Array, function: &dyn Any, rows: Rows) -> Result<Option<Array>> {
        let asked = function.downcast_ref::<VariantGet>().filter(|get| get.dtype.ptype() == Some(PType::I64));
        let ids = || Array::from(rows.iter().map(|row| row as i64).collect::<Values<_>>()).nullable();
        Ok(asked.is_some_and(|get| get.path.to_string() == "$.id").then(ids))
    }
}

#[test]
fn an_encoding_answers_the_paths_that_it_knows_and_is_decoded_for_others() {
    let variants =
        Array::new(Ids, DType::new(Kind::Variant, false), 100, vec![], vec![]).take(&[70, 3]).unwrap();
    let read = |path: &str| get(&variants, &path.parse()?, Some(&PType::I64.into()))?.values::<i64>();
    assert_eq!(*read("$.id").unwrap(), [70, 3]);
    assert!(read("$.other").unwrap_err().to_string().contains("it was decoded"));
}
