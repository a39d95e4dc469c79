//! Derivatives, integrals and values at a place. No product rule is applied: a flux keeps its form.

use super::{Complex, Indices, Lowered, Lowering, Normal, Value, fault, fault_with, limits};
use crate::diagnostic::Span;
use crate::expr::{AxisId, Expr, Node, Real};
use crate::problem::AxisKind;
use crate::problem::analysis::degrees;
use crate::syntax::{Coordinate, Tree, TreeKind};

impl Lowering<'_> {
    pub(super) fn derivative(&mut self, z: Complex, axis: AxisId) -> Complex {
        let fields = &self.problem.fields;
        self.operations += 1;
        z.map(&mut self.problem.graph, |graph, part| match graph[part].clone() {
            Node::Jet(jet) if fields[jet.field].axes.binary_search(&axis).is_ok() => {
                graph.jet(jet.differentiated(axis))
            }
            Node::Jet(_) => graph.number(0.0),
            Node::Axis(own) => graph.number(if own == axis { 1.0 } else { 0.0 }),
            _ => graph.add(Node::Diff(part, axis)),
        })
    }

    pub(super) fn differentiated(&mut self, value: &Value, axes: &[AxisId]) -> Value {
        value.map(|z| axes.iter().fold(z, |z, &axis| self.derivative(z, axis)))
    }

    /// `diff(e, x)`, `diff(e, x, 2)` or `diff(e, x, y)`.
    pub(super) fn diff(&mut self, tree: &Tree, steps: &[Tree]) -> Lowered<Value> {
        let mut value = self.value(tree)?;
        let mut steps = steps.iter().peekable();
        while let Some(step) = steps.next() {
            let axis = self.axis(step)?;
            let mut order = 1;
            if let Some(&next) = steps.peek()
                && self.scalar(next).map(|z| self.as_number(z).is_some())?
            {
                let Ok(count) = usize::try_from(self.integer(next)?) else {
                    return fault(next.span, "the order of a derivative cannot be negative");
                };
                limits::check(count, limits::ORDER, "derivatives of one expression").map_err(|e| e.at(next.span))?;
                order = count;
                steps.next();
            }
            self.spend(order * value.components().len(), step.span)?;
            value = value.map(|z| (0..order).fold(z, |z, _| self.derivative(z, axis)));
        }
        Ok(value)
    }

    fn space_axes(&self, span: Span) -> Lowered<Vec<AxisId>> {
        match self.problem.axes_of_kind(AxisKind::Space) {
            axes if axes.is_empty() => fault_with(
                span,
                "this acts over the space axes, but there are none",
                "name the axis, as in `diff(e, t)` or `integral(e, t)`",
            ),
            axes => Ok(axes),
        }
    }

    pub(super) fn laplacian(&mut self, tree: &Tree, span: Span) -> Lowered<Value> {
        let (value, axes) = (self.value(tree)?, self.space_axes(span)?);
        self.spend(value.components().len() * axes.len(), span)?;
        Ok(value.map(|z| {
            let twice = |&axis: &AxisId| (0..2).fold(z, |z, _| self.derivative(z, axis));
            let terms: Vec<Complex> = axes.iter().map(twice).collect();
            Complex::sum(self.graph(), &terms)
        }))
    }

    /// The axis is the last index.
    pub(super) fn gradient(&mut self, tree: &Tree, span: Span) -> Lowered<Value> {
        let (value, axes) = (self.value(tree)?, self.space_axes(span)?);
        self.spend(value.components().len() * axes.len(), span)?;
        let pairs = value.components().iter().flat_map(|&z| axes.iter().map(move |&axis| (z, axis)));
        let entries = pairs.map(|(z, axis)| self.derivative(z, axis)).collect();
        Ok(Value::new(&[value.shape(), &[Indices::from_one(axes.len())]].concat(), entries))
    }

    /// Of each row, if there are several.
    pub(super) fn divergence(&mut self, tree: &Tree, span: Span) -> Lowered<Value> {
        let (array, axes) = (self.array(tree)?, self.space_axes(span)?);
        let (last, rows) = array.shape().split_last().expect("an array has an index");
        if last.count != axes.len() {
            let part = if rows.is_empty() { "component" } else { "column" };
            let message = format!("`div` needs a {part} for each space axis: {}, not {}", axes.len(), last.count);
            return fault(tree.span, message);
        }
        let of_row = |row: &[Complex]| {
            let terms: Vec<Complex> = row.iter().zip(&axes).map(|(&z, &axis)| self.derivative(z, axis)).collect();
            Complex::sum(self.graph(), &terms)
        };
        Ok(Value::new(rows, array.components().chunks(axes.len()).map(of_row).collect()))
    }

    /// In a plane, a scalar stands for a vector normal to it.
    pub(super) fn curl(&mut self, tree: &Tree, span: Span) -> Lowered<Value> {
        let (value, axes) = (self.value(tree)?, self.space_axes(span)?);
        match (value.shape(), value.components(), &axes[..]) {
            ([], &[z], &[x, y]) => {
                Ok(Value::vector(vec![self.derivative(z, y), self.derivative(z, x).scaled(self.graph(), -1.0)]))
            }
            ([_], v, [_, _] | [_, _, _]) if v.len() == axes.len() => {
                Ok(self.wedge(v.len(), |this, i, j| this.derivative(v[j], axes[i])))
            }
            (_, _, [_, _] | [_, _, _]) => {
                fault(tree.span, format!("`curl` takes a vector of {} here, not {}", axes.len(), value.kind()))
            }
            _ => fault(span, format!("`curl` needs two or three space axes, not {}", axes.len())),
        }
    }

    fn face(&mut self, what: &str, span: Span) -> Lowered<Normal> {
        self.normal_uses += 1;
        let hint = "use it with `on boundary`, or with `at` one end of one space axis";
        self.normal.map_or_else(|| fault_with(span, format!("`{what}` needs a single face to be normal to"), hint), Ok)
    }

    pub(super) fn normal_vector(&mut self, span: Span) -> Lowered<Value> {
        let (normal, axes) = (self.face("normal", span)?, self.space_axes(span)?);
        let sign = if normal.is_upper { 1.0 } else { -1.0 };
        let component = |axis| self.graph().number(if axis == normal.axis { sign } else { 0.0 }).into();
        Ok(Value::vector(axes.into_iter().map(component).collect()))
    }

    pub(super) fn normal_derivative(&mut self, tree: &Tree, span: Span) -> Lowered<Value> {
        let normal = self.face("dn", span)?;
        let sign = if normal.is_upper { 1.0 } else { -1.0 };
        Ok(self.value(tree)?.map(|z| self.derivative(z, normal.axis).scaled(self.graph(), sign)))
    }

    pub(super) fn integral(&mut self, tree: &Tree, axes: &[Tree], span: Span) -> Lowered<Value> {
        let value = self.value(tree)?;
        let axes = if axes.is_empty() { self.space_axes(span)? } else { self.axes(axes)? };
        self.spend(value.components().len() * axes.len(), span)?;
        Ok(value.map(|z| self.integrate(z, &axes)))
    }

    fn volume(&self, axes: &[AxisId]) -> f64 {
        axes.iter().map(|&axis| self.problem.axes[axis].length()).product()
    }

    fn integrate(&mut self, z: Complex, axes: &[AxisId]) -> Complex {
        let volume = self.volume(axes);
        z.map(self.graph(), |graph, part| match graph.as_number(part) {
            Some(_) => graph.scaled(volume, part),
            None => graph.add(Node::Integral(part, axes.to_vec())),
        })
    }

    pub(super) fn mean(&mut self, z: Complex, span: Span) -> Lowered<Complex> {
        let axes = self.problem.axes_of_kind(AxisKind::Parameter);
        if axes.is_empty() {
            let message = "`mean` and `variance` are taken over the parameters, but there are none";
            return fault_with(span, message, "for an average in space, write `integral(e)/integral(1)`");
        }
        self.spend(axes.len(), span)?;
        let volume = self.volume(&axes);
        if !volume.is_normal() {
            return fault_with(span, "the parameters' volume is beyond the range of numbers", "rescale the parameters");
        }
        Ok(self.integrate(z, &axes).scaled(self.graph(), 1.0 / volume))
    }

    /// Taken about the mean, because the mean square less the squared mean cancels.
    pub(super) fn variance(&mut self, tree: &Tree, span: Span) -> Lowered<Complex> {
        let z = self.scalar(tree)?;
        let mean = self.mean(z, span)?;
        let deviation = z.minus(self.graph(), mean);
        let square = Complex::squared_length(self.graph(), &[deviation]);
        self.mean(square.into(), span)
    }

    /// The largest value if `sign` is 1, and the smallest if it is -1.
    pub(super) fn maximum(&mut self, tree: &Tree, sign: f64) -> Lowered<Expr> {
        let real = self.real(tree)?;
        let graph = self.graph();
        let signed = graph.scaled(sign, real);
        let largest = graph.add(Node::Maximum(signed));
        Ok(graph.scaled(sign, largest))
    }

    pub(super) fn delta(&mut self, tree: &Tree) -> Lowered<Expr> {
        let argument = self.real(tree)?;
        let free = self.free_axes(argument, tree.span)?;
        let graph = &self.problem.graph;
        let is_linear = matches!(degrees(graph, &[argument], |node| matches!(node, Node::Axis(_)))[0], Some((_, 1)));
        if graph.has_field(argument) || free.len() != 1 || !is_linear {
            let message = "the argument of `delta` must be linear in one axis, with constant coefficients";
            return fault_with(tree.span, message, "for a load at a point, multiply: `delta(x - a)*delta(y - b)`");
        }
        Ok(self.graph().add(Node::Delta(argument)))
    }

    /// As [`crate::problem::Problem::free_axes`], counted as work.
    pub(super) fn free_axes(&mut self, expr: Expr, span: Span) -> Lowered<Vec<AxisId>> {
        self.spend(self.problem.graph.reachable(&[expr]).len(), span)?;
        Ok(self.problem.free_axes(&self.problem.graph, expr))
    }

    pub(super) fn value_at(&mut self, tree: &Tree, coordinates: &[Coordinate]) -> Lowered<Value> {
        if let TreeKind::Name(name) = &tree.kind
            && self.is_function(name)
        {
            let message = format!("`{}` is a function, so its arguments have no names", name.text);
            return fault(coordinates[0].axis.span, message);
        }
        let (value, place) = (self.value(tree)?, self.place(coordinates)?);
        self.spend(value.components().len() * place.len(), tree.span)?;
        let hold = |graph: &mut _, part| {
            place.iter().fold(part, |part, &(axis, at)| crate::expr::Graph::add(graph, Node::At(part, axis, Real(at))))
        };
        Ok(value.map(|z| z.map(self.graph(), hold)))
    }

    /// Held axes, sorted, each with a value inside the box. A family holds all of its members.
    pub(super) fn place(&mut self, coordinates: &[Coordinate]) -> Lowered<Vec<(AxisId, f64)>> {
        let mut place = std::collections::BTreeMap::new();
        for Coordinate { axis: name, value } in coordinates {
            let ids = self.axes(std::slice::from_ref(name))?;
            let real = self.real(value)?;
            let Some(coordinate) = self.graph().as_number(real) else {
                let hint = "the domain is a box: a curved or moving boundary needs mapped coordinates";
                return fault_with(value.span, "an axis can be held only at a constant", hint);
            };
            for id in ids {
                let axis = &self.problem.axes[id];
                let Some(inside) = axis.locate(coordinate) else { return fault(value.span, axis.outside(coordinate)) };
                if place.insert(id, inside + 0.0).is_some() {
                    return fault_with(
                        name.span,
                        format!("`{}` is held twice", axis.name),
                        "join two places with `or`",
                    );
                }
            }
        }
        Ok(place.into_iter().collect())
    }
}
