//! Solves the rows, mode by mode, for the rates and the algebraic variables, and diagonalises what is left.
//!
//! A constraint `C·u = 0` is replaced by `C·u′ = λ·C·u` (Baumgarte), with the `λ` of the variables in it. That leaves
//! an incompressible flow diagonal, with its other terms projected.

use super::linear::{Map, Multiplier, Source};
use crate::form::stepped::exponential::mesh::Mesh;
use crate::form::stepped::exponential::split::{Cluster, Operand, Split};
use num_complex::Complex64;

/// A difference under this share of its terms is nothing but their rounding.
const CANCELLED: f64 = 32.0 * f64::EPSILON;
/// Two eigenvalues that differ by less than this share of their matrix have nearly the same eigenvector.
const DEFECTIVE: f64 = 0.05;

/// `state′ = eigenvalues·state + rates`, and each variable as a map of the state and the outputs.
#[derive(Default)]
pub struct Reduction {
    /// By row of the state, which has one for each moving variable.
    pub eigenvalues: Vec<Multiplier>,
    pub rates: Vec<Map>,
    pub variables: Vec<Map>,
    /// The state, from the moving variables in its place.
    pub states: Vec<Map>,
    /// Entries of the state that are conjugates of each other.
    pub mirrors: Vec<[u32; 2]>,
    /// The variables whose constant the rows leave free.
    pub free: Vec<usize>,
    /// Sums over one mode that must vanish if the rows are to have a solution.
    pub balances: Vec<(usize, Vec<(Source, Complex64)>)>,
}

impl Reduction {
    /// `None` if the rows leave more than constants free.
    pub fn new(split: &Split, clusters: &[Cluster], mesh: &Mesh) -> Option<Self> {
        let (maps, eigenvalues) = (vec![Map::default(); split.moving], vec![Multiplier::ZERO; split.moving]);
        let variables = vec![Map::default(); split.variables.len()];
        let mut all = Self { eigenvalues, rates: maps.clone(), states: maps, variables, ..Self::default() };
        clusters.iter().try_for_each(|cluster| all.add(split, cluster, mesh)).map(|()| all)
    }

    fn add(&mut self, split: &Split, cluster: &Cluster, mesh: &Mesh) -> Option<()> {
        let mut local = Local::new(split, cluster, mesh);
        let (count, moving, width) = (local.variables.len(), local.moving, local.sources.len());
        let zeros = |rows: usize, columns: usize| vec![Multiplier::ZERO; rows * columns];
        let (mut eigenvalues, mut solved) = (zeros(moving, 1), zeros(count, width));
        let (mut vectors, mut inverses) = (zeros(moving, moving), zeros(moving, moving));
        let pairs: Vec<[usize; 2]> = cluster.pairs.iter().map(|pair| pair.map(|it| local.place(it))).collect();
        let identity: Vec<Complex64> = (0..moving * moving).map(|k| f64::from(k % (moving + 1) == 0).into()).collect();
        let (mut vector, mut inverse) = (identity.clone(), identity.clone());
        let has_mirrors = !local.variables.iter().any(|&variable| split.is_velocity(variable));
        for (mode, index) in mesh.indices().enumerate() {
            local.fill(index);
            for place in local.solve() {
                let (variable, lines) = (local.variables[place], mesh.lines.iter().zip(index));
                let (axes, ends) =
                    (&split.problem.fields[split.variables[variable].field].axes, &split.variables[variable].ends);
                if lines.clone().all(|(line, index)| index == 0 || axes.contains(&line.axis)) && mesh.holds(index, ends)
                {
                    (mode == 0).then(|| self.free.push(variable))?;
                }
            }
            self.balances.extend(local.balances.drain(..).map(|balance| (mode, balance)));

            let mirror = if mode < mesh.plane && has_mirrors { mesh.mirror(index) } else { usize::MAX };
            let first_mirror = self.mirrors.len();
            if mirror <= mode {
                let entries = |&variable: &usize| [mode, mirror].map(|mode| (variable * mesh.size + mode) as u32);
                self.mirrors.extend(local.variables[..moving].iter().map(entries));
            }
            for &pair @ [i, j] in &pairs {
                let unit =
                    split.problem.axes[split.time].length().powi(-(split.variables[local.variables[j]].order as i32));
                let [forth, back] = local.diagonalize(pair, mirror < mode, unit);
                for (a, b) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
                    (vector[pair[a] * moving + pair[b]], inverse[pair[a] * moving + pair[b]]) =
                        (forth[a][b], back[a][b]);
                }
                // In a mode that is its own mirror, the two halves of a wave are each other's.
                if mirror == mode && local.solved[i * width + i].im != 0.0 {
                    let (a, b) = (first_mirror + i, first_mirror + j);
                    (self.mirrors[a][1], self.mirrors[b][1]) = (self.mirrors[b][0], self.mirrors[a][0]);
                }
            }
            for (place, own) in eigenvalues.iter_mut().enumerate() {
                own.set(mode, std::mem::take(&mut local.solved[place * width + place]));
            }
            let set = |all: &mut [Multiplier], values: &[Complex64]| {
                all.iter_mut().zip(values).for_each(|(it, value)| it.set(mode, *value))
            };
            set(&mut solved, &local.solved);
            if mode == 0 || !pairs.is_empty() {
                set(&mut vectors, &vector);
                set(&mut inverses, &inverse);
            }
        }
        let [mut solved, mut vectors, mut inverses, mut eigenvalues] =
            [solved, vectors, inverses, eigenvalues].map(Vec::into_iter);
        let map = |all: &mut dyn Iterator<Item = Multiplier>, count: usize| {
            Map::new(local.sources[..count].iter().copied().zip(all))
        };
        for &variable in &local.variables[..moving] {
            self.eigenvalues[variable] = eigenvalues.next()?;
            self.rates[variable] = map(&mut solved, width);
            (self.variables[variable], self.states[variable]) = (map(&mut vectors, moving), map(&mut inverses, moving));
        }
        local.variables[moving..].iter().for_each(|&variable| self.variables[variable] = map(&mut solved, width));
        Some(())
    }
}

/// A term's place in a cluster's matrix, and its symbol along each line.
struct Entry {
    place: usize,
    symbols: [Vec<Complex64>; 3],
}

/// A cluster at one mode.
struct Local {
    variables: Vec<usize>,
    moving: usize,
    /// The moving variables, and then the outputs.
    sources: Vec<Source>,
    entries: Vec<Entry>,
    /// Each constraint's row, and a variable in it.
    constraints: Vec<(usize, usize)>,
    /// By row: the factors of each variable's rate or algebraic value, and then of each source.
    matrix: Vec<Complex64>,
    /// By variable: its rate or algebraic value, as factors of the sources.
    solved: Vec<Complex64>,
    /// The row that gave each variable.
    pivots: Vec<Option<usize>>,
    balances: Vec<Vec<(Source, Complex64)>>,
}

impl Local {
    fn new(split: &Split, cluster: &Cluster, mesh: &Mesh) -> Self {
        let rows = || cluster.rows.iter().map(|&row| &split.rows[row]);
        let variables: Vec<usize> = rows().map(|row| row.owner).collect();
        let (count, moving) = (variables.len(), variables.partition_point(|&variable| variable < split.moving));
        let mut sources: Vec<Source> = variables[..moving].iter().map(|&variable| Source::State(variable)).collect();
        for term in rows().flat_map(|row| &row.terms) {
            if let Operand::Output(output) = term.operand
                && !sources.contains(&Source::Output(output))
            {
                sources.push(Source::Output(output));
            }
        }
        let (matrix, solved) =
            (vec![Complex64::ZERO; count * (count + sources.len())], vec![Complex64::ZERO; count * sources.len()]);
        let (entries, constraints, balances, pivots) = (Vec::new(), Vec::new(), Vec::new(), vec![None; count]);
        let mut local = Self { variables, moving, sources, entries, constraints, matrix, solved, pivots, balances };
        for (place, row) in rows().enumerate() {
            for term in &row.terms {
                let (column, variable) = match (term.unknown(split.moving), term.operand) {
                    (Some(variable), _) => (local.place(variable), variable),
                    (_, Operand::Output(output)) => {
                        let source = local.sources.iter().position(|&it| it == Source::Output(output));
                        (count + source.expect("it was listed"), row.owner)
                    }
                    (_, Operand::Value(it) | Operand::Rate(it)) => {
                        (local.place(it) + if row.is_constraint { 0 } else { count }, it)
                    }
                };
                let symbols = |line: usize| {
                    let factor = if line == 0 { term.factor } else { 1.0 };
                    let Some(line) = mesh.lines.get(line) else { return vec![Complex64::ONE] };
                    let has = |it: &usize| split.problem.fields[split.variables[*it].field].axes.contains(&line.axis);
                    let (symbols, varies) = (
                        line.symbols(&term.action, &split.variables[row.owner].ends),
                        [variable, row.owner].iter().all(has),
                    );
                    symbols
                        .iter()
                        .enumerate()
                        .map(|(index, symbol)| symbol * factor * f64::from(varies || index == 0))
                        .collect()
                };
                local.entries.push(Entry {
                    place: place * (count + local.sources.len()) + column,
                    symbols: std::array::from_fn(symbols),
                });
                if row.is_constraint && local.constraints.last().is_none_or(|last| last.0 != place) {
                    local.constraints.push((place, column));
                }
            }
        }
        local
    }

    fn place(&self, variable: usize) -> usize {
        self.variables.partition_point(|&other| other < variable)
    }

    fn fill(&mut self, [i, j, k]: [usize; 3]) {
        let (count, width) = (self.variables.len(), self.variables.len() + self.sources.len());
        self.matrix.fill(Complex64::ZERO);
        for Entry { place, symbols: [a, b, c] } in &self.entries {
            self.matrix[*place] += a[i] * b[j] * c[k];
        }
        for &(row, held) in &self.constraints {
            let damping = self.matrix[held * width + count + held] / self.matrix[held * width + held];
            (0..self.moving)
                .for_each(|it| self.matrix[row * width + count + it] = damping * self.matrix[row * width + it]);
        }
    }

    /// Gauss-Jordan elimination, on each variable's own row where it can. Returns the variables that no row gives.
    fn solve(&mut self) -> Vec<usize> {
        let (count, width) = (self.variables.len(), self.variables.len() + self.sources.len());
        self.pivots.fill(None);
        for column in 0..count {
            let is_open = |row: &usize| {
                self.matrix[row * width + column] != Complex64::ZERO && !self.pivots.contains(&Some(*row))
            };
            let Some(pivot) = std::iter::once(column).chain(0..count).find(is_open) else { continue };
            self.pivots[column] = Some(pivot);
            let inverse = self.matrix[pivot * width + column].inv();
            self.matrix[pivot * width..][column..width].iter_mut().for_each(|entry| *entry *= inverse);
            for row in (0..count).filter(|&row| row != pivot) {
                let factor = self.matrix[row * width + column];
                for other in (column..width).filter(|_| factor != Complex64::ZERO) {
                    let product = factor * self.matrix[pivot * width + other];
                    self.matrix[row * width + other] = sum(self.matrix[row * width + other], -product);
                }
            }
        }
        let right = |row: usize| &self.matrix[row * width..][count..width];
        for (pivot, solved) in self.pivots.iter().zip(self.solved.chunks_exact_mut((width - count).max(1))) {
            match pivot {
                Some(row) => solved.iter_mut().zip(right(*row)).for_each(|(solved, entry)| *solved = -entry),
                None => solved.fill(Complex64::ZERO),
            }
        }
        let is_left =
            |row: &usize| !self.pivots.contains(&Some(*row)) && right(*row).iter().any(|it| *it != Complex64::ZERO);
        self.balances.extend(
            (0..count)
                .filter(is_left)
                .map(|row| self.sources.iter().copied().zip(right(row).iter().copied()).collect()),
        );
        (0..count).filter(|&place| self.pivots[place].is_none()).collect()
    }

    /// Changes two moving variables for the eigenvectors of their own matrix, and returns those as columns with their
    /// inverse. A mirrored mode gets the conjugates of its mirror's. If there are none, the second is scaled by `unit`.
    fn diagonalize(&mut self, [i, j]: [usize; 2], is_mirrored: bool, unit: f64) -> [Square; 2] {
        let (width, zero, one) = (self.sources.len(), Complex64::ZERO, Complex64::ONE);
        let flip = |value: Complex64| if is_mirrored { value.conj() } else { value };
        let eigen = eigen([i, j].map(|row| [i, j].map(|column| flip(self.solved[row * width + column]))));
        let forth = eigen.map_or([[one, zero], [zero, unit.into()]], |(_, slopes)| [[one, one], slopes.map(flip)]);
        let [[a, b], [c, d]] = forth;
        let back = [[d, -b], [-c, a]].map(|row| row.map(|entry| entry / (a * d - b * c)));
        for row in self.solved.chunks_exact_mut(width) {
            [row[i], row[j]] = [0, 1].map(|column| sum(row[i] * forth[0][column], row[j] * forth[1][column]));
        }
        for column in 0..width {
            let [x, y] = [i, j].map(|row| self.solved[row * width + column]);
            [self.solved[i * width + column], self.solved[j * width + column]] =
                back.map(|row| sum(row[0] * x, row[1] * y));
        }
        if let Some(([first, second], _)) = eigen {
            for (row, column, value) in [(i, i, first), (i, j, zero), (j, i, zero), (j, j, second)] {
                self.solved[row * width + column] = flip(value);
            }
        }
        [forth, back]
    }
}

type Square = [[Complex64; 2]; 2];

/// The eigenvalues, and the second entry of each eigenvector whose first is 1: a displacement, not its speed, sets the
/// size of a wave. `None` if the matrix is triangular or nearly defective.
fn eigen([[a, b], [c, d]]: Square) -> Option<([Complex64; 2], [Complex64; 2])> {
    let (half, coupling) = ((a - d) / 2.0, b * c);
    let square = half * half + coupling;
    let is_distinct = square.l1_norm() >= DEFECTIVE.powi(2) * (half.norm_sqr() + coupling.l1_norm());
    (coupling != Complex64::ZERO && is_distinct).then_some(())?;
    let root = Complex64::new(square.re, square.im + 0.0).sqrt();
    // The two gaps multiply to the coupling, which gives the smaller one without cancellation.
    let large = if (root * half.conj()).re >= 0.0 { half + root } else { half - root };
    let (value, slope) = (a + coupling / large, c / large);
    let is_real_wave = square.re < 0.0 && [a, b, c, d].iter().all(|entry| entry.im == 0.0);
    Some(if is_real_wave {
        ([value, value.conj()], [slope, slope.conj()])
    } else {
        ([value, d - coupling / large], [slope, -large / b])
    })
}

/// A sum that is exactly zero where its terms cancel.
fn sum(first: Complex64, second: Complex64) -> Complex64 {
    let total = first + second;
    if total.l1_norm() <= CANCELLED * first.l1_norm() { Complex64::ZERO } else { total }
}
