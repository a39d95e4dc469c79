//! A named expression of a solution, real or complex.

use super::{Query, Result};
use crate::expr::{AxisId, Expr, Graph};
use crate::model::{Sites, Solution};
use crate::problem::Problem;
use num_complex::Complex64;

pub struct Quantity<'a> {
    pub name: String,
    pub real: Query<'a>,
    pub imaginary: Option<Query<'a>>,
}

impl<'a> Quantity<'a> {
    /// `parts` is one real expression in `graph`, or the real and imaginary parts of a complex one.
    pub fn new(
        name: &str,
        problem: &'a Problem,
        graph: &Graph,
        solution: &'a Solution,
        parts: &[Expr],
    ) -> Result<Self> {
        let query = |&part: &Expr| Query::new(problem, graph, solution, part);
        Ok(Self { name: name.into(), real: query(&parts[0])?, imaginary: parts.get(1).map(query).transpose()? })
    }

    /// Its real columns, with their headings: `u`, or `psi.re` and `psi.im`.
    pub fn parts(&self) -> Vec<(String, &Query<'a>)> {
        match &self.imaginary {
            None => vec![(self.name.clone(), &self.real)],
            Some(imaginary) => {
                vec![(format!("{}.re", self.name), &self.real), (format!("{}.im", self.name), imaginary)]
            }
        }
    }

    /// The axes along which either part can vary, perhaps with repeats.
    pub fn axes(&self) -> impl Iterator<Item = AxisId> {
        self.real.axes().iter().chain(self.imaginary.iter().flat_map(Query::axes)).copied()
    }

    pub fn at(&self, sites: &Sites) -> Result<Vec<Complex64>> {
        let mut values: Vec<Complex64> = self.real.at(sites)?.into_iter().map(Complex64::from).collect();
        if let Some(imaginary) = &self.imaginary {
            values.iter_mut().zip(imaginary.at(sites)?).for_each(|(value, part)| value.im = part);
        }
        Ok(values)
    }
}
