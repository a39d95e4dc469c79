//! A spec as it was written.

use crate::diagnostic::Span;

#[derive(Clone, Debug)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub kind: StatementKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum StatementKind {
    Constants(Vec<Binding>),
    Axes(Axes),
    /// Each field with the axes that it is restricted to, if any.
    Fields {
        complex: bool,
        /// Whether each has a component for each space axis.
        vector: bool,
        fields: Vec<(Family, Vec<Tree>)>,
    },
    Unknowns(Vec<Family>),
    Eigenvalue(Name),
    Let(Definition),
    Table {
        name: Name,
        arguments: Vec<Tree>,
        path: Name,
    },
    Observe {
        fields: Vec<Member>,
        path: Name,
        sigma: Option<Tree>,
    },
    Guess(Vec<Assignment>),
    Exact(Vec<Assignment>),
    Report(Vec<Binding>),
    Tolerance(Tree),
    Minimize(Tree),
    Equation(Box<Equation>),
}

#[derive(Clone, Debug)]
pub struct Binding {
    pub name: Name,
    pub value: Tree,
}

/// `c[i] = e for i in 1..n`, where `c` is declared already.
#[derive(Clone, Debug)]
pub struct Assignment {
    pub target: Member,
    pub value: Tree,
    pub loops: Vec<Counter>,
}

/// A name being declared, with its range of indices if it has one: `c[1..n]`.
#[derive(Clone, Debug)]
pub struct Family {
    pub name: Name,
    pub range: Option<[Tree; 2]>,
}

/// `u` or `c[i]`.
#[derive(Clone, Debug)]
pub struct Member {
    pub name: Name,
    pub indices: Vec<Tree>,
}

#[derive(Clone, Debug)]
pub struct Axes {
    pub kind: AxisKind,
    pub names: Vec<Family>,
    pub ends: [Tree; 2],
    pub periodic: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AxisKind {
    Space,
    Time,
    Parameter,
}

#[derive(Clone, Debug)]
pub struct Definition {
    pub name: Name,
    pub parameters: Vec<Name>,
    pub body: Tree,
}

#[derive(Clone, Debug)]
pub struct Equation {
    pub sides: [Tree; 2],
    pub location: Location,
    pub region: Option<Tree>,
    pub loops: Vec<Counter>,
    pub weight: Option<Tree>,
}

#[derive(Clone, Debug)]
pub enum Location {
    Everywhere,
    Boundary(Span),
    /// The alternatives of an `at`.
    Places(Vec<Vec<Coordinate>>),
}

/// `x = 0`.
#[derive(Clone, Debug)]
pub struct Coordinate {
    pub axis: Tree,
    pub value: Tree,
}

/// `i in 1..d`.
#[derive(Clone, Debug)]
pub struct Counter {
    pub name: Name,
    pub range: [Tree; 2],
}

#[derive(Clone, Debug)]
pub struct Tree {
    pub kind: TreeKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum TreeKind {
    Number(f64),
    Name(Name),
    Vector(Vec<Tree>),
    /// `[e for i in 1..n]`.
    Comprehension(Box<Tree>, Vec<Counter>),
    /// The value of `k[i] = e for i in 0..n`: an index for each counter, over that counter's range.
    Tabulation(Box<Tree>, Vec<Counter>),
    /// `C[i][j]` or `C[i, j]`.
    Index(Box<Tree>, Vec<Tree>),
    /// `c[i]_xx`. The name is what follows the `_`.
    Subscript(Box<Tree>, Name),
    Call(Name, Vec<Tree>),
    /// `sum(e for i in 1..d)`.
    Fold(Name, Box<Tree>, Vec<Counter>),
    /// `u(x = 0)`.
    ValueAt(Box<Tree>, Vec<Coordinate>),
    Negate(Box<Tree>),
    Sum(Vec<Tree>),
    /// Each factor, and whether it divides.
    Product(Vec<(Tree, bool)>),
    Power(Box<[Tree; 2]>),
    /// A chain, with one relation between each pair of neighbours.
    Compare(Vec<Tree>, Vec<Relation>),
    And(Vec<Tree>),
    Or(Vec<Tree>),
}

/// Whether a comparison holds when its left side is below, at and above its right side.
pub type Relation = [bool; 3];
