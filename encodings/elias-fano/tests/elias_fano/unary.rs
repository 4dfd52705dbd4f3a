use fastrand::Rng;
use vortex_array::{Array, DType, PType, conformance};
use vortex_elias_fano::Unary;

use crate::{registry, round_trip};

fn encode(plain: &Array) -> Array {
    Unary::encode(plain).unwrap().expect("small values")
}

#[test]
fn conforms_at_every_width() {
    let mut rng = Rng::with_seed(1);
    let mut spiky: Vec<u64> = (0..5000).map(|_| rng.u64(..3)).collect();
    (spiky[0], spiky[77], spiky[78], spiky[79], spiky[4999]) = (255, 55, 56, 57, 255);
    for values in [vec![], vec![0], vec![7], vec![0; 300], vec![7; 300], spiky] {
        for ptype in [PType::U8, PType::U16, PType::U32, PType::U64] {
            let plain = Array::from_slice(&values).cast_ints(ptype).unwrap();
            conformance::check(&registry(), &encode(&plain), &plain);
        }
    }
}

#[test]
fn point_reads_agree_with_a_full_decode_around_long_codes() {
    let values: Vec<u32> = (0..6000)
        .map(|row| if row == 3000 { 150_000 } else { row * row % 71 / 30 * (row % 70) / 8 })
        .collect();
    let values: Vec<u32> = (0..130).chain(values).collect();
    let array = encode(&Array::from_slice(&values).cast_ints(PType::U64).unwrap());
    assert_eq!(*array.ints::<u32>(array.all()).unwrap(), *values);
    assert!((0..values.len()).all(|row| array.index_at(row).unwrap() == values[row] as usize));
}

#[test]
fn declines_what_it_cannot_shrink() {
    let declines = |plain: Array| Unary::encode(&plain).unwrap().is_none();
    assert!(declines(Array::from_slice(&[1i32, 2])));
    assert!(declines(Array::from_slice(&[1f32, 2.])));
    assert!(declines(Array::from_slice(&[1u32, 2]).nullable()));
    assert!(declines(Array::from_slice(&[u64::MAX, u64::MAX, 2])));
    assert!(declines(Array::from_slice(&[7u8, 8])));
    assert!(!declines(Array::from_slice(&[7u8, 7])));
}

#[test]
fn construction_checks_everything() {
    let new = |dtype: DType, bytes: &[u8], offset, len, sum| {
        Unary::try_new(&dtype, bytes.to_vec().into(), offset, len, sum).map_err(|error| error.to_string())
    };
    let u8s = || DType::from(PType::U8);
    let among_junk = new(u8s(), &[0b1001_1111, 0b1111_1011], 3, 3, 5).unwrap();
    assert_eq!(*among_junk.values::<u8>().unwrap(), [2, 0, 3]);

    let ones = |count: usize| {
        (0..33).map(|byte| !(0xffu16 << count.saturating_sub(8 * byte).min(8)) as u8).collect::<Vec<_>>()
    };
    assert_eq!(*new(u8s(), &ones(255), 0, 1, 255).unwrap().values::<u8>().unwrap(), [255]);
    for (result, cause) in [
        (new(PType::I8.into(), &[0x73], 0, 3, 5), "cannot hold"),
        (new(u8s().with_nullable(true), &[0x73], 0, 3, 5), "cannot hold"),
        (new(u8s(), &[0x73, 0], 8, 3, 5), "offset"),
        (new(u8s(), &[0x73], 1, 3, 5), "do not fit"),
        (new(u8s(), &[0x73], 0, 3, usize::MAX), "do not fit"),
        (new(u8s(), &[0x73], 0, 4, 4), "5 ones"),
        (new(u8s(), &[0xe6], 0, 3, 5), "closing zero"),
        (new(u8s(), &ones(256), 0, 1, 256), "above 255"),
    ] {
        assert!(result.as_ref().is_err_and(|error| error.contains(cause)), "{result:?} lacks {cause}");
    }
}

#[test]
fn slices_are_lazy_share_an_index_and_are_trimmed_on_the_wire() {
    let array = encode(&Array::from_slice(&[40u64; 10_000]));
    let index_bytes = |array: &Array| array.downcast::<Unary>().unwrap().index_bytes();
    let slice = array.slice(100..9000).unwrap().slice(1..9).unwrap();
    assert_eq!(index_bytes(&slice), 0);
    assert_eq!(slice.index_at(3).unwrap(), 40);
    assert!((1..=10_000 * 3 / 16).contains(&index_bytes(&array)));
    assert_eq!(round_trip(&slice).unwrap().0.nbytes(), 42);
}
