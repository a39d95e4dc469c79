//! Shared factors: the tensor train.

/// A product of one matrix for each axis. The first is a row and the last a column.
#[derive(Clone, Debug)]
pub struct Train {
    pub cores: Vec<Core>,
}

/// Entry `(a, k, b)` is `values[a + left * (k + size * b)]`.
#[derive(Clone, Debug)]
pub struct Core {
    pub left: usize,
    pub size: usize,
    pub right: usize,
    pub values: Vec<f64>,
}
