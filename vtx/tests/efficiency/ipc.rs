//! The IPC stream. `tests/python/test_efficiency.py` checks it against the reference implementation.

use fastrand::Rng;
use vtx::array::conformance::assert_same;
use vtx::array::wire::ArrayReader;
use vtx::array::wire::flat::{self, slot};
use vtx::array::{BooleanBuffer, DType, PType, Scalar};
use vtx::{Array, Error, IpcReader, IpcWriter, Result, from_ipc, to_ipc};

use crate::catalog::{CATALOG, dictionary, small, words};

fn writer(dtype: &DType) -> Result<IpcWriter<Vec<u8>>> {
    IpcWriter::new(Vec::new(), dtype, vtx::registry().all_editions()?)
}

#[test]
fn ten_rows_of_a_million_take_under_2_kb_beyond_their_values() -> Result<()> {
    const ROWS: usize = 1_000_000;
    let mask = BooleanBuffer::collect_bool(ROWS, |row| row % 100_000 == 7);
    let indices: Vec<_> = (1..=10).map(|step| step * 777_777 % ROWS).collect();
    for (name, make) in CATALOG {
        let whole = make(ROWS)?;
        for few in [whole.slice(524_283..524_293)?, whole.filter(&mask)?, whole.take(&indices)?] {
            let (bytes, own) = (to_ipc(&few)?, few.take(&(0..10).collect::<Vec<_>>())?.canonical()?.nbytes());
            assert!(bytes.len() < 2000 + own, "{name}: {} bytes for\n{}", bytes.len(), few.tree());
            assert_same(&from_ipc(&bytes[..])?, &few);
        }
    }
    Ok(())
}

#[test]
fn whole_arrays_keep_their_encoding_and_lazy_nodes_serialize_uncompacted() -> Result<()> {
    for (name, make) in CATALOG {
        let whole = make(10_000)?;
        let arrays =
            [whole.clone(), whole.slice(1500..9000)?, whole.take(&[9999, 0, 0])?, whole.slice(0..0)?];
        let mut writer = writer(whole.dtype())?.max_storage(f64::INFINITY);
        arrays.iter().try_for_each(|array| writer.write(array))?;
        let read = IpcReader::new(&writer.finish()?[..], vtx::registry())?.collect::<Result<Vec<_>>>()?;
        assert_eq!(read.len(), arrays.len());
        read.iter().zip(&arrays).for_each(|(found, expected)| assert_same(found, expected));
        assert!(read[0].nbytes() <= whole.nbytes() * 9 / 8, "{name}:\n{}", read[0].tree());
    }
    Ok(())
}

#[test]
fn pieces_that_share_a_dictionary_send_it_once() -> Result<()> {
    let whole = dictionary(20_000, words(5000))?;
    let pieces = (0..200).rev().map(|piece| whole.slice(piece * 100..piece * 100 + 100));
    let shuffled = Array::chunked(whole.dtype(), pieces.collect::<Result<_>>()?)?;
    let bytes = to_ipc(&shuffled)?;
    assert!(bytes.len() < 2 * whole.nbytes(), "{}", bytes.len());
    assert_same(&from_ipc(&bytes[..])?, &shuffled);
    Ok(())
}

#[test]
fn more_rows_than_a_message_holds_become_several() -> Result<()> {
    let long = Array::constant(&PType::U8.into(), Scalar::Int(7), 10_000_000_000)?;
    let read = from_ipc(&to_ipc(&long)?[..])?;
    assert_eq!((read.len(), read.scalar_at(9_999_999_999)?), (long.len(), Scalar::Int(7)));
    Ok(())
}

#[test]
fn a_stream_has_one_type() -> Result<()> {
    let mut writer = writer(&DType::UTF8)?;
    assert!(matches!(writer.write(&small(3)), Err(Error::Invalid(_))));
    let only_type = writer.finish()?;
    assert_eq!(from_ipc(&only_type[..])?.dtype(), &DType::UTF8);
    assert!(matches!(from_ipc(&only_type.repeat(2)[..]), Err(Error::Corrupt(_))));
    assert!(matches!(from_ipc(&[][..]), Err(Error::Corrupt(_))));
    Ok(())
}

#[test]
fn a_cut_inside_a_message_is_an_error() -> Result<()> {
    let (bytes, boundary) = (to_ipc(&words(20))?, writer(&DType::UTF8)?.finish()?.len());
    for cut in (0..bytes.len()).filter(|&cut| cut != boundary) {
        assert!(matches!(from_ipc(&bytes[..cut]), Err(Error::Corrupt(_))), "{cut}");
    }
    let error = from_ipc(&[0xff; 100][..]).unwrap_err().to_string();
    assert!(error.contains("ends after 96 of 4294967295 bytes"), "{error}");
    Ok(())
}

#[test]
fn damage_never_panics_or_gives_invalid_arrow() -> Result<()> {
    let (mut random, mut refused) = (Rng::with_seed(4), 0);
    for (_, make) in CATALOG {
        let array = make(2000)?;
        let mut writer = writer(array.dtype())?;
        writer.write(&array)?;
        let intact = writer.finish()?;
        for round in 0..150 {
            let (mut bytes, len) = (intact.clone(), intact.len());
            // The headers are at the front, and the tree at the back.
            let at = random.usize([0..len.min(300), len.saturating_sub(500)..len, 0..len][round % 3].clone());
            bytes[at] = if random.bool() { bytes[at] ^ 1 << random.u8(..8) } else { random.u8(..) };
            let used = from_ipc(&bytes[..]).and_then(|read| {
                let _figures_or_errors = read.tree();
                let some = read.slice(read.len().min(700)..read.len().min(1900))?;
                some.compact(0.0)?.execute_until(1.0)?.to_arrow()
            });
            match used {
                Ok(arrow) => arrow.to_data().validate_full().unwrap(),
                Err(_) => refused += 1,
            }
        }
    }
    assert!(refused > 1000, "{refused}");
    Ok(())
}

#[test]
fn nodes_cannot_multiply_one_misaligned_buffer() {
    const FIELDS: usize = 100;
    let tree = flat::finish(|builder| {
        let buffers = builder.create_vector(&[0u16]);
        let leaf = flat::table(builder, |builder| builder.push_slot_always(slot(3), buffers));
        let children = builder.create_vector(&[leaf; FIELDS]);
        let root = flat::table(builder, |builder| {
            builder.push_slot_always(slot(0), 1u16);
            builder.push_slot_always(slot(2), children);
        });
        let specs = builder.create_vector(&[1u64 | 80_000 << 32]);
        flat::table(builder, |builder| {
            builder.push_slot_always(slot(0), root);
            builder.push_slot_always(slot(1), specs);
        })
    });
    let body = [&vec![0; 80_001][..], &tree, &(tree.len() as u32).to_le_bytes()].concat();
    let dtype = DType::structure(vec![vtx::array::Field::new("", PType::U64.into()); FIELDS]);
    let reader = ArrayReader::new(&vtx::registry(), ["vortex.primitive", "vortex.struct"]);
    let error = reader.read(&body.into(), &dtype, 10_000).unwrap_err().to_string();
    assert!(error.contains("repeat their buffers"), "{error}");
}
