//! Tokens padded to one width, so that each is copied with a single store.

use vortex_array::simd::largest;
use vortex_array::{BufferMut, Result, ensure, err};

/// The most bytes that one code stands for.
pub const MAX_TOKEN_LEN: usize = 16;

/// Tokens by their code.
///
/// ```
/// let table = vortex_tokens::Table::try_new(2, |code| Ok(([b"na", b"ba"][code], 2)))?;
/// let mut out = [0; 32];
/// let len = table.expand(&[1, 0, 0], &mut out)?;
/// assert_eq!(&out[..len], b"banana");
/// # Ok::<(), vortex_array::Error>(())
/// ```
pub struct Table {
    /// Bytes past a token's length are arbitrary.
    pub(crate) tokens: BufferMut<[u8; MAX_TOKEN_LEN]>,
    pub(crate) lengths: BufferMut<u8>,
    longest: u8,
}

impl std::fmt::Debug for Table {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Table({} tokens)", self.lengths.len())
    }
}

impl Table {
    /// A table of `count` tokens. `token` gives each code's length, and bytes that start with the token;
    /// it is faster with [`MAX_TOKEN_LEN`] of them.
    #[inline]
    pub fn try_new<'a>(
        count: usize,
        mut token: impl FnMut(usize) -> Result<(&'a [u8], usize)>,
    ) -> Result<Self> {
        let mut tokens = BufferMut::<[u8; MAX_TOKEN_LEN]>::scratch(count);
        let mut lengths = BufferMut::scratch(count);
        for (code, (padded, length)) in tokens.iter_mut().zip(&mut *lengths).enumerate() {
            let (bytes, len) = token(code)?;
            ensure!(len <= bytes.len().min(MAX_TOKEN_LEN), Corrupt, "a token does not fit its table");
            match bytes.first_chunk() {
                Some(&whole) => *padded = whole,
                None => padded[..bytes.len()].copy_from_slice(bytes),
            }
            *length = len as u8;
        }
        Ok(Self { tokens, longest: largest(&lengths), lengths })
    }

    /// Writes the tokens of `codes` to the front of `out`, which needs [`MAX_TOKEN_LEN`] bytes to spare,
    /// and returns their length.
    pub fn expand(&self, codes: &[u16], out: &mut [u8]) -> Result<usize> {
        // Narrower stores cross fewer cache lines.
        let expand =
            if self.longest <= 8 { Self::try_expand::<8> } else { Self::try_expand::<MAX_TOKEN_LEN> };
        expand(self, codes, out)
            .ok_or_else(|| err!(Corrupt, "codes do not fit their table or their strings' lengths"))
    }

    fn try_expand<const WIDTH: usize>(&self, mut codes: &[u16], out: &mut [u8]) -> Option<usize> {
        let (tokens, mut len) = (&*self.tokens, 0);
        let lengths = &self.lengths[..tokens.len()];
        // No `u8` position can leave this window, so eight stores share one bounds check.
        while let Some((eight, rest)) = codes.split_first_chunk::<8>()
            && let Some(window) = out.get_mut(len..)?.first_chunk_mut::<{ 256 + MAX_TOKEN_LEN }>()
        {
            // With the loads first, none of them waits to learn where a store goes.
            let mut found = [([0; WIDTH], 0); 8];
            for (found, code) in found.iter_mut().zip(eight.map(usize::from)) {
                *found = (*tokens.get(code)?.first_chunk()?, lengths[code]);
            }
            let mut at = 0u8;
            for (token, len) in found {
                window[usize::from(at)..][..WIDTH].copy_from_slice(&token);
                at += len;
            }
            (codes, len) = (rest, len + usize::from(at));
        }
        for &code in codes {
            *out.get_mut(len..)?.first_chunk_mut()? = *tokens.get(usize::from(code))?;
            len += usize::from(lengths[usize::from(code)]);
        }
        Some(len)
    }
}
