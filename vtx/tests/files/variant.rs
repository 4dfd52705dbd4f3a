//! Variant columns in files: the writer shreds, and a scan reads only the path that it asks for.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use vortex_variant::Shredding;
use vtx::array::arrow::field_of;
use vtx::array::{Array, DType, PType};
use vtx::arrow_array::cast::AsArray;
use vtx::arrow_array::{ArrayRef, RecordBatch};
use vtx::arrow_schema::Schema;
use vtx::file::ReadAt;
use vtx::{File, Registry, Writer};

use crate::tables::{options, read, to_bytes};

const ROWS: usize = 40_000;

fn events() -> Vec<String> {
    let mut rng = fastrand::Rng::with_seed(0);
    let mut event = |row: usize| {
        let (id, noise) = (rng.u32(..), rng.u128(..));
        let optional = ["", r#","n":null"#, &format!(r#","n":{}"#, rng.u32(..))][row % 3].to_owned();
        let rare =
            if row.is_multiple_of(100) { format!(r#","rare":"{:x}""#, rng.u128(..)) } else { String::new() };
        let mixed = if row.is_multiple_of(50) { "2.0".into() } else { rng.u8(10..).to_string() };
        format!(r#"{{"actor":{{"id":{id}{optional}{rare}}},"mixed":{mixed},"noise":"{noise:x}"}}"#)
    };
    (0..ROWS).map(&mut event).collect()
}

fn table_of(column: &Array) -> RecordBatch {
    let schema = Schema::new(vec![field_of("v", column.dtype())]);
    RecordBatch::try_new(schema.into(), vec![column.to_arrow().unwrap()]).unwrap()
}

fn variants(json: &[String]) -> Array {
    vortex_variant::from_json(&Array::from_strings(&DType::UTF8, json.iter().collect()).unwrap()).unwrap()
}

fn json(column: &ArrayRef, like: &Array) -> Vec<String> {
    let column = Array::from_arrow(&vtx::registry(), column, like.dtype()).unwrap();
    let texts = vortex_variant::to_json(&column).unwrap().to_arrow().unwrap();
    texts.as_string::<i32>().iter().flatten().map(str::to_owned).collect()
}

struct Counted(Vec<u8>, AtomicU64);

impl ReadAt for Counted {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn read_at(&self, position: u64, bytes: &mut [u8]) -> vtx::Result<()> {
        self.1.fetch_add(bytes.len() as u64, Relaxed);
        self.0.read_at(position, bytes)
    }
}

/// The result of a query, and the bytes that it read once the file was open.
fn query(file: &[u8], column: &str, filter: &str) -> (ArrayRef, u64) {
    let source = Arc::new(Counted(file.to_vec(), 0.into()));
    let scan = File::from_source(source.clone(), vtx::registry()).unwrap().scan();
    source.1.store(0, Relaxed);
    let found = read(scan.project([("x".into(), column.parse().unwrap())]).filter(filter.parse().unwrap()));
    (found.unwrap().column(0).clone(), source.1.load(Relaxed))
}

fn file_of(column: &Array) -> Vec<u8> {
    to_bytes(&[table_of(column)], &options(false, &[])).unwrap()
}

#[test]
fn whole_values_come_back_and_verify() {
    let events = &events()[..5000];
    let column = variants(events);
    for compact in [false, true] {
        let bytes = to_bytes(&[table_of(&column)], &options(compact, &[])).unwrap();
        let file = File::from_source(Arc::new(bytes), vtx::registry()).unwrap();
        assert_eq!(json(read(file.scan()).unwrap().column(0), &column), events);
        let taken = read(file.scan().take([4999, 0, 100])).unwrap();
        assert_eq!(json(taken.column(0), &column), [4999, 0, 100].map(|row| events[row].clone()));
        assert!(file.verify().unwrap().is_empty());
    }
}

#[test]
fn a_path_reads_like_a_column_and_bounds_skip_it() {
    let column = variants(&events());
    let file = file_of(&column);
    for path in ["$.actor.id", "$.actor.n"] {
        let expr = format!("variant_get(v, '{path}', 'int64')");
        let ordinary =
            vortex_variant::get(&column, &path.parse().unwrap(), Some(&PType::I64.into())).unwrap();
        let ((found, bytes), (expected, plain_bytes)) =
            (query(&file, &expr, "true"), query(&file_of(&ordinary), "v", "true"));
        assert_eq!(&found, &expected);
        assert!(2 * bytes <= 3 * plain_bytes, "{path}: {bytes} bytes against {plain_bytes}");

        let (found, bytes) = query(&file, "v", &format!("{expr} < 0"));
        assert!(found.is_empty() && bytes <= 20_000, "{path}: {bytes} bytes");
    }
    // The typed range starts at 10, and the matches are all among the leftovers.
    assert_eq!(query(&file, "v", "variant_get(v, '$.mixed', 'int64') = 2").0.len(), ROWS / 50);
    assert_eq!(query(&file, "v", "variant_exists(v, '$.actor.rare')").0.len(), ROWS / 100);
}

#[test]
fn a_strict_cast_sees_only_the_rows_that_a_filter_keeps() {
    let file = file_of(&variants(&["1".into(), r#""text""#.into()]));
    let (found, _) = query(&file, "variant_get_strict(v, '$', 'int64')", "variant_typeof(v) = 'integer'");
    assert_eq!(found.as_primitive::<vtx::arrow_array::types::Int64Type>().values(), &[1]);
}

#[test]
fn chunks_may_be_shredded_differently() {
    let shapes = [r#"{"a":1}"#, r#"{"a":"x"}"#, "[true]", "1.50", "null"];
    let (mut compressor, rows) =
        (vortex_btrblocks::ColumnCompressor::new(compressor(Shredding::default()).into(), 8192), 300);
    for shape in shapes {
        let column = variants(&vec![shape.to_owned(); rows]);
        let chunk = compressor.compress(vec![column.clone()], false).unwrap().remove(0).array;
        assert_eq!(json(&chunk.to_arrow().unwrap(), &column), vec![shape; rows]);
    }
}

fn registry(shredding: Shredding) -> Registry {
    let mut registry = Registry::clone(&vtx::registry());
    registry.add_scheme(shredding);
    registry
}

fn compressor(shredding: Shredding) -> vtx::Compressor {
    let registry = registry(shredding);
    vtx::Compressor::new(&registry, registry.all_editions().unwrap(), false)
}

#[test]
fn shredding_can_be_overridden() {
    let table = table_of(&variants(&events()[..300]));
    let shredded_type = |shredding| {
        let mut writer =
            Writer::new(Vec::new(), table.schema(), registry(shredding).into(), &options(false, &[]))
                .unwrap();
        writer.write(&table).unwrap();
        let file = File::from_source(Arc::new(writer.finish().unwrap().0), vtx::registry()).unwrap();
        let chunk = file.array(&file.layout().children[0]).unwrap();
        chunk.children().get(1).map(|shredded| shredded.dtype().to_string())
    };
    let schema = DType::structure([vtx::array::Field::new("noise", DType::UTF8)]);
    assert_eq!(
        shredded_type(Shredding { schema: Some(schema), ..Shredding::default() }).unwrap(),
        "{noise: utf8?}?"
    );
    assert_eq!(shredded_type(Shredding { max_paths: 0, ..Shredding::default() }), None);
}

#[test]
#[cfg(feature = "cli")]
fn apache_shredding_cases_import_and_survive_a_file() {
    use vortex_variant::binary::{Encoder, Metadata, Value};
    use vtx_formats::{Format, Input, ReadOptions, Reader};

    let Some(corpus) = std::env::var_os("VTX_CORPUS") else {
        return eprintln!("skipped: VTX_CORPUS is not set");
    };
    let folder = std::path::Path::new(&corpus).join("parquet-testing/shredded_variant");
    let normalized = |metadata: &[u8], value: &[u8]| {
        let mut encoder = Encoder::default();
        let (metadata, value) =
            encoder.encode(&Metadata::read(metadata).unwrap(), Value::read(value).unwrap()).unwrap();
        [metadata, value].concat()
    };
    let cases =
        (1..=138).map(|case| folder.join(format!("case-{case:03}.parquet"))).filter(|path| path.exists());
    let checked = cases.map(|path| {
        let reader =
            Reader::open(&[Input::open(&path).unwrap()], Format::Parquet, &ReadOptions::default()).unwrap();
        let batches: Vec<_> = reader.batches().map(Result::unwrap).collect();
        let bytes =
            to_bytes(&batches, &options(false, &[])).unwrap_or_else(|error| panic!("{path:?}: {error}"));
        let file = File::from_source(Arc::new(bytes), vtx::registry()).unwrap();
        let found = read(file.scan().columns(["var"])).unwrap();
        let column =
            Array::from_arrow(&vtx::registry(), found.column(0), &file.dtype().fields().unwrap()[1].dtype)
                .unwrap();
        let parts = column.nested().unwrap().children;
        let [metadata, values] = [0, 1].map(|part| parts[part].strings().unwrap());
        for row in 0..column.len() {
            let name = format!("{}_row-{row}.variant.bin", path.file_stem().unwrap().display());
            let expected = std::fs::read(folder.join(&name)).ok().map(|bytes| {
                let (metadata, value) = bytes.split_at(Metadata::read(&bytes).unwrap().size());
                normalized(metadata, value)
            });
            let found = found.column(0).is_valid(row).then(|| normalized(metadata.get(row), values.get(row)));
            assert_eq!(found, expected, "{name}");
        }
    });
    assert_eq!(checked.count(), 128);
}
