//! Comparisons, and the choices that they make.

use super::{Complex, Lowered, Lowering, Value, fault_with};
use crate::expr::{Expr, Graph, Node};
use crate::syntax::{Relation, Tree, TreeKind};

pub enum Condition {
    /// Of an expression with zero.
    Compare(Expr, Relation),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

impl Condition {
    fn select(&self, graph: &mut Graph, yes: Expr, no: Expr) -> Expr {
        match self {
            Condition::Compare(test, relation) => {
                let [below, at, above] = relation.map(|holds| if holds { yes } else { no });
                graph.add(Node::Branch([*test, below, at, above]))
            }
            Condition::All(all) => all.iter().rev().fold(yes, |rest, first| first.select(graph, rest, no)),
            Condition::Any(any) => any.iter().rev().fold(no, |rest, first| first.select(graph, yes, rest)),
        }
    }

    /// 1 where it holds, and 0 elsewhere.
    pub fn indicator(&self, graph: &mut Graph) -> Expr {
        let (one, zero) = (graph.number(1.0), graph.number(0.0));
        self.select(graph, one, zero)
    }
}

impl Lowering<'_> {
    pub fn condition(&mut self, tree: &Tree) -> Lowered<Condition> {
        match &tree.kind {
            TreeKind::Compare(sides, relations) => {
                let sides = sides.iter().map(|side| self.real(side)).collect::<Lowered<Vec<_>>>()?;
                let compare = |(pair, &relation): (&[Expr], &Relation)| {
                    Condition::Compare(self.graph().difference(pair[0], pair[1]), relation)
                };
                Ok(Condition::All(sides.windows(2).zip(relations).map(compare).collect()))
            }
            TreeKind::And(parts) => Ok(Condition::All(self.conditions_until(parts, 0.0)?)),
            TreeKind::Or(parts) => Ok(Condition::Any(self.conditions_until(parts, 1.0)?)),
            _ => fault_with(tree.span, "expected a comparison", "write one such as `x < 1` or `0 < x < 1 and y > 0`"),
        }
    }

    /// Stops at a constant that decides the whole, so that `i > 1 and x[i-1] > 0` is allowed.
    fn conditions_until(&mut self, parts: &[Tree], decisive: f64) -> Lowered<Vec<Condition>> {
        let mut conditions = Vec::new();
        for part in parts {
            let condition = self.condition(part)?;
            let indicator = condition.indicator(self.graph());
            conditions.push(condition);
            if self.graph().as_number(indicator) == Some(decisive) {
                break;
            }
        }
        Ok(conditions)
    }

    /// `if`. A constant condition leaves the other side unread: it may divide by zero or index past an end.
    pub fn choose(&mut self, [condition, yes, no]: &[Tree; 3]) -> Lowered<Value> {
        let condition = self.condition(condition)?;
        let indicator = condition.indicator(self.graph());
        if let Some(holds) = self.graph().as_number(indicator) {
            return self.value(if holds == 1.0 { yes } else { no });
        }
        let sides = [(self.value(yes)?, yes.span), (self.value(no)?, no.span)];
        self.componentwise(&sides, |this, sides| {
            let graph = this.graph();
            let (yes, no) = (sides[0].imaginary(graph), sides[1].imaginary(graph));
            let (re, im) = (condition.select(graph, sides[0].re, sides[1].re), condition.select(graph, yes, no));
            Complex::new(graph, re, im)
        })
    }
}
