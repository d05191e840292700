//! Counts the members of an array or an object 64 bytes at a time, without parsing them.

use wide::u8x16;

/// Some whole members, each with its comma.
#[derive(Default)]
pub(super) struct Skimmed {
    pub members: u64,
    pub length: usize,
}

/// Each mask has a bit for each byte of a block, the lowest for the first.
#[derive(Default)]
struct Masks {
    quotes: u64,
    backslashes: u64,
    opens: u64,
    closes: u64,
    commas: u64,
    /// Colons and white space.
    spacers: u64,
}

impl Masks {
    #[inline(always)]
    fn of(block: &[u8; 64]) -> Masks {
        let mut masks = Masks::default();
        for (index, part) in block.as_chunks::<16>().0.iter().enumerate() {
            let bytes = u8x16::new(*part);
            let is = |byte: u8| bytes.cmp_eq(u8x16::splat(byte));
            let bits = |test: u8x16| u64::from(test.move_mask() as u16) << (16 * index);
            let is_space = bytes.min(u8x16::splat(b' ')).cmp_eq(bytes);
            masks.quotes |= bits(is(b'"'));
            masks.backslashes |= bits(is(b'\\'));
            masks.opens |= bits(is(b'[') | is(b'{'));
            masks.closes |= bits(is(b']') | is(b'}'));
            masks.commas |= bits(is(b','));
            masks.spacers |= bits(is(b':') | is_space);
        }
        masks
    }
}

/// Skims `bytes`, which start where a member does. It stops before the end of their container, and
/// before a quote that stands where no string can start, which only a parser can make sense of.
pub(super) fn members(bytes: &[u8]) -> Skimmed {
    let mut skimmed = Skimmed::default();
    let mut depth = 0_u64;
    // These carry over from one block to the next.
    let mut starts_escaped = false;
    let mut starts_in_string = 0_u64;
    let mut follows_delimiter = 1_u64;

    for (index, block) in bytes.as_chunks::<64>().0.iter().enumerate() {
        let masks = Masks::of(block);
        let quotes = masks.quotes & !escaped(masks.backslashes, &mut starts_escaped);
        let in_string = prefix_xor(quotes) ^ starts_in_string;
        starts_in_string = (in_string >> 63).wrapping_neg();

        let delimiters = masks.opens | masks.commas | masks.spacers;
        if quotes & in_string & !(delimiters << 1 | follows_delimiter) != 0 {
            break;
        }
        follows_delimiter = delimiters >> 63;

        let mut commas = masks.commas & !in_string;
        let mut brackets = (masks.opens | masks.closes) & !in_string;
        loop {
            let bracket = brackets & brackets.wrapping_neg();
            let before_bracket = bracket.wrapping_sub(1);
            let own_commas = commas & before_bracket;
            if depth == 0 && own_commas != 0 {
                skimmed.members += u64::from(own_commas.count_ones());
                skimmed.length = 64 * (index + 1) - own_commas.leading_zeros() as usize;
            }
            if bracket == 0 {
                break;
            }
            if masks.opens & bracket != 0 {
                depth += 1;
            } else if depth == 0 {
                return skimmed;
            } else {
                depth -= 1;
            }
            commas &= !before_bracket;
            brackets ^= bracket;
        }
    }
    skimmed
}

/// The bytes that follow a backslash which is not escaped itself.
#[inline(always)]
fn escaped(mut backslashes: u64, starts_escaped: &mut bool) -> u64 {
    let mut escaped = u64::from(std::mem::take(starts_escaped));
    backslashes &= !escaped;
    while backslashes != 0 {
        let backslash = backslashes & backslashes.wrapping_neg();
        escaped |= backslash << 1;
        *starts_escaped = backslash >> 63 == 1;
        backslashes &= !(backslash | backslash << 1);
    }
    escaped
}

/// Sets each bit that has an odd number of set bits at or below it.
#[inline(always)]
fn prefix_xor(mut bits: u64) -> u64 {
    for shift in [1, 2, 4, 8, 16, 32] {
        bits ^= bits << shift;
    }
    bits
}
