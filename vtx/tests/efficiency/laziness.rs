//! What selecting, measuring and scanning read and keep.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use vtx::array::arrays::{Dict, Dictionary};
use vtx::array::wire::ArrayReader;
use vtx::array::{BooleanBuffer, Buffer, ByteSource, DType, conformance};
use vtx::arrow_array::{ArrayRef, RecordBatch};
use vtx::arrow_schema::DataType;
use vtx::{Array, File, Result, WriteOptions, Writer, col};

use crate::catalog::{CATALOG, dictionary, numbers, words};

struct Counted {
    bytes: Buffer,
    read: Mutex<HashSet<Range<usize>>>,
}

impl Counted {
    /// The bytes of the distinct reads since the last call.
    fn take_count(&self) -> usize {
        self.read.lock().unwrap().drain().map(|range| range.len()).sum()
    }
}

impl ByteSource for Counted {
    fn size(&self) -> usize {
        self.bytes.len()
    }

    fn read(&self, range: Range<usize>) -> Result<&[u8]> {
        self.read.lock().unwrap().insert(range.clone());
        self.bytes.read(range)
    }
}

#[test]
fn selecting_reads_nothing_and_measuring_only_a_few_offsets() -> Result<()> {
    const ROWS: usize = 200_000;
    let (registry, mut greedy) = (vtx::registry(), Vec::new());
    for (name, make) in CATALOG {
        let made = make(ROWS)?;
        let (ids, bytes) = conformance::serialize(&made, &registry.all_editions()?)?;
        let source = Arc::new(Counted { bytes: Buffer::copy_of(&bytes), read: Mutex::default() });
        let array =
            ArrayReader::new(&registry, ids.ids()).read(&Buffer::lazy(source.clone()), made.dtype(), ROWS)?;
        source.take_count();
        let half = BooleanBuffer::collect_bool(ROWS, |row| row % 2 == 0);
        let selections = [array.slice(7777..7787)?, array.filter(&half)?, array.take(&[190_000, 3])?, array];
        assert_eq!(source.take_count(), 0, "{name}");
        for selection in selections {
            // Every node holds the one segment.
            let retained = selection.footprint()?.retained as usize;
            assert!(retained >= bytes.len() || matches!(*name, "constant" | "sequence"), "{name}");
            let read = source.take_count();
            let has_offsets = !matches!(selection.dtype().physical(), vtx::array::Physical::Fixed(_))
                || matches!(*name, "runend" | "dict" | "sparse" | "alp" | "alprd");
            let chunks = if *name == "variant" { made.children().len() } else { 1 };
            if read > if has_offsets { 16_384 * chunks } else { 0 } {
                greedy.push(format!("{name}: {read} bytes read for {} rows", selection.len()));
            }
        }
    }
    assert!(greedy.is_empty(), "{}", greedy.join("\n"));
    Ok(())
}

#[test]
fn small_results_of_a_scan_pin_nothing_large() -> Result<()> {
    const ROWS: usize = 150_000;
    let long = (0..2000).map(|row| format!("{row:0200}")).collect();
    let columns = [
        ("row", numbers(ROWS, |row, _| row as i64).to_arrow()?),
        ("noise", numbers(ROWS, |_, random| random.u64(..)).to_arrow()?),
        ("text", words(ROWS).to_arrow_as(&DataType::Utf8)?),
        (
            "views",
            dictionary(ROWS, Array::from_strings(&DType::UTF8, long)?)?.to_arrow_as(&DataType::Utf8View)?,
        ),
    ];
    let batch = RecordBatch::try_from_iter(columns)?;
    let mut writer = Writer::new(Vec::new(), batch.schema(), vtx::registry(), &WriteOptions::default())?;
    writer.write(&batch)?;
    let file = File::from_source(Arc::new(writer.finish()?.0), vtx::registry())?;
    for scan in [
        file.scan().range(70_000..70_010),
        file.scan().take([149_999, 5, 70_000]),
        file.scan().filter(col("row").equals(77_777)),
        file.scan().limit(10),
        file.scan().filter(col("row").at_least(5)).limit(10),
    ] {
        let kept: usize = scan.collect()?.iter().map(RecordBatch::get_array_memory_size).sum();
        assert!((1..8000).contains(&kept), "{kept} bytes for {scan:?}");
    }
    Ok(())
}

#[test]
fn views_share_a_dictionary_only_if_the_rows_use_much_of_it() -> Result<()> {
    let values = ["a string of more than twelve bytes".into(), "z".repeat(1 << 20)];
    let values = Dictionary::new(Array::from_strings(&DType::UTF8, values.iter().collect())?);
    let export = |code: u8| -> Result<ArrayRef> {
        Dict::try_new(Array::from_slice(&[code; 100]), values.clone())?.to_arrow_as(&DataType::Utf8View)
    };
    assert!(export(0)?.get_array_memory_size() < 8000);
    assert!(export(1)?.get_array_memory_size() < 2 << 20);
    Ok(())
}
