//! Samples on a grid as a function.

use super::ends::{ROUNDED_COORDINATES, SAME_VALUE};
use super::fourier::Fourier;
use super::grid::{Argument, Numbers};
use super::spline::Spline;
use crate::diagnostic::Diagnostic;
use crate::expr::format_number;
use crate::linalg::add_scaled;
use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};

/// A tensor product of one interpolant for each argument.
#[derive(Clone, Debug)]
pub struct Table {
    pub name: String,
    arguments: Vec<(String, Interpolant)>,
    /// Row-major.
    coefficients: Vec<f64>,
    /// Tells tables apart in [`FIBRES`].
    identity: u64,
}

#[derive(Clone, Debug)]
enum Interpolant {
    Fourier(Fourier),
    Spline(Spline),
}

thread_local! {
    /// Coefficients already summed over every argument but the last. On a grid, most points find theirs here.
    static FIBRES: RefCell<HashMap<Vec<u64>, Vec<f64>>> = RefCell::default();
}

impl Table {
    /// Reads a table from the `bytes` of a data file. `file` is for messages.
    pub fn read(name: &str, arguments: &[Argument], file: &str, bytes: &[u8]) -> Result<Self, Diagnostic> {
        Self::new(name, arguments, file, &Numbers::table(name, arguments, &[], file, bytes)?.0)
    }

    /// Interpolates numbers that [fit](Numbers::fit) the arguments.
    pub fn new(name: &str, arguments: &[Argument], file: &str, numbers: &Numbers) -> Result<Self, Diagnostic> {
        static TABLES: AtomicU64 = AtomicU64::new(0);
        let Numbers { nodes, mut values } = numbers.clone();
        // Each step fits the last index and moves it to the front, so the order comes full circle.
        let mut fitted = Vec::new();
        for (argument, nodes) in arguments.iter().zip(nodes).rev() {
            let interpolant = Interpolant::fit(argument, nodes, &mut values)
                .map_err(|why| Diagnostic::new(format!("{file}: {why}")))?;
            let count = interpolant.count();
            values = (0..count).flat_map(|place| values.iter().skip(place).step_by(count).copied()).collect();
            fitted.insert(0, (argument.name.clone(), interpolant));
        }
        if values.iter().any(|value| !value.is_finite()) {
            return Err(Diagnostic::new(format!("{file}: its numbers are too large to interpolate")));
        }
        let identity = TABLES.fetch_add(1, Ordering::Relaxed);
        Ok(Self { name: name.into(), arguments: fitted, coefficients: values, identity })
    }

    /// The interpolant at `arguments`, differentiated `orders[i]` times in argument `i`.
    pub fn value(&self, orders: &[usize], arguments: &[f64]) -> f64 {
        // 32 MiB a thread: every line of a 2000 by 2000 grid.
        const MOST_CACHED: usize = 1 << 22;
        let last = self.arguments.len() - 1;
        let (first, weights) = self.arguments[last].1.weights(orders[last], arguments[last]);
        let weigh = |fibre: &[f64]| fibre.iter().zip(&weights).map(|(value, weight)| value * weight).sum();
        let fibre = || self.fibre(orders, arguments, first, weights.len());
        if last == 0 {
            return weigh(&self.coefficients[first..]);
        }
        if (0..last).all(|argument| self.fourier_degree(argument).is_none()) {
            return weigh(&fibre());
        }
        let leading = (0..last).flat_map(|argument| [orders[argument] as u64, arguments[argument].to_bits()]);
        FIBRES.with_borrow_mut(|fibres| {
            if fibres.len() * (weights.len() + 32) > MOST_CACHED {
                fibres.clear();
            }
            weigh(fibres.entry(leading.chain([self.identity, first as u64]).collect()).or_insert_with(fibre))
        })
    }

    /// `length` coefficients along the last argument from `first` on, summed over the other arguments.
    fn fibre(&self, orders: &[usize], arguments: &[f64], first: usize, length: usize) -> Vec<f64> {
        let mut terms = vec![(first, 1.0)];
        let mut stride = self.coefficients.len();
        for (place, (_, interpolant)) in self.arguments[..self.arguments.len() - 1].iter().enumerate() {
            stride /= interpolant.count();
            let (start, weights) = interpolant.weights(orders[place], arguments[place]);
            let spread = |(offset, scale): (usize, f64)| {
                weights.iter().zip(start..).map(move |(weight, index)| (offset + index * stride, scale * weight))
            };
            terms = terms.into_iter().flat_map(spread).collect();
        }
        let mut fibre = vec![0.0; length];
        terms
            .into_iter()
            .for_each(|(offset, weight)| add_scaled(&mut fibre, weight, &self.coefficients[offset..][..length]));
        fibre
    }

    /// Where a spline's third derivative jumps, with both ends. A Fourier series has none.
    pub fn knots(&self, argument: usize) -> &[f64] {
        match &self.arguments[argument].1 {
            Interpolant::Fourier(_) => &[],
            Interpolant::Spline(spline) => spline.breaks(),
        }
    }

    /// The highest mode, if the argument is interpolated by a Fourier series.
    fn fourier_degree(&self, argument: usize) -> Option<usize> {
        match &self.arguments[argument].1 {
            Interpolant::Fourier(series) => Some(series.degree),
            Interpolant::Spline(_) => None,
        }
    }

    /// The part of an argument that the samples cover. Beyond it the values are extrapolated.
    pub fn range(&self, argument: usize) -> (f64, f64) {
        match self.knots(argument) {
            [first, .., last] => (*first, *last),
            _ => (f64::NEG_INFINITY, f64::INFINITY),
        }
    }
}

impl Interpolant {
    /// Replaces each run of values at the nodes by its coefficients.
    fn fit(argument: &Argument, mut nodes: Vec<f64>, runs: &mut Vec<f64>) -> Result<Self, String> {
        let (name, count) = (&argument.name, nodes.len());
        if count < 2 {
            return Err(format!("it has only one value of {name}"));
        }
        if let Some((low, high)) = argument.range {
            let (first, last, length) = (nodes[0], nodes[count - 1], high - low);
            let slack = ROUNDED_COORDINATES * length;
            if argument.periodic {
                if let Some(samples) = periodic_samples(&nodes, runs, length) {
                    let samples_in_run = samples.len() * count / runs.len();
                    let origin = if (first - low).abs() <= slack { low } else { first };
                    let (series, coefficients) = Fourier::interpolate(origin, length, samples_in_run, &samples);
                    *runs = coefficients;
                    return Ok(Interpolant::Fourier(series));
                }
                // The right end may be left out, but no more than about a step of it.
                let widest = nodes.windows(2).map(|pair| pair[1] - pair[0]).fold(0.0, f64::max);
                if (first - low).abs() <= slack && (slack..2.0 * widest).contains(&(high - last)) {
                    nodes.push(high);
                    *runs = runs.chunks(count).flat_map(|run| run.iter().chain(&run[..1]).copied()).collect();
                }
            }
            if first > low + slack || nodes[nodes.len() - 1] < high - slack {
                let [first, last, low, high] = [first, last, low, high].map(format_number);
                return Err(format!("it covers {name} from {first} to {last}, but the axis runs from {low} to {high}"));
            }
        }
        let spline = Spline::new(nodes);
        spline.interpolate(runs);
        Ok(Interpolant::Spline(spline))
    }

    fn count(&self) -> usize {
        match self {
            Interpolant::Fourier(series) => 2 * series.degree + 1,
            Interpolant::Spline(spline) => spline.nodes.len(),
        }
    }

    fn weights(&self, order: usize, x: f64) -> (usize, Vec<f64>) {
        match self {
            Interpolant::Fourier(series) => (0, series.weights(order, x)),
            Interpolant::Spline(spline) => spline.weights(order, x),
        }
    }
}

/// The runs over one period, if the nodes divide it equally. A last node that repeats the first is dropped.
fn periodic_samples(nodes: &[f64], runs: &[f64], period: f64) -> Option<Vec<f64>> {
    let count = nodes.len();
    let divides = |steps: usize| {
        let step = period / steps as f64;
        let slack = (ROUNDED_COORDINATES * period).min(0.1 * step);
        nodes.iter().enumerate().all(|(place, node)| (node - nodes[0] - place as f64 * step).abs() <= slack)
    };
    if divides(count) {
        return Some(runs.to_vec());
    }
    let scale = runs.iter().fold(0.0, |scale, value| value.abs().max(scale));
    let closes = runs.chunks(count).all(|run| (run[0] - run[count - 1]).abs() <= SAME_VALUE * scale);
    (closes && divides(count - 1)).then(|| runs.chunks(count).flat_map(|run| &run[..count - 1]).copied().collect())
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let describe = |(name, interpolant): &(String, Interpolant)| match interpolant {
            Interpolant::Fourier(series) => format!("a Fourier series of degree {} in {name}", series.degree),
            Interpolant::Spline(spline) => format!("a spline through {} values of {name}", spline.nodes.len()),
        };
        write!(f, "{}: {}", self.name, self.arguments.iter().map(describe).collect::<Vec<_>>().join(", "))
    }
}
