//! Forms at the current fields, on one set of lines: trains of values, and operators.

use super::chain::Chain;
use super::tabulation::Tabulation;
use super::{Form, Formulation, Helper, Line, Monomial, Operator, Role};
use crate::basis::Rule;
use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, Expr, FieldId, format_number};
use crate::jit;
use crate::linalg::Matrix;
use crate::project::cross::{self, Fibers, Goal};
use crate::tensor::{Core, Train};
use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

/// How a fault begins that is the iterate's, and not the problem's.
pub const OUT_OF_DOMAIN: &str = "a function of the fields is";

/// The largest rank of data, or of a product of fields.
const LARGEST_RANK: usize = 160;
/// The largest rank of a term of an operator that need not be accurate. A sweep's cost grows with its cube.
const ROUGH_RANK: usize = 24;
/// A term of an operator is not rounded up to this rank, or to the next if it has only separable data.
const KNOWN_RANK: usize = 4;
const AUTOMATON_RANK: usize = 16;

pub struct Assembly<'a> {
    pub formulation: &'a Formulation,
    pub lines: Vec<Rc<Line>>,
    /// The relative accuracy of every train of values.
    pub accuracy: f64,
    /// The largest relative error of a helper that fell short of that.
    pub shortfall: f64,
    /// Whether every operator so far was exact.
    pub exact: bool,
    stopped: Box<dyn Fn() -> bool + 'a>,
    data: Vec<HashMap<Expr, Vec<f64>>>,
    fields: Vec<Train>,
    helpers: Vec<Option<Train>>,
    errors: BTreeMap<usize, f64>,
}

impl<'a> Assembly<'a> {
    pub fn new(
        formulation: &'a Formulation,
        lines: Vec<Rc<Line>>,
        accuracy: f64,
        stopped: Box<dyn Fn() -> bool + 'a>,
    ) -> Result<Self, Diagnostic> {
        let Formulation { graph, problem, .. } = formulation;
        let mut data = Vec::new();
        for (axis, (factors, line)) in formulation.data.iter().zip(&lines).enumerate() {
            let nodes = &line.rule.nodes[..];
            let inputs = [(formulation.coordinates[axis], nodes)];
            let values =
                if factors.is_empty() { Vec::new() } else { jit::evaluate(graph, &problem.tables, &inputs, factors)? };
            for (&factor, values) in factors.iter().zip(&values) {
                if let Some(node) = values.iter().position(|value| !value.is_finite()) {
                    let (factor, place) =
                        (problem.display(graph, factor), problem.display_place(&[(axis, nodes[node])]));
                    return Err(Diagnostic::new(format!("`{factor}` is not finite at {place}")));
                }
            }
            data.push(factors.iter().copied().zip(values).collect());
        }
        let helpers = vec![None; formulation.helpers.len()];
        Ok(Self {
            formulation,
            lines,
            accuracy,
            shortfall: 0.0,
            exact: true,
            stopped,
            data,
            fields: Vec::new(),
            helpers,
            errors: BTreeMap::new(),
        })
    }

    /// Sets the current fields, in the lines' orthonormal coefficients.
    pub fn set_fields(&mut self, fields: Vec<Train>) {
        self.fields = fields;
        for (index, (helper, values)) in self.formulation.helpers.iter().zip(&mut self.helpers).enumerate() {
            let lasts = matches!(helper, Helper::Given) || self.formulation.is_data(Role::Helper(index));
            values.take_if(|_| !lasts);
        }
    }

    pub fn set_helper(&mut self, helper: usize, values: Train) {
        self.helpers[helper] = Some(values);
    }

    /// A form's values at the nodes, times the roots of their weights. `None` if it has no terms.
    pub fn values(&mut self, form: &Form) -> Result<Option<Train>, Diagnostic> {
        self.tested(form, None)
    }

    /// The terms with this test function, for each function of the lines.
    pub fn tested(&mut self, form: &Form, test: Option<FieldId>) -> Result<Option<Train>, Diagnostic> {
        let mut sum: Option<Train> = None;
        for term in form.terms.iter().filter(|term| term.trial().is_none() && term.test() == test) {
            let tabulations = self.tabulations(form, &[term]);
            let chain = self.chain(term, &tabulations, None)?;
            let mut train = self.compressed(&chain, self.accuracy);
            for (axis, test) in tabulations.iter().enumerate().filter_map(|(axis, s)| Some((axis, s.test()?))) {
                train = train.map_axis(axis, test.as_ref());
            }
            sum = Some(match sum {
                Some(sum) if sum.rank() > LARGEST_RANK / 2 => sum.rounded(self.accuracy).plus(&train),
                Some(sum) => sum.plus(&train),
                None => train,
            });
        }
        Ok(sum)
    }

    /// The terms with these trial and test functions. Those of high rank are rounded to `tolerance`.
    pub fn operator(
        &mut self,
        form: &Form,
        trial: FieldId,
        test: Option<FieldId>,
        tolerance: f64,
    ) -> Result<Option<Operator>, Diagnostic> {
        let terms: Vec<&Monomial> =
            form.terms.iter().filter(|term| term.trial() == Some(trial) && term.test() == test).collect();
        if terms.is_empty() {
            return Ok(None);
        }
        let tabulations = self.tabulations(form, &terms);
        let mut trains = Vec::new();
        for term in terms {
            let has_known = term.slots.len() > 1 + usize::from(test.is_some());
            let chain = self.chain(term, &tabulations, Some(tolerance / 4.0))?;
            let is_small = chain.rank() <= if has_known { KNOWN_RANK } else { AUTOMATON_RANK };
            self.exact &= is_small && !has_known;

            trains.push(if is_small { chain.exact() } else { self.compressed(&chain, tolerance) });
        }
        let sum = trains.into_iter().reduce(|sum, train| sum.plus(&train));
        Ok(sum.map(|sum| Operator {
            links: tabulations.iter().zip(sum.cores).map(|(each, core)| each.link(core)).collect(),
        }))
    }

    /// A tolerance above the accuracy is only a wish. Below it, what the limit on rank cuts off is counted.
    fn compressed(&mut self, chain: &Chain, tolerance: f64) -> Train {
        let train = chain.compressed(
            tolerance,
            if tolerance > self.accuracy { ROUGH_RANK } else { LARGEST_RANK },
            &self.stopped,
        );
        if train.rank() == LARGEST_RANK {
            let lost = train.minus(&train.truncated(0.0, LARGEST_RANK * 3 / 4)).norm() / train.norm();
            self.shortfall = self.shortfall.max(lost);
        }
        train
    }

    /// The helpers that are data, with the rank and the measured error of each that has been computed.
    pub fn sampled_data(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        let data = self.errors.iter().filter(|(helper, _)| self.formulation.is_data(Role::Helper(**helper)));
        data.filter_map(|(&helper, &error)| Some((helper, self.helpers[helper].as_ref()?.rank(), error)))
    }

    /// The row that a form's only term, a functional of a trial function, has on one axis.
    pub fn functional(&self, form: &Form, axis: AxisId) -> Matrix {
        let term = &form.terms[0];
        let tabulation = Tabulation::new(self.formulation, form, &[term], self.lines[axis].clone(), axis);
        let chain = Chain { stages: vec![tabulation.stage(term, &[], &self.data[axis])] };
        tabulation.link(chain.exact().cores.remove(0)).dense()
    }

    fn tabulations<'b>(&self, form: &'b Form, terms: &[&Monomial]) -> Vec<Tabulation<'b>>
    where
        'a: 'b,
    {
        self.lines
            .iter()
            .enumerate()
            .map(|(axis, line)| Tabulation::new(self.formulation, form, terms, line.clone(), axis))
            .collect()
    }

    /// The term over its known slots, which are first rounded if a tolerance is given.
    fn chain(
        &mut self,
        term: &Monomial,
        tabulations: &[Tabulation],
        tolerance: Option<f64>,
    ) -> Result<Chain, Diagnostic> {
        for role in &term.slots {
            if let Role::Helper(helper) = *role {
                self.prepare(helper)?;
            }
        }
        let known = |(slot, role): (usize, &Role)| {
            let train = match *role {
                Role::Current(field) => &self.fields[field],
                Role::Helper(helper) => self.helpers[helper].as_ref()?,
                Role::Trial(_) | Role::Test(_) => return None,
            };
            Some((slot, tolerance.map_or(Cow::Borrowed(train), |cut| Cow::Owned(train.rounded(cut)))))
        };
        let known: Vec<(usize, Cow<Train>)> = term.slots.iter().enumerate().filter_map(known).collect();
        let stage = |(axis, tabulation): (usize, &Tabulation)| {
            let cores: Vec<(usize, &Core)> = known.iter().map(|(slot, train)| (*slot, &train.cores[axis])).collect();
            tabulation.stage(term, &cores, &self.data[axis])
        };
        Ok(Chain { stages: tabulations.iter().enumerate().map(stage).collect() })
    }

    /// Computes a helper, unless it is up to date. One that is given is zero until it is set.
    fn prepare(&mut self, helper: usize) -> Result<(), Diagnostic> {
        if self.helpers[helper].is_some() {
            return Ok(());
        }
        let formulation = self.formulation;
        let axes = formulation.axes(Role::Helper(helper));
        let rule = |(axis, line): (usize, &Rc<Line>)| match axes.contains(&axis) {
            true => line.rule.clone(),
            false => Rule { nodes: vec![line.basis.low()], weights: vec![1.0] },
        };
        let rules: Vec<Rule> = self.lines.iter().enumerate().map(rule).collect();
        let values = match &formulation.helpers[helper] {
            Helper::Given => None,
            Helper::Polynomial(form) => self.values(form)?.map(|values| values.rounded(self.accuracy)),
            Helper::Sampled { function, inputs, landmarks, .. } => {
                let inputs = inputs.iter().map(|&input| self.nodal(input, &rules)).collect::<Result<Vec<_>, _>>()?;
                let goal =
                    Goal { tolerance: self.accuracy, largest_rank: LARGEST_RANK, landmarks, stopped: &self.stopped };
                let sample = |fibers: &Fibers| function.on(&rules, &inputs, fibers);
                let cross = cross::interpolate(&rules, sample, &goal).map_err(|point| {
                    let place = axes
                        .iter()
                        .map(|&a| format!("{} = {}", formulation.problem.axes[a].name, format_number(point[a])));
                    let what = if inputs.is_empty() { "the data are" } else { OUT_OF_DOMAIN };
                    Diagnostic::new(format!("{what} not finite at {}", place.collect::<Vec<_>>().join(", ")))
                })?;
                self.shortfall = self.shortfall.max(cross.error);
                self.errors.insert(helper, cross.error);
                Some(cross.train)
            }
        };
        self.helpers[helper] =
            values.or_else(|| Some(Train::product(rules.iter().map(|rule| vec![0.0; rule.nodes.len()]))));
        Ok(())
    }

    /// A helper's plain values on the grid of `rules`.
    fn nodal(&mut self, helper: usize, rules: &[Rule]) -> Result<Train, Diagnostic> {
        self.prepare(helper)?;
        let plain = |(core, rule): (&Core, &Rule)| {
            let divisor = |k: usize| if core.size == 1 { 1.0 } else { rule.weights[k].sqrt() };
            Core::from_fn(core.left, rule.nodes.len(), core.right, |a, k, b| core.at(a, k % core.size, b) / divisor(k))
        };
        Ok(Train { cores: self.helpers[helper].iter().flat_map(|train| &train.cores).zip(rules).map(plain).collect() })
    }
}
