//! Linear maps that act on each mode alone.

use num_complex::Complex64;

/// An array that a map reads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    /// A row of the state.
    State(usize),
    Output(usize),
}

/// A number for each mode. It stays one number until two differ, and real until one is not.
#[derive(Clone)]
pub enum Multiplier {
    Uniform(Complex64),
    Real(Vec<f64>),
    Complex(Vec<Complex64>),
}

impl Multiplier {
    pub const ZERO: Self = Self::Uniform(Complex64::ZERO);

    /// Modes are set in order.
    pub fn set(&mut self, mode: usize, value: Complex64) {
        match self {
            Self::Uniform(all) if mode == 0 || *all == value => *all = value,
            Self::Real(all) if value.im == 0.0 => all.push(value.re),
            Self::Complex(all) => all.push(value),
            Self::Uniform(all) if all.im == 0.0 && value.im == 0.0 => {
                *self = Self::Real([vec![all.re; mode], vec![value.re]].concat())
            }
            _ => *self = Self::Complex((0..mode).map(|earlier| self.at(earlier)).chain([value]).collect()),
        }
    }

    pub fn at(&self, mode: usize) -> Complex64 {
        match self {
            Self::Uniform(all) => *all,
            Self::Real(all) => all[mode].into(),
            Self::Complex(all) => all[mode],
        }
    }

    /// On the modes from `first` on. `put` writes or adds.
    #[inline(always)]
    fn apply(
        &self,
        first: usize,
        source: &[Complex64],
        out: &mut [Complex64],
        put: impl Fn(&mut Complex64, Complex64),
    ) {
        let both = out.iter_mut().zip(&source[first..]);
        match self {
            &Self::Uniform(all) if all.im == 0.0 => both.for_each(|(out, value)| put(out, all.re * value)),
            &Self::Uniform(all) => both.for_each(|(out, value)| put(out, all * value)),
            Self::Real(all) => both.zip(&all[first..]).for_each(|((out, value), own)| put(out, own * value)),
            Self::Complex(all) => both.zip(&all[first..]).for_each(|((out, value), own)| put(out, own * value)),
        }
    }
}

/// A sum of multiplied arrays.
#[derive(Clone, Default)]
pub struct Map(pub Vec<(Source, Multiplier)>);

/// The arrays that maps read.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    /// Row after row of `size` modes.
    pub state: &'a [Complex64],
    pub size: usize,
    pub outputs: &'a [Vec<Complex64>],
}

impl<'a> Sources<'a> {
    pub fn get(self, source: Source) -> &'a [Complex64] {
        match source {
            Source::State(row) => &self.state[row * self.size..][..self.size],
            Source::Output(output) => &self.outputs[output],
        }
    }
}

impl Map {
    pub fn new(entries: impl Iterator<Item = (Source, Multiplier)>) -> Self {
        Self(entries.filter(|(_, it)| !matches!(it, Multiplier::Uniform(Complex64::ZERO))).collect())
    }

    pub fn factor(&self, source: Source) -> Option<&Multiplier> {
        self.0.iter().find(|(own, _)| *own == source).map(|(_, multiplier)| multiplier)
    }

    /// Writes the modes from `first` on.
    pub fn apply(&self, sources: Sources, first: usize, out: &mut [Complex64]) {
        let Some(((source, multiplier), rest)) = self.0.split_first() else { return out.fill(Complex64::ZERO) };
        crate::linalg::wide(
            #[inline(always)]
            || {
                multiplier.apply(first, sources.get(*source), out, |out, value| *out = value);
                for (source, multiplier) in rest {
                    multiplier.apply(first, sources.get(*source), out, |out, value| *out += value);
                }
            },
        );
    }
}
