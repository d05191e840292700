//! Which lines to show: the most worth for the bytes, given that every gap costs a note.

/// A line on offer.
#[derive(Clone, Copy, Debug, Default)]
pub struct Offer {
    pub worth: f32,
    pub bytes: u32,
}

/// Halvings of the range of prices, which leave it about one per cent wide.
const ROUNDS: usize = 11;
/// A price at which nothing is worth its bytes.
const PROHIBITIVE: f32 = 1e3;

/// Picks lines worth at least `least_price` a byte, at the lowest price at which they fit in `room`.
pub fn choose(offers: &[Offer], room: usize, note: usize, least_price: f32) -> Vec<bool> {
    // Lines that are not worth their bytes are shown only to save a note, so a run of them is shown all or not at all.
    let is_poor = |offer: &Offer| offer.worth < least_price * offer.bytes as f32;
    let lots = || offers.chunk_by(|one, next| is_poor(one) && is_poor(next));
    let total = |lot: &[Offer]| Offer {
        worth: lot.iter().map(|offer| offer.worth).sum(),
        bytes: lot.iter().map(|offer| offer.bytes).sum(),
    };
    let chosen = choose_lots(
        &lots().map(total).collect::<Vec<_>>(),
        room,
        note,
        least_price,
    );
    lots()
        .zip(chosen)
        .flat_map(|(lot, shown)| std::iter::repeat_n(shown, lot.len()))
        .collect()
}

fn choose_lots(offers: &[Offer], room: usize, note: usize, least_price: f32) -> Vec<bool> {
    let mut shown = vec![false; offers.len()];
    let mut steps = vec![(false, false); offers.len()];
    if pick(offers, note, least_price, &mut steps, &mut shown) <= room {
        return shown;
    }
    let (mut cheap, mut dear) = (least_price, PROHIBITIVE);
    for _ in 0..ROUNDS {
        let price = (cheap * dear).sqrt();
        *if pick(offers, note, price, &mut steps, &mut shown) <= room {
            &mut dear
        } else {
            &mut cheap
        } = price;
    }
    let mut wanted = shown.clone();
    pick(offers, note, cheap, &mut steps, &mut wanted);
    let mut used = pick(offers, note, dear, &mut steps, &mut shown);
    // A long run of lines of like worth comes in all at once or not at all, so take as much of it as fits.
    for at in 0..offers.len() {
        if wanted[at] && !shown[at] {
            let hidden = |at: usize| usize::from(shown.get(at) == Some(&false));
            let grown = used
                + offers[at].bytes as usize
                + note * (hidden(at.wrapping_sub(1)) + hidden(at + 1))
                - note;
            if grown <= room {
                (shown[at], used) = (true, grown);
            }
        }
    }
    shown
}

/// Finds the choice with the greatest worth less the price of its bytes and notes, and returns those bytes.
fn pick(
    offers: &[Offer],
    note: usize,
    price: f32,
    steps: &mut [(bool, bool)],
    shown: &mut [bool],
) -> usize {
    // How much better the best choice so far is if it shows the latest line than if it hides it.
    let mut lead = f32::INFINITY;
    let toll = price * note as f32;
    for (offer, step) in offers.iter().zip(steps.iter_mut()) {
        // Whether the line before is shown: if this one is hidden, and if it is shown.
        *step = (lead > toll, lead > 0.0);
        lead = lead.clamp(0.0, toll) + (offer.worth - price * offer.bytes as f32);
    }
    let (mut showing, mut bytes) = (lead > 0.0, 0);
    for ((offer, step), shown) in offers.iter().zip(steps.iter()).zip(shown).rev() {
        *shown = showing;
        let before = if showing { step.1 } else { step.0 };
        bytes += if showing {
            offer.bytes as usize
        } else {
            usize::from(before) * note
        };
        showing = before;
    }
    bytes
}
