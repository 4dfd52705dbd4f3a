//! The wire forms: what we write, and what other writers may.

use vortex_array::wire::Lowered;
use vortex_array::{Array, DType, Editions, Encoding, Out, PType, Result, Rows, Wire, conformance};
use vortex_elias_fano::{EliasFano, Unary};

use crate::{editions, registry, round_trip};

/// Writes any metadata under any ID.
#[derive(Debug)]
struct Forged(&'static str, Vec<(u32, u64)>);

impl Encoding for Forged {
    fn name(&self) -> &'static str {
        "forged"
    }

    fn decode(&self, _: &Array, _: Rows, _: Out) -> Result<()> {
        unreachable!("it is only written")
    }

    fn write(&self, this: &Array, _: &Editions) -> Result<Option<Wire>> {
        let wire = Wire::new(self.0).varints(&self.1).children(this.children());
        Ok(Some(this.buffers().iter().fold(wire, |wire, buffer| wire.buffer(buffer.clone(), 1))))
    }
}

fn forge(
    id: &'static str,
    ptype: PType,
    lower_bits: u64,
    base: u64,
    upper: Array,
    lower: Array,
) -> Result<Array> {
    let forged = Forged(id, vec![(1, lower_bits), (2, upper.len() as u64), (3, base)]);
    Ok(round_trip(&Array::new(forged, ptype.into(), lower.len(), vec![upper, lower], vec![]))?.0)
}

fn forge_u8(lower_bits: u64, upper: &[u64], lower: &[u8]) -> Result<Array> {
    forge("vortex.elias_fano", PType::U8, lower_bits, 0, Array::from_slice(upper), Array::from_slice(lower))
}

#[test]
fn the_forms_are_as_specified() {
    let written = |array: Option<Array>| {
        array.map(|array| array.encoding().write(&array, &editions())).unwrap().unwrap().unwrap()
    };
    let unary = written(Unary::encode(&Array::from_slice(&[2u8, 0, 3])).unwrap());
    assert_eq!((unary.id, &*unary.metadata), ("vortex.unary", &[0x08, 5, 0x10, 0][..]));
    assert_eq!(unary.buffers[0].0.read_all().unwrap(), [0x73]);

    let signed = written(EliasFano::encode(&Array::from_slice(&[-3i8, 0, 9, 10])).unwrap());
    assert_eq!((signed.id, &*signed.metadata), ("vtx.elias_fano", &[0x08, 1, 0x10, 7, 0x18, 5][..]));
    assert_eq!(*signed.children[0].values::<u64>().unwrap(), [1, 1, 0, 0, 0, 0, 2]);
    assert_eq!(*signed.children[1].values::<u8>().unwrap(), [0, 1, 0, 1]);

    let based =
        EliasFano::encode(&Array::from_slice(&(500..1524).map(|n| n * 9).collect::<Vec<u64>>())).unwrap();
    let ids = round_trip(&based.unwrap()).unwrap().1;
    assert_eq!(ids, ["fastlanes.for", "vortex.elias_fano", "vortex.unary", "fastlanes.bitpacked"]);
}

#[test]
fn the_default_editions_refuse_both_and_name_the_family() {
    let plain = Array::from_slice(&[1u32, 2, 3, 4]);
    let default = registry().editions(&["core"]).unwrap();
    for array in [Unary::encode(&plain), EliasFano::encode(&plain), EliasFano::encode(&plain.nullable())] {
        let array = array.unwrap().unwrap();
        for array in [array.slice(1..3).unwrap(), array] {
            let error = Lowered::new(&array, &default).unwrap_err().to_string();
            assert!(error.contains("family 'eliasfano'"), "{error}");
        }
    }
}

#[test]
fn children_may_have_any_encoding_and_empty_buckets_at_the_ends() {
    let array = forge_u8(2, &[0, 2, 0, 3, 0, 0], &[1, 3, 0, 1, 2]).unwrap();
    conformance::check(&registry(), &array, &Array::from_slice(&[5u8, 7, 12, 13, 14]));
    assert_eq!(EliasFano::reader::<u8>(&array).unwrap().successor(8), Some((2, 12)));
}

#[test]
fn bad_nodes_are_refused_with_their_cause() {
    let many =
        |ptype: PType, value: i128, len| Array::constant(&DType::from(ptype), value.into(), len).unwrap();
    let one = |id, ptype, base| forge(id, ptype, 0, base, many(PType::U64, 1, 1), many(PType::U8, 0, 1));
    let unary = Array::new(
        Forged("vortex.unary", vec![(1, 5)]),
        PType::U8.into(),
        3,
        vec![],
        vec![vec![0x77].into()],
    );
    for (array, cause) in [
        (forge_u8(8, &[1], &[0]), "8 lower bits"),
        (forge_u8(7, &[1, 0, 0], &[0]), "overflow u8"),
        (forge_u8(2, &[1, 0], &[0, 0]), "hold 1 rows"),
        (forge_u8(2, &[u64::MAX, 3], &[0, 0]), "more than 2 rows"),
        (forge_u8(2, &[], &[0]), "hold 0 rows"),
        (forge_u8(2, &[2], &[0, 4]), "more than 2 bits"),
        (one("vortex.elias_fano", PType::I8, 0), "cannot hold i8"),
        (one("vtx.elias_fano", PType::U8, 0), "cannot hold u8"),
        (one("vtx.elias_fano", PType::I8, 256), "overflow i8"),
        (one("vtx.elias_fano", PType::I8, 257), "overflow i8"),
        (
            forge(
                "vortex.elias_fano",
                PType::U64,
                0,
                0,
                many(PType::U64, 1, 1 << 30),
                many(PType::U64, 0, 1 << 30),
            ),
            "rows and buckets in",
        ),
        (round_trip(&unary).map(|read| read.0), "6 ones"),
    ] {
        let error = array.and_then(|array| array.scalar_at(array.len() - 1)).unwrap_err().to_string();
        assert!(error.contains(cause), "{error} lacks {cause}");
    }
}

#[test]
fn disorder_and_overflow_never_panic() {
    let lower = [9u8, 2, 15, 0, 7, 7, 1, 14, 3, 8, 0, 5, 11, 4, 4, 0, 6, 13, 2, 1];
    let array = forge_u8(4, &[9, 0, 11], &lower).unwrap();
    for array in (0..19).map(|start| array.slice(start..20.min(start + 12)).unwrap()) {
        let reader = EliasFano::reader::<u8>(&array).unwrap();
        for target in 0..60 {
            assert!(reader.successor(target).is_none_or(|(row, value)| row < array.len() && value >= target));
            assert!(array.search_sorted(&target.into()).unwrap() <= array.len());
        }
    }
    let (upper, lower) = (Array::from_slice(&[2u64]), Array::from_slice(&[0u8, 15]));
    let wrapping = forge("vtx.elias_fano", PType::I8, 4, 240, upper, lower).unwrap();
    assert!(EliasFano::reader::<i8>(&wrapping).unwrap_err().to_string().contains("overflow i8"));
}
