//! Changes to one axis's pieces: raise, cut and grade.

use super::{Basis, Piece, Spectrum};

/// Towards a singularity each piece is this share of the one before.
pub const GRADING: f64 = 0.25;
/// A periodic series that needs a higher degree has a front, which pieces resolve better.
const MOST_PERIODIC_DEGREE: usize = 192;
/// No piece is narrower than this share of its coordinates, which leaves them three digits.
const NARROWEST: f64 = 1e-13;

#[derive(Clone, Copy)]
pub struct Refiner<'a> {
    /// Where solutions may be singular: the axis's ends, and the cuts at which data jump.
    pub ends: [f64; 2],
    pub breaks: &'a [f64],
    /// The tail to reach.
    pub target: f64,
    /// The least degree that the equations allow.
    pub least: usize,
    /// A piece is never cut below the first of these degrees, and is cut in place of being raised above the second.
    pub cut_degrees: (usize, usize),
    /// Whether a periodic series with a front is cut into pieces.
    pub cuts_periodic: bool,
    /// No piece is narrower than this share of the axis.
    pub narrowest: f64,
}

impl Refiner<'_> {
    /// Fewer degrees show no trend in their amplitudes.
    pub fn least(&self) -> usize {
        self.least.max(4)
    }

    /// The rough ends of a piece that lie where solutions are singular: on a face or at a break.
    fn singular_ends(&self, spectrum: &Spectrum) -> [bool; 2] {
        let (Piece { low, high, .. }, [at_low, at_high]) = (spectrum.piece, spectrum.rough_ends);
        [at_low && self.is_special(low), at_high && self.is_special(high)]
    }

    fn is_special(&self, x: f64) -> bool {
        self.ends.contains(&x) || self.breaks.contains(&x)
    }

    fn hot_ends(&self, piece: &Piece, places: &[f64]) -> [bool; 2] {
        [piece.low, piece.high].map(|end| places.contains(&end) && self.is_special(end) && !piece.is_periodic())
    }

    /// Grades by so many levels towards those of these places that are faces or breaks.
    pub fn deepened(&self, basis: &Basis, places: &[f64], levels: usize) -> Basis {
        let grade = |piece: &Piece| match self.hot_ends(piece, places) {
            ends if ends.contains(&true) => self.graded(piece, ends, levels, piece.degree.min(6)),
            _ => vec![*piece],
        };
        Basis { pieces: basis.pieces.iter().flat_map(grade).collect() }
    }

    /// The degree at which a piece next to a singularity resolves it, with each frequency worth a digit.
    fn graded_degree(&self, spectrum: &Spectrum) -> usize {
        ((spectrum.variation() / self.target).log10().ceil().clamp(0.0, 16.0) as usize).max(self.least())
    }

    /// Cuts where the amplitudes fall slowly, and raises the degree where they fall fast. Only tails above
    /// `threshold` count.
    pub fn refined(&self, spectra: &[Spectrum], threshold: f64) -> Basis {
        let (uncut, most) = self.cut_degrees;
        let refine = |spectrum: &Spectrum| {
            let (piece, needed) = (spectrum.piece, spectrum.degree_for(self.target / 2.0));
            // Where nothing is cut yet, a step that falls short costs a whole solve.
            let spare = if piece.degree < uncut { [piece.degree / 4, 2] } else { [0; 2] };
            let raised =
                vec![piece.with_degree(needed.clamp(piece.degree + 1 + spare[0], 2 * piece.degree + spare[1]))];
            let graded = self.graded_degree(spectrum);
            match self.singular_ends(spectrum) {
                _ if spectrum.tail() <= threshold => vec![piece],
                _ if piece.is_periodic() && (needed <= MOST_PERIODIC_DEGREE || piece.degree < 48) => raised,
                _ if piece.is_periodic() && !self.cuts_periodic => raised,
                _ if piece.is_periodic() => {
                    self.cut(&piece, &(1..8).map(|k| f64::from(k) / 8.0).collect::<Vec<_>>(), 12)
                }
                _ if piece.degree < uncut => raised,
                [false, false]
                    if needed <= most || piece.degree < if spectrum.decay() > 0.9 { most / 2 } else { 6 } =>
                {
                    raised
                }
                [false, false] => {
                    let [low, high] = spectrum.rough_ends.map(f64::from);
                    self.cut(
                        &piece,
                        &[0.5 + (0.5 - GRADING) * (high - low)],
                        (3 * piece.degree / 4).max(graded).min(most),
                    )
                }
                _ if needed <= (graded + 3).max(if spectrum.decay() < 0.3 { most } else { 0 }) => raised,
                ends => self.graded(&piece, ends, 1 + usize::from(spectrum.tail() > 300.0 * self.target), graded),
            }
        };
        Basis { pieces: spectra.iter().flat_map(refine).collect() }
    }

    /// Everything finer, for a solution whose error is well below that of the given one: each degree by what `gain`
    /// says. Near a hot spot only grading helps: the fit there may be smooth, and wrong by an amount that no degree
    /// changes.
    pub fn raised(&self, spectra: &[Spectrum], hot_spots: &[f64], gain: impl Fn(&Spectrum) -> usize) -> Basis {
        let raise = |spectrum: &Spectrum| {
            let (piece, degree) = (spectrum.piece, spectrum.piece.degree + gain(spectrum));
            let is_singular = spectrum.decay() > 0.3 && spectrum.tail() > 0.01 * self.target;
            let (rough, hot) = (self.singular_ends(spectrum), self.hot_ends(&piece, hot_spots));
            match [0, 1].map(|end| hot[end] || (rough[end] && is_singular)) {
                ends if ends.contains(&true) => self.graded(&piece, ends, 1, piece.degree + 1),
                _ => vec![piece.with_degree(degree)],
            }
        };
        Basis { pieces: spectra.iter().flat_map(raise).collect() }
    }

    /// Grades the axis's two ends down to layers of this width.
    pub fn with_layers(&self, basis: &Basis, width: f64) -> Basis {
        let grade = |piece: &Piece| {
            let levels = ((16.0 * width / piece.width()).ln() / GRADING.ln()).clamp(0.0, 24.0) as usize;
            let ends = [piece.low == basis.low(), piece.high == basis.high()];
            if levels > 0 && ends.contains(&true) {
                self.graded(piece, ends, levels, piece.degree)
            } else {
                vec![*piece]
            }
        };
        Basis { pieces: basis.pieces.iter().flat_map(grade).collect() }
    }

    fn graded(&self, piece: &Piece, ends: [bool; 2], levels: usize, degree: usize) -> Vec<Piece> {
        let shares = (1..=levels).map(|level| GRADING.powi(level as i32));
        let low = shares.clone().rev().filter(|_| ends[0]);
        self.cut(piece, &low.chain(shares.filter(|_| ends[1]).map(|share| 1.0 - share)).collect::<Vec<_>>(), degree)
    }

    /// Cuts at these ascending shares of the width, where that leaves pieces wide enough.
    fn cut(&self, piece: &Piece, shares: &[f64], degree: usize) -> Vec<Piece> {
        let length = self.ends[1] - self.ends[0];
        let narrowest =
            (NARROWEST * piece.low.abs().max(piece.high.abs()).max(1e-3 * length)).max(self.narrowest * length);
        let cuts = shares.iter().filter(|&&share| share.min(1.0 - share) * piece.width() > narrowest);
        let ends: Vec<f64> = [piece.low]
            .into_iter()
            .chain(cuts.map(|share| piece.global(2.0 * share - 1.0)))
            .chain([piece.high])
            .collect();
        match ends.len() {
            2 => vec![*piece],
            _ => ends
                .windows(2)
                .map(|ends| Piece::arc(ends[0], ends[1], degree.max(self.least()).max(self.cut_degrees.0 / 2)))
                .collect(),
        }
    }
}
