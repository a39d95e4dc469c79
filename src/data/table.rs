//! Samples on a grid as a function.

#[derive(Clone, Debug)]
pub struct Table {
    pub name: String,
}

impl Table {
    /// The interpolant at `arguments`, differentiated `orders[i]` times in argument `i`.
    pub fn value(&self, _orders: &[usize], _arguments: &[f64]) -> f64 {
        unimplemented!()
    }
}
