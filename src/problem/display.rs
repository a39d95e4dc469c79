//! The problem as text, for a user to confirm that it was understood.

use super::{AxisKind, Equation, FieldKind, Problem};
use crate::expr::{AxisId, Expr, FieldId, Graph, Names, TableId, format_number};
use std::fmt;

impl Names for Problem {
    fn axis(&self, axis: AxisId) -> String {
        self.axes[axis].name.clone()
    }

    fn field(&self, field: FieldId) -> String {
        self.field_name(field)
    }

    fn table(&self, table: TableId) -> String {
        self.tables[table].name.clone()
    }
}

impl Problem {
    /// An expression in this problem's names, cut short if it is long. `graph` is the problem's, or one
    /// rewritten from it.
    pub fn display(&self, graph: &Graph, expr: Expr) -> String {
        graph.display(expr, self)
    }

    /// The names of some axes, with neighbours in a family as `x[1..9]`.
    pub fn axis_list(&self, axes: &[AxisId]) -> String {
        let runs = axes.chunk_by(|&a, &b| b == a + 1 && self.axes[a].span == self.axes[b].span);
        let name = |run: &[AxisId]| family_name(&self.axes[run[0]].name, &self.axes[run[run.len() - 1]].name);
        runs.map(name).collect::<Vec<_>>().join(", ")
    }

    /// The axes and fields, as the columns of a data file name them.
    pub fn column_names(&self) -> Vec<String> {
        let fields = (0..self.fields.len()).filter(|&field| !self.fields[field].axes.is_empty());
        self.axes.iter().map(|axis| axis.name.clone()).chain(fields.map(|field| self.field_name(field))).collect()
    }

    /// Held axes as they follow `at`: `x = 0, y = 1`.
    pub fn display_place(&self, place: &[(AxisId, f64)]) -> String {
        let coordinate =
            |&(axis, value): &(AxisId, f64)| format!("{} = {}", self.axes[axis].name, format_number(value));
        place.iter().map(coordinate).collect::<Vec<_>>().join(", ")
    }

    fn write_declarations(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ids: Vec<AxisId> = (0..self.axes.len()).collect();
        for family in ids.chunk_by(|&a, &b| self.axes[a].span == self.axes[b].span) {
            let axis = &self.axes[family[0]];
            let keyword = match axis.kind {
                AxisKind::Space => "axis",
                AxisKind::Time => "time",
                AxisKind::Parameter => "parameter",
            };
            let [low, high] = [axis.low, axis.high].map(format_number);
            let periodic = if axis.periodic { " periodic" } else { "" };
            writeln!(f, "{keyword} {} in [{low}, {high}]{periodic}", self.axis_list(family))?;
        }
        for family in self.fields.chunk_by(|a, b| a.span == b.span) {
            let field = &family[0];
            let (name, axes) = (family_name(&field.name, &family[family.len() - 1].name), self.axis_list(&field.axes));
            match field.kind {
                FieldKind::Real => writeln!(f, "field {name}({axes})")?,
                FieldKind::RealPart => writeln!(f, "complex field {name}({axes})")?,
                FieldKind::ImaginaryPart => {}
                FieldKind::Unknown => writeln!(f, "unknown {name}")?,
                FieldKind::Eigenvalue => writeln!(f, "eigenvalue {name}")?,
            }
        }
        self.tables.iter().try_for_each(|table| writeln!(f, "table {table}"))
    }

    fn write_equation(&self, f: &mut fmt::Formatter<'_>, equation: &Equation) -> fmt::Result {
        write!(f, "{} = 0", self.display(&self.graph, equation.residual))?;
        if !equation.at.is_empty() {
            write!(f, "  at {}", self.display_place(&equation.at))?;
        }
        if let Some(mask) = equation.mask {
            write!(f, "  where {} == 1", self.display(&self.graph, mask))?;
        }
        if equation.weight != 1.0 {
            write!(f, "  weight {}", format_number(equation.weight))?;
        }
        writeln!(f)
    }
}

/// `c[1..9]`, from the names of the first member and the last.
fn family_name(first: &str, last: &str) -> String {
    let part = |(first, last): (&str, &str)| match first == last {
        true => first.to_owned(),
        false => format!("{}..{last}", first.trim_end_matches(']')),
    };
    first.split('[').zip(last.split('[')).map(part).collect::<Vec<_>>().join("[")
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        /// Both parts of a complex condition on the faces of a cube.
        const SHOWN: usize = 12;
        let show = |expr| self.display(&self.graph, expr);
        self.write_declarations(f)?;
        writeln!(f)?;
        if let Some((objective, _)) = self.objective {
            writeln!(f, "minimize {}", show(objective))?;
        }
        for statement in self.equations.chunk_by(|a, b| a.span == b.span) {
            let shown = if statement.len() > SHOWN { 2 } else { statement.len() };
            statement[..shown].iter().try_for_each(|equation| self.write_equation(f, equation))?;
            if shown < statement.len() {
                writeln!(f, "… and {} more from the same line", statement.len() - shown)?;
            }
        }
        for readings in &self.observations {
            let sigma = readings.sigma.map(|sigma| format!(", sigma {}", format_number(sigma))).unwrap_or_default();
            writeln!(f, "observe {}: {} readings{sigma}", self.field_name(readings.field), readings.values.len())?;
        }
        for (id, field) in self.fields.iter().enumerate() {
            if let Some(guess) = field.guess {
                writeln!(f, "guess {} = {}", self.field_name(id), show(guess))?;
            }
        }
        for report in &self.reports {
            writeln!(f, "report {} = {}", report.name, show(report.value))?;
        }
        self.tolerance.map_or(Ok(()), |tolerance| writeln!(f, "tolerance {}", format_number(tolerance)))
    }
}
