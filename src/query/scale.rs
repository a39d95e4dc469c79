//! Natural sizes: how large an expression would be if none of its terms cancelled.
//!
//! They judge only what is zero or nearly, where its own size says nothing. In doubt they err low.

use crate::expr::{AxisId, Expr, FieldId, Graph, Node, Real};
use crate::problem::{self, Problem};
use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};

/// Data are measured at this many seeded points.
const SAMPLES: usize = 16;

pub struct Scales<'a> {
    problem: &'a Problem,
    graph: &'a Graph,
    /// The size of each real field.
    pub fields: Vec<f64>,
    /// What a derivative along each axis multiplies a size by.
    pub wavenumbers: Vec<f64>,
    data: RefCell<HashMap<Expr, f64>>,
    /// The equations, and the objective, that each field is in.
    readers: OnceCell<Vec<Vec<Expr>>>,
}

impl<'a> Scales<'a> {
    /// `graph` is the problem's, or one that extends it.
    pub fn new(problem: &'a Problem, graph: &'a Graph, fields: Vec<f64>) -> Self {
        let wavenumbers = problem.axes.iter().map(|axis| axis.length().recip()).collect();
        Self { problem, graph, fields, wavenumbers, data: RefCell::default(), readers: OnceCell::new() }
    }

    pub fn of(&self, root: Expr) -> f64 {
        Some(self.size(root, &|field| self.fields[field])).filter(|size| size.is_finite()).unwrap_or(0.0)
    }

    /// The size of an expression's data over that of its terms in the fields.
    pub fn data_over_terms(&self, root: Expr) -> f64 {
        let data = self.size(root, &|_| 0.0);
        data / (self.size(root, &|field| self.fields[field]) - data)
    }

    /// How far an expression of this `size` may move when the fields change by their own size. Where its terms are
    /// all products, such as the squares in a variance, only one factor of each changes at first order.
    pub fn sensitivity(&self, root: Expr, size: f64) -> f64 {
        let shrunk = |share: f64| self.size(root, &|field| share * self.fields[field]);
        let (natural, degree) = (self.of(root), (shrunk(2e-6) / shrunk(1e-6)).log2());
        if degree > 1.5 && size < natural {
            size * (natural / size).powf(degree.recip()).min(f64::MAX)
        } else {
            natural
        }
    }

    /// The least size at which a field's terms match those of other fields in some equation, or else 0.
    /// Its `parts` ascend. Sources do not count: a field that only they drive is not zero, however small it seems.
    pub fn balancing(&self, parts: &[FieldId]) -> f64 {
        let balance = |&root: &Expr| {
            let with = |size: f64| {
                self.size(root, &|field| if parts.binary_search(&field).is_ok() { size } else { self.fields[field] })
            };
            let (others, sources) = (with(0.0), Some(self.size(root, &|_| 0.0)).filter(|size| size.is_finite()));
            (others - sources.unwrap_or(0.0)) / (with(1.0) - others)
        };
        let readers = self.readers.get_or_init(|| self.find_readers());
        let roots: BTreeSet<&Expr> = parts.iter().flat_map(|&part| &readers[part]).collect();
        roots.into_iter().map(balance).filter(|size| size.is_normal() && *size > 0.0).reduce(f64::min).unwrap_or(0.0)
    }

    fn find_readers(&self) -> Vec<Vec<Expr>> {
        let (problem, mut readers) = (self.problem, vec![Vec::new(); self.fields.len()]);
        for root in problem.equations.iter().map(|it| it.residual).chain(problem.objective.map(|(root, _)| root)) {
            problem::fields_in(&problem.graph, &[root]).into_iter().for_each(|field| readers[field].push(root));
        }
        readers
    }

    fn size(&self, root: Expr, fields: &dyn Fn(FieldId) -> f64) -> f64 {
        let graph = self.graph;
        let length = |axis: AxisId| self.problem.axes[axis].length();
        let rate = |axis: AxisId| self.wavenumbers[axis];
        let mut sizes: HashMap<Expr, f64> = HashMap::new();
        for expr in graph.reachable_through(&[root], |expr| graph.has_field(expr)) {
            let of = |child: &Expr| sizes[child];
            let size = match &graph[expr] {
                Node::Number(Real(value)) => value.abs(),
                _ if !graph.has_field(expr) => {
                    *self.data.borrow_mut().entry(expr).or_insert_with(|| self.measured(expr))
                }
                Node::Jet(jet) => jet.orders.iter().fold(fields(jet.field), |s, &(a, n)| s * rate(a).powi(n as i32)),
                Node::Sum(terms) => terms.iter().map(of).sum(),
                Node::Product(factors) => factors.iter().map(of).product(),
                Node::Power([base, exponent]) => of(base).powf(graph.as_number(*exponent).unwrap_or(0.0)),
                // Such a function may be tiny where its argument's size makes it huge, as `exp(-u)` is.
                Node::Call(function, argument) => [-1.0, 1.0]
                    .map(|sign| function.apply(sign * of(argument)).abs())
                    .into_iter()
                    .fold(f64::NAN, f64::min),
                Node::Branch([_, choices @ ..]) => choices.iter().map(of).fold(0.0, f64::max),
                Node::Table { table, orders, arguments } => {
                    self.problem.tables[*table].value(orders, &arguments.iter().map(of).collect::<Vec<_>>()).abs()
                }
                Node::Diff(inner, axis) => of(inner) * rate(*axis),
                Node::At(inner, ..) | Node::Maximum(inner) => of(inner),
                Node::Integral(inner, axes) => axes.iter().fold(of(inner), |size, &axis| size * length(axis)),
                Node::Axis(_) | Node::Delta(_) => 0.0,
            };
            sizes.insert(expr, size);
        }
        sizes[&root]
    }

    /// The mean absolute value of data.
    fn measured(&self, data: Expr) -> f64 {
        let (evaluator, mut random) = (self.graph.evaluator(data), fastrand::Rng::with_seed(0));
        let mut sample = || {
            let point: Vec<f64> =
                self.problem.axes.iter().map(|axis| axis.low + random.f64() * axis.length()).collect();
            self.problem.data_at(&evaluator, &point).abs()
        };
        (0..SAMPLES).map(|_| sample()).filter(|value| value.is_finite()).sum::<f64>() / SAMPLES as f64
    }
}
