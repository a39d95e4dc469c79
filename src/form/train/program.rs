//! The compiled loss as a sweep meets it at the middle axis: linearised at the guess, with random frames elsewhere.

use super::ansatz::{Ansatz, Subspace};
use super::energy::Newton;
use super::equations::{self, JACOBIAN_ACCURACY, Linearization};
use super::forms::Task;
use super::modes;
use super::setup::{self, Setup};
use super::sweep::Sweeper;
use crate::diagnostic::Diagnostic;
use crate::expr::{FieldId, format_number};
use crate::form::{Options, Program};
use crate::linalg;
use crate::loss::train::{Block, Form, Helper, Line, Role};
use crate::model::Solution;
use crate::policy::Control;
use crate::problem::Problem;
use crate::program::Routine;
use crate::statement::Statement;
use crate::tensor::{Core, Train};
use fastrand::Rng;
use std::rc::Rc;

/// The rank when the options fix none.
const DEFAULT_RANK: usize = 4;

struct Compiled {
    sweeper: Sweeper,
    routine: Routine,
    /// For a weak form, the gradient at zero.
    offset: Option<Vec<f64>>,
    lines: Vec<Rc<Line>>,
    spaces: Vec<Subspace>,
    eigenvalue: Option<FieldId>,
    terms: String,
    account: String,
}

/// The parameters are each field's core at the middle axis. Of an eigenproblem, the loss is that at eigenvalue -1.
pub fn compile(problem: &Problem, options: &Options) -> Result<Box<dyn Program>, Diagnostic> {
    let control = Control::default();
    let statement = Statement::new(problem, options.tolerance(problem))?;
    let setup = Setup::new(&statement, options, &control)?;
    let rank = options.rank.unwrap_or(DEFAULT_RANK);
    let mut ansatz = Ansatz::new(&setup.statement, &setup.bases, options.tolerance(problem), rank, &control)?;
    let (blocks, method) = blocks(&mut ansatz, &setup)?;
    let is_weak = blocks.iter().any(|block| block.test.is_some());
    let mut random = Rng::with_seed(options.seed);
    let mut train = |probe: &Train| {
        let rank = |bond: usize| if bond.is_multiple_of(probe.cores.len()) { 1 } else { rank };
        let core = |(axis, core): (usize, &Core)| {
            Core::from_fn(rank(axis), core.size, rank(axis + 1), |_, k, _| (random.f64() - 0.5) / (1 + k * k) as f64)
        };
        let train = Train { cores: probe.cores.iter().enumerate().map(core).collect() };
        train.clone().scaled(train.norm().recip())
    };
    let mut sweeper = Sweeper::new(blocks, &[ansatz.probes().iter().map(&mut train).collect()], false, &control);
    sweeper.centre();
    let (mut site, cores) = sweeper.site();
    let zeros: Vec<Core> = cores.iter().map(|core| Core::zeros(core.left, core.size, core.right)).collect();
    let (routine, offset) = (site.routine(cores), is_weak.then(|| site.gradient(&zeros)));
    let parameters: usize = cores.iter().map(|core| core.values.len()).sum();
    let terms = terms(&setup);
    let account = format!(
        "{terms}{}\nmodel: shared factors of rank {rank}, with {parameters} parameters on the middle axis\n\
         loss: {method}, one axis at a time\none residual and gradient: {} steps, {:.1e} operations\n",
        resolution(&ansatz),
        routine.steps().len(),
        routine.cost() as f64,
    );
    let (lines, spaces) = (ansatz.assembly.lines, ansatz.spaces);
    Ok(Box::new(Compiled { sweeper, routine, offset, lines, spaces, eigenvalue: setup.eigenvalue, terms, account }))
}

fn blocks<'a>(ansatz: &mut Ansatz<'a>, setup: &'a Setup<'a>) -> Result<(Vec<Block>, &'static str), Diagnostic> {
    let guesses = ansatz.guesses()?;
    match (&setup.statement.task, &setup.energy) {
        (Task::Energy(energy), _) => Ok((Newton::new(ansatz, energy, &guesses, &[])?.blocks(0.0)?, "the objective")),
        (_, Some(energy)) => {
            Ok((Newton::new(ansatz, energy, &guesses, &[])?.blocks(0.0)?, "the energy of the weak form"))
        }
        (Task::Modes(pencil), _) => Ok((modes::blocks(ansatz, pencil)?.0, "the Rayleigh quotient")),
        (Task::Equations(all), _) => {
            let free = ansatz.free(&guesses);
            let fields = ansatz.whole(&free);
            let residuals = equations::residuals(ansatz, all, &fields)?;
            let mut linear = Linearization::new(ansatz, all, &fields, JACOBIAN_ACCURACY)?;
            linear.complete(ansatz, &residuals, Some(&free));
            Ok((linear.blocks, "the squared residual"))
        }
    }
}

fn terms(Setup { statement, energy, .. }: &Setup) -> String {
    let mut forms: Vec<(&str, &Form)> = match (&statement.task, energy) {
        (Task::Energy(energy), _) => {
            let all = &energy.lagrangian;
            let constraints = energy.constraints.iter().map(|constraint| ("constraint", &constraint.residual));
            [("objective", &all.value), ("gradient", &all.gradient), ("Hessian", &all.hessian)]
                .into_iter()
                .chain(constraints)
                .collect()
        }
        (_, Some(energy)) => vec![("weak form", &energy.lagrangian.gradient)],
        (Task::Modes(pencil), _) => vec![("stiffness", &pencil.stiffness), ("mass", &pencil.mass)],
        (Task::Equations(all), _) => {
            let jacobians = all.iter().filter(|each| !each.is_linear).map(|each| ("Jacobian", &each.jacobian));
            all.iter().map(|each| ("equation", &each.residual)).chain(jacobians).collect()
        }
    };
    let formulation = &statement.formulation;
    let mut lines = Vec::new();
    for (index, helper) in formulation.helpers.iter().enumerate() {
        let name = &formulation.problem.fields[formulation.field(Role::Helper(index))].name;
        match helper {
            Helper::Polynomial(form) => forms.push((name, form)),
            Helper::Sampled { expr, function, .. } => {
                let (text, cost) = (formulation.problem.display(&formulation.graph, *expr), function.kernel().cost());
                lines.push(format!("{name} = {text}, by cross approximation of a kernel of {cost} operations\n"));
            }
            Helper::Given => lines.push(format!("{name} is a multiplier\n")),
        }
    }
    let indented =
        |form: &Form| formulation.describe(form).lines().flat_map(|line| ["  ", line, "\n"]).collect::<String>();
    let conditions = format!("conditions built into the bases: {}\n", statement.conditions.len());
    forms
        .into_iter()
        .map(|(title, form)| format!("{title}\n{}", indented(form)))
        .chain(lines)
        .chain([conditions])
        .collect()
}

/// The first level's bases, and how well the data that do not separate were approximated on it.
fn resolution(ansatz: &Ansatz) -> String {
    let (formulation, lines) = (&ansatz.statement.formulation, &ansatz.assembly.lines);
    let problem = &formulation.problem;
    let mut text = "\nbases\n".to_owned();
    let axes: Vec<usize> = (0..lines.len()).collect();
    for run in axes.chunk_by(|&a, &b| lines[a].basis == lines[b].basis) {
        for piece in &lines[run[0]].basis.pieces {
            let [low, high] = [piece.low, piece.high].map(format_number);
            text += &format!("  {} in [{low}, {high}]: degree {}\n", problem.axis_list(run), piece.degree);
        }
    }
    for (index, (helper, rank, error)) in ansatz.assembly.sampled_data().enumerate() {
        let name = &problem.fields[formulation.field(Role::Helper(helper))].name;
        text += if index == 0 { "\nprojected data\n" } else { "" };
        text += &format!("  {name}: rank {rank}, error {:.0e} at fresh points\n", error.max(ansatz.assembly.accuracy));
    }
    text
}

impl Compiled {
    fn cores(&self, parameters: &[f64]) -> Vec<Core> {
        let mut values = parameters.iter().copied();
        let filled = |core: &Core| Core { values: values.by_ref().take(core.values.len()).collect(), ..*core };
        self.sweeper.site().1.iter().map(filled).collect()
    }
}

impl Program for Compiled {
    fn terms(&self) -> String {
        self.terms.clone()
    }

    fn account(&self) -> String {
        self.account.clone()
    }

    fn routine(&self) -> &Routine {
        &self.routine
    }

    fn parameters(&self) -> usize {
        self.start().len()
    }

    fn start(&self) -> Vec<f64> {
        self.sweeper.site().1.iter().flat_map(|core| core.values.clone()).collect()
    }

    fn value_and_gradient(&mut self, parameters: &[f64], gradient: &mut [f64]) -> f64 {
        let (cores, mut site) = (self.cores(parameters), self.sweeper.site().0);
        gradient.copy_from_slice(&site.gradient(&cores));
        match &self.offset {
            Some(offset) => (linalg::dot(parameters, gradient) + linalg::dot(parameters, offset)) / 2.0,
            None => site.misfit(&cores, 0.0).powi(2) / 2.0,
        }
    }

    fn solution(&self, parameters: &[f64]) -> Solution {
        let free = self.sweeper.fields_with(&self.cores(parameters));
        let fields: Vec<Train> = self.spaces.iter().zip(&free).map(|(space, free)| space.whole(free)).collect();
        setup::solution(&self.lines, &fields, self.eigenvalue.map(|place| (place, -1.0)))
    }
}
