//! Tests and hashes of eight bytes at once in a register: most runs are too short for a vector search to pay.

/// Eight bytes, the first of them lowest.
#[derive(Clone, Copy)]
pub(crate) struct Lanes(pub u64);

const ONES: u64 = u64::MAX / 255;
/// A test sets this bit in each byte that passes it.
const TOPS: u64 = 0x80 * ONES;

impl Lanes {
    /// `first` and `last` are ASCII.
    #[inline(always)]
    pub fn within(self, first: u8, last: u8) -> u64 {
        let low = self.0 & !TOPS;
        (low + u64::from(0x80 - first) * ONES)
            & !(low + u64::from(0x7f - last) * ONES)
            & !self.0
            & TOPS
    }

    #[inline(always)]
    pub fn outside(self, first: u8, last: u8) -> u64 {
        self.within(first, last) ^ TOPS
    }

    #[inline(always)]
    pub fn equal(self, byte: u8) -> u64 {
        self.within(byte, byte)
    }

    /// Cheaper than [`Lanes::within`], and right only up to the first byte that passes.
    #[inline(always)]
    pub fn first_below(self, limit: u8) -> u64 {
        self.0.wrapping_sub(u64::from(limit) * ONES) & !self.0 & TOPS
    }

    #[inline(always)]
    pub fn first_equal(self, byte: u8) -> u64 {
        Lanes(self.0 ^ (u64::from(byte) * ONES)).first_below(1)
    }
}

/// The index of the first byte that passes `test`, or the length.
#[inline(always)]
pub(crate) fn length_before(bytes: &[u8], test: impl Fn(Lanes) -> u64) -> usize {
    let first = |word: [u8; 8]| test(Lanes(u64::from_le_bytes(word))).trailing_zeros() as usize / 8;
    let (words, rest) = bytes.as_chunks::<8>();
    for (nth, &word) in words.iter().enumerate() {
        if let at @ ..8 = first(word) {
            return nth * 8 + at;
        }
    }
    // The last word overlaps bytes that have failed the test already.
    match bytes.last_chunk() {
        Some(&last) => bytes.len() - 8 + first(last),
        None => first(padded(rest)).min(rest.len()),
    }
}

/// `==` without a call, for names and states.
#[inline(always)]
pub(crate) fn same(one: &[u8], other: &[u8]) -> bool {
    one.len() == other.len()
        && match one.len() {
            2..4 => one.first_chunk::<2>() == other.first_chunk() && one.last() == other.last(),
            4..8 => {
                one.first_chunk::<4>() == other.first_chunk()
                    && one.last_chunk::<4>() == other.last_chunk()
            }
            8..=16 => {
                one.first_chunk::<8>() == other.first_chunk()
                    && one.last_chunk::<8>() == other.last_chunk()
            }
            _ => one == other,
        }
}

/// A hash of a line in which all digits are alike.
#[inline]
pub(crate) fn skeleton(raw: &[u8]) -> u64 {
    let mix = |hash: u64, chunk: [u8; 8]| {
        let word = u64::from_le_bytes(chunk);
        let digits = Lanes(word).within(b'0', b'9');
        scatter(hash.rotate_left(29) ^ word & !((digits >> 7) * 0x0f))
    };
    let (chunks, rest) = raw.as_chunks::<8>();
    mix(
        chunks.iter().copied().fold(raw.len() as u64, mix),
        raw.last_chunk().copied().unwrap_or_else(|| padded(rest)),
    )
}

/// Spreads the bits of `value` into the high ones.
#[inline]
pub(crate) const fn scatter(value: u64) -> u64 {
    value.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

#[inline]
fn padded(few: &[u8]) -> [u8; 8] {
    std::array::from_fn(|at| few.get(at).copied().unwrap_or(0))
}
