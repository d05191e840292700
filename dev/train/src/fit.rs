//! Training. Each member of the committee learns to put a softmax over a log's lines on the labelled ones.

use fastrand::Rng;
use toolspool_view::training::{
    BIAS, Features, MEASURES, MEMBERS, Model, OUTPUT, ROWS, UNITS, add,
};

use crate::examples::Example;

const PASSES: usize = 5;
/// Adam's step at the start. It falls evenly to nothing.
const RATE: f32 = 0.01;
/// The pull towards zero, which is stronger on marks: a rare one can stand for a single project.
const MEASURE_DECAY: f32 = 0.002;
const MARK_DECAY: f32 = 0.01;
/// The share of inputs hidden at each step, so that the model leans on no one sign that a new tool may not give.
const DROPOUT: f32 = 0.25;
/// A line whose error is smaller than this moves no weight enough to be worth the time.
const NEGLIGIBLE: f32 = 1e-5;

type Units = [f32; UNITS];
type Member = [Units; ROWS];

pub fn fit(examples: &[&Example]) -> Box<Model> {
    let mut model = Box::new(Model([[0.0; _]; _]));
    for nth in 0..MEMBERS {
        let member = fit_member(examples, &mut Rng::with_seed(nth as u64));
        for (row, units) in model.0.iter_mut().zip(member) {
            row[nth * UNITS..][..UNITS].copy_from_slice(&units);
        }
    }
    model
}

fn fit_member(examples: &[&Example], random: &mut Rng) -> Member {
    let mut member: Member = [[0.0; _]; _];
    member[..MEASURES]
        .as_flattened_mut()
        .fill_with(|| (random.f32() - 0.5) * 0.2);
    member[BIAS] = [0.3; _];
    // Half of the units speak for a line and half against it. Only what they listen to is learnt.
    member[OUTPUT] = std::array::from_fn(|unit| if unit % 2 == 0 { 1.0 } else { -1.0 });

    let mut moments = [[(0.0f32, 0.0f32); UNITS]; ROWS];
    let steps = PASSES * examples.len();
    for step in 0..steps {
        let mut scales = [1.0; ROWS];
        scales[..BIAS].fill_with(|| {
            if random.f32() < DROPOUT {
                0.0
            } else {
                1.0 / (1.0 - DROPOUT)
            }
        });
        let thinned = std::array::from_fn(|row| member[row].map(|weight| weight * scales[row]));
        let gradient = gradient(&thinned, examples[random.usize(..examples.len())]);
        let rate = RATE * (1.0 - step as f32 / steps as f32);
        let warmth = 1.0 - 0.995f32.powi(step as i32 + 1);
        for row in 0..OUTPUT {
            let decay = match row {
                ..MEASURES => MEASURE_DECAY,
                BIAS => 0.0,
                _ => MARK_DECAY,
            };
            for ((weight, slope), (mean, square)) in member[row]
                .iter_mut()
                .zip(gradient[row])
                .zip(&mut moments[row])
            {
                let slope = slope * scales[row] + decay * *weight;
                *mean = 0.9 * *mean + 0.1 * slope;
                *square = 0.995 * *square + 0.005 * slope * slope;
                *weight -= rate * *mean / ((*square / warmth).sqrt() + 0.01);
            }
        }
    }
    member
}

/// Of the cross-entropy between the example's targets and the member's shares.
fn gradient(member: &Member, example: &Example) -> Member {
    let hidden: Vec<Units> = example
        .iter()
        .map(|row| activate(member, &row.features))
        .collect();
    let score = |units: &Units| {
        units
            .iter()
            .zip(member[OUTPUT])
            .map(|(unit, weight)| unit * weight)
            .sum::<f32>()
    };
    let top = hidden.iter().map(score).fold(f32::MIN, f32::max);
    let shares: Vec<f32> = hidden
        .iter()
        .zip(example)
        .map(|(units, row)| (score(units) - top).exp() * row.weight)
        .collect();
    let total: f32 = shares.iter().sum();

    let mut gradient: Member = [[0.0; _]; _];
    for ((row, units), share) in example.iter().zip(hidden).zip(shares) {
        let error = share / total - row.target;
        if error.abs() < NEGLIGIBLE {
            continue;
        }
        let slopes = std::array::from_fn(|unit| {
            if units[unit] > 0.0 {
                error * member[OUTPUT][unit]
            } else {
                0.0
            }
        });
        add(&mut gradient[BIAS], &slopes, 1.0);
        row.features
            .for_each_input(|input, value| add(&mut gradient[input], &slopes, value));
    }
    gradient
}

fn activate(member: &Member, features: &Features) -> Units {
    features
        .weighted(member, &member[BIAS])
        .map(|unit| unit.max(0.0))
}
