//! `y′ = Λy + N(y, t)` for a diagonal `Λ`, by exponential Adams methods (Nørsett) of variable step and order.
//!
//! A step predicts from the past rates `N`, evaluates, corrects and evaluates again. The correction is its error.

mod passes;
mod phi;

pub use passes::Squares;
pub use phi::Diagonal;

use crate::linalg::Matrix;
use num_complex::Complex64;
use passes::Correction;
use phi::Table;
use std::collections::VecDeque;
use std::rc::Rc;

/// Higher orders saved no evaluations on flows or patterns.
const MOST_ORDER: usize = 8;
/// Past the start, no lower order is taken: the first lets undamped waves grow.
const LEAST_ORDER: usize = 2;
/// Steps are powers of this, so that their φ functions can be kept.
const RUNG: f64 = 1.189_207_115_002_721;
const KEPT_TABLES: usize = 6;
/// A step aims at this share of the error allowed.
const AIM: f64 = 0.4;
/// The most that a step grows: extrapolation from crowded nodes magnifies their rounding errors.
const MOST_GROWTH: f64 = 2.0;

pub trait System {
    /// Writes `N`.
    fn rate(&mut self, time: f64, state: &[Complex64], out: &mut [Complex64]);

    /// The errors at three orders as shares of what is allowed, from the squares of each row of the state.
    fn judge(&mut self, rows: &[Squares]) -> [f64; 3];

    /// Removes from a new state whatever rounding has put outside its space.
    fn clean(&mut self, _state: &mut [Complex64]) {}
}

/// The φ functions of a step, and what the filter adds to them.
type Tables = Rc<(Table, Option<Table>)>;
type Array = Rc<Vec<Complex64>>;

/// A clone shares the arrays, and so is a cheap point to return to.
#[derive(Clone)]
pub struct Adams {
    linear: Rc<Diagonal>,
    rows: usize,
    /// All three have the newest first.
    times: VecDeque<f64>,
    rates: VecDeque<Array>,
    /// The last two, or one for each rate if `keeps_states`.
    states: VecDeque<Array>,
    keeps_states: bool,
    /// The order and the step to try next, and the order of the last step.
    order: usize,
    step: f64,
    last_order: usize,
    /// Accepted steps since the last that was rejected.
    calm: usize,
    /// The last step's error, as a share of what was allowed.
    error: f64,
    tables: VecDeque<(f64, Tables)>,
    spare: Vec<Array>,
}

impl Adams {
    /// The state has so many `rows` of one length. [`Adams::rebase`] needs `keeps_states` to change `Λ`.
    pub fn new(
        system: &mut impl System,
        linear: Diagonal,
        (time, state): (f64, Vec<Complex64>),
        rows: usize,
        step: f64,
        keeps_states: bool,
    ) -> Self {
        let mut rate = vec![Complex64::ZERO; state.len()];
        system.rate(time, &state, &mut rate);
        let (times, rates, states) = ([time].into(), [Rc::new(rate)].into(), [Rc::new(state)].into());
        let (linear, tables, spare) = (Rc::new(linear), VecDeque::new(), Vec::new());
        let (order, last_order, calm, error) = (1, 1, MOST_ORDER, 0.0);
        Self { linear, rows, times, rates, states, keeps_states, order, step, last_order, calm, error, tables, spare }
    }

    pub fn time(&self) -> f64 {
        self.times[0]
    }

    /// Where the last step began.
    pub fn previous_time(&self) -> f64 {
        self.times[1.min(self.times.len() - 1)]
    }

    pub fn state(&self) -> &[Complex64] {
        &self.states[0]
    }

    pub fn shared_state(&self) -> Array {
        self.states[0].clone()
    }

    pub fn order(&self) -> usize {
        self.order
    }

    pub fn step(&self) -> f64 {
        self.step
    }

    pub fn error(&self) -> f64 {
        self.error
    }

    /// Tries one step of at most `longest`, which does not pass `end`. Returns whether it was accepted.
    pub fn attempt(&mut self, system: &mut impl System, longest: f64, end: f64) -> bool {
        let (now, order) = (self.time(), self.order);
        let rung = RUNG.powi(self.step.min(longest).log(RUNG).floor() as i32);
        // The last two steps share what is left, so that neither is tiny.
        let (step, time) = match end - now {
            left if left <= rung => (left, end),
            left if left <= 1.5 * rung => (left / 2.0, now + left / 2.0),
            _ => (rung, now + rung),
        };
        let known = (order + 1).min(self.rates.len());
        let nodes: Vec<f64> = self.times.iter().take(known).map(|past| (past - now) / step).collect();
        let (tables, mut state, mut rate) = (self.table(step), self.array(), self.array());
        let (table, filter) = &*tables;
        let (predicted, newest) = (Self::own(&mut state), Self::own(&mut rate));

        let past: Vec<&[Complex64]> = self.rates.iter().map(|rate| &rate[..]).collect();
        let (predictor, arrays) = (phi::quadrature(&nodes[..order], step), [&[self.state()], &past[..order]].concat());
        // What the filter takes is an error too.
        let lost = filter.iter().flat_map(|filter| {
            passes::combine(&self.linear, &filter.combined(&predictor), &arrays, predicted);
            Vec::from_iter(
                predicted.chunks(predicted.len() / self.rows).map(|row| row.iter().map(Complex64::norm_sqr).sum()),
            )
        });
        let lost: Vec<f64> = lost.collect();
        passes::combine(&self.linear, &table.combined(&predictor), &arrays, predicted);
        system.rate(time, predicted, newest);

        let corrector = phi::quadrature(&[&[1.0], &nodes[..order]].concat(), step);
        let gains = table.combined(&corrector.subrows(1, 1).to_owned());
        let mut factors = vec![[0.0; 3]; known + 1];
        factors[0] = [1.0; 3];
        for (column, count) in [order - 1, order, known].into_iter().enumerate() {
            let weights = phi::extrapolation(&nodes[..count]);
            factors[1..].iter_mut().zip(weights).for_each(|(factor, weight)| factor[column] = -weight);
        }
        let rates = [&[&newest[..]], &past[..known]].concat();
        let correction = Correction { linear: &self.linear, gains: &gains, rates: &rates, factors: &factors };
        let mut rows = correction.apply(predicted, self.rows);
        rows.iter_mut().zip(lost).for_each(|(row, lost)| row.add(&Squares { size: 0.0, errors: [lost; 3] }));
        let errors = system.judge(&rows);

        let is_accepted = errors[1] <= 1.0;
        if is_accepted {
            system.clean(predicted);
            system.rate(time, predicted, newest);
            self.times.push_front(time);
            self.rates.push_front(rate);
            self.states.push_front(state);
            (self.last_order, self.error) = (order, errors[1]);
        } else {
            self.spare.extend([state, rate]);
        }
        self.plan(step, errors, known > order, is_accepted);
        self.forget();
        is_accepted
    }

    /// Takes the order that promises the longest step.
    fn plan(&mut self, step: f64, errors: [f64; 3], knows_higher: bool, is_accepted: bool) {
        let order = self.order;
        let factor = |change: usize| (AIM / errors[change]).powf(1.0 / (order + change) as f64);
        let (lower, own, higher) = (factor(0), factor(1), factor(2));
        let is_starting = self.rates.len() == order + 1 && own > 1.0;
        let (order, factor) = match () {
            () if !errors[1].is_finite() => (order, 0.25),
            () if order > LEAST_ORDER && lower >= own => (order - 1, lower),
            () if !is_accepted || order == MOST_ORDER => (order, own),
            () if order < LEAST_ORDER && knows_higher => (order + 1, own.min(higher)),
            () if knows_higher && higher > own && self.calm > 0 => (order + 1, higher),
            () if !knows_higher && is_starting => (order + 1, own),
            () => (order, own),
        };
        self.calm = if is_accepted { self.calm + 1 } else { 0 };
        let most = if self.calm > 2 { MOST_GROWTH } else { f64::from(is_accepted).max(0.8) };
        let least = if self.rates.len() == 1 { 1e-3 } else { 0.25 };
        // A little over the rung, so that rounding keeps it there.
        (self.order, self.step) = (
            order,
            1.001 * step * if (0.93..1.0).contains(&factor) && is_accepted { 1.0 } else { factor.clamp(least, most) },
        );
    }

    /// Lets go of the arrays that no order within reach needs.
    fn forget(&mut self) {
        let kept = self.order.max(self.last_order) + 1;
        self.times.truncate(kept);
        for (arrays, kept) in [(&mut self.rates, kept), (&mut self.states, if self.keeps_states { kept } else { 2 })] {
            self.spare.extend(arrays.drain(kept.min(arrays.len())..));
        }
        self.spare.retain(|array| Rc::strong_count(array) == 1);
        self.spare.truncate(2);
    }

    /// The state at a time within the last step.
    pub fn state_at(&self, time: f64) -> Vec<Complex64> {
        let (from, mut state) = (self.previous_time(), self.state().to_vec());
        if time >= self.time() || self.times.len() == 1 {
            return state;
        }
        let step = (time - from).max(1e-18 * (self.time() - from));
        let nodes: Vec<f64> = self.times.iter().take(self.last_order + 1).map(|node| (node - from) / step).collect();
        let rates = self.rates.iter().take(nodes.len()).map(|rate| &rate[..]);
        let arrays: Vec<&[Complex64]> = std::iter::once(&self.states[1][..]).chain(rates).collect();
        let weights = self.linear.tables(step, self.time() - from).0.combined(&phi::quadrature(&nodes, step));
        passes::combine(&self.linear, &weights, &arrays, &mut state);
        state
    }

    /// Adds to the state where the last step began, and what the linear part makes of that to where it ended.
    pub fn disturb(&mut self, noise: &[Complex64]) {
        let mut later = noise.to_vec();
        let step = self.time() - self.previous_time();
        let (table, _) = self.linear.tables(step, step);
        passes::combine(&self.linear, &table.combined(&Matrix::identity(1, phi::COUNT)), &[noise], &mut later);
        for (state, noise) in self.states.iter_mut().zip([&later[..], noise]) {
            Rc::make_mut(state).iter_mut().zip(noise).for_each(|(state, noise)| *state += noise);
        }
    }

    /// Goes on with another linear part. `change` mends each past rate, given the state that it belongs to.
    pub fn rebase(&mut self, linear: Diagonal, change: impl Fn(&[Complex64], &mut [Complex64])) {
        assert!(self.keeps_states, "the past states are needed");
        self.rates.iter_mut().zip(&self.states).for_each(|(rate, state)| change(state, &mut Rc::make_mut(rate)[..]));
        (self.linear, self.tables) = (Rc::new(linear), VecDeque::new());
    }

    /// Goes on in other coordinates, to which `transfer` takes states and rates. All past rates are moved alike,
    /// so that the newest is the new system's own and their differences stay smooth.
    pub fn transfer(
        &mut self,
        system: &mut impl System,
        linear: Diagonal,
        transfer: impl Fn(&[Complex64]) -> Vec<Complex64>,
    ) {
        (self.linear, self.tables, self.spare) = (Rc::new(linear), VecDeque::new(), Vec::new());
        self.states.iter_mut().chain(&mut self.rates).for_each(|array| *array = Rc::new(transfer(array)));
        let mut offset = self.rates[0].to_vec();
        system.rate(self.time(), self.state(), &mut offset);
        offset.iter_mut().zip(self.rates[0].iter()).for_each(|(offset, old)| *offset -= old);
        for rate in &mut self.rates {
            Self::own(rate).iter_mut().zip(&offset).for_each(|(rate, offset)| *rate += offset);
        }
    }

    fn table(&mut self, step: f64) -> Tables {
        let known = self.tables.iter().position(|(own, _)| *own == step).and_then(|place| self.tables.remove(place));
        self.tables.push_front(known.unwrap_or_else(|| (step, Rc::new(self.linear.tables(step, step)))));
        self.tables.truncate(KEPT_TABLES);
        self.tables[0].1.clone()
    }

    fn array(&mut self) -> Array {
        self.spare.retain(|array| Rc::strong_count(array) == 1);
        self.spare.pop().unwrap_or_else(|| Rc::new(vec![Complex64::ZERO; self.state().len()]))
    }

    fn own(array: &mut Array) -> &mut [Complex64] {
        &mut Rc::make_mut(array)[..]
    }
}
