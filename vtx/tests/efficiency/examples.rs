//! The figures of known arrays, and what each operation leaves alone.

use vortex_fastlanes::{BitPacked, Delta};
use vortex_patched::Patched;
use vtx::array::arrays::{Dict, Dictionary};
use vtx::array::{BooleanBuffer, DType, Encoding, Out, PType, Rows, conformance};
use vtx::{Array, Result, WriteOptions};

use crate::catalog::{CATALOG, dictionary, numbers, small, with_nulls, words};

fn figures(array: &Array) -> (f64, f64) {
    (array.storage_efficiency().unwrap(), array.compute_efficiency().unwrap())
}

/// The names of the nodes, parents first.
fn names(array: &Array) -> Vec<&'static str> {
    [array.encoding().name()].into_iter().chain(array.children().iter().flat_map(names)).collect()
}

#[test]
fn canonical_arrays_are_one() -> Result<()> {
    let bits = Array::from(BooleanBuffer::new_set(5120));
    let lists = Array::from_children(
        &DType::list(DType::UTF8),
        100,
        vec![words(500)],
        Some(numbers(101, |row, _| row as u32 * 5)),
    )?;
    let table = Array::from_fields(100, [("a".into(), small(100)), ("b".into(), lists)])?;
    for array in [small(1_000_000), words(999), bits, table, Array::null(&DType::NULL, 9)] {
        assert_eq!(figures(&array), (1.0, 1.0), "{}", array.tree());
    }
    assert_eq!(figures(&with_nulls(&small(6400))?), (1.0, 1.0));
    Ok(())
}

#[test]
fn an_empty_array_is_one_unless_it_holds_bytes() -> Result<()> {
    assert_eq!(figures(&words(1000).slice(5..5)?), (1.0, 1.0));
    let holding = Dict::try_new(Array::empty(&PType::U8.into()), Dictionary::new(small(100)))?;
    assert_eq!(figures(&holding), (800.0, 1.0));
    assert_eq!(figures(&holding.compact(1.0)?), (1.0, 1.0));
    Ok(())
}

#[test]
fn a_million_rows_kept_for_a_thousand_is_1000() -> Result<()> {
    assert_eq!(figures(&small(1_000_000).slice(500..1500)?), (1000.0, 1.0));
    // A take also holds its indices.
    assert_eq!(figures(&small(1_000_000).take(&(0..1000).collect::<Vec<_>>())?), (1001.0, 1.0));
    Ok(())
}

#[test]
fn a_shared_buffer_counts_once() -> Result<()> {
    let whole = small(1000);
    let halves = Array::chunked(whole.dtype(), vec![whole.slice(500..1000)?, whole.slice(0..500)?])?;
    assert_eq!(figures(&halves), (1.0, 1.0));
    assert_eq!(figures(&Array::chunked(whole.dtype(), vec![whole.clone(); 4])?), (0.25, 1.0));
    Ok(())
}

#[test]
fn byte_codes_into_100_floats() -> Result<()> {
    let values = Dictionary::new(numbers(100, |row, _| row as f64));
    let array = Dict::try_new(numbers(1_000_000, |_, random| random.u8(..100)), values)?;
    assert_eq!(figures(&array), (0.1251, 0.1251));
    assert!(array.execute_until(1.0)?.ptr_eq(&array) && array.compact(1.0)?.ptr_eq(&array));
    Ok(())
}

#[test]
fn zstd_passes_one_when_sliced_below_its_ratio() -> Result<()> {
    let array = vortex_zstd::encode(&numbers(100_000, |_, random| random.u32(..150)))?;
    let (ratio, compute) = figures(&array);
    assert_eq!((ratio, compute), (array.nbytes() as f64 / 400_000.0, 1.0));
    assert!((0.25..0.4).contains(&ratio), "{ratio}");
    assert!(figures(&array.slice(0..45_000)?).0 < 1.0 && figures(&array.slice(0..20_000)?).0 > 1.0);
    Ok(())
}

#[test]
fn a_frame_is_decoded_whole() -> Result<()> {
    assert_eq!(figures(&vortex_zstd::encode(&small(100))?.slice(10..40)?).1, 100.0 / 30.0);
    let array = vortex_zstd::encode(&small(1 << 18))?;
    let frame = (8 << 18) / array.buffers().len() as u64;
    assert_eq!(array.take(&[0, 1, (1 << 18) - 1, 2])?.footprint()?.decoded, 2 * frame);
    let trimmed = array.slice(100..60_000)?.compact(0.5)?;
    assert_eq!((names(&trimmed), trimmed.child(0).buffers().len()), (vec!["slice", "zstd"], 1));
    Ok(())
}

#[test]
fn parents_transform_in_place() -> Result<()> {
    let prices = numbers(1_000_000, |_, random| f64::from(random.u32(1_000_000..1_900_000)) / 100.0);
    let array = vtx::compress(&prices, &WriteOptions::default())?;
    assert_eq!((names(&array), figures(&array).1), (vec!["alp", "for", "bitpacked"], 1.0));
    assert!(array.execute_until(1.0)?.ptr_eq(&array));
    Ok(())
}

#[test]
fn blocks_are_decoded_whole() -> Result<()> {
    let packed = BitPacked::encode(&small(10_000))?;
    assert_eq!(figures(&packed.slice(1030..1158)?).1, 8.0);
    // A few values are read one by one, but a difference needs its whole block and the block's 16 bases.
    assert_eq!(figures(&packed.slice(1030..1040)?).1, 1.0);
    let delta = Delta::encode(&small(10_000), |_, child| Ok(child.clone()))?;
    assert_eq!(figures(&delta.take(&[5, 6, 9000, 9001])?).1, 2.0 * 1040.0 / 4.0);
    Ok(())
}

#[test]
fn strings_count_as_often_as_their_codes_occur() -> Result<()> {
    let values = Array::from_strings(&DType::UTF8, ["ab".into(), "z".repeat(100_000)].iter().collect())?;
    let array = Dict::try_new(numbers(50_000, |_, _| 0u8), Dictionary::new(values))?;
    assert_eq!(array.footprint()?.canonical, 50_000 * 6 + 4);
    Ok(())
}

#[test]
fn compacting_trims_before_it_decodes() -> Result<()> {
    let trimmable = "bitpacked for block_frames delta rle runend sparse elias_fano fsst list";
    for (name, make) in CATALOG.iter().filter(|entry| trimmable.split(' ').any(|name| name == entry.0)) {
        let whole = make(200_000)?;
        let slice = whole.slice(50_001..70_000)?;
        let (trimmed, own) = (slice.compact(0.0)?, whole.storage_efficiency()?);
        conformance::assert_same(&trimmed, &slice);

        assert!(trimmed.storage_efficiency()? < (1.5 * own + 0.15).min(1.0), "{name}:\n{}", trimmed.tree());
        assert_eq!(names(&trimmed)[..1], names(&whole)[..1], "{name}");
    }
    Ok(())
}

#[test]
fn compacting_drops_dead_patches_and_unused_values() -> Result<()> {
    let rows = numbers(1000, |row, _| row as u32 * 100);
    let patched = Patched::from_rows(BitPacked::encode(&small(100_000))?, rows, small(1000))?;
    assert_eq!(patched.slice(2048..4096)?.compact(1.0)?.child(Patched::VALUES).len(), 20);
    let codes = numbers(100_000, |row, _| (row / 100) as u16);
    let slice = Dict::try_new(codes, Dictionary::new(words(1000)))?.slice(200..700)?;
    assert!(slice.compact(1.0)?.child(1).same_rows(&words(1000).slice(2..7)?)?);
    Ok(())
}

#[test]
fn compressing_is_the_last_resort_and_only_where_needed() -> Result<()> {
    let packed = BitPacked::encode(&small(50_000))?;
    let table = Array::from_fields(50_000, [("a".into(), packed.clone()), ("b".into(), small(50_000))])?;
    assert!(table.compact(0.3)?.storage_efficiency()? > 0.5);
    let compacted = vtx::compact(&table, 0.3)?;
    assert!(compacted.storage_efficiency()? <= 0.3 && compacted.child(0).ptr_eq(&packed));
    conformance::assert_same(&compacted, &table);
    let slice = small(50_000).slice(0..5000)?;
    assert_eq!(names(&vtx::compact(&slice, 1.0)?), ["plain"]);
    Ok(())
}

#[test]
fn a_bound_out_of_reach_gives_the_best_form() -> Result<()> {
    let noise = numbers(10_000, |_, random| random.u64(..)).slice(0..100)?;
    for bound in [0.5, 0.0, -1.0] {
        assert_eq!(figures(&vtx::compact(&noise, bound)?), (1.0, 1.0));
        assert_eq!(figures(&noise.execute_until(bound)?).1, 1.0);
    }
    assert!(noise.compact(f64::NAN).is_err() && noise.compact(f64::INFINITY)?.ptr_eq(&noise));
    Ok(())
}

#[test]
fn executing_keeps_the_efficient_nodes() -> Result<()> {
    let codes = vortex_zstd::encode(&numbers(400_000, |_, random| random.u8(..20)))?;
    let slow = Dict::try_new(codes, Dictionary::new(words(20)))?.slice(0..5000)?;
    let fast = dictionary(5000, small(10))?;
    let table = Array::from_fields(5000, [("slow".into(), slow), ("fast".into(), fast.clone())])?;
    assert!(table.compute_efficiency()? > 3.0);
    let executed = table.execute_until(1.0)?;
    assert_eq!(names(executed.child(0)), ["dict", "plain", "varbin", "plain"]);
    assert!(executed.child(1).ptr_eq(&fast) && executed.compute_efficiency()? < 0.2);
    conformance::assert_same(&executed, &table);
    Ok(())
}

/// Each row of its one child, twice. It knows nothing of efficiency.
#[derive(Debug)]
struct Doubled;

impl Encoding for Doubled {
    fn name(&self) -> &'static str {
        "doubled"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        this.child(0).decode(Rows::Indices(&rows.iter().map(|row| row / 2).collect::<Vec<_>>()), out)
    }
}

#[test]
fn a_plugin_needs_no_code() -> Result<()> {
    let array = Array::new(Doubled, PType::U64.into(), 20_000, vec![small(10_000)], vec![]);
    assert_eq!(figures(&array), (0.5, 0.5));
    let slice = array.slice(100..200)?;
    assert_eq!(figures(&slice), (100.0, 0.5));
    assert_eq!(figures(&vtx::from_ipc(&vtx::to_ipc(&slice)?[..])?).1, 1.0);
    assert_eq!(figures(&slice.compact(3.0)?), (1.0, 1.0));
    Ok(())
}

#[test]
fn the_tree_has_both_figures_on_one_line_for_each_node() -> Result<()> {
    let table = Array::from_fields(2, [("a\n\x1b".into(), small(8).take(&[1, 2])?)])?;
    let expected = r"struct({a\n\u{1b}: u64}, 2 rows, 80 bytes) storage=5.000 compute=1.000
  take(u64, 2 rows, 80 bytes) storage=5.000 compute=1.000
    plain(u64, 8 rows, 64 bytes) storage=1.000 compute=1.000
";
    assert_eq!(table.tree(), expected);
    Ok(())
}
