//! Looks at many bytes of a string at once. Tools print short lines, so an escape comes every few
//! dozen bytes, and a call of `memchr` for each would cost more than the search.

use wide::u8x16;

/// A run of `N` bytes, which is a multiple of 16 and at most 64. In a mask of the window, the lowest
/// bit stands for the first byte.
pub(crate) struct Window<const N: usize>(pub [u8; N]);

impl<const N: usize> Window<N> {
    /// The start of `bytes`. If there are too few, zeros follow them.
    #[inline(always)]
    pub fn of(bytes: &[u8]) -> Self {
        if let Some(window) = bytes.first_chunk() {
            return Self(*window);
        }
        let mut window = [0; N];
        window[..bytes.len()].copy_from_slice(bytes);
        Self(window)
    }

    #[inline(always)]
    pub fn backslashes(&self) -> u64 {
        self.mask(|bytes| bytes.cmp_eq(u8x16::splat(b'\\')))
    }

    /// The quotes, backslashes and control characters.
    #[inline(always)]
    pub fn specials(&self) -> u64 {
        self.mask(|bytes| {
            let controls = bytes.min(u8x16::splat(0x1f)).cmp_eq(bytes);
            controls | bytes.cmp_eq(u8x16::splat(b'"')) | bytes.cmp_eq(u8x16::splat(b'\\'))
        })
    }

    #[inline(always)]
    fn mask(&self, test: impl Fn(u8x16) -> u8x16) -> u64 {
        let mut mask = 0;
        for (index, lane) in self.0.as_chunks().0.iter().enumerate() {
            let bits = test(u8x16::new(*lane)).move_mask() as u16;
            mask |= u64::from(bits) << (16 * index);
        }
        mask
    }
}
