use std::fs::File;
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use arrow_select::concat::concat_batches;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use crate::Folder;

fn corpus_files(folder: &str, extension: &str) -> Vec<PathBuf> {
    fn walk(folder: &Path) -> Vec<PathBuf> {
        let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        paths.flat_map(|path| if path.is_dir() { walk(&path) } else { vec![path] }).collect()
    }
    let Some(corpus) = std::env::var_os("VTX_CORPUS") else {
        eprintln!("skipped: VTX_CORPUS is not set");
        return Vec::new();
    };
    let mut files = walk(&Path::new(&corpus).join(folder));
    files.retain(|path| path.extension().is_some_and(|found| found == extension));
    assert!(!files.is_empty());
    files
}

fn read_vortex(path: &Path) -> RecordBatch {
    let file = vtx::open(path).unwrap();
    concat_batches(file.schema(), &file.scan().collect().unwrap()).unwrap()
}

fn read_parquet(path: &Path) -> Option<RecordBatch> {
    let builder = ParquetRecordBatchReaderBuilder::try_new(File::open(path).unwrap()).ok()?;
    // Only the builder's schema has the file's metadata.
    let schema = builder.schema().clone();
    Some(concat_batches(&schema, &builder.build().ok()?.collect::<Result<Vec<_>, _>>().ok()?).unwrap())
}

#[test]
fn apache_parquet_files_come_back_equal() {
    let (folder, mut failures) = (Folder::new(), Vec::new());
    for path in corpus_files("parquet-testing/data", "parquet") {
        let Some(expected) = read_parquet(&path) else { continue };
        let steps =
            [format!("convert `{}` a.vortex -f", path.display()), "convert a.vortex a.parquet -f".into()];
        if let Some(failed) =
            steps.iter().map(|step| folder.run(step)).find(|outcome| outcome.status != Some(0))
        {
            failures.push(format!("{}: {}", path.display(), failed.stderr));
        } else if read_vortex(&folder.path("a.vortex")) != expected {
            failures.push(format!("{}: differs in Vortex", path.display()));
        } else if read_parquet(&folder.path("a.parquet")) != Some(expected) {
            failures.push(format!("{}: differs back in Parquet", path.display()));
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn shredded_parquet_variants_print_the_same_from_vortex() {
    let folder = Folder::new();
    for path in corpus_files("parquet-testing/shredded_variant", "parquet") {
        let direct = folder.run(&format!("convert `{}` - --to ndjson", path.display()));
        assert!(!direct.text().contains("\"metadata\""), "{}", path.display());
        folder.run(&format!("convert `{}` a.vortex -f", path.display())).text();
        assert_eq!(folder.run("cat a.vortex --format ndjson").text(), direct.text(), "{}", path.display());
    }
}

#[test]
fn the_reference_writers_files_can_be_inspected() {
    let folder = Folder::new();
    for path in corpus_files("vortex/0.97.0", "vortex") {
        let outcome = folder.run(&format!("inspect `{}` --json --html a.html", path.display()));
        let report: serde_json::Value = serde_json::from_str(outcome.text()).unwrap();
        assert_eq!(report["checksums"], false, "{}", path.display());
    }
}
