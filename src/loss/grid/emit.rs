//! Writes the routines of the residual and of its derivative along a direction.

use super::{Action, Arrays, Nodes, Patch, Probe, spread};
use crate::basis::AxisMap;
use crate::expr::{AxisId, FieldId};
use crate::program::{Buffer, Builder, Kernel, Layout, Mode, Operator, Routine, Value};
use std::collections::BTreeMap;
use std::sync::Arc;

/// A derivative of a patch's value by one of its probes or integrals.
#[derive(Clone, Copy)]
pub enum Partial {
    Constant(f64),
    Stored(Buffer),
}

/// A patch's place in memory.
pub struct Placed {
    /// The number of nodes along each axis, and 1 where it spans none.
    pub shape: Vec<usize>,
    pub partials: Vec<Partial>,
    pub integrals: Vec<Placed>,
}

/// A buffer in the residual's routine, and its counterpart in the tangent's.
type Pair = [Buffer; 2];

/// The buffers that only a block has, and not an integrand.
#[derive(Clone, Copy)]
pub struct Rows {
    pub results: Pair,
    pub weights: Buffer,
    /// Subtracted from the value.
    pub target: Option<Buffer>,
    /// Multiplies the scaled probes.
    pub factor: Option<Buffer>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Act(AxisId, Action),
    /// From coefficients to those of a derivative of this order.
    Differentiate(AxisId, usize),
    Repeat(AxisId),
    Integrate(AxisId),
}

pub struct Emitter<'a> {
    pub layout: Layout,
    /// The residual's and the tangent's.
    pub routines: [Routine; 2],
    /// What to write into memory once.
    pub data: Vec<(Buffer, Vec<f64>)>,
    /// The arithmetic operations of the one-axis maps in one routine.
    pub cost: usize,
    /// All coefficients, and a direction.
    pub inputs: Pair,
    arrays: &'a Arrays,
    /// Each field's shape and its part of the inputs, which take a pass over all pieces to find.
    fields: Vec<(Vec<usize>, Pair)>,
    nodes: &'a [Nodes],
    names: Vec<&'a str>,
    maps: BTreeMap<Stage, Arc<AxisMap>>,
    /// Probes share the stages that they begin with.
    probed: BTreeMap<(FieldId, Vec<Stage>), Pair>,
}

impl<'a> Emitter<'a> {
    pub fn new(arrays: &'a Arrays, nodes: &'a [Nodes], names: Vec<&'a str>) -> Self {
        let mut layout = Layout::default();
        let inputs = [(); 2].map(|()| layout.buffer(arrays.values.len()));
        let field = |field| (arrays.shape(field), inputs.map(|input| input.part(arrays.range(field))));
        let fields = (0..arrays.fields()).map(field).collect();
        let (routines, data, maps, probed) = Default::default();
        Self { layout, routines, data, cost: 0, inputs, arrays, fields, nodes, names, maps, probed }
    }

    pub fn shape(&self, axes: &[AxisId]) -> Vec<usize> {
        (0..self.nodes.len()).map(|axis| if axes.contains(&axis) { self.nodes[axis].count() } else { 1 }).collect()
    }

    pub fn block(&mut self, patch: &Patch, rows: Rows, scaled: &[usize]) -> Placed {
        self.patch(patch, rows.results, Some(rows), scaled)
    }

    fn patch(&mut self, patch: &Patch, results: Pair, rows: Option<Rows>, scaled: &[usize]) -> Placed {
        let (shape, count) = (self.shape(&patch.axes), results[0].size());
        let (terms, sum) = self.linear_terms(patch, scaled);
        let leaf = |(index, probe)| sum.filter(|_| terms.contains(&index)).unwrap_or_else(|| self.probe(probe, patch));
        let mut leaves: Vec<Pair> = patch.probes.iter().enumerate().map(leaf).collect();
        // The first term's leaf stands for them all.
        let merged = |builder: &mut Builder, inputs: &[Value]| -> Vec<Value> {
            let is_absorbed = |index: usize| terms.iter().skip(1).any(|&term| term == index);
            (0..inputs.len()).map(|i| if is_absorbed(i) { builder.constant(0.0) } else { inputs[i] }).collect()
        };
        let mut integrals = Vec::new();
        for (integrand, over) in &patch.integrals {
            let mut inner = self.shape(&integrand.axes);
            let values = [self.layout.buffer(inner.iter().product()); 2];
            integrals.push(self.patch(integrand, values, None, &[]));
            let repeats = patch.axes.iter().filter(|axis| over.contains(axis) || !integrand.axes.contains(axis));
            let stages =
                over.iter().map(|&axis| Stage::Integrate(axis)).chain(repeats.map(|&axis| Stage::Repeat(axis)));
            leaves.push(stages.fold(values, |source, stage| self.stage(stage, source, &mut inner)));
        }
        let mut partial =
            |output| match patch.kernel.constant_output(output).filter(|_| !scaled.contains(&(output - 1))) {
                Some(value) => Partial::Constant(value),
                None => Partial::Stored(self.layout.buffer(count)),
            };
        let partials: Vec<Partial> = (1..=patch.varying()).map(&mut partial).collect();
        let stored = |partial: &Partial| if let Partial::Stored(buffer) = partial { Some(*buffer) } else { None };
        let stored: Vec<Buffer> = partials.iter().filter_map(stored).collect();
        let weights = rows.map(|rows| rows.weights);
        let target = rows.and_then(|rows| rows.target);

        let mut inputs: Vec<Buffer> = leaves.iter().map(|leaf| leaf[0]).collect();
        inputs.extend(self.data(patch, &shape));
        inputs.extend(weights.into_iter().chain(target).chain(rows.and_then(|rows| rows.factor)));
        let kernel = Kernel::build(inputs.len(), |builder, inputs| {
            let mut inputs = merged(builder, inputs);
            let factor = inputs.pop_if(|_| !scaled.is_empty());
            let scale = |builder: &mut Builder, values: &mut [Value]| {
                for (&probe, factor) in scaled.iter().zip(factor.iter().cycle()) {
                    values[probe] = builder.multiply(*factor, values[probe]);
                }
            };
            scale(builder, &mut inputs);
            let (own, scaling) = inputs.split_at(patch.kernel.inputs());
            let mut values = builder.inline(&patch.kernel, own);
            scale(builder, &mut values[1..]);
            let value = scaling.get(1).map_or(values[0], |&target| builder.subtract(values[0], target));
            let value = scaling.first().map_or(value, |&weight| builder.multiply(weight, value));
            let slopes = values[1..].iter().zip(&partials).filter(|(_, partial)| matches!(partial, Partial::Stored(_)));
            [value].into_iter().chain(slopes.map(|(slope, _)| *slope)).collect()
        });
        let outputs: Vec<_> = [results[0]].iter().chain(&stored).map(|&buffer| (buffer, Mode::Write)).collect();
        self.routines[0].map(kernel, count, &inputs, &outputs);

        let inputs: Vec<Buffer> = leaves.iter().map(|leaf| leaf[1]).chain(stored).chain(weights).collect();
        let kernel = Kernel::build(inputs.len(), |builder, inputs| {
            let inputs = merged(builder, inputs);
            let mut rest = inputs[leaves.len()..].iter().copied();
            let mut slope = |partial: &Partial| match partial {
                Partial::Constant(value) => Some(builder.constant(*value)),
                Partial::Stored(_) => rest.next(),
            };
            let slopes: Vec<Value> = partials.iter().filter_map(&mut slope).collect();
            let value = builder.dot(slopes.into_iter().zip(inputs.iter().copied()));
            vec![rest.next().map_or(value, |weight| builder.multiply(weight, value))]
        });
        self.routines[1].map(kernel, count, &inputs, &[(results[1], Mode::Write)]);
        Placed { shape, partials, integrals }
    }

    fn data(&mut self, patch: &Patch, shape: &[usize]) -> Vec<Buffer> {
        let Some((axes, evaluator)) = &patch.data else { return Vec::new() };
        let own = self.shape(axes);
        let coordinate = |&axis: &AxisId| spread(self.nodes[axis].rule.nodes.clone(), &self.shape(&[axis]), &own);
        let values = evaluator.evaluate(&axes.iter().map(coordinate).collect::<Vec<_>>());
        let mut place = |values: Vec<f64>| {
            let buffer = self.layout.buffer(shape.iter().product());
            self.data.push((buffer, spread(values, &own, shape)));
            buffer
        };
        values.into_iter().map(&mut place).collect()
    }

    /// The probes that only enter as constant multiples, and their sum over the first one's factor. Summed as
    /// coefficients, they need one way to the nodes for all of them, which pays from three axes on.
    fn linear_terms(&mut self, patch: &Patch, scaled: &[usize]) -> (Vec<usize>, Option<Pair>) {
        let fills_grid = |probe: &Probe| {
            let is_free = |axis: AxisId| self.arrays.has(probe.field, axis) == patch.axes.contains(&axis);
            (0..self.nodes.len()).all(|axis| is_free(axis) && probe.actions[axis].at.is_none())
        };
        let term = |index: usize| Some((index, patch.factor(index).filter(|_| fills_grid(&patch.probes[index]))?));
        let plain = (0..patch.probes.len()).filter(|index| !scaled.contains(index));
        let (terms, factors): (Vec<usize>, Vec<f64>) = plain.filter_map(term).unzip();
        if terms.len() < 2 || patch.axes.len() < 3 {
            return (Vec::new(), None);
        }
        let differentiated = |&term: &usize| {
            let Probe { field, actions } = &patch.probes[term];
            let orders = actions.iter().map(|action| action.order).enumerate().filter(|(_, order)| *order > 0);
            self.staged(*field, &orders.map(|(axis, order)| Stage::Differentiate(axis, order)).collect::<Vec<_>>())
        };
        let parts: Vec<Pair> = terms.iter().map(differentiated).collect();
        let kernel = Kernel::build(parts.len(), |builder, parts| {
            let ratios: Vec<Value> = factors.iter().map(|factor| builder.constant(factor / factors[0])).collect();
            vec![builder.dot(ratios.into_iter().zip(parts.iter().copied()))]
        });
        let sum = self.layout.buffer(parts[0][0].size());
        for (side, routine) in self.routines.iter_mut().enumerate() {
            let parts: Vec<Buffer> = parts.iter().map(|part| part[side]).collect();
            routine.map(kernel.clone(), sum.size(), &parts, &[(sum, Mode::Write)]);
        }
        let mut shape = self.arrays.shape(patch.probes[terms[0]].field);
        let to_nodes = |source, &axis: &AxisId| self.stage(Stage::Act(axis, Action::default()), source, &mut shape);
        (terms, Some(patch.axes.iter().fold([sum; 2], to_nodes)))
    }

    /// Holding an axis shrinks the array, so those go first, and repeats go last.
    fn probe(&mut self, probe: &Probe, patch: &Patch) -> Pair {
        let own = |axis: &AxisId| self.arrays.has(probe.field, *axis);
        let (held, free): (Vec<AxisId>, Vec<AxisId>) =
            (0..self.nodes.len()).filter(own).partition(|&axis| probe.actions[axis].at.is_some());
        let acts = held.iter().chain(&free).map(|&axis| Stage::Act(axis, probe.actions[axis]));
        let repeats = patch.axes.iter().filter(|axis| !free.contains(axis)).map(|&axis| Stage::Repeat(axis));
        self.staged(probe.field, &acts.chain(repeats).collect::<Vec<_>>())
    }

    /// A field's coefficients after these stages.
    fn staged(&mut self, field: FieldId, stages: &[Stage]) -> Pair {
        let (mut shape, mut source) = self.fields[field].clone();
        for (done, &stage) in stages.iter().enumerate() {
            let key = (field, stages[..=done].to_vec());
            source = match self.probed.get(&key) {
                Some(&known) => {
                    shape[stage.axis()] = self.maps[&stage].rows();
                    known
                }
                None => self.stage(stage, source, &mut shape),
            };
            self.probed.insert(key, source);
        }
        source
    }

    fn stage(&mut self, stage: Stage, source: Pair, shape: &mut [usize]) -> Pair {
        let (axis, nodes) = (stage.axis(), &self.nodes[stage.axis()]);
        let map = self.maps.entry(stage).or_insert_with(|| {
            Arc::new(match stage {
                Stage::Act(_, action) => nodes.map(action),
                Stage::Differentiate(_, order) => AxisMap::derivative(&nodes.basis, order),
                Stage::Repeat(_) => nodes.repeat(),
                Stage::Integrate(_) => nodes.mean(nodes.basis.length()),
            })
        });
        shape[axis] = map.rows();
        let target = self.layout.buffer(shape.iter().product());
        self.cost += map.cost() * (target.size() / map.rows());
        let inner = shape[..axis].iter().product();
        let operator = Arc::new(Along { map: map.clone(), inner, stage, axis: self.names[axis].to_owned() });
        for (routine, source) in self.routines.iter_mut().zip(source) {
            routine.apply(target, Mode::Write, operator.clone(), source);
        }
        [target; 2]
    }
}

impl Stage {
    fn axis(self) -> AxisId {
        let (Stage::Act(axis, _) | Stage::Differentiate(axis, _) | Stage::Repeat(axis) | Stage::Integrate(axis)) = self;
        axis
    }
}

struct Along {
    map: Arc<AxisMap>,
    inner: usize,
    stage: Stage,
    axis: String,
}

impl Operator for Along {
    fn name(&self) -> String {
        let axis = &self.axis;
        match self.stage {
            Stage::Act(_, Action { order, at: None }) => format!("derivative {order} at the nodes of {axis}"),
            Stage::Act(_, Action { order, at: Some(at) }) => format!("derivative {order} at {axis} = {}", at.0),
            Stage::Differentiate(_, order) => format!("coefficients of derivative {order} along {axis}"),
            Stage::Repeat(_) => format!("repeat along {axis}"),
            Stage::Integrate(_) => format!("integral over {axis}"),
        }
    }

    fn apply(&self, source: &[f64], target: &mut [f64], transposed: bool, accumulate: bool) {
        self.map.apply(self.inner, source, target, transposed, accumulate);
    }
}
