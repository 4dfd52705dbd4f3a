//! The tests of Variant arrays, by the promise that they keep.

mod arrow;
mod casts;
mod corpus;
mod damage;
mod direct;
mod expressions;
mod json;
mod paths;
mod property;
mod shredding;

use vortex_array::{Array, DType, Field, PType, Registry, Scalar};

fn registry() -> Registry {
    let mut registry = Registry::default();
    vortex_variant::register(&mut registry);
    registry
}

/// Variants from JSON, where the text `NULL` is a null row.
fn variants(rows: &[impl AsRef<str>]) -> Array {
    let texts = Array::from_strings(&DType::UTF8, rows.iter().map(AsRef::as_ref).collect()).unwrap();
    let texts = texts.with_validity(Some(rows.iter().map(|row| row.as_ref() != "NULL").collect())).unwrap();
    vortex_variant::from_json(&texts).unwrap()
}

fn scalars(array: &Array) -> Vec<Scalar> {
    let plain = array.canonical().unwrap();
    (0..plain.len()).map(|row| plain.scalar_at(row).unwrap()).collect()
}

/// Each string, or `NULL`.
fn texts(array: &Array) -> Vec<String> {
    let text = |scalar| {
        if let Scalar::Bytes(text) = scalar { String::from_utf8(text).unwrap() } else { "NULL".into() }
    };
    scalars(array).into_iter().map(text).collect()
}

fn json(variants: &Array) -> Vec<String> {
    texts(&vortex_variant::to_json(variants).unwrap())
}

fn get(variants: &Array, path: &str, dtype: Option<&DType>) -> Array {
    vortex_variant::get(variants, &path.parse().unwrap(), dtype).unwrap()
}

fn int64() -> DType {
    PType::I64.into()
}

fn object<const N: usize>(fields: [(&str, DType); N]) -> DType {
    DType::structure(fields.map(|(name, dtype)| Field::new(name, dtype)))
}

/// The array as it comes back from its wire form.
fn through_wire(array: &Array) -> Array {
    let registry = registry();
    let (ids, bytes) =
        vortex_array::conformance::serialize(array, &registry.all_editions().unwrap()).unwrap();
    let reader = vortex_array::wire::ArrayReader::new(&registry, ids.ids());
    reader.read(&vortex_array::Buffer::copy_of(&bytes), array.dtype(), array.len()).unwrap()
}
