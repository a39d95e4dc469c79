//! Equality saturation with egg: directed rules add equal forms, and extraction picks the lowest rank.

mod language;
mod rank;
mod rules;
mod split;

use super::algebra::Algebra;
use crate::diagnostic::Diagnostic;
use crate::expr::{Expr, Graph};
use crate::problem::Problem;
use egg::{Extractor, Id, RecExpr, Runner, SimpleScheduler};
use language::{Form, Forms, Head};
use std::time::Duration;

/// One round for the calculus, and the rest for nested factoring. The automaton shares what is left.
const ROUNDS: usize = 6;

/// Rewrites each root to its form of lowest rank.
///
/// The results have no `Diff`, and `At` wraps only jets. Evaluated point by point they are as accurate as
/// the roots. There is no time limit, so the output is the same on every run.
pub fn expand(graph: &mut Graph, problem: &Problem, roots: &[Expr]) -> Result<Vec<Expr>, Diagnostic> {
    if roots.is_empty() {
        return Ok(Vec::new());
    }
    let mut runner = Runner::<Form, Forms>::new(Forms::new(Algebra::new(graph, problem)));
    let classes: Vec<Id> = roots.iter().map(|&root| runner.egraph.add(Form::leaf(Head::Written(root)))).collect();
    let runner = runner
        .with_scheduler(SimpleScheduler)
        .with_iter_limit(ROUNDS)
        .with_node_limit(usize::MAX)
        .with_time_limit(Duration::MAX);
    // egg times its own steps, by a clock that would first spin for milliseconds to calibrate itself.
    let mut egraph = quanta::with_clock(&quanta::Clock::mock().0, || runner.run(&rules::all()).egraph);
    egraph.analysis.algebra.finish(())?;

    let best: Vec<RecExpr<Form>> = {
        let extractor = Extractor::new(&egraph, rank::LowestRank(egraph.analysis.algebra.graph));
        classes.iter().map(|&class| extractor.find_best(class).1).collect()
    };
    let graph = &mut *egraph.analysis.algebra.graph;
    let build = |forms: &RecExpr<Form>| {
        let mut built = Vec::with_capacity(forms.len());
        for form in forms {
            built.push(form.build(graph, form.children.iter().map(|&child| built[usize::from(child)])));
        }
        built[forms.len() - 1]
    };
    Ok(best.iter().map(build).collect())
}
