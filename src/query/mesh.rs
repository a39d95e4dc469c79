//! Panels and nodes along an axis that are fine enough for a solution.

use super::solved_range;
use crate::basis::{Piece, Rule};
use crate::expr::AxisId;
use crate::model::{Sites, Solution};
use crate::problem::Problem;
use crate::tensor::{Core, Train};

/// So long a period that a piece's functions are Chebyshev's polynomials and its rules Gauss-Legendre's.
const POLYNOMIAL_STRETCH: f64 = 1e9;

/// An interval on which the solution is smooth.
#[derive(Clone, Copy, Debug)]
pub struct Panel {
    pub low: f64,
    pub high: f64,
    /// The degree of a polynomial that can follow the solution there.
    pub degree: usize,
}

impl Panel {
    /// A wave needs π points a wavelength.
    fn of(piece: &Piece) -> Self {
        let degree = (std::f64::consts::PI / piece.stretch).max(2.0) * piece.degree as f64;
        Self { low: piece.low, high: piece.high, degree: degree.ceil() as usize }
    }

    pub fn width(&self) -> f64 {
        self.high - self.low
    }

    /// The piece that spans the polynomials of degree `2 * half_degree` on this panel.
    pub fn polynomials(&self, half_degree: usize) -> Piece {
        Piece { low: self.low, high: self.high, degree: half_degree, stretch: POLYNOMIAL_STRETCH }
    }

    pub fn divided(self, parts: usize) -> impl Iterator<Item = Panel> {
        let cut = move |i: usize| self.polynomials(0).global(2.0 * i as f64 / parts as f64 - 1.0);
        (0..parts).map(move |i| self.part(cut(i), cut(i + 1)))
    }

    /// A part needs at most the root of its share of the degree, and that only at an end.
    fn part(self, low: f64, high: f64) -> Panel {
        let needed = self.degree as f64 * ((high - low) / self.width()).sqrt() + 8.0;
        Panel { low, high, degree: self.degree.min(needed.ceil() as usize) }
    }
}

/// Seeded points of the solved box that favour no panel, however narrow it is.
pub fn scattered(problem: &Problem, solution: &Solution, count: usize) -> Sites {
    let mut random = fastrand::Rng::with_seed(0);
    let column = |axis: AxisId| {
        let panels = solution_panels(solution, axis, solved_range(problem, solution, axis));
        let point = |_| {
            let panel = panels[random.usize(..panels.len())];
            panel.low + random.f64() * panel.width()
        };
        (0..count).map(point).collect()
    };
    Sites::points((0..problem.axes.len()).map(column).collect())
}

/// Panels from `low` to `high` that end wherever one of `pieces` does.
pub fn panels<'a>(pieces: impl IntoIterator<Item = &'a Piece>, (low, high): (f64, f64)) -> Vec<Panel> {
    let pieces: Vec<&Piece> = pieces.into_iter().collect();
    let inner = pieces.iter().flat_map(|piece| [piece.low, piece.high]).filter(|&cut| low < cut && cut < high);
    let mut cuts: Vec<f64> = inner.chain([low, high]).collect();
    cuts.sort_by(f64::total_cmp);
    cuts.dedup();
    let mut panels: Vec<Panel> = cuts.windows(2).map(|ends| Panel { low: ends[0], high: ends[1], degree: 0 }).collect();
    for piece in pieces {
        let first = panels.partition_point(|panel| panel.high <= piece.low);
        for panel in panels[first..].iter_mut().take_while(|panel| panel.low < piece.high) {
            panel.degree = panel.degree.max(Panel::of(piece).part(panel.low, panel.high).degree);
        }
    }
    panels
}

/// The panels of one solution, over all of its time windows.
pub fn solution_panels(solution: &Solution, axis: AxisId, range: (f64, f64)) -> Vec<Panel> {
    panels(solution.windows.iter().flat_map(|state| &state.bases[axis].pieces), range)
}

/// Gauss-Legendre's rule of `count(panel)` nodes on each panel. Its weights sum to 1.
pub fn composite_rule(panels: &[Panel], count: impl Fn(&Panel) -> usize) -> Rule {
    let length: f64 = panels.iter().map(Panel::width).sum();
    let mut all = Rule::default();
    for panel in panels {
        let piece = panel.polynomials(0);
        let rule = piece.rule(count(panel) - 1);
        all.nodes.extend(rule.nodes.iter().map(|&local| piece.global(local)));
        all.weights.extend(rule.weights.iter().map(|weight| weight * panel.width() / length));
    }
    all
}

/// The same panels, cut also at these ascending points.
pub fn cut_at(panels: &[Panel], cuts: &[f64]) -> Vec<Panel> {
    let mut all = Vec::new();
    for &panel in panels {
        let mut low = panel.low;
        for &cut in cuts.iter().filter(|&&cut| cut < panel.high).chain([&panel.high]) {
            if cut > low {
                all.push(panel.part(std::mem::replace(&mut low, cut), cut));
            }
        }
    }
    all
}

/// Values at the rules' nodes, times a power of their weights.
pub fn weighted(train: &Train, rules: &[Rule], power: f64) -> Train {
    let core =
        |(core, rule): (&Core, &Rule)| core.weighted(&rule.weights.iter().map(|w| w.powf(power)).collect::<Vec<_>>());
    Train { cores: train.cores.iter().zip(rules).map(core).collect() }
}
