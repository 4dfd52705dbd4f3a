//! pco and zstd, and the pages that they share.

use std::cell::Cell;

use fastrand::Rng;
use vortex_array::wire::{ArrayReader, Varints};
use vortex_array::{
    Array, BooleanBuffer, Buffer, BufferMut, DType, Editions, Encoding, Error, Kind, Out, PType, Registry,
    Result, Rows, Wire, conformance, f16,
};
use vortex_paged::{CACHE_BYTES, Page, Pages};

fn registry() -> Registry {
    let mut registry = Registry::default();
    vortex_pco::register(&mut registry);
    vortex_zstd::register(&mut registry);
    registry
}

fn strings(rows: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Array {
    Array::from_strings(&DType::new(Kind::Utf8, false), rows.into_iter().collect()).unwrap()
}

fn masked(array: &Array, is_valid: impl FnMut(usize) -> bool) -> Array {
    array.with_validity(Some(BooleanBuffer::collect_bool(array.len(), is_valid))).unwrap()
}

#[test]
fn conform() {
    let mut random = Rng::with_seed(1);
    let ints = Array::from_slice(&(0..1500).map(|row| row * 7 - random.i32(0..90)).collect::<Vec<_>>());
    let numbers = [
        masked(&ints, |row| row % 5 > 0 && !(400..1100).contains(&row)),
        masked(&ints.slice(0..9).unwrap(), |_| false),
        ints.slice(0..0).unwrap(),
        ints.nullable(),
        Array::from_slice(&[0.25, -0.0, f64::NAN, f64::INFINITY, 1e300].repeat(20)),
        Array::from_slice(&[f16::ONE, f16::MIN, f16::NAN]),
        Array::from_slice(&[u64::MAX, 0, 1 << 63]),
    ];
    for plain in &numbers {
        conformance::check(&registry(), &vortex_pco::encode(plain).unwrap(), plain);
        conformance::check(&registry(), &vortex_zstd::encode(plain).unwrap(), plain);
    }
    let text = strings((0..700).map(|row| "añ".repeat(row % 31)));
    for plain in
        [masked(&text, |row| row % 3 == 1), masked(&text, |_| false), text, Array::from_slice(&[-1i8, 3])]
    {
        conformance::check(&registry(), &vortex_zstd::encode(&plain).unwrap(), &plain);
    }
}

#[test]
fn rows_are_found_across_pages_and_chunks() {
    let mut random = Rng::with_seed(2);
    let numbers = Array::from_slice(&(0..320_000).map(|row| row ^ random.u32(..8)).collect::<Vec<_>>());
    let text = strings((0..6000).map(|row| format!("{row:0width$}", width = row % 900)));
    for (plain, encode) in [(numbers, vortex_pco::encode as fn(&Array) -> _), (text, vortex_zstd::encode)] {
        for plain in [masked(&plain, |row| row % 11 > 0), plain] {
            let encoded = encode(&plain).unwrap();
            assert!(encoded.buffers().len() > 2);
            conformance::assert_same(&encoded, &plain);
            let indices: Vec<_> = (0..500).map(|_| random.usize(..plain.len())).collect();
            conformance::assert_same(&encoded.take(&indices).unwrap(), &plain.take(&indices).unwrap());
        }
    }
}

thread_local!(static LOADS: Cell<usize> = const { Cell::new(0) });

/// Pages of zero bytes that count how often they are decoded.
#[derive(Debug)]
struct Zeros(Pages);

impl Encoding for Zeros {
    fn name(&self) -> &'static str {
        "zeros"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        self.0.decode(this, rows, out, &|page| {
            LOADS.set(LOADS.get() + 1);
            Ok(Page::from(BufferMut::filled(0, self.0.count(page))))
        })
    }
}

fn zeros(pages: usize, rows: usize) -> Array {
    let encoding =
        Zeros(Pages::try_new(std::iter::repeat_n(rows as u64, pages), pages * rows, false).unwrap());
    Array::new(encoding, PType::U8.into(), pages * rows, vec![], vec![])
}

fn loads_for(array: Result<Array>) -> usize {
    array.unwrap().canonical().unwrap();
    LOADS.take()
}

#[test]
fn each_needed_page_is_decoded_once_and_kept_within_bounds() {
    let scanned = zeros(10, 10_000);
    assert_eq!(loads_for(Ok(scanned.clone())), 10);
    assert_eq!(loads_for(scanned.take(&[5, 99_999, 6])), 2, "a scan leaves no page behind");
    assert_eq!(loads_for(zeros(10, 10_000).slice(15_000..25_000)), 2);

    let mut random = Rng::with_seed(3);
    let unordered: Vec<_> = (0..30_000).map(|_| random.usize(..100_000)).collect();
    assert_eq!(loads_for(zeros(10, 10_000).take(&unordered)), 10);

    let (page_rows, large) = (CACHE_BYTES / 4, zeros(7, CACHE_BYTES / 4));
    assert_eq!(loads_for(large.take(&[0, 1, 2, 3, 4, 5, 6].map(|page| page * page_rows))), 7);
    assert_eq!([6, 0].map(|page| loads_for(large.take(&[page * page_rows]))), [0, 1]);
}

/// A node that is written exactly as given.
#[derive(Debug)]
struct Given(&'static str, Vec<u8>);

impl Encoding for Given {
    fn name(&self) -> &'static str {
        self.0
    }

    fn decode(&self, _: &Array, _: Rows, _: Out) -> Result<()> {
        unreachable!("it is only written")
    }

    fn write(&self, this: &Array, _: &Editions) -> Result<Option<Wire>> {
        let wire = Wire::new(self.0).metadata(&self.1).children(this.children());
        Ok(Some(this.buffers().iter().fold(wire, |wire, buffer| wire.buffer(buffer.clone(), 1))))
    }
}

/// Reads a node of these parts as an array of the type and length of `like`, whose validity is its child.
fn read(like: &Array, wire: Wire, buffers: &[&[u8]]) -> Result<Array> {
    let (registry, buffers) = (registry(), buffers.iter().map(|bytes| Buffer::copy_of(bytes)).collect());
    let children = like.validity(like.all())?.map(Array::from).into_iter().collect();
    let given =
        Array::new(Given(wire.id, wire.metadata), like.dtype().clone(), like.len(), children, buffers);
    let (ids, bytes) = conformance::serialize(&given, &registry.all_editions()?)?;
    ArrayReader::new(&registry, ids.ids())
        .read(&Buffer::copy_of(&bytes), like.dtype(), like.len())?
        .canonical()
}

fn zstd_wire(size: u64, count: u64) -> Wire {
    Wire::new("vortex.zstd").message(2, &Varints::encode(&[(1, size), (2, count)]))
}

fn frame(content: &[u8]) -> Vec<u8> {
    zstd::bulk::compress(content, 1).unwrap()
}

#[test]
fn zstd_reads_uncounted_frames_dictionaries_and_wrapped_buffers() {
    let (text, content) = (masked(&strings(["ab", "", "cde"]), |row| row != 1), b"\x02\0\0\0ab\x03\0\0\0cde");
    conformance::assert_same(&read(&text, zstd_wire(13, 0), &[&frame(content)]).unwrap(), &text);
    let numbers = Array::from_slice(&[1u16, 2]);
    conformance::assert_same(&read(&numbers, zstd_wire(4, 0), &[&frame(&[1, 0, 2, 0])]).unwrap(), &numbers);

    let dictionary: Vec<u8> = (0..=255).collect();
    let (bytes, half) = (Array::from_slice(&dictionary[100..]), &dictionary[100..]);
    let referring = zstd::bulk::Compressor::with_dictionary(3, &dictionary).unwrap().compress(half).unwrap();
    assert!(referring.len() < 40);
    conformance::assert_same(
        &read(&bytes, zstd_wire(156, 156).varints(&[(1, 256)]), &[&dictionary, &referring]).unwrap(),
        &bytes,
    );

    let numbers = masked(&numbers, |row| row == 1);
    let wrapper = Wire::new("vortex.zstd_buffers").message(1, b"vortex.primitive").varints(&[(3, 4), (4, 2)]);
    conformance::assert_same(&read(&numbers, wrapper, &[&frame(&[1, 0, 2, 0])]).unwrap(), &numbers);
}

#[test]
fn false_sizes_are_refused() {
    let (text, content) = (strings(["ab"]), frame(b"\x02\0\0\0ab"));
    let is_corrupt = |result: Result<Array>| matches!(result, Err(Error::Corrupt(_)));
    for (size, count) in [(1 << 31, 1), (5, 1), (7, 1), (6, 2)] {
        assert!(is_corrupt(read(&text, zstd_wire(size, count), &[&content])), "{size} {count}");
    }
    assert!(is_corrupt(read(&text, zstd_wire(6, 1), &[&frame(b"\xff\xff\xff\xffab")])));
    assert!(is_corrupt(read(
        &masked(&strings(["ab", "c", "d"]), |row| row > 0),
        zstd_wire(6, 1),
        &[&content]
    )));

    let page = Wire::new("").message(1, &Varints::encode(&[(1, 1)])).metadata;
    let pco = Wire::new("vortex.pco").message(1, &[4, 1]).message(2, &page);
    let huge_dictionary = read(&Array::from_slice(&[1u64]), pco, &[&[0xf4, 0xff, 0xff, 0x1f], &[0]]);
    assert!(huge_dictionary.unwrap_err().to_string().contains("33554431 values in 4 bytes"));
}

#[test]
fn forms_that_old_readers_get_wrong_are_written_plain() {
    let root = |array: Result<Array>, edition| {
        conformance::serialize(&array.unwrap(), &registry().editions(&[edition]).unwrap()).unwrap().0.ids()[0]
    };
    let (numbers, text) = (Array::from_slice(&[1u32, 2]), strings(["a", "b"]));
    assert_eq!(root(vortex_pco::encode(&numbers), "core2025.10.0"), "vortex.primitive");
    assert_eq!(root(vortex_pco::encode(&numbers), "core2026.08.0"), "vortex.pco");
    assert_eq!(root(vortex_zstd::encode(&text), "core2025.06.0"), "vortex.zstd");
    assert_eq!(root(vortex_zstd::encode(&masked(&text, |row| row > 0)), "core2025.06.0"), "vortex.varbin");
}
