//! The last values of a multistep method, as the backward differences of their polynomial at equal steps.

use crate::linalg;

#[derive(Clone, Debug)]
pub struct History {
    /// That of the newest value.
    pub time: f64,
    pub step: f64,
    /// The value, and one difference for each order.
    pub differences: Vec<Vec<f64>>,
}

impl History {
    pub fn order(&self) -> usize {
        self.differences.len() - 1
    }

    /// The polynomial's values and rates so many steps from the newest value: -1 is the one before.
    pub fn at(&self, steps: f64) -> [Vec<f64>; 2] {
        let (mut values, mut rates) = (self.differences[0].clone(), vec![0.0; self.differences[0].len()]);
        let (mut weight, mut slope) = (1.0, 0.0);
        for (difference, k) in self.differences[1..].iter().zip(1..).map(|(it, k)| (it, f64::from(k))) {
            (weight, slope) = (weight * (steps + k - 1.0) / k, (slope * (steps + k - 1.0) + weight) / k);
            linalg::add_scaled(&mut values, weight, difference);
            linalg::add_scaled(&mut rates, slope / self.step, difference);
        }
        [values, rates]
    }

    /// The same polynomial at another step (Shampine and Reichelt, 1997, section 2.2).
    pub(super) fn rescale(&mut self, step: f64) {
        let newton = |ratio: f64, i: usize, j: usize| -> f64 {
            (1..=i).map(|m| (m as f64 - 1.0 - ratio * j as f64) / m as f64).product()
        };
        let ratio = step / self.step;
        let share = |from: usize, to: usize| (1..=to).map(|j| newton(ratio, from, j) * newton(1.0, j, to)).sum::<f64>();
        for to in 1..=self.order() {
            let ([.., own], higher) = self.differences.split_at_mut(to + 1) else { continue };
            let factor = ratio.powi(to as i32);
            own.iter_mut().for_each(|value| *value *= factor);
            higher.iter().zip(to + 1..).for_each(|(other, from)| linalg::add_scaled(own, share(from, to), other));
        }
        self.step = step;
    }
}
