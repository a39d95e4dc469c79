//! What a checked spec states. Every expression is real and lives in [`Problem::graph`].

use super::Setting;
use crate::data::{Numbers, Table};
use crate::diagnostic::Span;
use crate::expr::{AxisId, Expr, FieldId, Graph, format_number};
use std::collections::BTreeMap;
use std::sync::Arc;

pub use crate::syntax::AxisKind;

/// Everything that a problem is read from. A model embeds it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Source {
    /// The spec's file name, for messages.
    pub name: String,
    pub text: String,
    /// The data files, by the paths written in the spec.
    pub files: BTreeMap<String, Vec<u8>>,
    /// What was read from each file, by its path and the names of the columns. A saved model has these and no `files`.
    pub numbers: BTreeMap<(String, Vec<String>), Arc<Numbers>>,
    /// Numbers that override constants, or single entries of them such as `k[2]`.
    pub settings: Vec<(String, f64)>,
    /// Lists that override constants.
    pub lists: BTreeMap<String, Setting>,
}

/// All that the solver may know. It has no `exact`.
#[derive(Clone, Debug, Default)]
pub struct Problem {
    pub graph: Graph,
    pub axes: Vec<Axis>,
    pub fields: Vec<Field>,
    pub tables: Vec<Arc<Table>>,
    pub equations: Vec<Equation>,
    /// The number to `minimize`; the equations are then its constraints.
    pub objective: Option<(Expr, Span)>,
    pub observations: Vec<Observations>,
    pub reports: Vec<Report>,
    pub tolerance: Option<f64>,
    /// Where the first mesh is cut although the data are smooth: around a peak that an earlier solve missed.
    pub cuts: Vec<(AxisId, f64)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Axis {
    /// As a data file's header gives it: `x` or `x[3]`.
    pub name: String,
    pub kind: AxisKind,
    pub low: f64,
    pub high: f64,
    pub periodic: bool,
    pub span: Span,
}

/// A real unknown function. An unknown number is a field with no axes.
#[derive(Clone, Debug)]
pub struct Field {
    /// As declared, or `c[3]` in a family. Both parts of a complex field have the same name.
    pub name: String,
    pub kind: FieldKind,
    /// The axes it depends on, sorted.
    pub axes: Vec<AxisId>,
    /// Data to start from.
    pub guess: Option<Expr>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldKind {
    Real,
    /// The next field is its imaginary part.
    RealPart,
    ImaginaryPart,
    Unknown,
    Eigenvalue,
}

/// `residual = 0` on a part of the box. Each face, family member and complex part has its own.
#[derive(Clone, Debug)]
pub struct Equation {
    pub residual: Expr,
    /// The axes that are held at a value, sorted by axis. Empty for the whole box.
    pub at: Vec<(AxisId, f64)>,
    /// From `where`: data that are 1 where the equation holds and 0 elsewhere.
    pub mask: Option<Expr>,
    /// Multiplies the squared residual.
    pub weight: f64,
    pub span: Span,
}

/// The readings of one field in one file.
#[derive(Clone, Debug)]
pub struct Observations {
    pub field: FieldId,
    /// One column for each of the field's axes.
    pub coordinates: Vec<Vec<f64>>,
    pub values: Vec<f64>,
    pub sigma: Option<f64>,
    pub span: Span,
}

/// An expression that depends on no axis. A complex one is two reports, `name.re` and `name.im`.
#[derive(Clone, Debug)]
pub struct Report {
    pub name: String,
    pub value: Expr,
    pub span: Span,
}

impl Problem {
    pub fn time(&self) -> Option<AxisId> {
        self.axes.iter().position(|axis| axis.kind == AxisKind::Time)
    }

    pub fn eigenvalue(&self) -> Option<FieldId> {
        self.fields.iter().position(|field| field.kind == FieldKind::Eigenvalue)
    }

    pub fn axes_of_kind(&self, kind: AxisKind) -> Vec<AxisId> {
        (0..self.axes.len()).filter(|&axis| self.axes[axis].kind == kind).collect()
    }

    /// A field's name as a column: the parts of a complex field are `psi.re` and `psi.im`.
    pub fn field_name(&self, field: FieldId) -> String {
        let Field { name, kind, .. } = &self.fields[field];
        match kind {
            FieldKind::RealPart => format!("{name}.re"),
            FieldKind::ImaginaryPart => format!("{name}.im"),
            _ => name.clone(),
        }
    }
}

impl Field {
    /// Its name without any index, which the members of a family share.
    pub fn family(&self) -> &str {
        self.name.split_once('[').map_or(&self.name, |(family, _)| family)
    }
}

impl Axis {
    pub fn length(&self) -> f64 {
        self.high - self.low
    }

    /// Places closer than this are one place: a step this long gets clear of a jump's rounding.
    pub fn resolution(&self) -> f64 {
        1e-13 * self.length() + 16.0 * f64::EPSILON * self.low.abs().max(self.high.abs())
    }

    /// The coordinate, moved onto an end if only rounding parts them, or `None` if it lies outside.
    pub fn locate(&self, coordinate: f64) -> Option<f64> {
        // Spreadsheets keep 15 digits, which is up to 23 ulps.
        let slack = (32.0 * f64::EPSILON * self.low.abs().max(self.high.abs())).min(1e-3 * self.length());
        let end = [self.low, self.high].into_iter().find(|end| (coordinate - end).abs() <= slack);
        end.or((self.low..=self.high).contains(&coordinate).then_some(coordinate))
    }

    /// Says that a coordinate which [`Axis::locate`] refused lies outside.
    pub fn outside(&self, coordinate: f64) -> String {
        let [value, low, high] = [coordinate, self.low, self.high].map(format_number);
        format!("{name} = {value} is outside the box, where {name} is in [{low}, {high}]", name = self.name)
    }
}
