//! The line model: a committee of small networks that scores how much of a failure's explanation a line holds.

use super::features::{Features, INPUTS};

/// Networks in the committee. Each was trained alone, and their scores are averaged.
pub const MEMBERS: usize = 3;
/// Hidden units of one member.
pub const UNITS: usize = 8;
const WIDTH: usize = MEMBERS * UNITS;

/// Rows of weights: one for each input, then the units' biases, then their weights in the score.
pub const ROWS: usize = INPUTS + 2;
/// The index of the row that holds the units' biases.
pub const BIAS: usize = INPUTS;
/// The index of the row that holds the units' weights in the score.
pub const OUTPUT: usize = INPUTS + 1;

/// The members stand side by side in each row, so that the committee runs as one wide network.
#[derive(Clone)]
pub struct Model(pub [[f32; WIDTH]; ROWS]);

/// The file that `toolspool-train train` wrote. It holds the rows of weights, and then the fingerprint of the features
/// that they were trained on. All numbers are little-endian.
const FILE: &[u8] = include_bytes!("weights.bin");

/// The size of a file that has a row for each of today's inputs.
const FILE_BYTES: usize = size_of::<Model>() + size_of::<u64>();

/// The weights in [`FILE`].
pub static TRAINED: Model = Model::from_file(FILE);

impl Model {
    /// Reads the weights. A file of the wrong size gives zeroes instead of a compile error, because the trainer needs
    /// this crate in order to replace that file. `tests/log/weights.rs` fails until it has done so.
    const fn from_file(file: &[u8]) -> Self {
        let mut rows = [[0.0; WIDTH]; ROWS];
        if file.len() != FILE_BYTES {
            return Self(rows);
        }

        let (numbers, _) = file.as_chunks();
        let mut index = 0;
        while index < ROWS * WIDTH {
            rows[index / WIDTH][index % WIDTH] = f32::from_le_bytes(numbers[index]);
            index += 1;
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
