//! A value that replaces a constant's.

use super::spec::on_deep_stack;
use crate::syntax::{self, Tree, TreeKind};
use std::fmt;

/// A number, a list, or a list of rows. It reads and prints as in a spec: `[[1, 0.5], [0.5, 1]]`.
#[derive(Clone, Debug, PartialEq)]
pub enum Setting {
    Number(f64),
    List(Vec<Setting>),
}

impl From<f64> for Setting {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

impl<T: Into<Setting>> From<Vec<T>> for Setting {
    fn from(items: Vec<T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

impl<T: Into<Setting>, const N: usize> From<[T; N]> for Setting {
    fn from(items: [T; N]) -> Self {
        Vec::from(items).into()
    }
}

impl Setting {
    fn of(tree: &Tree) -> Option<Self> {
        match &tree.kind {
            TreeKind::Number(number) if number.is_finite() => Some(Self::Number(*number)),
            TreeKind::Negate(inner) => match Self::of(inner)? {
                Self::Number(number) => Some(Self::Number(-number)),
                Self::List(_) => None,
            },
            TreeKind::Vector(items) => items.iter().map(Self::of).collect::<Option<_>>().map(Self::List),
            _ => None,
        }
    }
}

impl std::str::FromStr for Setting {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        on_deep_stack(|| Self::of(&syntax::parse_expression(text, 0).ok()?))
            .ok_or("expected a number, or a list of numbers such as [1, 2.5]")
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number:?}"),
            Self::List(items) => write!(f, "[{}]", items.iter().map(Self::to_string).collect::<Vec<_>>().join(", ")),
        }
    }
}
