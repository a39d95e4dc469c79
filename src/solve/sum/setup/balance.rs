//! The fields' sizes and the equations' weights, from the sizes of the terms. Units then do not matter.

use super::mesh::Mesh;
use crate::loss::sum::{Factor, Monomial, System, Where};
use crate::problem::Problem;
use crate::solve::Options;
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

    // A field is as large as the largest known term that it has to balance.
    let mut sizes = vec![0.0; problem.fields.len()];
    while let Some(first) = sizes.iter().position(|&size| size == 0.0) {
        let mut found = sizes.clone();
        for equation in &magnitudes {
            let known = equation.iter().map(|it| term(it, &sizes)).fold(0.0, f64::max);
            for (fields, size) in equation {
                if let [field] = fields[..]
                    && sizes[field] == 0.0
                    && (known / size).is_normal()
                {
                    found[field] = f64::max(found[field], known / size);
                }
            }
        }
        if found == sizes {
            found[first] = 1.0;
        }
        sizes = found;
    }

    let natural = |equation: &Vec<(Vec<usize>, f64)>| {
        let total: f64 = equation.iter().filter(|(fields, _)| !fields.is_empty()).map(|it| term(it, &sizes)).sum();
        if total.is_normal() { 1.0 / total } else { 1.0 }
    };
    let main = problem.equations.iter().position(|equation| equation.at.is_empty()).unwrap_or(0);
    let weighted =
        system.equations.iter().zip(&problem.equations).zip(&magnitudes).map(|((monomials, equation), own)| {
            let weight = match options.penalty {
                Some(penalty) => natural(&magnitudes[main]) * if equation.at.is_empty() { 1.0 } else { penalty.sqrt() },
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
