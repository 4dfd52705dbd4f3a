//! A dictionary entry.

pub(crate) use vortex_tokens::MAX_TOKEN_LEN as MAX_LEN;

/// One to sixteen bytes. Tokens order as their bytes do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Token {
    /// The first byte is the most significant; bytes past `len` are zero.
    key: [u64; 2],
    len: u8,
}

impl Token {
    /// The first sixteen bytes of `bytes`, or all of them.
    pub(crate) fn new(bytes: &[u8]) -> Self {
        let len = bytes.len().min(MAX_LEN);
        let mut padded = [0; MAX_LEN];
        padded[..len].copy_from_slice(&bytes[..len]);
        Self::from_key(u128::from_be_bytes(padded), len)
    }

    fn from_key(key: u128, len: usize) -> Self {
        Self { key: [(key >> 64) as u64, key as u64], len: len as u8 }
    }

    fn key(self) -> u128 {
        u128::from(self.key[0]) << 64 | u128::from(self.key[1])
    }

    /// The first eight bytes, which nearly always decide the order.
    pub(crate) fn head(self) -> u64 {
        self.key[0]
    }

    pub(crate) fn len(self) -> usize {
        self.len.into()
    }

    /// The bytes, followed by zeros.
    pub(crate) fn padded(self) -> [u8; MAX_LEN] {
        self.key().to_be_bytes()
    }

    /// The first `len` bytes, at least one.
    pub(crate) fn prefix(self, len: usize) -> Self {
        Self::from_key(self.key() & u128::MAX << (8 * (MAX_LEN - len)), len)
    }

    /// This token followed by `next`, if they fit in one.
    pub(crate) fn join(self, next: Self) -> Option<Self> {
        let len = self.len() + next.len();
        (len <= MAX_LEN).then(|| Self::from_key(self.key() | next.key() >> (8 * self.len()), len))
    }

    pub(crate) fn common_prefix_len(self, other: Self) -> usize {
        ((self.key() ^ other.key()).leading_zeros() as usize / 8).min(self.len()).min(other.len())
    }
}
