//! Files of other writers, and of earlier releases, read whole.

use std::path::{Path, PathBuf};

use vtx::array::arrow::dtype_of;
use vtx::array::{Array, DType, Kind, Scalar};
use vtx::arrow_array::RecordBatch;

use crate::tables::{mixed, options, read, to_bytes};

/// The corpus's files as (file, expected table); none, with a note, if `VTX_CORPUS` is unset.
pub fn corpus() -> Vec<(PathBuf, PathBuf)> {
    let Some(root) = std::env::var_os("VTX_CORPUS").map(|root| Path::new(&root).join("vortex")) else {
        eprintln!("skipped: VTX_CORPUS is not set");
        return Vec::new();
    };
    let manifest = std::fs::read_to_string(root.join("manifest.tsv")).unwrap();
    let rows = manifest.lines().skip(1).map(|line| line.split('\t').map(|cell| root.join(cell)));
    rows.map(|mut cells| (cells.next().unwrap(), cells.next().unwrap())).collect()
}

/// Each column's logical type and values, whatever Arrow flavour holds them.
fn logical(batch: &RecordBatch) -> Vec<(String, DType, Array)> {
    let (registry, schema) = (vtx::registry(), batch.schema());
    let columns = schema.fields().iter().zip(batch.columns()).map(|(field, column)| {
        let dtype = dtype_of(field, &registry.all_editions().unwrap()).unwrap();
        let mut values = Array::from_arrow(&registry, column, &dtype).unwrap();
        if *dtype.kind() == Kind::Variant {
            values = vortex_variant::to_json(&values).unwrap();
        }
        (field.name().clone(), dtype, values)
    });
    columns.collect()
}

fn compare(file: &Path, expected: &Path) -> Result<(), String> {
    let reader =
        arrow_ipc::reader::FileReader::try_new(std::fs::File::open(expected).unwrap(), None).unwrap();
    let schema = reader.schema();
    let expected =
        arrow_select::concat::concat_batches(&schema, &reader.map(Result::unwrap).collect::<Vec<_>>())
            .unwrap();
    let opened = vtx::open(file).map_err(|error| error.to_string())?;
    let found = read(opened.scan()).map_err(|error| error.to_string())?;
    let name = file.file_name().unwrap().to_str().unwrap();
    let (found_columns, expected_columns) = (logical(&found), logical(&expected));
    if (found.num_rows(), found.num_columns()) != (expected.num_rows(), expected.num_columns()) {
        return Err(format!("{} rows of {}", found.num_rows(), opened.dtype()));
    }
    for (found, expected) in found_columns.iter().zip(&expected_columns) {
        // A root that is not a struct has no name, and its nullability is the array's and not the field's.
        let is_root = name.starts_with("root_");
        let same_type = if is_root {
            found.1.kind() == expected.1.kind()
        } else {
            (&found.0, &found.1) == (&expected.0, &expected.1)
        };
        if !same_type || !found.2.same_rows(&expected.2).unwrap() {
            return Err(format!(
                "column {} of type {} differs from {} of type {}",
                found.0, found.1, expected.0, expected.1
            ));
        }
    }
    let rows: Vec<_> = (0..opened.len()).rev().step_by(701).collect();
    let taken = read(opened.scan().take(rows.clone())).map_err(|error| error.to_string())?;
    for (taken, (_, _, all)) in logical(&taken).iter().zip(&found_columns) {
        let expected: Vec<Scalar> = rows.iter().map(|&row| all.scalar_at(row as usize).unwrap()).collect();
        assert_eq!(
            (0..rows.len()).map(|row| taken.2.scalar_at(row).unwrap()).collect::<Vec<_>>(),
            expected,
            "{file:?}"
        );
    }
    opened.verify().unwrap().first().map_or(Ok(()), |damage| Err(damage.to_string()))
}

#[test]
fn every_corpus_file_reads_as_expected_and_verifies() {
    let failures = corpus().into_iter().filter_map(|(file, expected)| {
        Some(format!("{}: {}", file.display(), compare(&file, &expected).err()?))
    });
    let failures: Vec<_> = failures.collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn frozen_files_open_whole() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../testdata/frozen");
    let samples = [
        ("default", options(false, &[])),
        ("compact", options(true, &[])),
        ("opt-in", options(false, &["patched", "eliasfano", "preview"])),
    ];
    let expected = folder.join("expected.arrow");
    // Freezing is a deliberate act, and never replaces a sample.
    if std::env::var_os("VTX_FREEZE").is_some() && !folder.exists() {
        let batch = mixed(1200, 0);
        std::fs::create_dir(&folder).unwrap();
        let mut writer = arrow_ipc::writer::FileWriter::try_new(
            std::fs::File::create(&expected).unwrap(),
            &batch.schema(),
        )
        .unwrap();
        writer.write(&batch).and_then(|()| writer.finish()).unwrap();
        for (name, options) in &samples {
            std::fs::write(
                folder.join(format!("{name}.vortex")),
                to_bytes(std::slice::from_ref(&batch), options).unwrap(),
            )
            .unwrap();
        }
    }
    for (name, _) in samples {
        let file = folder.join(format!("{name}.vortex"));
        assert!(vtx::open(&file).unwrap().has_checksums());
        compare(&file, &expected).unwrap();
    }
}
