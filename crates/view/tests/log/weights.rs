//! The weights that are compiled in must have been trained on the features that the code computes now.

use toolspool_view::training::{BIAS, MEASURES, Model, SAMPLE_LOG, for_each_line, weights_file};

const FILE: &[u8] = include_bytes!("../../src/log/weights.bin");

const REMEDY: &str = "Train again, as docs/evidence.md describes.";

#[test]
fn the_weights_were_trained_on_these_features() {
    // The trainer would write a file of this size and with this fingerprint, whatever its weights were.
    let expected = weights_file(&Model([[0.0; _]; _])).unwrap();
    assert_eq!(
        FILE.len(),
        expected.len(),
        "weights.bin has the wrong size for the model, so every score is zero. {REMEDY}"
    );

    let fingerprint = size_of::<Model>()..;
    assert!(
        FILE[fingerprint.clone()] == expected[fingerprint],
        "The features have changed since weights.bin was written. {REMEDY}"
    );
}

/// The fingerprint would miss a change to an input that is constant throughout the sample log.
#[test]
fn the_sample_log_exercises_every_input() {
    let mut lines = Vec::new();
    for_each_line(SAMPLE_LOG.as_bytes(), |line| {
        lines.push(line.features.clone());
    })
    .unwrap();

    for measure in 0..MEASURES {
        let first = lines[0].measures[measure];
        let varies = lines.iter().any(|line| line.measures[measure] != first);
        assert!(varies, "measure {measure} never varies in SAMPLE_LOG");
    }

    // The inputs between the measures and the bias are the marks of a line and of its neighbours.
    let marks_per_line = (BIAS - MEASURES) / lines[0].marks.len();
    let unused: Vec<usize> = (0..marks_per_line)
        .filter(|bit| lines.iter().all(|line| line.marks[0] & (1 << bit) == 0))
        .collect();
    // Two marks never reach the model: it does not score BLANK lines, and a MODAL word only ever yields CANNOT.
    assert_eq!(unused.len(), 2, "SAMPLE_LOG lacks the marks {unused:?}");
}
