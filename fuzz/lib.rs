//! What each fuzz target does with its input. Errors are fine; a panic, a hang or invalid Arrow data is a finding.
//! The tests of the `vtx` crate include this file, and replay `regressions/<target>/` through it.

use std::sync::Arc;

use vtx::array::arrow::field_of;
use vtx::array::{DType, Kind, PType, Strings};
use vtx::arrow_array::ArrayRef;
use vtx::{Array, Expr, File, col};

/// A few bytes can rightly stand for any number of rows.
const MOST_ROWS: usize = 3000;

fn validate(array: &ArrayRef) {
    array.to_data().validate_full().expect("valid Arrow data");
}

/// Opens, scans, filters and point-reads a file. Its seeds have no checksums, so that changes reach the decoders.
pub fn file(bytes: &[u8]) {
    let Ok(file) = File::from_source(Arc::new(bytes.to_vec()), vtx::registry()) else { return };
    let head = file.scan().range(0..file.len().min(MOST_ROWS as u64));
    let mut scans = vec![file.scan().take([file.len() / 2, 0, file.len().saturating_sub(1)])];
    for field in file.schema().fields().iter().take(6) {
        let (alone, column) = (head.clone().columns([field.name()]), col(field.name()));
        let conditions = [column.clone().at_least(7), column.clone().equals("abc"), column.is_null()];
        scans.extend(conditions.map(|condition| alone.clone().filter(condition)).into_iter().chain([alone]));
    }
    for batch in scans.iter().filter_map(|scan| scan.collect().ok()).flatten() {
        batch.columns().iter().for_each(validate);
    }
}

/// Reads an IPC stream and decodes its arrays.
pub fn ipc(bytes: &[u8]) {
    let Ok(arrays) = vtx::file::IpcReader::new(bytes, vtx::registry()) else { return };
    for array in arrays.map_while(Result::ok).take(8) {
        let target = field_of("", array.dtype());
        let parts = [array.slice(0..array.len().min(MOST_ROWS)), array.take(&[array.len() / 2, 0])];
        parts
            .iter()
            .flatten()
            .flat_map(|part| part.to_arrow_as(target.data_type()))
            .for_each(|array| validate(&array));
    }
}

fn one_string(dtype: &DType, bytes: &[u8]) -> Array {
    Array::from_strings(dtype, Strings::from_iter([bytes])).expect("a type of strings")
}

fn query(variants: &Array, path: &vortex_variant::Path) {
    for dtype in [None, Some(PType::I64.into()), Some(DType::UTF8), DType::decimal(20, 2).ok()] {
        vortex_variant::get(variants, path, dtype.as_ref())
            .and_then(|found| found.to_arrow())
            .iter()
            .for_each(validate);
    }
}

/// Takes the input as JSON, which must survive a round trip, and as a Variant's metadata and value.
pub fn variant(bytes: &[u8]) {
    let text = |variants: &Array| vortex_variant::to_json(variants)?.canonical();
    let reprinted = |json: &Array| text(&vortex_variant::from_json(json)?);
    if let Ok(json) = reprinted(&one_string(&DType::UTF8, bytes)) {
        // A number too long to keep is rounded first, and may be spelled anew once.
        let settled = reprinted(&json).expect("our own JSON parses");
        let again = reprinted(&settled).expect("our own JSON parses");
        assert!(again.same_rows(&settled).expect("comparing"), "JSON changed in a round trip");
    }
    let Some((metadata, value)) =
        bytes.split_first().and_then(|(len, rest)| rest.split_at_checked((*len).into()))
    else {
        return;
    };
    let parts = [metadata, value].map(|part| one_string(&DType::BINARY, part)).into();
    let variants = Array::from_children(&DType::new(Kind::Variant, false), 1, parts, None)
        .expect("a Variant's two parts");
    let (checked, printed) = (vortex_variant::check_rows(&variants), text(&variants));
    // A date past the year 262,000 is well-formed, yet has no spelling.
    let is_printable = printed.as_ref().err().is_none_or(|error| error.to_string().contains("out of range"));
    assert!(
        checked.is_err() || is_printable,
        "a Variant that passes its check cannot be printed: {printed:?}"
    );
    for path in ["$", "$.a", "$[1]", "$.a[0].b"] {
        query(&variants, &path.parse().expect("a path"));
    }
}

/// Takes the input as a Variant path and as a SQL expression.
pub fn path(bytes: &[u8]) {
    let Ok(text) = std::str::from_utf8(bytes) else { return };
    if let Ok(path) = text.parse() {
        let json = one_string(&DType::UTF8, br#"{"a": [{"b": 1.5}, "x"], "b": {"": null}}"#);
        query(&vortex_variant::from_json(&json).expect("JSON"), &path);
    }
    if let Ok(expr) = text.parse::<Expr>() {
        static FILE: std::sync::LazyLock<File> = std::sync::LazyLock::new(|| {
            let bytes = include_bytes!("../testdata/frozen/default.vortex");
            File::from_source(Arc::new(bytes.to_vec()), vtx::registry()).expect("a frozen file")
        });
        let batches = FILE.scan().range(0..20).project([("value".into(), expr)]).collect();
        batches.iter().flatten().for_each(|batch| validate(batch.column(0)));
    }
}
