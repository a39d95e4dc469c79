//! Stiff terms whose coefficients vary. The linear part takes each with the middle of its coefficient's range, and the
//! rest gives that back.

use super::linear::{Multiplier, Source};
use super::reduce::Reduction;
use super::sweep::{Given, Scratch, Sweep};
use crate::form::stepped::exponential::kernels::{Kernels, Pointwise, Slope};
use crate::form::stepped::exponential::mesh::{Line, Mesh, products};
use crate::form::stepped::exponential::split::Split;
use num_complex::Complex64;
use std::sync::Mutex;

/// A term is stiff if it is so many times stronger on a wave of the second frequency than on one of the first. Every
/// mesh has both, so all meshes agree.
const STIFF: f64 = 2.5;
const SHORTER: usize = 3;

pub struct Quasilinear {
    /// Of the coefficients.
    pointwise: Pointwise,
    sweep: Sweep,
    /// Each with its coefficient, its row of the state, and what it multiplies each mode by.
    terms: Vec<(usize, usize, Vec<f64>)>,
}

impl Quasilinear {
    /// `None` if there are no such terms.
    pub fn new(split: &Split, kernels: &Kernels, mesh: &Mesh, reduction: &Reduction) -> Option<Self> {
        let entry =
            |index: &dyn Fn(&Line) -> usize| mesh.lines.iter().fold(0, |entry, line| entry * line.size + index(line));
        let [longest, shortest] = [entry(&|_| 1), entry(&|_| SHORTER)];
        let (mut roots, mut terms) = (Vec::new(), Vec::new());
        for Slope { output, variable, action, expr } in &kernels.slopes {
            let ends = &split.variables[*variable].ends;
            let is_diagonal = split
                .walls()
                .all(|axis| action.orders[axis] % 2 == 0 && ends[axis] == split.outputs[*output].ends[axis]);
            let at = |mode: usize| {
                let symbol =
                    |(place, line): (usize, &Line)| line.symbols(action, ends)[mode / mesh.stride(place) % line.size];
                mesh.lines.iter().enumerate().map(symbol).product::<Complex64>()
            };
            for (source, from_state) in reduction.variables[*variable].0.iter().filter(|_| is_diagonal) {
                let Source::State(row) = *source else { continue };
                let is_alone =
                    matches!(reduction.states[row].0[..], [(_, Multiplier::Uniform(_))]) && !split.is_velocity(row);
                let Some(to_rate) = reduction.rates[row].factor(Source::Output(*output)).filter(|_| is_alone) else {
                    continue;
                };
                let gain = |mode: usize| to_rate.at(mode) * from_state.at(mode);
                let [low, high] = [longest, shortest].map(|mode| gain(mode) * at(mode));
                if high.re.abs() > (STIFF * low.norm()).max(high.im.abs()) {
                    let symbols = products(mesh.lines.iter().map(|line| line.symbols(action, ends)));
                    roots.extend((!roots.contains(expr)).then_some(*expr));
                    let gains = symbols.iter().enumerate().map(|(mode, symbol)| (gain(mode) * symbol).re).collect();
                    terms.push((roots.iter().position(|root| root == expr)?, row, gains));
                }
            }
        }
        let pointwise = (!terms.is_empty()).then(|| Pointwise::new(&mut kernels.graph.clone(), split, &roots))??;
        Some(Self { sweep: Sweep::new(&pointwise, split, mesh), pointwise, terms })
    }

    /// The least and the greatest value of each coefficient.
    pub fn ranges(&self, given: Given, scratch: &mut Scratch) -> Vec<[f64; 2]> {
        let all = Mutex::new(vec![[f64::INFINITY, f64::NEG_INFINITY]; self.pointwise.kernel.outputs().len()]);
        self.sweep.run(&self.pointwise, given, scratch, 0, |inputs, _| {
            let values = self.pointwise.code.evaluate(inputs);
            for (range, values) in all.lock().expect("no kernel panics").iter_mut().zip(values) {
                *range = values.iter().fold(*range, |[low, high], value| [value.min(low), value.max(high)]);
            }
        });
        all.into_inner().expect("no kernel panics")
    }

    /// What these coefficients add to the eigenvalue of each entry of the state.
    pub fn shift(&self, coefficients: &[f64], length: usize) -> Vec<f64> {
        let mut shift = vec![0.0; length];
        for (coefficient, row, gains) in &self.terms {
            crate::linalg::add_scaled(
                &mut shift[row * gains.len()..][..gains.len()],
                coefficients[*coefficient],
                gains,
            );
        }
        shift
    }
}
