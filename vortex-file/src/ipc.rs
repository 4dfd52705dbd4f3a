//! The IPC stream: one message with a type, then one for each array. It has no checksums and no end marker.

use std::io::{Read, Write};
use std::sync::Arc;

use vortex_array::wire::flat::{self, Builder, Built, Flat, Table, slot};
use vortex_array::wire::{ArrayReader, IdTable, Lowered};
use vortex_array::{
    Array, Buffer, DType, Editions, Error, MAX_BUFFER_BYTES, Registry, Result, bail, ensure, err,
};

/// The storage efficiency above which an [`IpcWriter`] compacts an array, unless it is told otherwise.
pub const DEFAULT_MAX_STORAGE: f64 = 3.0;

const ARRAY: u8 = 1;
const DTYPE: u8 = 3;
/// The most that is allocated for a message before its bytes have arrived.
const TRUSTED_BYTES: u64 = 64 << 10;

/// Writes arrays of one type as an IPC stream. Any array can be written: a lazy node, or one that the editions
/// lack, is decoded on the way.
///
/// ```
/// use vortex_array::{Array, Registry};
/// use vortex_file::{IpcReader, IpcWriter};
///
/// let (registry, array) = (Registry::default(), Array::from_slice(&[5u32; 100_000]).take(&[7, 3])?);
/// let mut writer = IpcWriter::new(Vec::new(), array.dtype(), registry.all_editions()?)?;
/// writer.write(&array)?;
/// let bytes = writer.finish()?;
/// assert!(bytes.len() < 400 && IpcReader::new(&bytes[..], registry.into())?.read_all()?.same_rows(&array)?);
/// # Ok::<(), vortex_array::Error>(())
/// ```
pub struct IpcWriter<W> {
    out: W,
    dtype: DType,
    editions: Editions,
    max_storage: f64,
}

impl<W: Write> IpcWriter<W> {
    /// Starts a stream in `out`.
    pub fn new(out: W, dtype: &DType, editions: Editions) -> Result<Self> {
        let body = dtype.to_flatbuffer();
        // No reader takes a type that is nested too deeply.
        DType::from_flatbuffer(&body)?;
        let mut writer = Self { out, dtype: dtype.clone(), editions, max_storage: DEFAULT_MAX_STORAGE };
        writer.write_message(DTYPE, |builder| flat::table(builder, |_| {}), &[body.into()])?;
        Ok(writer)
    }

    /// Compacts arrays to this storage efficiency; infinity writes them as they are.
    pub fn max_storage(self, max_storage: f64) -> Self {
        Self { max_storage, ..self }
    }

    /// Adds an array: as one message, or as several if it passes the format's 2^32 rows or bytes.
    pub fn write(&mut self, array: &Array) -> Result<()> {
        let (found, wanted) = (array.dtype(), &self.dtype);
        ensure!(found == wanted, Invalid, "an array of {found} cannot join a stream of {wanted}");
        let (ids, body) = match self.serialize(array) {
            Err(Error::TooLarge(_)) if array.len() > 1 => {
                self.write(&array.slice(0..array.len() / 2)?)?;
                return self.write(&array.slice(array.len() / 2..array.len())?);
            }
            serialized => serialized?,
        };
        let header = |builder: &mut Builder<'static>| {
            let ids: Vec<_> = ids.ids().iter().map(|id| builder.create_string(id)).collect();
            let ids = builder.create_vector(&ids);
            flat::table(builder, |builder| {
                builder.push_slot(slot(0), array.len() as u32, 0);
                builder.push_slot_always(slot(1), ids);
            })
        };
        self.write_message(ARRAY, header, &body)
    }

    /// Flushes the stream and gives `out` back.
    pub fn finish(mut self) -> Result<W> {
        self.out.flush()?;
        Ok(self.out)
    }

    fn serialize(&self, array: &Array) -> Result<(IdTable, Vec<Buffer>)> {
        ensure!(u32::try_from(array.len()).is_ok(), TooLarge, "{} rows in one message", array.len());
        let lowered = match Lowered::new(&array.compact_for_writing(self.max_storage)?, &self.editions) {
            Err(Error::Unsupported(_) | Error::TooLarge(_)) => {
                Lowered::new(&array.canonical()?, &self.editions)
            }
            lowered => lowered,
        };
        let mut ids = IdTable::default();
        let (body, _) = lowered?.serialize(&mut ids, &self.editions, false)?;
        Ok((ids, body))
    }

    fn write_message(
        &mut self,
        kind: u8,
        header: impl FnOnce(&mut Builder<'static>) -> Built,
        body: &[Buffer],
    ) -> Result<()> {
        // Reading can fail, and must not leave half a message behind.
        let body = body.iter().map(Buffer::read_all).collect::<Result<Vec<_>>>()?;
        let message = flat::finish(|builder| {
            let header = header(builder);
            flat::table(builder, |builder| {
                builder.push_slot(slot(3), body.iter().map(|piece| piece.len() as u64).sum::<u64>(), 0);
                builder.push_slot_always(slot(2), header);
                builder.push_slot_always(slot(1), kind);
            })
        });
        let length = (message.len() as u32).to_le_bytes();
        Ok([&length[..], &message].iter().chain(&body).try_for_each(|piece| self.out.write_all(piece))?)
    }
}

/// Reads an IPC stream, whose bytes are untrusted, one array at a time. It yields nothing after an error.
pub struct IpcReader<R> {
    /// `None` once it has ended or failed.
    input: Option<R>,
    registry: Arc<Registry>,
    dtype: DType,
}

impl<R: Read> IpcReader<R> {
    /// Reads the stream's type.
    pub fn new(mut input: R, registry: Arc<Registry>) -> Result<Self> {
        let dtype = read_message(&mut input, DTYPE, |_, body| DType::from_flatbuffer(&body))?;
        let dtype = dtype.ok_or_else(|| err!(Corrupt, "the IPC stream is empty"))?;
        Ok(Self { input: Some(input), registry, dtype })
    }

    /// The type of every array.
    pub fn dtype(&self) -> &DType {
        &self.dtype
    }

    /// All the remaining arrays, end to end.
    pub fn read_all(self) -> Result<Array> {
        Array::chunked(&self.dtype.clone(), self.collect::<Result<_>>()?)
    }
}

impl<R: Read> Iterator for IpcReader<R> {
    type Item = Result<Array>;

    fn next(&mut self) -> Option<Self::Item> {
        let array = read_message(self.input.as_mut()?, ARRAY, |header, body| {
            let ids = header.items(1)?.strings().collect::<Result<Vec<_>>>()?;
            let rows = header.number::<u32>(0)? as usize;
            ArrayReader::new(&self.registry, ids).read(&body.into(), &self.dtype, rows)
        });
        if !matches!(array, Ok(Some(_))) {
            self.input = None;
        }
        array.transpose()
    }
}

/// Gives the next message's header and body to `parse`; `None` at the end of the input.
fn read_message<T>(
    input: &mut dyn Read,
    kind: u8,
    parse: impl FnOnce(Table, Vec<u8>) -> Result<T>,
) -> Result<Option<T>> {
    let length = match read_up_to(input, 4)?[..] {
        [] => return Ok(None),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]),
        _ => bail!(Corrupt, "the IPC stream ends inside a message"),
    };
    let message = read_exactly(input, length.into())?;
    let flat = Flat::new(&message);
    let message = flat.root()?;
    let (version, found, size) =
        (message.number::<u8>(0)?, message.number::<u8>(1)?, message.number::<u64>(3)?);
    ensure!(version == 0, Unsupported, "an IPC message of version {version}");
    ensure!(found == kind, Corrupt, "an IPC message of kind {found} where kind {kind} belongs");
    ensure!(
        size <= MAX_BUFFER_BYTES as u64,
        TooLarge,
        "an IPC message of {size} bytes passes the limit of 4 GiB"
    );
    parse(message.table(2)?, read_exactly(input, size)?).map(Some)
}

/// The memory grows only as bytes arrive, so a false length costs nothing.
fn read_up_to(input: &mut dyn Read, len: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(len.min(TRUSTED_BYTES) as usize);
    input.take(len).read_to_end(&mut bytes)?;
    bytes.shrink_to_fit();
    Ok(bytes)
}

fn read_exactly(input: &mut dyn Read, len: u64) -> Result<Vec<u8>> {
    let bytes = read_up_to(input, len)?;
    ensure!(bytes.len() as u64 == len, Corrupt, "the IPC stream ends after {} of {len} bytes", bytes.len());
    Ok(bytes)
}
