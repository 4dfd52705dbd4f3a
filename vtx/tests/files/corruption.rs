//! Damage gives the right data or an error, never wrong data or a panic.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use fastrand::Rng;
use vtx::arrow_array::{Array as _, Int64Array, RecordBatch};
use vtx::file::ReadAt;
use vtx::{Error, File, Scan, col};

use crate::compatibility::corpus;
use crate::tables::{from_bytes, mixed, options, read, table, to_bytes};

/// A flipped bit, a truncation or a zeroed page; a third of the flips hit the tail, where the metadata is.
fn damaged(bytes: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    let (at, len) = (random.usize(..bytes.len()), bytes.len());
    match random.u8(..8) {
        0 => bytes.truncate(at),
        1 => bytes[at / 4096 * 4096..len.min(at / 4096 * 4096 + 4096)].fill(0),
        2 | 3 => bytes[len - 1 - random.usize(..len.min(3000))] ^= 1 << random.u8(..8),
        _ => bytes[at] ^= 1 << random.u8(..8),
    }
    bytes
}

fn jobs(file: &File) -> [Scan; 3] {
    let filter =
        col("mode").equals("air") & col("packed").less_than(200) | col("time").less_than("1969-12-12");
    [file.scan(), file.scan().columns(["note", "price"]).filter(filter), file.scan().take([8500, 3, 4097, 3])]
}

#[test]
fn damage_to_our_files_is_never_silent() {
    let bytes = to_bytes(&[mixed(8600, 4)], &options(false, &[])).unwrap();
    let expected = jobs(&from_bytes(bytes.clone()).unwrap()).map(|scan| scan.collect().unwrap());
    let mut random = Rng::with_seed(4);
    // A debug build takes the first of the 10,000 cases that `cargo test --release` runs.
    for case in 0..if cfg!(debug_assertions) { 400 } else { 10_000 } {
        let changed = damaged(&bytes, &mut random);
        let is_changed = changed != bytes;
        let file = match from_bytes(changed) {
            Ok(file) => file,
            Err(Error::Corrupt(_)) => continue,
            Err(other) => panic!("case {case}: {other:?}"),
        };
        for (scan, expected) in jobs(&file).iter().zip(&expected) {
            match scan.collect() {
                Ok(found) => assert!(found == *expected, "case {case} read wrong data"),
                Err(Error::Corrupt(place)) => {
                    assert!(place.contains("column '") && place.contains("bytes "), "case {case}: {place}")
                }
                Err(other) => panic!("case {case}: {other:?}"),
            }
        }
        assert_eq!(!file.verify().unwrap().is_empty(), is_changed, "case {case}");
    }
}

#[test]
fn damage_to_files_without_checksums_gives_errors_or_valid_arrow() {
    let (mut random, rounds) = (Rng::with_seed(5), if cfg!(debug_assertions) { 2 } else { 100 });
    for (path, _) in corpus() {
        let bytes = std::fs::read(&path).unwrap();
        for file in (0..rounds).filter_map(|_| from_bytes(damaged(&bytes, &mut random)).ok()) {
            let scans = [file.scan().limit(20_000), file.scan().take([file.len() / 2, 0])];
            for batch in scans.iter().filter_map(|scan| scan.collect().ok()).flatten() {
                batch.columns().iter().for_each(|column| {
                    column.to_data().validate_full().unwrap_or_else(|error| panic!("{path:?}: {error}"))
                });
            }
        }
    }
}

#[test]
fn undamaged_columns_still_read_and_verify_names_the_rest() {
    let batch = mixed(3000, 6);
    let mut bytes = to_bytes(std::slice::from_ref(&batch), &options(false, &[])).unwrap();
    let file = from_bytes(bytes.clone()).unwrap();
    bytes[file.byte_ranges(&file.layout().children[1])[0].start as usize] ^= 1;
    let file = from_bytes(bytes).unwrap();
    let damage = file.verify().unwrap();
    assert_eq!(
        damage.iter().map(|damage| (damage.column.as_deref(), damage.rows.clone())).collect::<Vec<_>>(),
        [(Some("packed"), 0..3000)]
    );
    assert_eq!(read(file.scan().columns(["id", "shifted"])).unwrap(), batch.project(&[0, 2]).unwrap());
}

#[test]
fn a_footer_position_past_the_end_is_corruption() {
    let bytes = to_bytes(&[mixed(10, 7)], &options(false, &[])).unwrap();
    let postscript = usize::from(u16::from_le_bytes([bytes[bytes.len() - 6], bytes[bytes.len() - 5]]));
    let error = from_bytes(bytes[bytes.len() - 8 - postscript..].to_vec()).unwrap_err();
    assert!(matches!(&error, Error::Corrupt(why) if why.contains("past the end")), "{error}");
}

#[test]
fn without_checksums_a_value_outside_its_type_is_damage() {
    let wide =
        vtx::arrow_array::Decimal128Array::from(vec![999, 1000]).with_precision_and_scale(3, 0).unwrap();
    let mut bytes = to_bytes(&[table(vec![("a", Arc::new(wide))])], &options(false, &[])).unwrap();
    let key = bytes.windows(13).rposition(|window| window == b"vtx.checksums").unwrap();
    (bytes[4], bytes[key]) = (0, b'x');
    let file = from_bytes(bytes).unwrap();
    assert_eq!(read(file.scan().take([0])).unwrap().num_rows(), 1);
    assert!(matches!(file.scan().collect(), Err(Error::Corrupt(why)) if why.contains("outside its type")));
}

struct Counted(Vec<u8>, AtomicU64);

impl ReadAt for Counted {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn read_at(&self, position: u64, bytes: &mut [u8]) -> vtx::Result<()> {
        self.1.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        self.0.read_at(position, bytes)
    }
}

#[test]
fn opening_point_reads_and_pruned_filters_touch_few_bytes() {
    let mut random = Rng::with_seed(8);
    let rising: Int64Array = (0..400_000).map(|row| (row << 30) + random.i64(0..1 << 30)).collect();
    let batch: RecordBatch = table(vec![("a", Arc::new(rising))]);
    let source = Arc::new(Counted(to_bytes(&[batch], &options(false, &[])).unwrap(), AtomicU64::new(0)));
    let bytes_read = || source.1.swap(0, Ordering::Relaxed);
    let file = File::from_source(source.clone(), vtx::registry()).unwrap();
    assert!(source.size() > 2_000_000 && bytes_read() <= 65_535);
    assert_eq!(read(file.scan().take([200_000])).unwrap().num_rows(), 1);
    assert!(bytes_read() <= 4 * 4096);
    assert_eq!(
        read(file.scan().filter(col("a").between(9000i64 << 30, (9010i64 << 30) - 1))).unwrap().num_rows(),
        10
    );
    assert!(bytes_read() <= 250_000);
}
