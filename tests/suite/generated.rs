//! A quick sample of the generated problems, and the same problems in other units.

use crate::generator::{self, Case, Generated, Units, Verdict};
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
            project::survey(&mut problem.graph.clone(), &problem, 1e-8, &|| false)
                .unwrap_or_else(|fault| panic!("{seed}: {fault}"))
        });
        for axis in 0..problem.axes() {
            assert_eq!(plain.breaks[axis].len(), scaled.breaks[axis].len(), "problem {seed}");
            let sizes = [&plain, &scaled].map(|survey| survey.bases[axis].size());
            assert!(sizes[0].max(sizes[1]) <= 2 * sizes[0].min(sizes[1]), "problem {seed}: {sizes:?}");
        }
    }
}

fn evaluations(seed: u64, case: &Case) -> usize {
    match case.judge(None) {
        Verdict::Right(evaluations) => evaluations,
        Verdict::Wrong(cause) | Verdict::Refused(cause) | Verdict::Unconverged(cause) => {
            panic!("problem {seed}, {}: {cause}\n{:?}\n{}", case.kind, case.options, case.text)
        }
    }
}

/// Quick problems that between them have every family, method and kind of report.
const SAMPLE: [u64; 23] =
    [5, 9, 14, 17, 18, 28, 47, 49, 50, 52, 54, 59, 62, 63, 77, 84, 85, 90, 103, 105, 115, 118, 193];

#[test]
fn a_sample_converges_to_its_tolerance() {
    for seed in SAMPLE {
        assert!(evaluations(seed, &generator::numbered(seed)) > 0);
    }
}

#[test]
fn a_flux_that_needs_thirteen_digits_of_its_field_is_right_or_put_down_to_rounding() {
    assert!(shortfall(144).is_none_or(|cause| cause.contains("`far_flux`") && cause.contains("rounding")));
}

#[test]
fn rounding_that_data_or_an_offset_magnify_is_not_understated() {
    // Data that nearly cancel beside weak damping; an offset near a resonance; a zero flux of a plain sum with an offset.
    // In the last five, the change in a number is small by luck.
    for seed in [20, 160, 284, 511, 742, 935, 1257, 1828] {
        assert!(shortfall(seed).is_none_or(|cause| cause.contains("magnify") || cause.contains("rounding")), "{seed}");
    }
}

#[test]
fn a_start_outside_the_domain_of_a_function_is_no_fault_of_the_problem() {
    assert!(shortfall(2957).is_none_or(|cause| cause.contains("not finite")));
}

/// The cause, unless the answer is right.
fn shortfall(seed: u64) -> Option<String> {
    match generator::numbered(seed).judge(None) {
        Verdict::Right(_) => None,
        Verdict::Unconverged(cause) => Some(cause),
        Verdict::Wrong(cause) | Verdict::Refused(cause) => panic!("{seed}: {cause}"),
    }
}

#[test]
fn a_residual_that_stalls_along_the_weakest_function_counts() {
    // A clamped plate with an offset, as a train.
    assert!(shortfall(595).is_none_or(|cause| cause.contains("stalls")));
}

#[test]
fn noise_in_a_smooth_solution_is_not_called_roughness() {
    for seed in [225, 295, 379, 415, 485, 1434] {
        assert!(shortfall(seed).is_none_or(|cause| !cause.contains("rough")), "{seed}");
    }
}

#[test]
fn units_change_neither_the_accuracy_nor_much_the_work() {
    for seed in [47, 53, 63, 87, 130, 143] {
        let problem = Generated::new(seed);
        let [plain, scaled] =
            [Units::plain(2), Units::random(seed, 2, 30.0)].map(|units| evaluations(seed, &problem.case(&units)));
        assert!(scaled <= 5 * plain + 100, "problem {seed}: {scaled} evaluations against {plain}");
    }
}

#[test]
fn the_judge_tells_wrong_answers_and_refusals_from_right_ones() {
    // An initial-value problem on the unit interval, with a report.
    let mut case = generator::numbered(63);
    let right = std::mem::replace(&mut case.truths[0].value, 1e-3);
    assert!(matches!(case.judge(None), Verdict::Wrong(_)));
    case.truths[0].value = right;
    case.text = case.text.replace("exact u0 = ", "exact u0 = 1e-3 + ");
    assert!(matches!(case.judge(None), Verdict::Wrong(_)));
    case.text += "u0 = 7 at x0 = 0\nu0 = 8 at x0 = 0";
    assert!(matches!(case.judge(None), Verdict::Refused(_)));

    let truth = &mut case.truths[0];
    (truth.value, truth.slack, truth.rounding) = (1e-6, 0.0, 1e-11);
    // Accurate; down to rounding; printed as zero.
    for (value, error) in [(1e-6 + 1e-15, 1e-15), (1e-6 + 1e-11, 1e-11), (0.0, 1e-6)] {
        assert!(truth.admits(value, Some(error), 1e-8), "{value} ± {error}");
    }
    // Held only to its field's tolerance; and three errors that are understated.
    for (value, error) in [(1e-6 + 1e-9, 1e-9), (1e-6 + 1e-15, 1e-17), (1e-6 + 1e-11, 1e-13), (0.0, 1e-8)] {
        assert!(!truth.admits(value, Some(error), 1e-8), "{value} ± {error}");
    }
}
