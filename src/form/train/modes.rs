//! The lowest modes of an eigenproblem, by sweeps on trains that share their frames.

use super::ansatz::{Ansatz, Found};
use super::forms::Pencil;
use super::sweep::Sweeper;
use crate::diagnostic::Diagnostic;
use crate::linalg;
use crate::loss::train::{Block, Part};
use crate::problem::FieldKind;
use crate::tensor::Train;
use fastrand::Rng;

const SWEEPS: usize = 40;
/// An imaginary part above this share of the eigenvalues' size is no rounding error.
const COMPLEX: f64 = 1e-6;

/// A block for each field, with the sign that makes its mass positive, and the sizes of the eigenvalues and the mass.
pub fn blocks(ansatz: &mut Ansatz, pencil: &Pencil) -> Result<(Vec<Block>, [f64; 2]), Diagnostic> {
    let probes = ansatz.probes();
    let (mut blocks, mut scale, mut heaviest) = (Vec::new(), 0.0, 0.0);
    for (field, probe) in probes.iter().enumerate() {
        let [stiffness, mass] =
            [&pencil.stiffness, &pencil.mass].map(|form| ansatz.parts(form, Some(field), ansatz.assembly.accuracy));
        let (stiffness, mass) = (stiffness?, mass?);
        let own = |parts: &[Part]| parts.iter().find(|part| part.field == field).map(|part| part.operator.apply(probe));
        let weight = own(&mass).map_or(0.0, |result| result.dot(probe));
        scale = own(&stiffness).map_or(0.0, |result| result.norm() / weight.abs()).max(scale);
        let mut parts: Vec<Part> =
            stiffness.into_iter().chain(mass.into_iter().map(|part| Part { is_mass: true, ..part })).collect();
        heaviest = weight.abs().max(heaviest);
        parts.iter_mut().for_each(|part| part.operator.scale(weight.signum()));
        blocks.push(Block { parts, known: None, test: Some(field) });
    }
    Ok((blocks, [scale, heaviest]))
}

/// Smooth random modes, as many as the sweeps carry.
pub fn start(ansatz: &Ansatz, count: usize) -> Vec<Vec<Train>> {
    let mut random = Rng::with_seed(0);
    let mut mode = |mode: usize| {
        let mut fields = ansatz.probes();
        for core in fields.iter_mut().flat_map(|train| &mut train.cores).filter(|_| mode > 0) {
            let noise = |k: usize| (random.f64() - 0.5) / (1.0 + (k as f64 / count as f64).powi(2));
            core.values = (0..core.size).map(noise).collect();
            let size = linalg::norm(&core.values);
            core.values.iter_mut().for_each(|value| *value /= size);
        }
        ansatz.whole(&fields)
    };
    (0..count).map(&mut mode).collect()
}

pub fn solve(ansatz: &mut Ansatz, pencil: &Pencil, start: &[Vec<Train>]) -> Result<Found, Diagnostic> {
    let (blocks, [eigenvalue_scale, mass]) = blocks(ansatz, pencil)?;
    let free: Vec<Vec<Train>> = start.iter().map(|fields| ansatz.free(fields)).collect();
    let mut sweeper = Sweeper::new(blocks, &free, true, ansatz.control);
    let pass = sweeper.converge(&ansatz.goal(&start[0], &vec![0.0; ansatz.fields()]), SWEEPS);
    ansatz.evaluations += sweeper.evaluations;
    if pass.indefinite {
        return Err(Diagnostic::new("what the eigenvalue multiplies must keep one sign over the box").at(pencil.span));
    }
    let size = sweeper.eigenvalues.iter().fold(eigenvalue_scale, |size, value| size.max(value.abs()));
    let modes = (0..start.len()).map(|mode| {
        let free = sweeper.fields(mode);
        let size = free.iter().map(Train::norm).fold(f64::MIN_POSITIVE, f64::hypot);
        let sign = free.iter().zip(ansatz.probes()).map(|(field, probe)| field.dot(&probe)).sum::<f64>().signum();
        ansatz.whole(&free).into_iter().map(|field| field.scaled(sign / size)).collect()
    });
    Ok(Found {
        modes: modes.collect(),
        floors: vec![1.0; ansatz.fields()],
        residual: pass.misfit / (size * mass * sweeper.fields(0).iter().map(Train::norm).fold(0.0, f64::hypot)),
        violation: if pass.imaginary > COMPLEX * size { pass.imaginary / size } else { 0.0 },
        change: pass.change,
        discarded: pass.discarded,
        eigenvalues: sweeper.eigenvalues,
        ..Found::default()
    })
}

/// The modes to report. A complex mode is found twice, once times `i`, and only one of the two is kept.
pub fn distinct(found: &Found, kinds: &[FieldKind], count: usize) -> Vec<usize> {
    let overlap = |a: &[Train], b: &[Train]| -> f64 {
        let pairs = (0..kinds.len()).filter(|&field| kinds[field] == FieldKind::RealPart);
        pairs.map(|re| a[re].dot(&b[re + 1]) - a[re + 1].dot(&b[re])).sum()
    };
    let mut kept: Vec<usize> = Vec::new();
    for (index, mode) in found.modes.iter().enumerate() {
        let repeated: f64 = kept.iter().map(|&old| overlap(&found.modes[old], mode).powi(2)).sum();
        let is_needed = found.modes.len() - index <= count - kept.len() || index > 2 * kept.len();
        if kept.len() < count
            && (found.modes.len() == count || is_needed || (repeated < 0.5 && index + 1 >= 2 * kept.len()))
        {
            kept.push(index);
        }
    }
    kept
}
