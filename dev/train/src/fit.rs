//! Trains the model, which is a committee of small networks.
//!
//! Each member scores every line of a log. It learns to make the softmax of those scores match the labelled lines.

use fastrand::Rng;
use toolspool_view::training::{
    BIAS, Features, MEASURES, MEMBERS, Model, OUTPUT, ROWS, UNITS, add,
};

use crate::examples::Example;

/// Each example is used this many times, on average.
const EPOCHS: usize = 5;

/// Adam's learning rate at the first step. It falls linearly to zero.
const INITIAL_LEARNING_RATE: f32 = 0.01;

/// The weight decay for inputs that are numbers.
const MEASURE_DECAY: f32 = 0.002;

/// The weight decay for yes-or-no inputs. It is stronger, because a rare mark may occur in only one project.
const MARK_DECAY: f32 = 0.01;

/// The share of inputs that is hidden at each step, so that the model does not rely on a sign that a new tool may lack.
const DROPOUT: f32 = 0.25;

/// A line with a smaller error than this is skipped, because it would hardly move any weight.
const MIN_ERROR: f32 = 1e-5;

/// One number for each hidden unit of a member.
type Units = [f32; UNITS];

/// The weights of one member, or their gradient.
type Member = [Units; ROWS];

/// Trains each member with its own seed, and puts the members side by side in one model.
pub fn fit(examples: &[&Example]) -> Box<Model> {
    let mut model = Box::new(Model([[0.0; _]; _]));
    for index in 0..MEMBERS {
        let member = fit_member(examples, &mut Rng::with_seed(index as u64));
        let columns = index * UNITS..(index + 1) * UNITS;
        for (row, units) in model.0.iter_mut().zip(member) {
            row[columns.clone()].copy_from_slice(&units);
        }
    }
    model
}

fn fit_member(examples: &[&Example], random: &mut Rng) -> Member {
    let mut member = initial_member(random);
    let mut moments = [[Moments::default(); UNITS]; ROWS];

    let steps = EPOCHS * examples.len();
    for step in 0..steps {
        let scales = dropout_scales(random);
        let example = examples[random.usize(..examples.len())];
        let gradient = gradient(&scaled(&member, &scales), example);
        let schedule = Schedule::at(step, steps);

        // The output row is the last one, and is not trained.
        for row in 0..OUTPUT {
            for unit in 0..UNITS {
                let weight = &mut member[row][unit];
                let slope = gradient[row][unit] * scales[row] + weight_decay(row) * *weight;
                *weight -= moments[row][unit].update(slope, &schedule);
            }
        }
    }
    member
}

fn initial_member(random: &mut Rng) -> Member {
    let mut member: Member = [[0.0; UNITS]; ROWS];
    for weight in member[..MEASURES].as_flattened_mut() {
        *weight = (random.f32() - 0.5) * 0.2;
    }
    member[BIAS] = [0.3; UNITS];

    // The output weights are fixed: half of the units raise a line's score, and half lower it.
    for (unit, weight) in member[OUTPUT].iter_mut().enumerate() {
        *weight = if unit % 2 == 0 { 1.0 } else { -1.0 };
    }
    member
}

/// Returns a factor for each row. It is zero for a hidden input, and above one for the other inputs to compensate.
fn dropout_scales(random: &mut Rng) -> [f32; ROWS] {
    let mut scales = [1.0; ROWS];
    for scale in &mut scales[..BIAS] {
        *scale = if random.f32() < DROPOUT {
            0.0
        } else {
            1.0 / (1.0 - DROPOUT)
        };
    }
    scales
}

fn scaled(member: &Member, scales: &[f32; ROWS]) -> Member {
    std::array::from_fn(|row| member[row].map(|weight| weight * scales[row]))
}

fn weight_decay(row: usize) -> f32 {
    match row {
        ..MEASURES => MEASURE_DECAY,
        BIAS => 0.0,
        _ => MARK_DECAY,
    }
}

/// The parameters of Adam that change with each step.
struct Schedule {
    learning_rate: f32,
    /// The average of squares starts at zero, so it is too small at first. Dividing it by this corrects that.
    bias_correction: f32,
}

impl Schedule {
    fn at(step: usize, steps: usize) -> Self {
        Self {
            learning_rate: INITIAL_LEARNING_RATE * (1.0 - step as f32 / steps as f32),
            bias_correction: 1.0 - 0.995f32.powi(step as i32 + 1),
        }
    }
}

/// Adam's moving averages of one weight's slope, and of the square of that slope.
#[derive(Clone, Copy, Default)]
struct Moments {
    mean: f32,
    square: f32,
}

impl Moments {
    /// Adds a slope to the averages, and returns the amount to subtract from the weight.
    fn update(&mut self, slope: f32, schedule: &Schedule) -> f32 {
        const EPSILON: f32 = 0.01;

        self.mean = 0.9 * self.mean + 0.1 * slope;
        self.square = 0.995 * self.square + 0.005 * slope * slope;
        let magnitude = (self.square / schedule.bias_correction).sqrt();
        schedule.learning_rate * self.mean / (magnitude + EPSILON)
    }
}

/// Returns the gradient of the cross-entropy between the example's targets and the member's predictions.
fn gradient(member: &Member, example: &Example) -> Member {
    let activations: Vec<Units> = example
        .iter()
        .map(|row| activate(member, &row.features))
        .collect();
    let predictions = predict(member, example, &activations);

    let mut gradient: Member = [[0.0; UNITS]; ROWS];
    for (index, row) in example.iter().enumerate() {
        let error = predictions[index] - row.target;
        if error.abs() < MIN_ERROR {
            continue;
        }

        // A unit that is not active has no slope.
        let mut slopes = [0.0; UNITS];
        for (unit, &activation) in activations[index].iter().enumerate() {
            if activation > 0.0 {
                slopes[unit] = error * member[OUTPUT][unit];
            }
        }

        add(&mut gradient[BIAS], &slopes, 1.0);
        row.features
            .for_each_input(|input, value| add(&mut gradient[input], &slopes, value));
    }
    gradient
}

/// Returns each row's predicted share of the evidence. This is the softmax of the scores, in which a row counts once
/// for each line that it represents.
fn predict(member: &Member, example: &Example, activations: &[Units]) -> Vec<f32> {
    let mut shares: Vec<f32> = activations
        .iter()
        .map(|units| score(member, units))
        .collect();

    // Subtracting the maximum keeps the exponential from overflowing.
    let max_score = shares.iter().copied().fold(f32::MIN, f32::max);
    for (share, row) in shares.iter_mut().zip(example) {
        *share = (*share - max_score).exp() * row.weight;
    }

    let total: f32 = shares.iter().sum();
    for share in &mut shares {
        *share /= total;
    }
    shares
}

/// Returns the outputs of the hidden units, which are rectified linear ones.
fn activate(member: &Member, features: &Features) -> Units {
    let sums = features.weighted(member, &member[BIAS]);
    sums.map(|sum| sum.max(0.0))
}

fn score(member: &Member, activations: &Units) -> f32 {
    activations
        .iter()
        .zip(member[OUTPUT])
        .map(|(activation, weight)| activation * weight)
        .sum()
}
