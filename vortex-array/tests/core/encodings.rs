use vortex_array::arrays::{Dict, Dictionary, ListView, Widen};
use vortex_array::conformance::check;
use vortex_array::{Array, BooleanBuffer, DType, Field, Kind, PType, Registry, Scalar, Temporal, Values};

const ROWS: usize = 4500;

fn numbers<T: vortex_array::Native>(make: impl Fn(usize) -> T) -> Array {
    (0..ROWS).map(make).collect::<Values<T>>().into()
}

fn every_third_null(array: &Array) -> Array {
    array.mask(BooleanBuffer::collect_bool(array.len(), |row| row % 3 != 1).into()).unwrap()
}

fn text(len: usize, make: impl Fn(usize) -> String) -> Array {
    Array::from_strings(&DType::UTF8, (0..len).map(make).collect()).unwrap()
}

fn lists(elements: Array, len: usize) -> Array {
    let offsets: Values<u32> = (0..=len).map(|row| (row * row / len * elements.len() / len) as u32).collect();
    Array::from_children(&DType::list(elements.dtype().clone()), len, vec![elements], Some(offsets.into()))
        .unwrap()
}

fn samples() -> Vec<Array> {
    let ints = numbers(|row| (row as i64 - 99) * 7919 % 1000);
    let words = text(ROWS, |row| "é".repeat(row % 23));
    let pairs = Array::from_fields(
        300,
        [("a", &ints), ("b", &words)].map(|(name, array)| (name.into(), array.slice(0..300).unwrap())),
    )
    .unwrap();
    let map = DType::map(ints.dtype().clone(), DType::UTF8, false);
    let entries = Array::from_children(map.element().unwrap(), 300, pairs.children().to_vec(), None).unwrap();
    let triples = DType::new(Kind::FixedSizeList(ints.dtype().clone().into(), 3), false);
    vec![
        numbers(|row| row as u8),
        numbers(|row| [f32::NAN, -0.0, 0.0, row as f32][row % 4]),
        Array::from_values(&Temporal::DateMillis.into(), ints.values::<i64>().unwrap()).unwrap(),
        Widen::try_new(&DType::decimal(20, 2).unwrap(), ints.clone()).unwrap(),
        Widen::try_new(&DType::decimal(50, 2).unwrap(), ints.clone()).unwrap(),
        BooleanBuffer::collect_bool(ROWS, |row| row % 7 < 3).into(),
        Array::from_children(&triples, 100, vec![ints.slice(0..300).unwrap()], None).unwrap(),
        Array::from_children(&map, 2, vec![entries], Some(Array::from_slice(&[0u8, 5, 9]))).unwrap(),
        lists(every_third_null(&pairs), 100),
        text(ROWS, |row| ["A", "N", "R"][row % 3].into()),
        pairs,
        words,
        ints,
    ]
}

#[test]
fn plain_arrays_conform() {
    for array in samples().iter().flat_map(|array| [array.clone(), every_third_null(array)]) {
        check(&Registry::default(), &array, &array.canonical().unwrap());
    }
}

#[test]
fn dictionaries_and_chunks_of_every_type_conform() {
    for values in samples() {
        let values = every_third_null(&values.slice(0..values.len().min(12)).unwrap());
        let rows: Vec<_> = (0..1100).map(|row| row * row % values.len()).collect();
        let expected = values.take(&rows).unwrap().canonical().unwrap();
        let codes: Values<u16> = rows.iter().map(|&row| row as u16).collect();
        let dict = Dict::try_new(codes.into(), Dictionary::new(values)).unwrap();
        check(&Registry::default(), &dict, &expected);
        let chunks = vec![dict.slice(0..700).unwrap(), expected.slice(700..1100).unwrap()];
        check(&Registry::default(), &Array::chunked(dict.dtype(), chunks).unwrap(), &expected);
    }
}

#[test]
fn constants_of_every_type_conform() {
    for array in samples() {
        let expected = array.take(&[1; 50]).unwrap().canonical().unwrap();
        let constant = Array::constant(array.dtype(), array.scalar_at(1).unwrap(), 50).unwrap();
        check(&Registry::default(), &constant, &expected);
        let nulls = expected.mask(BooleanBuffer::new_unset(50).into()).unwrap();
        check(&Registry::default(), &Array::null(nulls.dtype(), 50), &nulls);
    }
}

#[test]
fn a_field_of_a_null_struct_is_null() {
    let dtype = DType::structure([Field::new("a", PType::I32.into())]);
    let rows = Array::from_children(&dtype, 1, vec![Array::from_slice(&[1i32])], None).unwrap();
    let field = rows.mask(BooleanBuffer::new_unset(1).into()).unwrap().field(0).unwrap();
    assert!(field.dtype().is_nullable());
    assert_eq!(field.scalar_at(0).unwrap(), Scalar::Null);
}

#[test]
fn an_empty_chunked_array_has_an_empty_slice() {
    assert!(Array::chunked(&DType::UTF8, vec![]).unwrap().slice(0..0).unwrap().strings().unwrap().is_empty());
}

#[test]
fn a_list_view_may_end_past_its_offset_type() {
    let elements = numbers(|row| row as u16).slice(0..261).unwrap();
    let dtype = DType::list(elements.dtype().clone());
    let view =
        ListView::try_new(&dtype, elements, Array::from_slice(&[0u8, 215]), Array::from_slice(&[215u8, 46]));
    assert_eq!(*view.unwrap().nested().unwrap().offsets.unwrap(), [0, 215, 261]);
}

#[test]
fn filtering_a_sliced_list_keeps_the_chosen_lists() {
    let six = lists(numbers(|row| row as u16).slice(0..36).unwrap(), 6);
    let kept = six.slice(1..5).unwrap().filter(&BooleanBuffer::collect_bool(4, |row| row % 2 == 1)).unwrap();
    assert_eq!([0, 1].map(|row| kept.scalar_at(row).unwrap()), [2, 4].map(|row| six.scalar_at(row).unwrap()));
}

#[test]
fn types_survive_both_wire_forms() {
    for array in samples() {
        let dtype = array.dtype().with_nullable(true);
        assert_eq!(DType::from_flatbuffer(&dtype.to_flatbuffer()).unwrap(), dtype);
        assert_eq!(DType::from_proto(&dtype.to_proto()).unwrap(), dtype);
    }
}
