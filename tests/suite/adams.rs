//! The exponential Adams method on equations with closed forms.

use lorfsc::integrate::adams::{Adams, Diagonal, Squares, System};
use num_complex::Complex64;

/// `y′ = λy + y²`, entry by entry.
struct Riccati {
    allowed: f64,
    evaluations: usize,
}

impl System for Riccati {
    fn rate(&mut self, _: f64, state: &[Complex64], out: &mut [Complex64]) {
        self.evaluations += 1;
        out.iter_mut().zip(state).for_each(|(out, y)| *out = y * y);
    }

    fn judge(&mut self, rows: &[Squares]) -> [f64; 3] {
        rows[0].errors.map(|square| square.sqrt() / self.allowed)
    }
}

fn exact(rate: Complex64, start: f64, time: f64) -> Complex64 {
    let integral = if rate == Complex64::ZERO { time.into() } else { ((rate * time).exp() - 1.0) / rate };
    start * (rate * time).exp() / (1.0 - start * integral)
}

/// The largest error at the steps' ends and middles, and the evaluations.
fn run(rates: &[Complex64], start: f64, allowed: f64, is_filtered: bool) -> (f64, usize) {
    let (mut system, linear) = (Riccati { allowed, evaluations: 0 }, Diagonal::new(rates.iter().copied(), is_filtered));
    let mut adams = Adams::new(&mut system, linear, (0.0, vec![start.into(); rates.len()]), 1, 1e-3, false);
    let mut worst: f64 = 0.0;
    while adams.time() < 2.0 {
        adams.attempt(&mut system, 1.0, 2.0);
        for time in [adams.time(), adams.time().midpoint(adams.previous_time())] {
            let errors =
                adams.state_at(time).into_iter().zip(rates).map(|(y, &rate)| (y - exact(rate, start, time)).norm());
            worst = errors.fold(worst, f64::max);
        }
    }
    (worst, system.evaluations)
}

#[test]
fn the_error_follows_its_bound_at_a_high_order() {
    let rates = [0.0.into(), (-1.0).into(), (-1e6).into(), Complex64::new(-0.5, 7.0)];
    for is_filtered in [false, true] {
        let [(loose, few), (tight, many)] = [1e-7, 1e-13].map(|allowed| run(&rates, 0.3, allowed, is_filtered));
        assert!(loose < 1e-6 && tight < 1e-12, "{loose:e} and {tight:e}");
        // Order four would take sixteen times the steps.
        assert!(many < 8 * few, "{few} and {many}");
    }
}

#[test]
fn the_filter_spares_a_wave_that_matters() {
    let (error, _) = run(&[Complex64::new(0.0, 200.0)], 1e-5, 1e-10, true);
    assert!(error < 1e-6, "{error:e}");
}
