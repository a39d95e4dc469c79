//! From a problem to automata over the axes, and to the conditions that go into the basis.

use crate::diagnostic::{Diagnostic, Span};
use crate::expr::{AxisId, Expr, FieldId, Graph, Node, Real};
use crate::loss::sum::{DataId, Factor, Monomial, Reading, Site, Where};
use crate::problem::{Equation, FieldKind, Problem};
use crate::rewrite::{self, Letter, NotSeparable, Place, Slot, Term};
use crate::solve::Options;

/// A combination of one factor's derivatives at points that is to vanish: `(point, order, weight)`.
pub type Constraint = Vec<(f64, usize, f64)>;

pub struct Formulation {
    pub graph: Graph,
    /// One for each of the problem's equations.
    pub equations: Vec<Separated>,
    /// For each axis, its data.
    pub data: Vec<Vec<Expr>>,
    /// By axis and then by field, what every factor satisfies.
    pub constraints: Vec<Vec<Vec<Constraint>>>,
    /// For each field with a guess, the guess as data.
    pub guesses: Vec<(FieldId, Vec<Monomial>)>,
}

pub struct Separated {
    pub terms: Vec<Term>,
    /// Empty if the basis satisfies the equation.
    pub monomials: Vec<Monomial>,
}

/// Says what the plain sum cannot do.
pub fn unsupported(what: &str, span: Span) -> Diagnostic {
    Diagnostic::new(format!("the plain sum's exact loss does not support {what}"))
        .at(span)
        .hint("leave out `--form`, `--optimizer` and the fixed settings, and the solver chooses another way")
}

impl Formulation {
    pub fn new(problem: &Problem, options: &Options) -> Result<Formulation, Diagnostic> {
        refuse_other_kinds(problem)?;
        let (mut graph, axes) = (problem.graph.clone(), problem.axes.len());
        let masked = |equation: &Equation| graph.product(equation.mask.into_iter().chain([equation.residual]));
        let residuals: Vec<Expr> = problem.equations.iter().map(masked).collect();
        let residuals = rewrite::expand(&mut graph, problem, &residuals)?;
        let constraints = vec![vec![Vec::new(); problem.fields.len()]; axes];
        let mut whole = Formulation {
            graph,
            equations: Vec::new(),
            data: vec![Vec::new(); axes],
            constraints,
            guesses: Vec::new(),
        };
        for (index, (equation, residual)) in problem.equations.iter().zip(residuals).enumerate() {
            let residual = rewrite::hold(&mut whole.graph, problem, residual, &equation.at);
            let terms = whole.separate(problem, residual, equation.span)?;
            let absorbed = match equation.at[..] {
                [(axis, x)] if options.penalty.is_none() => {
                    whole.constraint(problem, &terms, axis, x).map(|it| (axis, it))
                }
                _ => None,
            };
            let monomials = if let Some((axis, (field, constraint))) = absorbed {
                whole.constraints[axis][field].push(constraint);
                Vec::new()
            } else {
                let copy = problem.equations[..index].iter().filter(|earlier| earlier.at == equation.at).count();
                whole.monomials(problem, &terms, &equation.at, copy, equation.span)?
            };
            whole.equations.push(Separated { terms, monomials });
        }
        for (id, field) in problem.fields.iter().enumerate() {
            if let Some(guess) = field.guess {
                let guess = rewrite::expand(&mut whole.graph, problem, &[guess])?[0];
                let terms = whole.separate(problem, guess, field.span)?;
                let monomials = whole.monomials(problem, &terms, &[], 0, field.span)?;
                whole.guesses.push((id, monomials));
            }
        }
        Ok(whole)
    }

    pub fn separate(&mut self, problem: &Problem, expr: Expr, span: Span) -> Result<Vec<Term>, Diagnostic> {
        if self.graph.reachable(&[expr]).iter().any(|&part| matches!(self.graph[part], Node::Delta(_))) {
            return Err(unsupported("`delta`", span));
        }
        let terms = rewrite::separate(&mut self.graph, problem, expr).map_err(|fault| match fault {
            NotSeparable::NotPolynomial(part) => unsupported(
                &format!("`{}`, which is not a polynomial in the fields", problem.display(&self.graph, part)),
                span,
            ),
            NotSeparable::TooLarge => unsupported("an equation with so many terms", span),
        })?;
        Ok(terms.into_iter().filter(|term| !term.automaton.is_zero()).collect())
    }

    /// The terms at `x` as a constraint, if they act on one field along that axis alone. A field satisfies such
    /// a condition exactly when it can be written with factors that all do.
    pub fn constraint(&self, problem: &Problem, terms: &[Term], axis: AxisId, x: f64) -> Option<(FieldId, Constraint)> {
        let [Term { slots, automaton }] = terms else { return None };
        let [Slot::Field(field)] = slots[..] else { return None };
        let mut constraint = Vec::new();
        for (along, step) in automaton.steps.iter().enumerate() {
            for edge in &step.edges {
                let Letter { data, actions, integrals } = &edge.letter;
                let is_plain = step.edges.len() == 1 && data.is_none() && actions[0].order == 0;
                if actions[0].place != Place::Free || !integrals.is_empty() || (along != axis && !is_plain) {
                    return None;
                }
                if along == axis {
                    let value = |data| problem.data_at(&self.graph.evaluator(data), &vec![x; problem.axes.len()]);
                    constraint.push((x, actions[0].order, edge.weight * data.map_or(1.0, value)));
                }
            }
        }
        (automaton.rank() == 1).then_some((field, constraint))
    }

    fn monomials(
        &mut self,
        problem: &Problem,
        terms: &[Term],
        at: &[(AxisId, f64)],
        copy: usize,
        span: Span,
    ) -> Result<Vec<Monomial>, Diagnostic> {
        let marked = at.first().map_or(0, |(axis, _)| *axis);
        let site = |axis: AxisId| Site {
            at: at.iter().find(|(held, _)| *held == axis).map(|(_, x)| Real(*x)),
            copy: if axis == marked { copy } else { 0 },
        };
        let mut monomial = |term: &Term| {
            let field = |slot: &Slot| match *slot {
                Slot::Field(field) => Ok(field),
                Slot::Data(data) => Err(unsupported(
                    &format!("`{}`, which does not separate", problem.display(&self.graph, data)),
                    span,
                )),
            };
            let fields = term.slots.iter().map(field).collect::<Result<_, _>>()?;
            let is_linear = |letter: &Letter| {
                (0..letter.integrals.len())
                    .all(|k| letter.actions.iter().filter(|it| it.place == Place::Integrated(k)).count() == 1)
            };
            if !term.automaton.steps.iter().flat_map(|step| &step.edges).all(|edge| is_linear(&edge.letter)) {
                return Err(unsupported("an integral that is not linear in the fields", span));
            }
            Ok(Monomial { fields, automaton: term.automaton.map(|axis, letter| self.factor(axis, site(axis), letter)) })
        };
        terms.iter().map(&mut monomial).collect()
    }

    fn factor(&mut self, axis: AxisId, site: Site, letter: &Letter) -> Factor {
        let known = &mut self.data[axis];
        let mut id = |data: Expr| -> DataId {
            known.iter().position(|&other| other == data).unwrap_or_else(|| {
                known.push(data);
                known.len() - 1
            })
        };
        let data = letter.data.map(&mut id);
        let readings = letter.actions.iter().map(|action| Reading {
            order: action.order,
            place: match action.place {
                Place::Free => Where::Here,
                Place::Held(x) => Where::Held(x),
                Place::Integrated(k) => Where::Integral(letter.integrals[k].map(&mut id)),
            },
        });
        Factor { site, data, readings: readings.collect() }
    }

    /// The highest derivative of a field along an axis in the equations that hold all along that axis.
    pub fn order(&self, field: FieldId, axis: AxisId) -> usize {
        let mut highest = 0;
        for Monomial { fields, automaton } in self.equations.iter().flat_map(|equation| &equation.monomials) {
            for factor in automaton.steps[axis].edges.iter().map(|edge| &edge.letter).filter(|it| it.site.at.is_none())
            {
                let own = fields
                    .iter()
                    .zip(&factor.readings)
                    .filter(|(other, it)| **other == field && !matches!(it.place, Where::Held(_)));
                highest = own.map(|(_, reading)| reading.order).fold(highest, usize::max);
            }
        }
        highest
    }
}

fn refuse_other_kinds(problem: &Problem) -> Result<(), Diagnostic> {
    let eigenvalue = problem.fields.iter().find(|field| field.kind == FieldKind::Eigenvalue);
    let others = [
        problem.objective.map(|(_, span)| ("`minimize`", span)),
        problem.observations.first().map(|observations| ("`observe`", observations.span)),
        eigenvalue.map(|field| ("`eigenvalue`", field.span)),
        problem.fields.first().filter(|_| problem.axes.is_empty()).map(|field| ("a problem with no axis", field.span)),
    ];
    others.into_iter().flatten().next().map_or(Ok(()), |(what, span)| Err(unsupported(what, span)))
}
