//! A write gives a whole file or leaves the old one, and never a file that we cannot read.

use std::io::Write;
use std::sync::Arc;

use vtx::arrow_array::*;
use vtx::arrow_schema::{ArrowError, DataType, Field, Schema};
use vtx::{Error, MetadataValue, WriteOptions, Writer};

use crate::tables::{file_of, from_bytes, mixed, options, read, table, to_bytes};

fn write(
    path: &std::path::Path,
    batches: Vec<Result<RecordBatch, ArrowError>>,
) -> vtx::Result<vtx::WriteSummary> {
    let schema = batches[0].as_ref().unwrap().schema();
    vtx::write(path, RecordBatchIterator::new(batches, schema), &WriteOptions::default())
}

#[test]
fn a_failing_source_or_column_leaves_the_old_file_and_nothing_else() {
    let (folder, old) = (tempfile::tempdir().unwrap(), mixed(100, 0));
    let path = folder.path().join("t.vortex");
    write(&path, vec![Ok(old.clone())]).unwrap();

    let error =
        write(&path, vec![Ok(mixed(50, 1)), Err(ArrowError::ComputeError("halfway".into()))]).unwrap_err();
    assert!(error.to_string().contains("halfway"));
    let column = |values: Vec<Option<i32>>| Arc::new(Int32Array::from(values)) as ArrayRef;
    let required =
        RecordBatch::try_from_iter([("a", column(vec![Some(1)])), ("b", column(vec![Some(2)]))]).unwrap();
    let error = write(
        &path,
        vec![Ok(required), Ok(table(vec![("a", column(vec![Some(1)])), ("b", column(vec![None]))]))],
    )
    .unwrap_err();
    assert!(error.to_string().contains("column 'b'"), "{error}");

    assert_eq!(read(vtx::open(&path).unwrap().scan()).unwrap(), old);
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn a_full_disk_fails_the_write() {
    struct Disk(usize);
    impl Write for Disk {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0 = self.0.checked_sub(bytes.len()).ok_or(std::io::ErrorKind::StorageFull)?;
            Ok(bytes.len())
        }
        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let batch = mixed(2000, 2);
    let size = to_bytes(std::slice::from_ref(&batch), &WriteOptions::default()).unwrap().len();
    for room in [0, size / 2, size - 1] {
        let mut writer =
            Writer::new(Disk(room), batch.schema(), vtx::registry(), &WriteOptions::default()).unwrap();
        let written = writer.write(&batch).and_then(|()| writer.finish());
        assert!(matches!(written, Err(Error::Io(error)) if error.kind() == std::io::ErrorKind::StorageFull));
    }
}

#[cfg(unix)]
#[test]
fn replacing_keeps_permissions_links_and_open_readers() {
    use std::os::unix::fs::PermissionsExt;
    let (folder, old, new) = (tempfile::tempdir().unwrap(), mixed(100, 0), mixed(70, 1));
    let (path, link) = (folder.path().join("t.vortex"), folder.path().join("link.vortex"));
    write(&path, vec![Ok(old.clone())]).unwrap();
    std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o640)).unwrap();
    std::os::unix::fs::symlink(&path, &link).unwrap();
    let reader = vtx::open(&path).unwrap();
    write(&link, vec![Ok(new.clone())]).unwrap();
    assert_eq!(std::fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!((read(reader.scan()).unwrap(), read(vtx::open(&path).unwrap().scan()).unwrap()), (old, new));
}

#[test]
fn a_file_changed_in_place_fails_the_next_read_and_spares_earlier_results() {
    let (folder, batch) = (tempfile::tempdir().unwrap(), mixed(3000, 0));
    let path = folder.path().join("t.vortex");
    for replacement in [Vec::new(), to_bytes(&[mixed(4000, 1)], &WriteOptions::default()).unwrap()] {
        write(&path, vec![Ok(batch.clone())]).unwrap();
        let file = vtx::open(&path).unwrap();
        let before = file.scan().collect().unwrap();
        std::fs::write(&path, replacement).unwrap();
        assert!(file.scan().collect().unwrap_err().to_string().contains("changed while it was open"));
        assert_eq!(before, std::slice::from_ref(&batch));
    }
}

#[test]
fn nesting_round_trips_up_to_the_limit_and_is_refused_past_it() {
    type Wrap = fn(ArrayRef) -> ArrayRef;
    fn field(inner: &ArrayRef) -> Arc<Field> {
        Field::new("f", inner.data_type().clone(), true).into()
    }
    let wrappers: [Wrap; 2] = [
        |inner| {
            Arc::new(StructArray::new(
                vec![field(&inner)].into(),
                vec![inner],
                Some(vec![true, false].into()),
            ))
        },
        |inner| {
            Arc::new(ListArray::new(
                field(&inner),
                arrow_buffer::OffsetBuffer::from_lengths([2, 0]),
                inner,
                None,
            ))
        },
    ];
    for wrap in wrappers {
        let nested = |depth| {
            table(vec![(
                "a",
                (0..depth).fold(Arc::new(Date32Array::from(vec![1, 2])) as ArrayRef, |inner, _| wrap(inner)),
            )])
        };
        let deepest = nested(vtx::array::arrow::MAX_NESTING);
        assert_eq!(read(file_of(&deepest).scan()).unwrap(), deepest);
        assert!(matches!(to_bytes(&[nested(40)], &WriteOptions::default()), Err(Error::TooLarge(_))));
    }
}

#[test]
fn the_file_does_not_depend_on_how_rows_are_batched() {
    let batch = mixed(140_000, 3).project(&[0, 2, 5, 8]).unwrap();
    let pieces: Vec<_> = (0..140_000).step_by(7000).map(|start| batch.slice(start, 7000)).collect();
    let bytes = to_bytes(&pieces, &WriteOptions::default()).unwrap();
    assert!(bytes == to_bytes(std::slice::from_ref(&batch), &WriteOptions::default()).unwrap());
    let file = from_bytes(bytes).unwrap();
    assert!(file.layout().descendants().iter().any(|layout| layout.id() == "vortex.dict"));
    assert!(read(file.scan()).unwrap() == batch);
    assert_eq!(read(file.scan().range(131_000..131_100)).unwrap(), batch.slice(131_000, 100));
}

#[test]
fn an_error_in_one_wave_of_many_ends_the_write() {
    let numbers = |first: Option<i64>| {
        Arc::new([first].into_iter().chain((1..1 << 19).map(Some)).collect::<Int64Array>()) as ArrayRef
    };
    let good = RecordBatch::try_from_iter(["a", "b", "c"].map(|name| (name, numbers(Some(0))))).unwrap();
    let bad = table(vec![("a", numbers(Some(0))), ("b", numbers(None)), ("c", numbers(Some(0)))]);
    let mut writer =
        Writer::new(Vec::new(), good.schema(), vtx::registry(), &WriteOptions::default()).unwrap();
    let error =
        [&good, &bad, &good, &good].into_iter().try_for_each(|batch| writer.write(batch)).unwrap_err();
    assert!(error.to_string().contains("column 'b'"), "{error}");
    assert!(writer.finish().unwrap_err().to_string().contains("already failed"));
}

#[test]
fn rows_too_much_for_one_batch_come_in_several() {
    // Each batch has its own dictionary, and together they hold more values than the keys can number.
    let batch = |first: i32| {
        let values = Arc::new(Int32Array::from_iter_values(first..first + 100));
        table(vec![("a", Arc::new(DictionaryArray::new(Int8Array::from_iter_values(0..100), values)))])
    };
    let file =
        from_bytes(to_bytes(&[batch(0), batch(100), batch(200)], &WriteOptions::default()).unwrap()).unwrap();
    let batches = file.scan().take((0..300).rev()).collect().unwrap();
    let dictionaries =
        batches.iter().map(|batch| cast::AsArray::as_dictionary::<types::Int8Type>(batch.column(0)));
    let values = dictionaries.flat_map(|dictionary| dictionary.downcast_dict::<Int32Array>().unwrap());
    assert!(batches.len() > 1 && values.eq((0..300).rev().map(Some)));
}

#[test]
fn ten_thousand_columns_round_trip() {
    let columns = (0..10_000)
        .map(|index| (format!("c{index}"), Arc::new(Int32Array::from(vec![index, 7])) as ArrayRef));
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    assert!(read(file_of(&batch).scan()).unwrap() == batch);
}

#[test]
fn metadata_comes_back_as_it_was_given() {
    let mut options = options(false, &[]);
    options
        .metadata
        .extend((0..20).map(|index| ("k".repeat(10 * index), MetadataValue::Text(index.to_string()))));
    options.metadata.insert("raw".into(), MetadataValue::Bytes(vec![0xff, 0]));
    let schema =
        Schema::new(vec![Field::new("a", DataType::LargeUtf8, true)]).with_metadata([("origin", "test")]);
    let file =
        from_bytes(to_bytes(&[RecordBatch::new_empty(schema.clone().into())], &options).unwrap()).unwrap();
    assert_eq!((file.metadata(), &**file.schema()), (&options.metadata, &schema));
}

#[test]
fn an_unknown_edition_is_refused_with_the_known_ones() {
    let error = to_bytes(&[mixed(1, 0)], &options(false, &["core2030.01.0"])).unwrap_err().to_string();
    assert!(error.contains("core2030.01.0") && error.contains("core2026.08.3"), "{error}");
}
