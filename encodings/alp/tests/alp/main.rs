use vortex_alp::{Alp, AlpRd};
use vortex_array::conformance::{assert_same, check, serialize};
use vortex_array::{Array, BooleanBuffer, Native, Predicate, Registry, Values};

const ROWS: usize = 2100;
const ODD: [f64; 7] = [-0.0, f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 1e300, 5e-324, std::f64::consts::PI];

fn registry() -> Registry {
    let mut registry = Registry::default();
    vortex_patched::register(&mut registry);
    vortex_alp::register(&mut registry);
    registry
}

fn array<T: Native>(values: impl Iterator<Item = T>) -> Array {
    values.collect::<Values<T>>().into()
}

/// Both widths, with and without odd values, with and without nulls.
fn variations(values: &[f64]) -> Vec<Array> {
    let odd = |(row, &value): (usize, &f64)| if row % 101 < 2 { ODD[row % ODD.len()] } else { value };
    let valid = BooleanBuffer::collect_bool(values.len(), |row| row % 5 != 1);
    [values.to_vec(), values.iter().enumerate().map(odd).collect()]
        .iter()
        .flat_map(|values| [Array::from_slice(values), array(values.iter().map(|&value| value as f32))])
        .flat_map(|plain| [plain.mask(valid.clone().into()).unwrap(), plain])
        .collect()
}

fn assert_written_as(id: &str, encoded: &Array) {
    let (ids, _) = serialize(encoded, &registry().editions(&["core"]).unwrap()).unwrap();
    assert_eq!(ids.ids()[0], id, "{}", encoded.tree());
}

#[test]
fn prices_conform_among_zeros_infinities_and_nans() {
    let mut random = fastrand::Rng::with_seed(1);
    let prices: Vec<_> = (0..ROWS).map(|_| f64::from(random.i32(-9999..99_999)) / 100.0).collect();
    for plain in variations(&prices) {
        let encoded = Alp::encode(&plain).unwrap();
        check(&registry(), &encoded, &plain);
        assert_written_as("vortex.alp", &encoded);
    }
}

#[test]
fn real_doubles_conform() {
    let mut random = fastrand::Rng::with_seed(2);
    let reals: Vec<_> = (0..ROWS).map(|_| random.f64().ln()).collect();
    for plain in variations(&reals) {
        let encoded = AlpRd::encode(&plain).unwrap();
        check(&registry(), &encoded, &plain);
        assert_written_as("vortex.alprd", &encoded);
    }
}

#[test]
fn any_bits_survive_both_encodings() {
    let mut random = fastrand::Rng::with_seed(3);
    for len in [0, 1, 63, 500] {
        let doubles = array((0..len).map(|_| f64::from_bits(random.u64(..))));
        let singles = array((0..len).map(|_| f32::from_bits(random.u32(..))));
        for plain in [doubles, singles, array((0..len).map(|_| f64::NAN))] {
            assert_same(&Alp::encode(&plain).unwrap(), &plain);
            assert_same(&AlpRd::encode(&plain).unwrap(), &plain);
        }
    }
}

#[test]
fn decimals_become_their_digits() {
    for digits in 0..8 {
        let ints: Vec<i64> = (0..3000).map(|row| row * 7919 % 100_003).collect();
        let encoded = Alp::encode(&array(ints.iter().map(|&int| int as f64 / 10f64.powi(digits)))).unwrap();
        let scaled = if encoded.downcast::<Alp>().is_some() { &encoded } else { encoded.child(0) };
        let found = scaled.child(0).values::<i64>().unwrap();
        let misses = found.iter().zip(&ints).filter(|(found, int)| found != int).count();
        assert!(misses < ints.len() / 100, "{misses} exceptions at {digits} digits");
    }
}

#[test]
fn bounds_between_and_beyond_the_values_are_exact() {
    let values = [-0.25f32, 0.0, 0.1, 0.3, 7.5];
    let encoded = Alp::encode(&Array::from_slice(&values)).unwrap();
    let bounds =
        [f64::NEG_INFINITY, -1e30, -0.0, 1e-300, 0.1, 0.1f32.into(), 0.29999, 7.5, 1e30, f64::INFINITY];
    for (low, high) in bounds.iter().flat_map(|&low| bounds.map(|high| (low, high))) {
        let passed = encoded.test(&Predicate::Float { low, high, nan: true }, encoded.all()).unwrap();
        let expected = values.map(|value| (low..=high).contains(&value.into()));
        assert_eq!(passed.iter().collect::<Vec<_>>(), expected, "{low} to {high}");
    }
}
