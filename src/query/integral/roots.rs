//! Where a test changes its sign along one axis: there an integrand has its jumps and kinks.

use crate::expr::AxisId;
use crate::model::Sites;
use crate::query::{Query, Result};

/// Each suspect interval is divided into this many, for this many rounds: down to rounding error.
const PARTS: usize = 16;
const ROUNDS: usize = 13;
/// Below this share of its largest value, a test's sign is rounding noise.
pub const NOISE: f64 = 1e-14;

/// The ascending places where `test` passes `level` on the line through `point`, found from samples at `nodes`.
pub fn roots(test: &Query, level: f64, point: &[f64], axis: AxisId, nodes: &[f64]) -> Result<Vec<f64>> {
    let sample = |nodes: Vec<f64>| -> Result<Vec<(f64, f64)>> {
        let mut line = Sites::point(point);
        line.coordinates[axis] = nodes;
        Ok(line.coordinates[axis].iter().copied().zip(test.at(&line)?).map(|(x, value)| (x, value - level)).collect())
    };
    let mut runs = vec![sample(nodes.to_vec())?];
    let noise = NOISE * runs[0].iter().map(|(_, value)| value.abs()).filter(|v| v.is_finite()).fold(0.0, f64::max);
    let mut roots = Vec::new();
    for round in 0..=ROUNDS {
        let mut suspects = Vec::new();
        for run in &runs {
            let bend = |three: &[(f64, f64)]| three[0].1 - 2.0 * three[1].1 + three[2].1;
            let is_straight = round > 0 && run.windows(3).all(|three| bend(three).abs() <= noise);
            for pair in run.windows(2).filter(|pair| (pair[0].1 < 0.0) != (pair[1].1 < 0.0)) {
                let [(low, below), (high, above)] = [pair[0], pair[1]];
                if is_straight {
                    roots.push(low + (high - low) * below / (below - above));
                } else if round == ROUNDS || (round > 0 && (above - below).abs() <= noise) {
                    roots.push(0.5 * (low + high));
                } else if (above - below).abs() > noise {
                    suspects.push((low, high));
                }
            }
            // Two roots can hide between samples of one sign, but only where the test dips towards zero.
            let dips = run.windows(3).filter(|three| {
                let [before, here, after] = [0, 1, 2].map(|i| three[i].1 * three[1].1.signum());
                here < before && here <= after && here > noise && 2.0 * here < before.max(after)
            });
            suspects.extend(dips.map(|three| (three[0].0, three[2].0)));
        }
        if suspects.is_empty() {
            break;
        }
        let divide = |&(low, high): &(f64, f64)| {
            (0..PARTS).map(move |i| low + (high - low) * (i as f64 / PARTS as f64)).chain([high])
        };
        let samples = sample(suspects.iter().flat_map(divide).collect())?;
        runs = samples.chunks(PARTS + 1).map(<[_]>::to_vec).collect();
    }
    roots.sort_by(f64::total_cmp);
    Ok(roots)
}
