//! For random JSON, paths, types and shredding schemas, after slices and filters, every form of array gives what
//! extraction from the original JSON does.

use std::collections::BTreeMap;
use std::fmt;

use fastrand::Rng;
use vortex_array::{BooleanBuffer, Kind};
use vortex_variant::{ParquetVariant, Path, Shredding, Step, Variant, check_rows, exists, shred, type_of};

use super::*;

const KEYS: [&str; 4] = ["a", "b", "a.b", "é"];

#[derive(Clone, Debug)]
enum Json {
    Null,
    Bool(bool),
    Int(i64),
    /// A number of halves, written as a double.
    Double(i64),
    /// A number of tenths, written with two places.
    Decimal(i64),
    Text(String),
    List(Vec<Json>),
    Object(BTreeMap<&'static str, Json>),
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let join = |parts: Vec<String>| parts.join(",");
        match self {
            Self::Null => write!(f, "null"),
            Self::Bool(value) => write!(f, "{value}"),
            Self::Int(value) => write!(f, "{value}"),
            Self::Double(halves) => write!(f, "{:?}", *halves as f64 / 2.0),
            Self::Decimal(tenths) => write!(f, "{:.2}", *tenths as f64 / 10.0),
            Self::Text(text) => write!(f, "{text:?}"),
            Self::List(items) => write!(f, "[{}]", join(items.iter().map(Self::to_string).collect())),
            Self::Object(fields) => write!(
                f,
                "{{{}}}",
                join(fields.iter().map(|(key, value)| format!("{key:?}:{value}")).collect())
            ),
        }
    }
}

fn leaf_types() -> [DType; 6] {
    [DType::BOOL, int64(), PType::I8.into(), PType::F64.into(), DType::decimal(4, 2).unwrap(), DType::UTF8]
}

fn random_schema(rng: &mut Rng, levels: usize) -> DType {
    match rng.usize(..if levels == 0 { 1 } else { 5 }) {
        0 => leaf_types()[rng.usize(..6)].clone(),
        1 => DType::list(random_schema(rng, levels - 1)),
        _ => {
            let (first, count) = (rng.usize(..4), rng.usize(1..4));
            DType::structure(
                (0..count).map(|n| Field::new(KEYS[(first + n) % 4], random_schema(rng, levels - 1))),
            )
        }
    }
}

impl Json {
    /// A value that follows `schema`, except that each part strays with the chance `noise`.
    fn random(rng: &mut Rng, schema: &DType, noise: f64) -> Self {
        if rng.f64() < noise {
            let other = random_schema(rng, 1);
            return if rng.u8(..3) == 0 { Self::Null } else { Self::random(rng, &other, noise / 2.0) };
        }
        match schema.kind() {
            Kind::Bool => Self::Bool(rng.bool()),
            Kind::Primitive(PType::F64) => Self::Double(rng.i64(-300..300)),
            Kind::Primitive(PType::I8) => Self::Int(rng.i64(-140..140)),
            Kind::Primitive(_) => Self::Int(rng.i64(..) >> rng.u8(8..64)),
            Kind::Decimal(..) => Self::Decimal(rng.i64(-1100..1100)),
            Kind::List(element) => {
                Self::List((0..rng.usize(..4)).map(|_| Self::random(rng, element, noise)).collect())
            }
            Kind::Struct(fields) => {
                let field = |key: &'static str| match fields.iter().find(|field| field.name == key) {
                    Some(field) => (rng.u8(..5) > 0).then(|| (key, Self::random(rng, &field.dtype, noise))),
                    None => (rng.f64() < noise).then(|| (key, Self::random(rng, &DType::BOOL, 1.0))),
                };
                Self::Object(KEYS.into_iter().filter_map(field).collect())
            }
            _ => Self::Text("xé".repeat(rng.usize(..30))),
        }
    }

    fn at(&self, steps: &[Step]) -> Option<&Self> {
        steps.iter().try_fold(self, |value, step| match (value, step) {
            (Self::Object(fields), Step::Key(key)) => fields.get(key.as_str()),
            (Self::List(items), Step::Index(index)) => items.get(*index),
            _ => None,
        })
    }

    fn cast(&self, dtype: &DType) -> Option<Scalar> {
        let hundredths = match *self {
            Self::Int(value) => Some(i128::from(value) * 100),
            Self::Double(halves) => Some(i128::from(halves) * 50),
            Self::Decimal(tenths) => Some(i128::from(tenths) * 10),
            _ => None,
        };
        match (dtype.kind(), self) {
            (Kind::Bool, Self::Bool(value)) => Some((*value).into()),
            (Kind::Utf8, Self::Text(text)) => Some(text.as_str().into()),
            (Kind::Primitive(PType::F64), _) => {
                hundredths.map(|_| Scalar::F64(self.to_string().parse().unwrap()))
            }
            (Kind::Primitive(ptype), _) => (hundredths.filter(|n| n % 100 == 0).map(|n| n / 100))
                .filter(|n| *ptype == PType::I64 || i8::try_from(*n).is_ok())
                .map(Scalar::Int),
            (Kind::Decimal(..), _) => hundredths
                .filter(|n| n.abs() < 10_000)
                .map(|n| Scalar::Decimal(vortex_array::i256::from_i128(n))),
            _ => None,
        }
    }

    fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "boolean",
            Self::Int(_) => "integer",
            Self::Double(_) => "double",
            Self::Decimal(_) => "decimal",
            Self::Text(_) => "string",
            Self::List(_) => "array",
            Self::Object(_) => "object",
        }
    }
}

/// A path that mostly follows `schema`, and the type that is mostly at its end.
fn random_query(rng: &mut Rng, mut schema: &DType) -> (Path, DType) {
    let mut steps = Vec::new();
    while rng.u8(..8) > 0 {
        match schema.kind() {
            _ if rng.u8(..8) == 0 => {
                steps.push(if rng.bool() { Step::Index(0) } else { Step::Key(KEYS[rng.usize(..4)].into()) })
            }
            Kind::Struct(fields) => {
                let field = &fields[rng.usize(..fields.len())];
                steps.push(Step::Key(field.name.clone()));
                schema = &field.dtype;
            }
            Kind::List(element) => {
                steps.push(Step::Index(rng.usize(..3)));
                schema = element;
            }
            _ => break,
        }
    }
    let is_leaf = schema.children().next().is_none();
    (Path(steps), if is_leaf && rng.bool() { schema.clone() } else { leaf_types()[rng.usize(..6)].clone() })
}

/// The `value` and the `typed_value` that Parquet has for a node of a shredded tree.
fn parquet_parts(node: &Array) -> (Option<Array>, Array) {
    fn bare(array: &Array) -> &Array {
        if array.downcast::<vortex_array::arrays::Masked>().is_some() { bare(array.child(0)) } else { array }
    }
    if *node.dtype().kind() == Kind::Variant {
        return (Some(bare(node.child(0)).child(1).clone()), parquet_parts(node.child(1)).1);
    }
    let group = |child: &Array| {
        let (value, typed) = parquet_parts(child);
        let parts = value
            .map(|value| ("value".to_owned(), value))
            .into_iter()
            .chain([("typed_value".to_owned(), typed)]);
        Array::from_fields(child.len(), parts).unwrap()
    };
    let children = bare(node).children();
    let typed = match node.dtype().kind() {
        Kind::Struct(fields) => Array::from_fields(
            node.len(),
            fields.iter().map(|field| field.name.clone()).zip(children.iter().map(group)),
        ),
        Kind::List(_) => {
            let elements = group(&children[0]);
            Array::from_children(
                &DType::list(elements.dtype().clone()),
                node.len(),
                vec![elements],
                Some(children[1].clone()),
            )
        }
        _ => return (None, node.clone()),
    };
    (None, typed.unwrap().with_validity(node.validity(node.all()).unwrap()).unwrap())
}

/// The same rows in every form that a Variant array can take.
fn forms(plain: &Array, schema: &DType, rng: &mut Rng) -> Vec<Array> {
    let leftovers = shred(plain, schema).unwrap();
    let with_originals = Variant::try_new(plain.clone(), Some(leftovers.child(1).clone())).unwrap();
    let unpromised = Variant::try_new(leftovers.child(0).clone(), Some(leftovers.child(1).clone())).unwrap();
    let (metadata, (value, typed)) = (plain.nested().unwrap().children.remove(0), parquet_parts(&leftovers));
    let parquet = ParquetVariant::try_new(plain.dtype(), metadata, value, Some(typed)).unwrap();
    let parquet = parquet.with_validity(plain.validity(plain.all()).unwrap()).unwrap();
    let inferred = Shredding::default().schema_for(plain).unwrap().unwrap_or(DType::BOOL);
    let (cut, len) = (rng.usize(..=plain.len()), plain.len());
    let halves = [(0..cut, &inferred), (cut..len, &random_schema(rng, 3))];
    let halves = halves.map(|(rows, schema)| shred(&plain.slice(rows).unwrap(), schema).unwrap());
    let chunked = Array::chunked(plain.dtype(), halves.into()).unwrap();
    vec![plain.clone(), through_wire(&leftovers), leftovers, with_originals, unpromised, parquet, chunked]
}

fn random_selection(array: &Array, model: &[Option<Json>], rng: &mut Rng) -> (Array, Vec<Option<Json>>) {
    let len = model.len();
    let bits = BooleanBuffer::collect_bool(len, |_| rng.u8(..4) > 0);
    let (selected, rows): (_, Vec<_>) = match rng.u8(..4) {
        0 => {
            let range = rng.usize(..=len / 3)..len - rng.usize(..=len / 3);
            (array.slice(range.clone()), range.collect())
        }
        1 => (array.filter(&bits), bits.set_indices().collect()),
        2 => {
            let rows: Vec<_> = (0..len).map(|_| rng.usize(..len)).collect();
            (array.take(&rows), rows)
        }
        _ => {
            let model = model.iter().zip(&bits).map(|(row, keep)| row.clone().filter(|_| keep)).collect();
            return (array.mask(bits.into()).unwrap(), model);
        }
    };
    (selected.unwrap(), rows.iter().map(|&row| model[row].clone()).collect())
}

fn printed<'a>(rows: impl Iterator<Item = Option<&'a Json>>) -> Vec<String> {
    rows.map(|row| row.map_or("NULL".into(), Json::to_string)).collect()
}

fn check_query(array: &Array, model: &[Option<Json>], path: &Path, dtype: &DType) {
    let found = model.iter().map(|row| row.as_ref().and_then(|row| row.at(&path.0)));
    let context = format!("{path} as {dtype} of\n{}", array.tree());
    assert_eq!(json(&vortex_variant::get(array, path, None).unwrap()), printed(found.clone()), "{context}");
    let cast: Vec<_> = found
        .clone()
        .map(|value| value.and_then(|value| value.cast(dtype)).unwrap_or(Scalar::Null))
        .collect();
    assert_eq!(scalars(&vortex_variant::get(array, path, Some(dtype)).unwrap()), cast, "{context}");
    let names: Vec<_> = found.clone().map(|value| value.map_or("NULL", Json::type_name)).collect();
    assert_eq!(texts(&type_of(array, path).unwrap()), names, "{context}");
    let present = model
        .iter()
        .zip(found)
        .map(|(row, value)| row.as_ref().map_or(Scalar::Null, |_| value.is_some().into()));
    assert_eq!(scalars(&exists(array, path).unwrap()), present.collect::<Vec<_>>(), "{context}");
}

#[test]
fn every_form_equals_the_original_json() {
    for seed in 0..120 {
        let rng = &mut Rng::with_seed(seed);
        let (schema, noise) = (random_schema(rng, 3), [0.0, 0.03, 0.3][rng.usize(..3)]);
        let len = if seed == 0 { 4500 } else { rng.usize(..40) };
        let model: Vec<_> =
            (0..len).map(|_| (rng.f64() >= noise).then(|| Json::random(rng, &schema, noise))).collect();
        let plain = variants(&printed(model.iter().map(Option::as_ref)));
        for mut array in forms(&plain, &schema, rng) {
            let mut model = model.clone();
            check_rows(&array).unwrap();
            for _ in 0..3 {
                assert_eq!(
                    json(&array.canonical().unwrap()),
                    printed(model.iter().map(Option::as_ref)),
                    "seed {seed}"
                );
                let (path, dtype) = random_query(rng, &schema);
                check_query(&array, &model, &path, &dtype);
                (array, model) = random_selection(&array, &model, rng);
            }
        }
    }
}
