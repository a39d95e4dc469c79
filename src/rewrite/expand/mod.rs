//! Equality saturation with egg: directed rules add equal forms, and extraction picks the lowest rank.

mod language;
mod rank;
mod rules;
mod split;

use super::algebra::Algebra;
use crate::diagnostic::Diagnostic;
use crate::expr::{Expr, Graph};
use crate::problem::Problem;
use egg::{Extractor, Id, RecExpr};
use language::{EGraph, Form, Forms, Head};

/// One round for the calculus, and the rest for nested factoring. The automaton shares what is left.
const ROUNDS: usize = 6;

/// Rewrites each root to its form of lowest rank.
///
/// The results have no `Diff`, and `At` wraps only jets. Evaluated point by point they are as accurate as
/// the roots. There is no time limit, so the output is the same on every run.
pub fn expand(graph: &mut Graph, problem: &Problem, roots: &[Expr]) -> Result<Vec<Expr>, Diagnostic> {
    let mut egraph = EGraph::new(Forms::new(Algebra::new(graph, problem)));
    let classes: Vec<Id> = roots.iter().map(|&root| egraph.add(Form::leaf(Head::Written(root)))).collect();
    saturate(&mut egraph);
    egraph.analysis.algebra.finish(())?;

    let best: Vec<RecExpr<Form>> = {
        let extractor = Extractor::new(&egraph, rank::LowestRank(egraph.analysis.algebra.graph));
        classes.iter().map(|&class| extractor.find_best(class).1).collect()
    };
    let graph = &mut *egraph.analysis.algebra.graph;
    let build = |forms: &RecExpr<Form>| {
        let mut built = Vec::with_capacity(forms.len());
        for form in forms {
            built.push(form.build(graph, |child| built[usize::from(child)]));
        }
        built[forms.len() - 1]
    };
    Ok(best.iter().map(build).collect())
}

/// Applies every match of every rule, round after round. egg's `Runner` would do the same, but first spends
/// milliseconds calibrating a clock.
fn saturate(egraph: &mut EGraph) {
    let rules = rules::all();
    egraph.rebuild();
    for _ in 0..ROUNDS {
        let matches: Vec<_> = rules.iter().map(|rule| rule.search(egraph)).collect();
        if matches.iter().all(Vec::is_empty) {
            break;
        }
        for (rule, matches) in rules.iter().zip(&matches) {
            rule.apply(egraph, matches);
        }
        egraph.rebuild();
    }
}
