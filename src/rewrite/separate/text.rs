//! The stable text form of separated terms.

use super::{Letter, Place, Slot, Term};
use crate::expr::{AxisId, Expr, Graph, format_number};
use crate::problem::Problem;
use crate::rewrite::Step;

/// Each term as a heading, then a line for each axis, or for each pair of states where there are several.
pub fn describe(graph: &Graph, problem: &Problem, terms: &[Term]) -> String {
    let mut text = String::new();
    for term in terms {
        let writer = Writer { graph, problem, slots: &term.slots };
        text += &format!("{}, rank {}\n", writer.heading(), term.automaton.rank());
        let steps: Vec<_> = term.automaton.steps.iter().enumerate().collect();
        for run in steps.chunk_by(|a, b| a.1 == b.1 && problem.axes[a.0].span == problem.axes[b.0].span) {
            let axes = problem.axis_list(&run.iter().map(|step| step.0).collect::<Vec<_>>());
            writer.step(run[0].0, run[0].1).iter().for_each(|entry| text += &format!("  {axes}: {entry}\n"));
        }
    }
    text
}

struct Writer<'a> {
    graph: &'a Graph,
    problem: &'a Problem,
    slots: &'a [Slot],
}

impl Writer<'_> {
    fn heading(&self) -> String {
        let name = |slot: &Slot| match *slot {
            Slot::Field(field) => self.problem.field_name(field),
            Slot::Data(data) => format!("g[{}]", self.problem.display(self.graph, data)),
        };
        if self.slots.is_empty() { "data".into() } else { self.slots.iter().map(name).collect::<Vec<_>>().join("·") }
    }

    fn step(&self, axis: AxisId, step: &Step<Letter>) -> Vec<String> {
        let mut edges: Vec<_> = step.edges.iter().collect();
        edges.sort_by_key(|edge| (edge.from, edge.to));
        let entries = edges.chunk_by(|a, b| (a.from, a.to) == (b.from, b.to)).map(|parallel| {
            let terms: Vec<String> = parallel.iter().map(|e| self.edge(axis, e.weight, &e.letter)).collect();
            let entry = terms.join(" + ").replace("+ -", "- ");
            if step.left * step.right == 1 {
                entry
            } else {
                format!("{}→{}  {entry}", parallel[0].from, parallel[0].to)
            }
        });
        entries.collect()
    }

    fn edge(&self, axis: AxisId, weight: f64, letter: &Letter) -> String {
        let mut factors = self.factors(letter, letter.data, |place| !matches!(place, Place::Integrated(_)));
        for (k, &data) in letter.integrals.iter().enumerate() {
            let integrand = self.factors(letter, data, |place| place == Place::Integrated(k)).join("·");
            factors.push(format!("integral({integrand}, {})", self.problem.axes[axis].name));
        }
        // Six digits, so that the text does not depend on the platform's last bits.
        let size = format_number(format!("{:.5e}", weight.abs()).parse().unwrap_or(weight.abs()));
        if size != "1" || factors.is_empty() {
            factors.insert(0, size);
        }
        format!("{}{}", if weight < 0.0 { "-" } else { "" }, factors.join("·"))
    }

    fn factors(&self, letter: &Letter, data: Option<Expr>, wanted: impl Fn(Place) -> bool) -> Vec<String> {
        let data = data.map(|data| self.problem.display(self.graph, data));
        let data =
            data.map(|text| if text.contains(" + ") || text.contains(" - ") { format!("({text})") } else { text });
        let actions = self.slots.iter().zip(&letter.actions).filter(|(_, action)| wanted(action.place));
        let actions = actions.map(|(slot, action)| {
            let name = if let Slot::Field(field) = slot { self.problem.field_name(*field) } else { "g".into() };
            let place = if let Place::Held(x) = action.place { format!("({})", format_number(x.0)) } else { "".into() };
            format!("{name}{}{place}", "'".repeat(action.order))
        });
        data.into_iter().chain(actions).collect()
    }
}
