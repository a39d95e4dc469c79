//! Not-a-knot cubic splines in B-spline form, so that a tensor product of them is local.

/// Through two or three nodes it is a line or a parabola.
#[derive(Clone, Debug)]
pub struct Spline {
    pub nodes: Vec<f64>,
    /// Each end `width` times, and between them every node but the two next to the ends.
    knots: Vec<f64>,
    /// How many B-splines are non-zero at a point.
    width: usize,
}

impl Spline {
    pub fn new(nodes: Vec<f64>) -> Self {
        let (count, width) = (nodes.len(), nodes.len().min(4));
        let inner = nodes.get(2..count - 2).unwrap_or_default();
        let knots = [&vec![nodes[0]; width], inner, &vec![nodes[count - 1]; width]].concat();
        Self { nodes, knots, width }
    }

    /// Where the third derivative jumps, with both ends.
    pub fn breaks(&self) -> &[f64] {
        &self.knots[self.width - 1..=self.nodes.len()]
    }

    /// The first coefficient that matters at `x`, and the weights from there on. Beyond an end the spline
    /// follows its tangent: a cubic would soon be absurd, and a solver's first iterates do stray.
    pub fn weights(&self, order: usize, x: f64) -> (usize, Vec<f64>) {
        let inside = x.clamp(self.nodes[0], self.nodes[self.nodes.len() - 1]);
        let (first, mut weights) = self.local(order, inside);
        let slack = 1e-9 * (self.nodes[self.nodes.len() - 1] - self.nodes[0]);
        if x != inside && order == 0 {
            weights.iter_mut().zip(self.local(1, inside).1).for_each(|(weight, slope)| *weight += (x - inside) * slope);
        } else if (x - inside).abs() > slack && order > 1 {
            weights = [0.0; 4];
        }
        (first, weights[..self.width].to_vec())
    }

    /// The Cox-de Boor recurrence, differentiating in its last `order` steps.
    fn local(&self, order: usize, x: f64) -> (usize, [f64; 4]) {
        let span = self.knots.partition_point(|&knot| knot <= x).clamp(self.width, self.nodes.len()) - 1;
        let mut values = [if order < self.width { 1.0 } else { 0.0 }, 0.0, 0.0, 0.0];
        for degree in 1..self.width {
            let mut carried = 0.0;
            for (place, value) in values[..degree].iter_mut().enumerate() {
                let (left, right) = (self.knots[span + place + 1 - degree], self.knots[span + place + 1]);
                let share = *value / (right - left);
                let (down, up) = if degree + order >= self.width {
                    (-(degree as f64), degree as f64)
                } else {
                    (right - x, x - left)
                };
                *value = carried + down * share;
                carried = up * share;
            }
            values[degree] = carried;
        }
        (span + 1 - self.width, values)
    }

    /// Turns each run of values at the nodes into coefficients.
    pub fn interpolate(&self, runs: &mut [f64]) {
        // Row `i` holds columns `i - 3..=i + 3`. The matrix is totally positive, so it needs no pivoting.
        let count = self.nodes.len();
        let mut band = vec![[0.0; 7]; count];
        for (row, &node) in self.nodes.iter().enumerate() {
            let (first, values) = self.local(0, node);
            band[row][first + 3 - row..][..self.width].copy_from_slice(&values[..self.width]);
        }
        let below = |pivot: usize| 1..4.min(count - pivot);
        for pivot in 0..count {
            for step in below(pivot) {
                let (top, row) = (band[pivot], &mut band[pivot + step]);
                row[3 - step] /= top[3];
                (1..4).for_each(|offset| row[3 - step + offset] -= row[3 - step] * top[3 + offset]);
            }
        }
        for run in runs.chunks_mut(count) {
            for pivot in 0..count {
                below(pivot).for_each(|step| run[pivot + step] -= band[pivot + step][3 - step] * run[pivot]);
            }
            for pivot in (0..count).rev() {
                let known: f64 = below(pivot).map(|step| band[pivot][3 + step] * run[pivot + step]).sum();
                run[pivot] = (run[pivot] - known) / band[pivot][3];
            }
        }
    }
}
