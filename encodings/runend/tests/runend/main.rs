use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use vortex_array::arrays::Widen;
use vortex_array::conformance::{assert_same, check, check_wire, serialize};
use vortex_array::{Array, BooleanBuffer, DType, Encoding, Out, Registry, Result, Rows, Scalar, Values};
use vortex_runend::RunEnd;

fn registry() -> Registry {
    let mut registry = Registry::default();
    vortex_runend::register(&mut registry);
    registry
}

/// The run number of each row.
fn run_numbers(len: usize, mut run_len: impl FnMut(usize) -> usize) -> Vec<usize> {
    (0..).flat_map(|run| std::iter::repeat_n(run, run_len(run))).take(len).collect()
}

#[test]
fn runs_of_every_flat_type_conform() {
    let mut random = fastrand::Rng::with_seed(1);
    let runs = run_numbers(4500, |run| if run % 500 == 7 { 150 } else { random.usize(1..5) });
    let ints: Array = runs.iter().map(|&run| run as i64 * 37 % 1001 - 500).collect::<Values<_>>().into();
    let valid = BooleanBuffer::collect_bool(runs.len(), |row| row % 97 > 9);
    for plain in [
        runs.iter().map(|&run| run as u8).collect::<Values<_>>().into(),
        runs.iter().map(|&run| [f32::NAN, 0.0, -0.0, 1.5][run % 4]).collect::<Values<_>>().into(),
        BooleanBuffer::collect_bool(runs.len(), |row| runs[row] % 3 == 0).into(),
        Array::from_strings(&DType::UTF8, runs.iter().map(|run| "é".repeat(run % 21)).collect()).unwrap(),
        Widen::try_new(&DType::decimal(50, 2).unwrap(), ints.clone()).unwrap(),
        ints,
    ] {
        for plain in [plain.clone(), plain.mask(valid.clone().into()).unwrap()] {
            check(&registry(), &RunEnd::encode(&plain).unwrap(), &plain.canonical().unwrap());
        }
    }
}

#[test]
fn nested_values_and_an_offset_conform() {
    let values = Array::from_fields(3, [("a".into(), Array::from_slice(&[1u8, 5, 9]))]).unwrap();
    let runs = RunEnd::try_new(Array::from_slice(&[2u8, 4, 200]), values.clone(), 2, 5).unwrap();
    check(&registry(), &runs, &values.take(&[1, 1, 2, 2, 2]).unwrap().canonical().unwrap());
    let flat = RunEnd::try_new(runs.child(0).clone(), values.child(0).clone(), 2, 5).unwrap();
    check(&registry(), &flat, &Array::from_slice(&[5u8, 5, 9, 9, 9]));
}

#[test]
fn every_row_is_found_among_skewed_runs() {
    let runs = run_numbers(30_000, |run| if run % 1024 == 0 && run < 4000 { 5000 } else { 1 });
    let plain: Array = runs.iter().map(|&run| run as u32).collect::<Values<_>>().into();
    let encoded = RunEnd::encode(&plain).unwrap();
    assert_same(&encoded, &plain);
    for row in (0..runs.len()).filter(|row| row % 499 == 0 || matches!(runs[*row] % 1024, 1 | 1023)) {
        assert_eq!(encoded.index_at(row).unwrap(), runs[row]);
    }
}

#[test]
fn a_mask_becomes_runs_in_an_edition_without_masks() {
    let plain = Array::from_slice(&[7u32; 500]);
    let valid = Array::from(BooleanBuffer::collect_bool(500, |row| row / 100 != 2));
    let masked = RunEnd::encode(&plain).unwrap().mask(valid.clone()).unwrap();
    let first = registry().editions(&["core2025.05.0"]).unwrap();
    assert_eq!(serialize(&masked, &first).unwrap().0.ids()[0], "vortex.runend");
    check_wire(&registry(), &first, &masked, &plain.mask(valid).unwrap());
}

#[test]
fn bounds_leave_out_runs_beyond_a_slice() {
    let runs = RunEnd::encode(&Array::from_slice(&[1, 1, 1, 5, 5, 5, 9, 9, 9])).unwrap();
    let stats = runs.slice(3..5).unwrap().compute_stats().unwrap();
    assert_eq!((stats.min, stats.max), (Some(Scalar::Int(5)), Some(Scalar::Int(5))));
}

#[test]
fn bad_ends_are_errors() {
    for (ends, why) in [([3u8, 3, 9], "do not ascend"), ([1, 2, 8], "end before the rows")] {
        let runs = RunEnd::try_new(Array::from_slice(&ends), Array::from_slice(&[1, 2, 3]), 0, 9).unwrap();
        assert!(runs.canonical().unwrap_err().to_string().contains(why));
        assert!(runs.scalar_at(8).unwrap_err().to_string().contains(why));
    }
}

/// Counts the rows decoded from its child.
#[derive(Debug)]
struct Counting(Arc<AtomicUsize>);

impl Encoding for Counting {
    fn name(&self) -> &'static str {
        "counting"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        self.0.fetch_add(rows.len(), Ordering::Relaxed);
        this.child(0).decode(rows, out)
    }
}

#[test]
fn a_point_read_decodes_few_ends() {
    let ends: Array = (1..=100_000u32).map(|run| 4 * run).collect::<Values<_>>().into();
    let decoded = Arc::new(AtomicUsize::new(0));
    let counted =
        Array::new(Counting(decoded.clone()), ends.dtype().clone(), ends.len(), vec![ends.clone()], vec![]);
    assert_eq!(RunEnd::try_new(counted, ends, 0, 400_000).unwrap().index_at(123_457).unwrap(), 123_460);
    assert_eq!(decoded.load(Ordering::Relaxed), 1024);
}
