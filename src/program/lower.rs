//! Expressions to kernels.

use super::{Builder, Kernel, Op, Value};
use crate::data::Table;
use crate::diagnostic::Diagnostic;
use crate::expr::{Expr, Graph, Node, Real};
use std::collections::HashMap;
use std::sync::Arc;

impl Kernel {
    /// The kernel that computes `roots` from `inputs`, which may be any expressions.
    pub fn lower(graph: &Graph, tables: &[Arc<Table>], inputs: &[Expr], roots: &[Expr]) -> Result<Kernel, Diagnostic> {
        let mut builder = Builder::default();
        let given: Vec<(Expr, Value)> = inputs.iter().map(|&input| (input, builder.input())).collect();
        let outputs = builder.lower(graph, tables, &given, roots)?;
        Ok(builder.finish(&outputs))
    }
}

impl Builder {
    /// The values of `roots`. It is an error to reach an axis, a field, or anything else that is no function
    /// of its operands' values, unless `given` has it.
    pub fn lower(
        &mut self,
        graph: &Graph,
        tables: &[Arc<Table>],
        given: &[(Expr, Value)],
        roots: &[Expr],
    ) -> Result<Vec<Value>, Diagnostic> {
        let mut values: HashMap<Expr, Value> = given.iter().copied().collect();
        for expr in graph.reachable_through(roots, |expr| !values.contains_key(&expr)) {
            if values.contains_key(&expr) {
                continue;
            }
            let of = |child: &Expr| values[child];
            let refuse = |what: &str| Err(Diagnostic::new(format!("{what} has no value at a single point here")));
            let value = match &graph[expr] {
                Node::Number(Real(value)) => self.constant(*value),
                Node::Sum(terms) => self.sum(terms.iter().map(of)),
                Node::Product(factors) => self.product(factors.iter().map(of)),
                Node::Power(pair) => self.push(Op::Power(pair.each_ref().map(of))),
                Node::Call(function, argument) => self.call(*function, of(argument)),
                Node::Branch(arms) => self.push(Op::Select(arms.each_ref().map(of))),
                Node::Table { table, orders, arguments } => {
                    self.lookup(&tables[*table], orders.clone(), arguments.iter().map(of).collect())
                }
                Node::Axis(_) => return refuse("an axis"),
                Node::Jet(_) | Node::At(..) => return refuse("a field"),
                Node::Delta(_) => return refuse("`delta`"),
                Node::Diff(..) => return refuse("a derivative"),
                Node::Integral(..) => return refuse("an integral"),
                Node::Maximum(_) => return refuse("an extreme"),
            };
            values.insert(expr, value);
        }
        Ok(roots.iter().map(|root| values[root]).collect())
    }
}
