//! `vortex.fsst`: strings as one-byte codes into a table of up to 255 symbols of up to 8 bytes.
//!
//! ```
//! use vortex_array::{Array, DType, Kind};
//! let names = (0..1000).map(|customer| format!("Customer#{customer:09}")).collect();
//! let plain = Array::from_strings(&DType::new(Kind::Utf8, false), names)?;
//! let encoded = vortex_fsst::encode(&plain)?;
//! assert!(encoded.nbytes() < plain.nbytes() / 2);
//! assert_eq!(encoded.take(&[42])?.strings()?.get(0), b"Customer#000000042");
//! # Ok::<(), vortex_array::Error>(())
//! ```
#![warn(missing_docs)]

mod array;

pub use array::Fsst;
use fsst::Compressor;
use vortex_array::{Array, Buffer, BufferMut, DType, Editions, Registry, Result, Strings};
use vortex_tokens::{Coded, Coder, TokenScheme};

const ID: &str = "vortex.fsst";
/// The text that a table is learnt from; `fsst-rs` looks at no more.
const SAMPLE_BYTES: usize = 16 << 10;
/// This much text repays a table of longer tokens.
const AMPLE_BYTES: usize = 128 << 10;
/// Rows are coded this many at a time, so that the scratch space stays in the cache.
const BATCH_ROWS: usize = 1024;

/// Adds the reader and the compression scheme.
pub fn register(registry: &mut Registry) {
    registry.add_array(ID, Some("core2025.05.0"), array::read);
    registry.add_scheme(TokenScheme::<Symbols>::default());
}

/// Trains a table on an array of text or bytes and encodes it, leaving the children plain.
pub fn encode(array: &Array) -> Result<Array> {
    vortex_tokens::encode::<Symbols>(array)
}

/// Other readers test equality by comparing codes with those that `fsst-rs` gives, so it does the coding.
struct Symbols(Compressor);

impl Coder for Symbols {
    const NAME: &str = "fsst";
    const WIRE_IDS: &[&str] = &[ID];
    const LEAST_TEXT_BYTES: usize = 2 << 10;
    const CASCADES_CODES: bool = false;

    /// Text that repeats enough for FSST to halve it is smaller still under OnPair, if there is much of it.
    fn least_codes_per_byte(text: &Strings, editions: &Editions) -> f64 {
        match text.span().len() >= AMPLE_BYTES && editions.allows_array("vortex.onpair") {
            true => 0.45,
            false => 1.0 / array::SYMBOL_BYTES as f64,
        }
    }

    fn train(text: &Strings) -> Result<Self> {
        Ok(Self(Compressor::train(&vortex_tokens::sample(text, 2 * SAMPLE_BYTES, 0).iter().collect())))
    }

    fn table_bytes(&self) -> usize {
        self.0.n_symbols() * (array::SYMBOL_BYTES + 1)
    }

    fn code(&self, text: &Strings) -> Result<Coded> {
        let (mut codes, mut offsets) =
            (BufferMut::with_capacity(text.span().len() * 3 / 5), BufferMut::filled(0, 1));
        let (mut rows, mut batch, mut batch_codes, mut ends) =
            (text.iter(), Vec::new(), Vec::new(), Vec::new());
        while rows.len() > 0 {
            batch.extend(rows.by_ref().take(BATCH_ROWS));
            self.0.compress_bulk_into::<{ Compressor::DEFAULT_BULK_LANES }>(
                &batch,
                &mut batch_codes,
                &mut ends,
            );
            // Text is under 2 GiB and a byte takes at most two codes, so the offsets fit.
            offsets.extend(ends.drain(..).map(|end| codes.len() as u32 + end as u32));
            codes.extend_from_slice(&batch_codes);
            batch.clear();
            batch_codes.clear();
        }
        Ok(Coded { codes: codes.into(), offsets: offsets.into() })
    }

    fn assemble(&self, dtype: &DType, children: Vec<Array>) -> Result<Array> {
        let symbols: BufferMut<u64> = self.0.symbol_table().iter().map(|symbol| symbol.to_u64()).collect();
        Fsst::try_new(dtype, symbols.into(), Buffer::copy_of(self.0.symbol_lengths()), children)
    }
}
