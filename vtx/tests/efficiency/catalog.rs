//! One array in each encoding, for the tests and the benchmark.

use std::sync::Arc;

use fastrand::Rng;
use vortex_alp::{Alp, AlpRd};
use vortex_arithmetic::{DateTimeParts, DecimalParts, Sequence, ZigZag};
use vortex_elias_fano::{EliasFano, Unary};
use vortex_fastlanes::{BitPacked, BlockFrames, Delta, FrameOfReference, Rle};
use vortex_patched::Patched;
use vortex_runend::RunEnd;
use vtx::array::arrays::{Dict, Dictionary, ListView, Widen};
use vtx::array::{BooleanBuffer, DType, Kind, Native, PType, Scalar, Temporal, Values};
use vtx::arrow_array::{ArrayRef, StringViewArray};
use vtx::arrow_schema::TimeUnit;
use vtx::{Array, Result};

pub fn numbers<T: Native>(len: usize, mut value: impl FnMut(usize, &mut Rng) -> T) -> Array {
    let mut random = Rng::with_seed(1);
    (0..len).map(|row| value(row, &mut random)).collect::<Values<T>>().into()
}

pub fn small(len: usize) -> Array {
    numbers(len, |_, random| random.u64(..1000))
}

pub fn words(len: usize) -> Array {
    let (mut random, stems) = (Rng::with_seed(2), ["north", "sea", "harbour/", "x"]);
    let rows = (0..len).map(|_| format!("{}{}", stems[random.usize(..4)], random.u32(..100_000)));
    Array::from_strings(&DType::UTF8, rows.collect()).unwrap()
}

pub fn with_nulls(array: &Array) -> Result<Array> {
    let mut random = Rng::with_seed(3);
    array.with_validity(Some(BooleanBuffer::collect_bool(array.len(), |_| random.u8(..10) > 0)))
}

pub fn dictionary(len: usize, values: Array) -> Result<Array> {
    Dict::try_new(numbers(len, |_, random| random.u16(..values.len() as u16)), Dictionary::new(values))
}

fn lists(len: usize, elements: Array) -> Result<Array> {
    let offsets = numbers(len + 1, |row, _| (row * elements.len() / len) as u32);
    Array::from_children(&DType::list(elements.dtype().clone()), len, vec![elements], Some(offsets))
}

fn variants(len: usize) -> Result<Array> {
    let distinct = len.min(2000);
    let lines = (0..distinct).map(|row| format!(r#"{{"id": {}, "tag": "t{}"}}"#, row * 1009, row % 7));
    let variants = vortex_variant::from_json(&Array::from_strings(&DType::UTF8, lines.collect())?)?;
    let id = vtx::array::Field::new("id", DType::from(PType::I64).with_nullable(true));
    let shredded = vortex_variant::shred(&variants, &DType::structure([id]).with_nullable(true))?;
    Array::chunked(variants.dtype(), vec![shredded; len / distinct])
}

fn packed(_: usize, child: &Array) -> Result<Array> {
    FrameOfReference::encode(child)
}

/// A name, and a way to make that many rows.
pub type Entry = (&'static str, fn(usize) -> Result<Array>);

pub const CATALOG: &[Entry] = &[
    ("plain", |len| Ok(small(len))),
    ("bool", |len| with_nulls(&BooleanBuffer::collect_bool(len, |row| row % 3 == 0).into())),
    ("constant", |len| Array::constant(&DType::UTF8, Scalar::Bytes(b"same".to_vec()), len)),
    ("sequence", |len| Sequence::try_new(&PType::I64.into(), 5, 3, len)),
    ("bitpacked", |len| BitPacked::encode(&with_nulls(&small(len))?)),
    ("for", |len| FrameOfReference::encode(&numbers(len, |_, random| random.i64(5000..6000)))),
    ("block_frames", |len| BlockFrames::encode(&small(len))),
    ("delta", |len| Delta::encode(&numbers(len, |row, random| row as u64 * 9 + random.u64(..9)), packed)),
    ("rle", |len| Rle::encode(&numbers(len, |row, _| row as u64 / 5), packed)),
    ("runend", |len| RunEnd::encode(&numbers(len, |row, _| row as u64 / 5))),
    ("zigzag", |len| ZigZag::encode(&numbers(len, |_, random| random.i32(-9..9)))),
    ("alp", |len| {
        Alp::encode(&numbers(len, |row, random| match row % 50 {
            0 => random.f64(),
            _ => f64::from(random.u16(..)) / 100.0,
        }))
    }),
    ("alprd", |len| AlpRd::encode(&numbers(len, |_, random| random.f64()))),
    ("sparse", |len| {
        let rows = numbers(len / 8, |row, _| row as u32 * 8);
        Patched::from_rows(Array::constant(&PType::U64.into(), Scalar::Int(0), len)?, rows, small(len / 8))
    }),
    ("datetimeparts", |len| {
        let instants = numbers(len, |_, random| random.i64(0..1 << 40)).values::<i64>()?;
        let dtype = Temporal::Timestamp(TimeUnit::Millisecond, None).into();
        DateTimeParts::encode(&Array::from_values(&dtype, instants)?)
    }),
    ("widen", |len| Widen::try_new(&DType::decimal(20, 2)?, numbers(len, |_, random| random.i32(..)))),
    ("decimalparts", |len| {
        DecimalParts::try_new(
            &DType::decimal(38, 2)?,
            vec![numbers(len, |_, random| random.i8(..)), small(len)],
        )
    }),
    ("elias_fano", |len| Ok(EliasFano::encode(&numbers(len, |row, _| row as u64 * 1000))?.unwrap())),
    ("unary", |len| Ok(Unary::encode(&numbers(len, |_, random| random.u32(..4)))?.unwrap())),
    ("pco", |len| vortex_pco::encode(&with_nulls(&small(len))?)),
    ("zstd", |len| vortex_zstd::encode(&small(len))),
    ("zstd_strings", |len| vortex_zstd::encode(&with_nulls(&words(len))?)),
    ("varbin", |len| with_nulls(&words(len))),
    ("views", |len| {
        let strings = words(len).strings()?;
        let views = StringViewArray::from_iter_values(strings.iter().map(|row| str::from_utf8(row).unwrap()));
        Array::from_arrow(&vtx::registry(), &(Arc::new(views) as ArrayRef), &DType::UTF8)
    }),
    ("fsst", |len| vortex_fsst::encode(&words(len))),
    ("onpair", |len| vortex_onpair::encode(&words(len))),
    ("dict", |len| dictionary(len, FrameOfReference::encode(&small(len.min(250_000) / 4))?)),
    ("dict_strings", |len| dictionary(len, words(len.min(250_000) / 4))),
    ("chunked", |len| {
        Array::chunked(
            &PType::U64.into(),
            (0..10).map(|_| packed(0, &small(len / 10))).collect::<Result<_>>()?,
        )
    }),
    ("list", |len| lists(len, BitPacked::encode(&numbers(3 * len, |_, random| random.u32(..999)))?)),
    ("list_strings", |len| lists(len, words(len))),
    ("listview", |len| {
        let (starts, sizes) = (numbers(len, |row, _| row as u32), numbers(len, |_, random| random.u8(..4)));
        ListView::try_new(&DType::list(PType::U64.into()), small(len + 4), starts, sizes)
    }),
    ("fixed_size_list", |len| {
        let dtype = DType::new(Kind::FixedSizeList(Arc::new(PType::U16.into()), 3), false);
        Array::from_children(&dtype, len, vec![numbers(3 * len, |_, random| random.u16(..))], None)
    }),
    ("struct", |len| {
        with_nulls(&Array::from_fields(
            len,
            [("n".into(), packed(0, &small(len))?), ("s".into(), words(len))],
        )?)
    }),
    ("variant", variants),
];
