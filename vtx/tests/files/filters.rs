//! A filtered scan gives what a naive evaluation gives, with pruning and without.

use std::cmp::Ordering;

use fastrand::Rng;
use vtx::array::expr::Comparison;
use vtx::array::{Array, DType, Kind, Physical, Scalar, Temporal};
use vtx::arrow_array::{BooleanArray, RecordBatch, UInt64Array};
use vtx::{Expr, File, Literal, col};

use crate::compatibility::corpus;
use crate::tables::{from_bytes, mixed, options, read, to_bytes};

/// The flat columns and struct fields of a file, as plain values.
struct Model {
    batch: RecordBatch,
    columns: Vec<(Expr, DType, Vec<Scalar>)>,
}

type Truths = Vec<Option<bool>>;

fn order(a: &Scalar, b: &Scalar) -> Option<Ordering> {
    match a.as_float().zip(b.as_float()) {
        _ if a.is_null() || b.is_null() => None,
        Some((a, b)) => Some(a.partial_cmp(&b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()))),
        None => Some(a.total_cmp(b)),
    }
}

fn like(text: &[char], pattern: &[char]) -> bool {
    match pattern {
        [] => text.is_empty(),
        ['%', rest @ ..] => (0..=text.len()).any(|skip| like(&text[skip..], rest)),
        ['_', rest @ ..] => !text.is_empty() && like(&text[1..], rest),
        ['\\', plain, rest @ ..] | [plain, rest @ ..] => {
            text.first() == Some(plain) && like(&text[1..], rest)
        }
    }
}

fn literal(value: &Scalar, dtype: &DType) -> Literal {
    match (value, dtype.temporal(), dtype.storage().kind()) {
        (Scalar::Int(count), Some(temporal), _) => {
            let nanos = count * i128::from(temporal.unit_nanos());
            match temporal {
                Temporal::Time(_) => Literal::Time(nanos as i64),
                Temporal::Timestamp(_, Some(_)) => Literal::Instant(nanos),
                _ => Literal::Local(nanos),
            }
        }
        (Scalar::Int(value), ..) => (*value).into(),
        (Scalar::Bool(value), ..) => (*value).into(),
        (Scalar::Decimal(digits), _, Kind::Decimal(_, scale)) => Literal::Number(*digits, (*scale).into()),
        (Scalar::Bytes(bytes), ..) => bytes.clone().into(),
        _ => value.as_float().map_or(Literal::Null, Literal::Float),
    }
}

fn any(a: Truths, b: Truths) -> Truths {
    a.into_iter()
        .zip(b)
        .map(|(a, b)| if a == Some(true) || b == Some(true) { Some(true) } else { a.and(b) })
        .collect()
}

fn not(truths: Truths) -> Truths {
    truths.into_iter().map(|truth| truth.map(|truth| !truth)).collect()
}

impl Model {
    fn new(file: &File) -> Self {
        let batch = read(file.scan()).unwrap();
        let mut pending: Vec<_> = (file.dtype().fields().unwrap().iter().zip(batch.columns()))
            .map(|(field, column)| {
                let dtype = field.dtype.with_nullable(true);
                (col(&field.name), Array::from_arrow(&vtx::registry(), column, &dtype).unwrap())
            })
            .take(20)
            .collect();
        let mut columns = Vec::new();
        while let Some((expr, array)) = pending.pop() {
            if let Kind::Struct(fields) = array.dtype().kind() {
                pending.extend(
                    fields
                        .iter()
                        .enumerate()
                        .map(|(index, field)| (expr.clone().field(&field.name), array.field(index).unwrap())),
                );
            } else if array.dtype().physical() != Physical::Nested {
                columns.push((
                    expr,
                    array.dtype().clone(),
                    (0..array.len()).map(|row| array.scalar_at(row).unwrap()).collect(),
                ));
            }
        }
        Self { batch, columns }
    }

    /// A random condition, and its value at each row.
    fn condition(&self, random: &mut Rng, depth: u32) -> (Expr, Truths) {
        if depth > 0 && random.bool() {
            let ((a, a_truths), (b, b_truths)) =
                (self.condition(random, depth - 1), self.condition(random, depth - 1));
            return match random.u8(..5) {
                0 | 1 => (a & b, not(any(not(a_truths), not(b_truths)))),
                2 | 3 => (a | b, any(a_truths, b_truths)),
                _ => (!a, not(a_truths)),
            };
        }
        let (expr, dtype, values) = &self.columns[random.usize(..self.columns.len())];
        let picks: Vec<_> = (0..8).map(|_| &values[random.usize(..values.len())]).collect();
        let compared = |operator: Comparison, with: &Scalar| {
            values.iter().map(|value| order(value, with).map(|order| operator.holds(order))).collect()
        };
        use Comparison::*;
        let operator = [Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual][random.usize(..6)];
        let (expr, truths): (_, Truths) = match (random.u8(..9), picks[0], dtype.storage().kind()) {
            (0, ..) => (expr.clone().is_null(), values.iter().map(|value| Some(value.is_null())).collect()),
            (1, ..) => {
                let picks = &picks[..random.usize(1..=8)];
                let truths = picks.iter().map(|pick| compared(Equal, pick)).reduce(any).unwrap();
                (expr.clone().is_in(picks.iter().map(|pick| literal(pick, dtype))), truths)
            }
            (2, ..) => {
                let outside = any(compared(Less, picks[0]), compared(Greater, picks[1]));
                (expr.clone().between(literal(picks[0], dtype), literal(picks[1], dtype)), not(outside))
            }
            (3 | 4, Scalar::Bytes(text), Kind::Utf8) => {
                let piece = |plain: char| match random.u8(..8) {
                    0 => "%".to_owned(),
                    1 => "_".to_owned(),
                    _ => format!("\\{plain}"),
                };
                let pattern =
                    std::str::from_utf8(text).unwrap().chars().take(6).map(piece).collect::<String>()
                        + ["%", "", "%_"][random.usize(..3)];
                let chars: Vec<_> = pattern.chars().collect();
                let matches = |text: &[u8]| {
                    like(&std::str::from_utf8(text).unwrap().chars().collect::<Vec<_>>(), &chars)
                };
                let truths = values
                    .iter()
                    .map(|value| if let Scalar::Bytes(text) = value { Some(matches(text)) } else { None })
                    .collect();
                (expr.clone().like(pattern), truths)
            }
            (5, ..) => {
                let alike: Vec<_> = self.columns.iter().filter(|other| other.1 == *dtype).collect();
                let (other, _, other_values) = alike[random.usize(..alike.len())];
                let pairs = values.iter().zip(other_values);
                (
                    expr.clone().compare(operator, other.clone()),
                    pairs.map(|(a, b)| order(a, b).map(|order| operator.holds(order))).collect(),
                )
            }
            _ => (expr.clone().compare(operator, literal(picks[0], dtype)), compared(operator, picks[0])),
        };
        if random.u8(..4) == 0 { (!expr, not(truths)) } else { (expr, truths) }
    }

    fn check(&self, file: &File, random: &mut Rng, rounds: usize) {
        for round in 0..if self.columns.is_empty() || file.is_empty() { 0 } else { rounds } {
            let (condition, truths) = self.condition(random, 2);
            let shown = random.usize(..self.batch.num_columns());
            let source = self.batch.project(&[shown]).unwrap();
            let scan = file.scan().columns([source.schema().field(0).name()]).filter(condition.clone());
            let expected =
                arrow_select::filter::filter_record_batch(&source, &BooleanArray::from(truths.clone()))
                    .unwrap();
            for prunes in [true, false] {
                assert!(
                    read(scan.clone().pruning(prunes)).unwrap() == expected,
                    "{condition} on {file:?}, pruning {prunes}"
                );
            }
            if round % 4 == 0 {
                let projected = read(file.scan().project([("is".into(), condition.clone())])).unwrap();
                assert!(
                    projected.column(0).as_any().downcast_ref() == Some(&BooleanArray::from(truths.clone())),
                    "{condition}"
                );
                let rows: Vec<_> = (0..50).map(|_| random.u64(..file.len())).collect();
                let kept: UInt64Array =
                    rows.iter().copied().filter(|&row| truths[row as usize] == Some(true)).take(9).collect();
                let expected = arrow_select::take::take_record_batch(&source, &kept).unwrap();
                assert!(read(scan.take(rows).limit(9)).unwrap() == expected, "{condition} at some rows");
            }
        }
    }
}

#[test]
fn filters_on_our_files_match_a_naive_evaluation() {
    let (batch, mut random) = (mixed(20_000, 1), Rng::with_seed(1));
    let forms = [
        options(false, &[]),
        options(true, &[]),
        options(false, &["patched", "eliasfano", "preview"]),
        options(false, &["core2025.06.0"]),
    ];
    let files =
        forms.map(|options| from_bytes(to_bytes(std::slice::from_ref(&batch), &options).unwrap()).unwrap());
    let model = Model::new(&files[0]);
    for file in &files {
        assert!(read(file.scan()).unwrap() == batch);
        assert_eq!(file.verify().unwrap(), []);
        model.check(file, &mut random, 40);
    }
}

#[test]
fn filters_on_the_corpus_match_a_naive_evaluation() {
    let mut random = Rng::with_seed(2);
    for (path, _) in corpus().iter().filter(|(path, _)| !path.to_string_lossy().contains("variant_")) {
        let file = vtx::open(path).unwrap();
        if file.len() <= 20_000 {
            Model::new(&file).check(&file, &mut random, 3);
        }
    }
}

#[test]
fn a_printed_expression_parses_to_one_with_the_same_answers() {
    let file = crate::tables::file_of(&mixed(50, 3));
    let (model, mut random) = (Model::new(&file), Rng::with_seed(3));
    for _ in 0..300 {
        let (condition, truths) = model.condition(&mut random, 3);
        let parsed =
            read(file.scan().project([("is".into(), condition.to_string().parse().unwrap())])).unwrap();
        assert!(parsed.column(0).as_any().downcast_ref() == Some(&BooleanArray::from(truths)), "{condition}");
    }
}
