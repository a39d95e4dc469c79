//! A quick sample of the generated problems, and the same problems in other units.

use crate::generator::{self, Generated, Units, Verdict};
use crate::support;
use lorfsc::project;

/// The first problems that have few enough axes to be quick.
fn small(count: usize) -> impl Iterator<Item = u64> {
    (0..).filter(|&seed| Generated::new(seed).axes() <= 2).take(count)
}

#[test]
fn units_change_neither_the_cuts_nor_the_size_of_the_starting_basis() {
    for seed in small(60) {
        let problem = Generated::new(seed);
        let [plain, scaled] = [Units::plain(2), Units::random(seed, 2, 30.0)].map(|units| {
            let problem = support::problem(&problem.text(&units));
            project::survey(&mut problem.graph.clone(), &problem, 1e-8)
                .unwrap_or_else(|fault| panic!("{seed}: {fault}"))
        });
        for axis in 0..problem.axes() {
            assert_eq!(plain.breaks[axis].len(), scaled.breaks[axis].len(), "problem {seed}");
            let sizes = [&plain, &scaled].map(|survey| survey.bases[axis].size());
            assert!(sizes[0].max(sizes[1]) <= 2 * sizes[0].min(sizes[1]), "problem {seed}: {sizes:?}");
        }
    }
}

fn evaluations(seed: u64, text: &str) -> usize {
    match generator::judge(text, None) {
        Verdict::Converged(evaluations) => evaluations,
        verdict => panic!("problem {seed}: {verdict}\n{text}"),
    }
}

#[test]
fn a_sample_converges_to_its_tolerance() {
    for seed in small(12) {
        assert!(evaluations(seed, &generator::numbered(seed).1) > 0);
    }
}

#[test]
fn units_change_neither_the_accuracy_nor_much_the_work() {
    for seed in small(6) {
        let problem = Generated::new(seed);
        let [plain, scaled] =
            [Units::plain(2), Units::random(seed, 2, 30.0)].map(|units| evaluations(seed, &problem.text(&units)));
        assert!(scaled <= 5 * plain + 100, "problem {seed}: {scaled} evaluations against {plain}");
    }
}
