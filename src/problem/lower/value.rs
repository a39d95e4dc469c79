//! What an expression stands for: a scalar, or an array of them.

use super::Complex;
use crate::expr::Expr;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Scalar(Complex),
    /// A vector has one index and a matrix two. The last runs fastest through the entries.
    Array(Arc<[Indices]>, Arc<[Complex]>),
}

/// The values that one index of an array takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Indices {
    pub first: i64,
    pub count: usize,
}

impl Indices {
    pub fn from_one(count: usize) -> Self {
        Self { first: 1, count }
    }

    pub fn last(self) -> i64 {
        self.first + self.count as i64 - 1
    }

    pub fn all(self) -> std::ops::RangeInclusive<i64> {
        self.first..=self.last()
    }
}

/// The names of an array's entries, in order: `C[1][1]`, `C[1][2]` and so on. A scalar has just its own.
pub fn entry_names(name: &str, shape: &[Indices]) -> Vec<String> {
    shape.iter().fold(vec![name.into()], |names, indices| {
        names.iter().flat_map(|name| indices.all().map(move |index| format!("{name}[{index}]"))).collect()
    })
}

/// A shape in words.
pub fn kind(shape: &[Indices]) -> String {
    let counts: Vec<String> = shape.iter().map(|indices| indices.count.to_string()).collect();
    match &counts[..] {
        [] => "a scalar".into(),
        [length] => format!("a vector of {length}"),
        [rows, columns] => format!("a matrix of {rows} by {columns}"),
        _ => format!("an array of {}", counts.join(" by ")),
    }
}

impl Value {
    pub fn new(shape: &[Indices], entries: Vec<Complex>) -> Self {
        if shape.is_empty() { Value::Scalar(entries[0]) } else { Value::Array(shape.into(), entries.into()) }
    }

    pub fn vector(entries: Vec<Complex>) -> Self {
        Self::new(&[Indices::from_one(entries.len())], entries)
    }

    pub fn shape(&self) -> &[Indices] {
        match self {
            Value::Scalar(_) => &[],
            Value::Array(shape, _) => shape,
        }
    }

    /// Whether it has as many entries along each index as `shape`, wherever their counting starts.
    pub fn fits(&self, shape: &[Indices]) -> bool {
        self.shape().iter().map(|own| own.count).eq(shape.iter().map(|theirs| theirs.count))
    }

    pub fn kind(&self) -> String {
        kind(self.shape())
    }

    pub fn components(&self) -> &[Complex] {
        match self {
            Value::Scalar(scalar) => std::slice::from_ref(scalar),
            Value::Array(_, entries) => entries,
        }
    }

    pub fn parts(&self) -> impl Iterator<Item = Expr> {
        self.components().iter().flat_map(|component| component.parts())
    }

    pub fn map(&self, mut each: impl FnMut(Complex) -> Complex) -> Value {
        match self {
            Value::Scalar(scalar) => Value::Scalar(each(*scalar)),
            Value::Array(shape, entries) => Value::Array(shape.clone(), entries.iter().copied().map(each).collect()),
        }
    }
}

impl From<Expr> for Value {
    fn from(real: Expr) -> Self {
        Value::Scalar(real.into())
    }
}
