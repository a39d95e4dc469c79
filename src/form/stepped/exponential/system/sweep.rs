//! A kernel on one mesh: variables to the nodes, the kernel there, and its outputs back to modes.

use super::linear::{Map, Sources};
use crate::form::stepped::exponential::kernels::Pointwise;
use crate::form::stepped::exponential::mesh::{Mesh, Slabs};
use crate::form::stepped::exponential::split::{Action, Split};
use num_complex::Complex64;

/// Arrays that every sweep overwrites.
#[derive(Default)]
pub struct Scratch {
    planes: Vec<Vec<Complex64>>,
    pub slabs: Slabs,
}

pub struct Sweep {
    /// The kernel's data in space, at the nodes.
    data: Vec<Vec<f64>>,
    /// The derivatives of variables that are transformed within planes, with their symbols. Inputs that differ only
    /// along the columns share one.
    shared: Vec<(usize, Action, Option<Vec<Complex64>>)>,
    inputs: Vec<(usize, Option<Vec<Complex64>>)>,
}

/// What a sweep reads.
#[derive(Clone, Copy)]
pub struct Given<'a> {
    pub split: &'a Split,
    pub mesh: &'a Mesh,
    pub variables: &'a [Map],
    pub sources: Sources<'a>,
    pub time: f64,
}

impl Sweep {
    pub fn new(pointwise: &Pointwise, split: &Split, mesh: &Mesh) -> Self {
        let coordinates = |axis: usize| if axis == split.time { vec![0.0] } else { mesh.coordinates(axis) };
        let all = || (0..mesh.bases.len()).map(coordinates).collect::<Vec<_>>();
        let (data, mut shared) =
            (pointwise.in_space.as_ref().map_or(Vec::new(), |code| code.evaluate(&all())), Vec::new());
        let input = |&(variable, action): &(usize, Action)| {
            let inner = mesh.within_planes(action);
            let known = shared.iter().position(|it: &(usize, Action, _)| (it.0, it.1) == (variable, inner));
            shared.extend(known.is_none().then(|| (variable, inner, mesh.plane_symbols(&inner))));
            (known.unwrap_or(shared.len() - 1), mesh.column_symbols(&action))
        };
        let inputs = pointwise.inputs.iter().map(input).collect();
        Self { data, shared, inputs }
    }

    /// Hands `kernel` its inputs on each slab. So many of its `outputs` are left in the scratch's slabs.
    pub fn run(
        &self,
        pointwise: &Pointwise,
        Given { split, mesh, variables, sources, time }: Given,
        scratch: &mut Scratch,
        outputs: usize,
        kernel: impl Fn(&[&[f64]], &mut [&mut [f64]]) + Sync,
    ) {
        scratch.planes.resize_with(scratch.planes.len().max(self.shared.len()), || vec![Complex64::ZERO; mesh.size]);
        for ((variable, action, symbols), array) in self.shared.iter().zip(&mut scratch.planes) {
            let (map, ends) = (&variables[*variable], &split.variables[*variable].ends);
            mesh.in_blocks(array, |first, block| {
                map.apply(sources, first, block);
                if let Some(symbols) = symbols {
                    crate::linalg::wide(
                        #[inline(always)]
                        || {
                            block
                                .chunks_exact_mut(mesh.plane)
                                .for_each(|plane| plane.iter_mut().zip(symbols).for_each(|(entry, by)| *entry *= by))
                        },
                    );
                }
                mesh.planes_to_nodes(block, action, ends);
            });
        }
        let clock = pointwise.in_time.as_ref().map_or(Vec::new(), |code| code.evaluate(&[[time]]));
        let clock: Vec<Vec<f64>> = clock.iter().map(|value| vec![value[0]; mesh.slab_nodes()]).collect();
        let inputs: Vec<_> =
            self.inputs.iter().map(|(shared, symbols)| (&scratch.planes[*shared][..], symbols.as_deref())).collect();
        let on_slab = |nodes: std::ops::Range<usize>, values: &[&[f64]], found: &mut [&mut [f64]]| {
            let data =
                self.data.iter().map(|data| &data[nodes.clone()]).chain(clock.iter().map(|data| &data[..nodes.len()]));
            kernel(&values.iter().copied().chain(data).collect::<Vec<_>>(), found);
        };
        mesh.through_nodes(&inputs, (outputs, pointwise.kernel.cost()), on_slab, &mut scratch.slabs);
    }
}
