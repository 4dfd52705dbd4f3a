//! `vortex.onpair`: strings as codes of up to 16 bits into a dictionary of tokens of up to 16 bytes.
//!
//! ```
//! use vortex_array::{Array, DType, Kind};
//! let urls = (0..10_000).map(|page| format!("https://example.com/articles/{page}")).collect();
//! let plain = Array::from_strings(&DType::new(Kind::Utf8, false), urls)?;
//! let encoded = vortex_onpair::encode(&plain)?;
//! assert!(encoded.nbytes() < plain.nbytes() / 3);
//! assert_eq!(encoded.take(&[42])?.strings()?.get(0), b"https://example.com/articles/42");
//! # Ok::<(), vortex_array::Error>(())
//! ```
#![warn(missing_docs)]

mod array;
mod matcher;
mod seams;
mod token;
mod tokenize;
mod train;

pub use array::OnPair;
use vortex_array::{Array, BufferMut, DType, Editions, Registry, Result, Strings};
use vortex_tokens::{Coded, Coder, MAX_TOKEN_LEN, TokenScheme};

use crate::matcher::Matcher;
use crate::train::Effort;

const ID: &str = "vortex.onpair";
/// About how far codes shrink when the dictionary may grow past its least size, where that pays at all.
const WIDER_CODES_GAIN: f64 = 0.76;
/// Where it does not, FSST does about as well and codes twice as fast.
const NARROW_CODES_PENALTY: f64 = 1.03;

/// Adds the reader and the compression scheme.
pub fn register(registry: &mut Registry) {
    registry.add_array(ID, Some("core2026.08.1"), array::read);
    registry.add_scheme(TokenScheme::<Matcher>::default());
}

/// Trains a dictionary on an array of text or bytes and encodes it, leaving the children plain.
pub fn encode(array: &Array) -> Result<Array> {
    vortex_tokens::encode::<Matcher>(array)
}

impl Coder for Matcher {
    const NAME: &str = "onpair";
    const WIRE_IDS: &[&str] = &[ID];
    const LEAST_TEXT_BYTES: usize = 32 << 10;
    const CASCADES_CODES: bool = true;

    fn least_codes_per_byte(_: &Strings, _: &Editions) -> f64 {
        1.0 / MAX_TOKEN_LEN as f64
    }

    fn train(text: &Strings) -> Result<Self> {
        Ok(train::train(text, Effort::FULL)?.0)
    }

    fn sketch(text: &Strings) -> Result<Option<(Self, f64)>> {
        if train::usual_bits(text) == train::LEAST_BITS {
            return Ok(None);
        }
        let (matcher, wider_pays) = train::train(text, Effort::SKETCH)?;
        Ok(Some((matcher, if wider_pays { WIDER_CODES_GAIN } else { NARROW_CODES_PENALTY })))
    }

    fn table_bytes(&self) -> usize {
        self.tokens().iter().map(|token| token.len() + size_of::<u16>()).sum()
    }

    fn code(&self, text: &Strings) -> Result<Coded> {
        let tokenized = tokenize::tokenize(self, text);
        Ok(Coded { codes: tokenized.codes.into(), offsets: tokenized.offsets.into() })
    }

    fn token_offsets(&self) -> Result<Option<Array>> {
        let mut offsets = BufferMut::filled(0u32, 1);
        self.tokens().iter().for_each(|token| offsets.push(offsets[offsets.len() - 1] + token.len() as u32));
        Array::from(offsets).narrowed().map(Some)
    }

    fn assemble(&self, dtype: &DType, children: Vec<Array>) -> Result<Array> {
        let mut bytes = Vec::new();
        for token in self.tokens() {
            bytes.extend_from_slice(&token.padded());
            bytes.truncate(bytes.len() - MAX_TOKEN_LEN + token.len());
        }
        // Readers may load the longest token's worth of bytes from the start of any.
        bytes.extend_from_slice(&[0; MAX_TOKEN_LEN]);
        OnPair::try_new(dtype, bytes.into(), children)
    }
}
