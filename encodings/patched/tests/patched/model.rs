use fastrand::Rng;
use vortex_array::conformance::{assert_same, check, check_operations};
use vortex_array::{Array, BooleanBuffer, DType, Field, PType, Result, Scalar, Values, with_unsigned};
use vortex_patched::Patched;

use crate::{registry, round_trip};

/// Numbers, `None` where they are null.
type Model = Vec<Option<u64>>;

fn random_model(random: &mut Rng, len: usize, null_share: f64) -> Model {
    (0..len).map(|_| (random.f64() >= null_share).then(|| random.u64(..) >> random.u8(..64))).collect()
}

fn plain(dtype: &DType, model: &[Option<u64>]) -> Result<Array> {
    let values = with_unsigned!(dtype.ptype().unwrap(), T => {
        Array::from_values(dtype, model.iter().map(|value| value.unwrap_or(7) as T).collect::<Values<_>>())?
    });
    let valid = BooleanBuffer::collect_bool(model.len(), |row| model[row].is_some());
    values.with_validity(dtype.is_nullable().then_some(valid))
}

/// A patched array and the plain one that it stands for. The seed picks the type, the density and the nulls.
fn generate(seed: u64) -> Result<(Array, Array)> {
    let random = &mut Rng::with_seed(seed);
    let null_share = [0.0, 0.2, 0.9][seed as usize / 11 % 3];
    let dtype = DType::from(PType::ALL[seed as usize % 11]).with_nullable(null_share > 0.0);
    let len = [1, 1023, 1024, 1025, random.usize(2000..3000), random.usize(4000..9000)][random.usize(..6)];
    let density = [0.0, 0.002, 0.05, 0.5, 1.0][seed as usize % 5];

    let mut model = random_model(random, len, null_share);
    let inner = plain(&dtype, &model)?;
    let rows: Vec<u32> = (0..len as u32).filter(|_| random.f64() < density).collect();
    let values = random_model(random, rows.len(), null_share);
    rows.iter().zip(&values).for_each(|(&row, &value)| model[row as usize] = value);
    Ok((
        Patched::from_rows(inner, Array::from_slice(&rows), plain(&dtype, &values)?)?,
        plain(&dtype, &model)?,
    ))
}

#[test]
fn every_operation_matches_the_model() -> Result<()> {
    for seed in 0..66 {
        let (array, expected) = generate(seed)?;
        check_operations(&array, &expected, seed);
    }
    Ok(())
}

#[test]
fn compacting_a_nested_slice_keeps_its_rows_and_only_its_patches() -> Result<()> {
    for seed in 0..66 {
        let (mut array, mut expected) = generate(seed)?;
        let random = &mut Rng::with_seed(seed);
        for _ in 0..2 {
            let rows = random.usize(..=array.len() / 3)..array.len() - random.usize(..=array.len() / 3);
            (array, expected) = (array.slice(rows.clone())?, expected.slice(rows)?);
        }
        let compact = Patched::compact(&array)?;
        assert_same(&compact, &expected);
        assert_eq!(compact.downcast::<Patched>().unwrap().offset(), 0);
        let live = array.downcast::<Patched>().unwrap().view()?.live(0..array.len());
        assert_eq!(compact.child(Patched::INDICES).len(), live.len());
    }
    Ok(())
}

#[test]
fn written_arrays_match_the_model_and_survive_damage() -> Result<()> {
    for seed in [2, 13, 17, 23, 28] {
        let (array, expected) = generate(seed)?;
        check(&registry(), &array, &expected);
    }
    Ok(())
}

#[test]
fn sparse_arrays_hold_any_type() -> Result<()> {
    let pair = DType::structure([Field::new("a", PType::I32.into()), Field::new("b", DType::UTF8)]);
    type MakeValue = fn(i32) -> Scalar;
    let cases: [(DType, MakeValue); 6] = [
        (PType::F64.into(), |n| f64::from(n).into()),
        (DType::BOOL, |n| (n % 2 == 0).into()),
        (DType::UTF8, |n| "é".repeat(n as usize % 30).into()),
        (DType::decimal(50, 2)?, |n| Scalar::Decimal(n.into())),
        (DType::list(PType::I32.into()), |n| Scalar::List((0..n % 4).map(Scalar::from).collect())),
        (pair, |n| Scalar::List(vec![n.into(), n.to_string().into()])),
    ];
    for (dtype, value) in cases {
        for fill in [Scalar::Null, value(5)] {
            let (dtype, len) = (dtype.with_nullable(true), 1100);
            let rows = [0u16, 3, 4, 7, 1023, 1024, 1099];
            let patch = |row: u16| if row == 4 { Scalar::Null } else { value(row.into()) };
            let values = Array::from_scalars(&dtype, rows.map(patch))?;
            let array = Patched::from_rows(
                Array::constant(&dtype, fill.clone(), len)?,
                Array::from_slice(&rows),
                values,
            )?;
            let model =
                (0..len as u16).map(|row| if rows.contains(&row) { patch(row) } else { fill.clone() });
            check(&registry(), &array, &Array::from_scalars(&dtype, model)?);
            assert_eq!(round_trip(&array, &[]).1[0], "vortex.sparse");
        }
    }
    Ok(())
}

#[test]
fn the_validity_of_a_sparse_slice_starts_at_the_slice() -> Result<()> {
    let values = Array::from_slice(&[30i32, 70]).nullable();
    let array = Patched::from_rows(Array::null(values.dtype(), 10), Array::from_slice(&[3u8, 7]), values)?;
    let slice = array.slice(2..10)?;
    assert_eq!(slice.validity(slice.all())?.unwrap().set_indices().collect::<Vec<_>>(), [1, 5]);
    Ok(())
}
