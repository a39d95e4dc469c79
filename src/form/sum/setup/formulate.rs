//! From the statement to automata over the axes, and to the conditions that go into the basis.

use super::crossed::{Crossed, Crosser};
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::{AxisId, Expr, FieldId, Graph, Node, Real};
use crate::loss::sum::{DataId, Factor, Monomial, Reading, Site, Where};
use crate::problem::Problem;
use crate::rewrite::{self, Letter, NotSeparable, Place, Slot, Term};
use crate::statement::Statement;

/// A combination of one factor's derivatives at points that is to vanish: `(point, order, weight)`.
pub type Constraint = Vec<(f64, usize, f64)>;

/// A coefficient that does not separate may have this many series on one axis. The loss has a table for each pair.
const MOST_COEFFICIENT_SERIES: usize = 64;

/// Known functions of one axis, multiplied together.
#[derive(Clone, Default, PartialEq)]
pub struct Datum {
    pub expr: Option<Expr>,
    /// Letters of crossed data: which data, and which edge on this axis.
    pub letters: Vec<(usize, usize)>,
}

pub struct Formulation {
    pub graph: Graph,
    /// One for each of the problem's equations.
    pub equations: Vec<Separated>,
    /// For each axis, its data.
    pub data: Vec<Vec<Datum>>,
    pub crossed: Vec<Crossed>,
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
    pub fn new(statement: &Statement, crosser: &Crosser) -> Result<Formulation, Diagnostic> {
        let Crosser { problem, options, .. } = *crosser;
        let (graph, axes) = (statement.graph.clone(), problem.axes.len());
        let has_delta = |root: Expr| graph.reachable(&[root]).iter().any(|&part| matches!(graph[part], Node::Delta(_)));
        if let Some(loaded) = statement.survey.expanded.iter().position(|&root| has_delta(root)) {
            return Err(unsupported("`delta`", problem.equations[loaded].span));
        }
        let constraints = vec![vec![Vec::new(); problem.fields.len()]; axes];
        let mut whole = Formulation {
            graph,
            equations: Vec::new(),
            data: vec![Vec::new(); axes],
            crossed: Vec::new(),
            constraints,
            guesses: Vec::new(),
        };
        for (index, (equation, block)) in problem.equations.iter().zip(&statement.blocks).enumerate() {
            let mut terms = whole.separate(problem, block.residual, equation.span)?;
            let absorbed = match equation.at[..] {
                [(axis, _)] if options.penalty.is_none() => whole.constraint(&terms, axis).map(|it| (axis, it)),
                _ => None,
            };
            // The loss reads a face's fields at its site.
            for term in &mut terms {
                for &(axis, x) in &equation.at {
                    let actions = term.automaton.steps[axis].edges.iter_mut().flat_map(|edge| &mut edge.letter.actions);
                    actions.filter(|it| it.place == Place::Held(Real(x))).for_each(|it| it.place = Place::Free);
                }
            }
            let monomials = if let Some((axis, (field, constraint))) = absorbed {
                whole.constraints[axis][field].push(constraint);
                Vec::new()
            } else {
                let copy = problem.equations[..index].iter().filter(|earlier| earlier.at == equation.at).count();
                whole.monomials(crosser, &terms, &equation.at, copy, equation.span)?
            };
            whole.equations.push(Separated { terms, monomials });
        }
        for (id, field) in problem.fields.iter().enumerate() {
            if let Some(guess) = field.guess {
                let guess = rewrite::expand(&mut whole.graph, problem, &[guess])?[0];
                let terms = whole.separate(problem, guess, field.span)?;
                let monomials = whole.monomials(crosser, &terms, &[], 0, field.span)?;
                whole.guesses.push((id, monomials));
            }
        }
        Ok(whole)
    }

    pub fn separate(&mut self, problem: &Problem, expr: Expr, span: Span) -> Result<Vec<Term>, Diagnostic> {
        let terms = rewrite::separate(&mut self.graph, problem, expr).map_err(|fault| match fault {
            NotSeparable::NotPolynomial(part) => unsupported(
                &format!("`{}`, which is not a polynomial in the fields", problem.display(&self.graph, part)),
                span,
            ),
            NotSeparable::TooLarge => unsupported("an equation with so many terms", span),
        })?;
        Ok(terms.into_iter().filter(|term| !term.automaton.is_zero()).collect())
    }

    /// The terms as a constraint, if they read one field at fixed places along this axis alone. A field satisfies such
    /// a condition exactly when it can be written with factors that all do.
    pub fn constraint(&self, terms: &[Term], axis: AxisId) -> Option<(FieldId, Constraint)> {
        let [Term { slots, automaton }] = terms else { return None };
        let [Slot::Field(field)] = slots[..] else { return None };
        let mut constraint = Vec::new();
        for (along, step) in automaton.steps.iter().enumerate() {
            for edge in &step.edges {
                let Letter { data: None, actions, integrals } = &edge.letter else { return None };
                match actions[0].place {
                    _ if !integrals.is_empty() => return None,
                    Place::Held(x) if along == axis => constraint.push((x.0, actions[0].order, edge.weight)),
                    Place::Free if along != axis && step.edges.len() == 1 && actions[0].order == 0 => {}
                    _ => return None,
                }
            }
        }
        (automaton.rank() == 1).then_some((field, constraint))
    }

    fn monomials(
        &mut self,
        crosser: &Crosser,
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
            let field = |slot: &Slot| if let Slot::Field(field) = *slot { Some(field) } else { None };
            let fields: Vec<FieldId> = term.slots.iter().filter_map(field).collect();
            let is_linear = |letter: &Letter| {
                (0..letter.integrals.len())
                    .all(|k| letter.actions.iter().filter(|it| it.place == Place::Integrated(k)).count() == 1)
            };
            if !term.automaton.steps.iter().flat_map(|step| &step.edges).all(|edge| is_linear(&edge.letter)) {
                return Err(unsupported("an integral that is not linear in the fields", span));
            }
            let mut automaton = term.automaton.map(|_, letter| (letter.clone(), Vec::new()));
            for (slot, data) in term.slots.iter().enumerate() {
                let Slot::Data(data) = *data else { continue };
                let index = self.crossed(crosser, data).map_err(|fault| fault.at(span))?;
                let mut edges = vec![0..; automaton.steps.len()];
                let numbered =
                    self.crossed[index].automaton.map(|axis, series| edges[axis].next().filter(|_| series.is_some()));
                automaton = automaton.product(&numbered, |_, (letter, letters), edge| {
                    (letter.clone(), letters.iter().copied().chain(edge.map(|edge| (index, edge))).collect())
                });
                let is_local = term
                    .automaton
                    .steps
                    .iter()
                    .flat_map(|step| &step.edges)
                    .all(|it| it.letter.actions[slot].place == Place::Free);
                if !is_local
                    || (!fields.is_empty() && automaton.steps.iter().any(|it| it.edges.len() > MOST_COEFFICIENT_SERIES))
                {
                    let shown = crosser.problem.display(&self.graph, data);
                    return Err(unsupported(
                        &format!("`{shown}` here, since it does not separate into few terms"),
                        span,
                    ));
                }
            }
            let automaton =
                automaton.map(|axis, (letter, letters)| self.factor(axis, site(axis), letter, letters, fields.len()));
            Ok(Monomial { fields, automaton })
        };
        terms.iter().map(&mut monomial).collect()
    }

    fn crossed(&mut self, crosser: &Crosser, expr: Expr) -> Result<usize, Diagnostic> {
        if let Some(index) = self.crossed.iter().position(|known| known.expr == expr) {
            return Ok(index);
        }
        self.crossed.push(crosser.approximate(&self.graph, expr)?);
        Ok(self.crossed.len() - 1)
    }

    /// The first `fields` of the letter's slots hold fields; the others became `letters`.
    fn factor(
        &mut self,
        axis: AxisId,
        site: Site,
        letter: &Letter,
        letters: &[(usize, usize)],
        fields: usize,
    ) -> Factor {
        let known = &mut self.data[axis];
        let mut id = |datum: Datum| -> Option<DataId> {
            (datum != Datum::default()).then(|| {
                known.iter().position(|other| *other == datum).unwrap_or_else(|| {
                    known.push(datum);
                    known.len() - 1
                })
            })
        };
        let data = id(Datum { expr: letter.data, letters: letters.to_vec() });
        let readings = letter.actions[..fields].iter().map(|action| Reading {
            order: action.order,
            place: match action.place {
                Place::Free => Where::Here,
                Place::Held(x) => Where::Held(x),
                Place::Integrated(k) => Where::Integral(id(Datum { expr: letter.integrals[k], letters: Vec::new() })),
            },
        });
        Factor { site, data, readings: readings.collect() }
    }
}

pub fn refuse_other_kinds(problem: &Problem) -> Result<(), Diagnostic> {
    let eigenvalue = problem.eigenvalue().map(|field| &problem.fields[field]);
    let others = [
        problem.objective.map(|(_, span)| ("`minimize`", span)),
        problem.observations.first().map(|observations| ("`observe`", observations.span)),
        eigenvalue.map(|field| ("`eigenvalue`", field.span)),
        problem.fields.first().filter(|_| problem.axes.is_empty()).map(|field| ("a problem with no axis", field.span)),
    ];
    others.into_iter().flatten().next().map_or(Ok(()), |(what, span)| Err(unsupported(what, span)))
}
