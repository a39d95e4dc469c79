//! The state that the steps start from: on a mesh that holds it, and meeting every algebraic equation and condition.

use super::dynamics::Dynamics;
use super::mesh::{Mesh, Series};
use super::scales::NOTHING;
use crate::integrate::{Dae, Point, make_consistent};
use crate::linalg;

/// Values and rates.
pub type State = [Vec<f64>; 2];

/// Enough to grade to the narrowest piece and then raise every degree.
const MOST_MESHES: usize = 40;
/// Each round settles one more layer of choices within choices.
const MOST_ROUNDS: usize = 8;
/// At first no variable counts as under this share of the largest, since one that is near zero may be far from right.
const FIRST_LEAST: f64 = 1e-6;
/// What an algebraic variable with no `guess` tries in turn: a root or a logarithm has no slope at zero.
const GUESSES: [f64; 4] = [0.0, 1.0, 0.5, 1e-3];

/// The share of a disturbance that a function of space gets. More would count as a tail, and keep the mesh fine.
const IN_SPACE: f64 = 0.25;

pub fn point(time: f64, [values, rates]: &State) -> Point<'_> {
    Point { time, values, rates }
}

impl Dynamics<'_> {
    /// Starts from what `wanted` gives on any mesh. If the conditions disagreed with that, it also gives the
    /// relative change that they made.
    pub fn start(&mut self, wanted: impl Fn(&Mesh) -> Series) -> Option<(State, Option<f64>)> {
        let (system, mut is_rough, mut solved) = (self.system, false, None::<Series>);
        for round in 0.. {
            let (mesh, mut series) = (self.discrete.mesh.clone(), wanted(self.mesh()));
            for (variable, last) in solved.take().into_iter().flatten().enumerate() {
                system.variables[variable].is_algebraic.then(|| series[variable] = last);
            }
            let before = mesh.arrays(system, &series);
            let is_guessed = |it: &usize| round == 0 && self.origin == 0.0 && system.variables[*it].start.is_none();
            let guessed: Vec<usize> = (0..series.len()).filter(is_guessed).collect();
            let state = GUESSES.iter().take(if guessed.is_empty() { 1 } else { GUESSES.len() }).find_map(|&guess| {
                guessed.iter().for_each(|&variable| series[variable] = mesh.constant(variable, guess));
                self.settle([mesh.restricted(series.clone()), vec![0.0; mesh.unknowns()]], None)
            })?;
            if round == 0 {
                // What a condition makes of a field on the first mesh, it will make of it in time.
                for variable in (0..series.len()).filter(|&variable| !mesh.is_number(variable)) {
                    self.scales.expect(variable, mesh.size(variable, &state[0]));
                }
                self.foresee(&state[0]);
            }

            let series = mesh.series(&state[0]);
            let mut change = mesh.arrays(system, &series);
            let (_, refined) = self.followed(point(0.0, &state), false);
            linalg::add_scaled(&mut change.values, -1.0, &before.values);
            let bases = if refined == mesh.bases { self.graded(&change) } else { refined.clone() };
            if bases == mesh.bases || round == MOST_MESHES || self.is_too_large() {
                let moving = (0..change.fields()).filter(|&field| !system.variables[field].is_algebraic);
                let misfit =
                    is_rough.then(|| moving.map(|field| change.size(field) / self.scale(field)).fold(0.0, f64::max));
                return (self.origin > 0.0 || self.meets_surplus(&state[0])).then_some((state, misfit));
            }
            is_rough |= refined == mesh.bases;
            self.remesh(bases);
            solved = Some(self.mesh().transfer(system, &mesh)(series));
        }
        None
    }

    /// Whether the algebraic fields have the initial values that were given for them, needlessly.
    fn meets_surplus(&self, values: &[f64]) -> bool {
        let (mesh, surplus) = (self.mesh(), &self.system.evolution.surplus);
        surplus.is_empty() || {
            let mut gaps = mesh.restricted(mesh.initial(self.system));
            linalg::add_scaled(&mut gaps, -1.0, values);
            let fields = surplus.iter().map(|initial| initial.jet.field);
            fields.into_iter().all(|field| mesh.size(field, &gaps) <= 10.0 * self.accuracy * self.scale(field))
        }
    }

    /// Solves for the algebraic unknowns, and sets each switch but the one that is `held` by its test.
    pub fn settle(&mut self, mut state: State, held: Option<usize>) -> Option<State> {
        let is_algebraic = self.algebraic();
        self.set_sides(&state, held);
        for _ in 0..MOST_ROUNDS {
            self.observe(&state[0], 0.0);
            let largest = self.scales.current.iter().copied().fold(0.0, f64::max);
            for least in [FIRST_LEAST * if largest > NOTHING { largest } else { 1.0 }, NOTHING] {
                let mut starting = Starting(self, least);
                let is_found = make_consistent(&mut starting, 0.0, state.each_mut(), &is_algebraic);
                self.scales.least = NOTHING;
                (is_found || least == NOTHING).then_some(())?;
            }
            if !self.set_sides(&state, held) {
                break;
            }
        }
        self.observe(&state[0], 0.0);
        Some(state)
    }

    /// Whether any has changed. One that slides goes on.
    fn set_sides(&mut self, state: &State, held: Option<usize>) -> bool {
        let (count, mut has_changed) = (self.system.switches.len(), false);
        for _ in (0..MOST_ROUNDS).filter(|_| count > 0) {
            let (tests, before) = (self.watched(point(0.0, state)), self.settings.clone());
            for switch in (0..count).filter(|&it| Some(it) != held && before[2 * it + 1] == 0.0) {
                self.settings[2 * switch] = f64::from(tests[switch][0] > 0.0) - f64::from(tests[switch][0] < 0.0);
            }
            if self.settings == before {
                break;
            }
            has_changed = true;
        }
        has_changed
    }

    /// Guesses the sizes of the variables that are still zero, from single steps of Euler's implicit method that are as
    /// long as Newton's method allows.
    pub fn foresee(&mut self, start: &[f64]) {
        const STEPS: usize = 3;
        let is_blank = |&it: &usize| self.scales.current[it] <= NOTHING && self.system.variables[it].field.is_some();
        let (blank, mut found) = (Vec::from_iter((0..self.system.variables.len()).filter(is_blank)), 0);
        let shares = (1..=4).map(|k| 0.618_f64.powi(k)).chain((1..18).map(|k| 0.1_f64.powi(k)));
        for step in shares.map(|share| share * (self.leg.to - self.origin).max(0.0)).collect::<Vec<_>>() {
            if blank.is_empty() || found == STEPS || self.system.control.stopped() {
                break;
            }
            let (mut state, mut sizes) = ([start.to_vec(), vec![0.0; start.len()]], Vec::<Vec<f64>>::new());
            let mut change = vec![0.0; start.len()];
            while sizes.len() < 3 && self.factor(point(step, &state), &|_| [1.0, 1.0 / step]).is_some() {
                self.residual(point(step, &state), &mut change);
                self.solve(&mut change);
                state
                    .iter_mut()
                    .zip([-1.0, -1.0 / step])
                    .for_each(|(it, share)| linalg::add_scaled(it, share, &change));
                sizes.push(blank.iter().map(|&variable| self.mesh().size(variable, &state[0])).collect());
            }
            if let [_, earlier, last] = &sizes[..]
                && earlier.iter().zip(last).all(|(earlier, last)| (earlier - last).abs() <= 0.2 * last)
            {
                blank.iter().zip(last).for_each(|(&variable, &size)| self.scales.expect(variable, size));
                found += 1;
            }
            self.forget_noise();
        }
        self.observe(start, 0.0);
    }

    /// The same values with white noise of this share of each variable's size.
    pub fn disturbed(&mut self, mut values: Vec<f64>, share: f64) -> Vec<f64> {
        let mesh = self.discrete.mesh.clone();
        // A narrow piece gets little, or its slopes would be wild.
        let mut draw =
            |variable| mesh.metric(variable).map(|factor| (self.random.f64() - 0.5) * factor * factor).collect();
        let noise = mesh.restricted((0..mesh.ranges.len()).map(&mut draw).collect());
        for (variable, range) in
            mesh.ranges.iter().cloned().enumerate().filter(|it| !self.system.variables[it.0].is_algebraic)
        {
            let size = mesh.size(variable, &values);
            let share = if mesh.is_number(variable) { share } else { IN_SPACE * share };
            let wanted = share * size.max(self.scale(variable) / self.scales.kin_count(variable) as f64);
            // An amount that is zero stays so, and one that is positive does too.
            let is_faint = mesh.is_number(variable) && size <= wanted;
            let sign = if is_faint { (values[range.start] * noise[range.start]).signum() } else { 1.0 };
            let factor = f64::from(size > 0.0) * sign * wanted / mesh.size(variable, &noise);
            linalg::add_scaled(&mut values[range.clone()], factor, &noise[range]);
        }
        values
    }

    /// Whether the factors need more than about 400 MB, or a second.
    pub fn is_too_large(&self) -> bool {
        self.mesh().unknowns() > 200_000 || self.discrete.jacobian.lu.cost() > 10_000_000_000
    }
}

/// The equations, with scales that follow the iteration and are at least so large.
struct Starting<'a, 'b>(&'a mut Dynamics<'b>, f64);

impl Dae for Starting<'_, '_> {
    fn residual(&mut self, at: Point, out: &mut [f64]) {
        self.0.residual(at, out);
    }

    fn factor(&mut self, at: Point, mix: &dyn Fn(usize) -> [f64; 2]) -> Option<f64> {
        self.0.scales.least = self.1;
        self.0.observe(at.values, 0.0);
        let sign = self.0.factor(at, mix).filter(|_| !self.0.system.control.stopped());
        // What it measured in a differential variable is the noise of its rate.
        self.0.forget_noise();
        sign
    }

    fn solve(&mut self, vector: &mut [f64]) {
        self.0.solve(vector);
    }

    fn norm(&mut self, change: &[f64]) -> f64 {
        self.0.norm(change)
    }
}
