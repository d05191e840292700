//! The line model: a committee of small networks that scores how much of a failure's explanation a line holds.

use super::features::{Features, INPUTS};

/// Networks in the committee. Each was trained alone, and their scores are averaged.
pub const MEMBERS: usize = 3;
/// Hidden units of one member.
pub const UNITS: usize = 8;
const WIDTH: usize = MEMBERS * UNITS;

/// Rows of weights: one for each input, then the units' biases, then their weights in the score.
pub const ROWS: usize = INPUTS + 2;
pub const BIAS: usize = INPUTS;
pub const OUTPUT: usize = INPUTS + 1;

/// The members stand side by side in each row, so that the committee runs as one wide network.
#[derive(Clone)]
pub struct Model(pub [[f32; WIDTH]; ROWS]);

/// The weights that `toolspool-train train` wrote.
pub static TRAINED: Model = Model::from_bytes(include_bytes!("weights.bin"));

impl Model {
    /// Reads rows of little-endian numbers. Rows that are absent are zero, so that the trainer, which needs this
    /// crate, still builds after a feature is added.
    const fn from_bytes(bytes: &[u8]) -> Self {
        let (numbers, _) = bytes.as_chunks();
        let (mut rows, mut at) = ([[0.0; WIDTH]; ROWS], 0);
        while at < numbers.len() && at < ROWS * WIDTH {
            rows[at / WIDTH][at % WIDTH] = f32::from_le_bytes(numbers[at]);
            at += 1;
        }
        Self(rows)
    }

    /// The logarithm of the line's share of the evidence, up to a constant for each log.
    pub fn score(&self, features: &Features) -> f32 {
        let units = features.weighted(&self.0, &self.0[BIAS]);
        let mut score = 0.0;
        for (nth, unit) in units.iter().enumerate() {
            score += unit.max(0.0) * self.0[OUTPUT][nth];
        }
        score / MEMBERS as f32
    }
}
