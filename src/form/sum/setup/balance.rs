//! The statement's scaling, from the sizes of the monomials.

use super::mesh::Mesh;
use crate::form::Options;
use crate::loss::sum::{Factor, Monomial, System, Where};
use crate::problem::Problem;
use crate::statement::Gains;
use std::f64::consts::PI;

/// The equations weighted so that fields of their natural sizes, which are also returned, give terms of size 1.
pub fn balance(problem: &Problem, options: &Options, system: &System, mesh: &Mesh) -> (System, Vec<f64>) {
    let sized = |equation: &'_ Vec<Monomial>| {
        equation.iter().map(|it| (it.fields.clone(), magnitude(problem, mesh, it))).collect()
    };
    let magnitudes: Vec<Vec<(Vec<usize>, f64)>> = system.equations.iter().map(sized).collect();
    let term = |(fields, size): &(Vec<usize>, f64), sizes: &[f64]| {
        size * fields.iter().map(|&field| sizes[field]).product::<f64>()
    };

    let of_degree = |terms: &Vec<(Vec<usize>, f64)>, degree: usize| {
        terms.clone().into_iter().filter(move |it| it.0.len() == degree)
    };
    let linear =
        Gains(magnitudes.iter().map(|terms| of_degree(terms, 1).map(|it| (it.0[0], it.1)).collect()).collect());
    let data = |block: usize| of_degree(&magnitudes[block], 0).map(|it| it.1).sum();
    let sizes = linear.sizes(problem, vec![0.0; problem.fields.len()], data, &linear);
    let gain = |it: &(Vec<usize>, f64)| it.0.first().map(|&field| (field, term(it, &sizes) / sizes[field]));
    let gains = Gains(magnitudes.iter().map(|terms| terms.iter().filter_map(gain).collect()).collect());
    let natural = |block: usize| gains.weight(block, &sizes, || 1.0);
    let main = problem.equations.iter().position(|equation| equation.at.is_empty()).unwrap_or(0);
    let weighted = system.equations.iter().zip(&problem.equations).enumerate().map(|(own, (monomials, equation))| {
        let weight = match options.penalty {
            Some(penalty) => natural(main) * if equation.at.is_empty() { 1.0 } else { penalty.sqrt() },
            None => natural(own),
        };
        let scaled = |it: &Monomial| Monomial {
            fields: it.fields.clone(),
            automaton: it.automaton.clone().scaled(weight * equation.weight.sqrt()),
        };
        monomials.iter().map(scaled).collect()
    });
    (System::new(weighted.collect()), sizes)
}

/// The size of a monomial on fields of size 1 that vary as slowly as the box lets them.
fn magnitude(problem: &Problem, mesh: &Mesh, monomial: &Monomial) -> f64 {
    let mut states = vec![1.0];
    for ((step, line), axis) in monomial.automaton.steps.iter().zip(&mesh.lines).zip(&problem.axes) {
        let wavenumber = if axis.periodic { 2.0 * PI } else { PI } / axis.length();
        let size = |factor: &Factor| {
            let readings = factor.readings.iter().map(|reading| {
                wavenumber.powi(reading.order as i32)
                    * if let Where::Integral(_) = reading.place { axis.length() } else { 1.0 }
            });
            crate::linalg::norm(line.weights(factor)) * readings.product::<f64>()
        };
        let mut next = vec![0.0; step.right];
        for edge in &step.edges {
            next[edge.to] = f64::hypot(next[edge.to], states[edge.from] * edge.weight * size(&edge.letter));
        }
        states = next;
    }
    states[0]
}
