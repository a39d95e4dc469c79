//! A whole array in few bytes: uniform quantisation, with the zeros at the end of each line left out.

use super::{Array, Lines};
use crate::linalg;
use std::ops::RangeInclusive;
use std::sync::Arc;

/// The quantum's powers of two: its inverse is finite, and so is every number that is rounded to it.
const EXPONENTS: RangeInclusive<i32> = -1022..=970;
/// No entry is over this power of two in quanta, so that a sum of their squares is finite.
const MOST_BITS: i32 = 400;
/// From here on every `f64` is a whole number.
const WHOLE: f64 = (1_u64 << 52) as f64;
/// The most bytes in a variable-length integer.
const LONGEST: usize = 10;

/// Each line along the first axis is its length in bytes, and then its entries as multiples of a quantum. All are
/// postcard's variable-length integers. Clones share them.
#[derive(Clone, Debug, PartialEq)]
pub struct Packed {
    sizes: Vec<usize>,
    exponent: i32,
    bytes: Arc<[u8]>,
    norm: f64,
}

impl Packed {
    /// The norm of what is lost is at most `error`, or else under 1e-100 of the largest entry.
    pub fn new(values: &[f64], sizes: &[usize], error: f64) -> Self {
        let exponent = coarsest_exponent(values, error);
        let (quantum, inverse) = (power(exponent), power(-exponent));
        let (mut bytes, mut squares) = (Vec::new(), 0.0);
        let mut buffer = vec![0; LONGEST * sizes[0]];
        for line in values.chunks_exact(sizes[0]) {
            let kept = line.iter().rposition(|value| value.abs() > 0.5 * quantum || value.is_nan());
            let mut length = 0;
            for value in &line[..kept.map_or(0, |last| last + 1)] {
                let code = code(value * inverse);
                squares += multiple(code).powi(2);
                length += postcard::to_slice(&code, &mut buffer[length..]).map_or(0, |used| used.len());
            }
            bytes.extend_from_slice(postcard::to_slice(&length, &mut [0; LONGEST]).expect("a length fits"));
            bytes.extend_from_slice(&buffer[..length]);
        }
        Self { sizes: sizes.to_vec(), exponent, bytes: bytes.into(), norm: quantum * squares.sqrt() }
    }

    /// The array that [`Packed::stored`] came from, or `None` if the bytes are no array of these sizes.
    pub fn from_stored(sizes: Vec<usize>, exponent: i32, bytes: &[u8]) -> Option<Self> {
        let count = sizes.get(1..)?.iter().try_fold(1_usize, |count, &size| count.checked_mul(size))?;
        let (mut rest, mut squares) = (bytes, 0.0);
        for _ in 0..count {
            let mut line: &[u8];
            (line, rest) = postcard::take_from_bytes(rest).ok()?;
            (entries(line) <= sizes[0]).then_some(())?;
            while !line.is_empty() {
                let code: i64;
                (code, line) = postcard::take_from_bytes(line).ok()?;
                squares += multiple(code).powi(2);
            }
        }
        let is_whole = rest.is_empty() && EXPONENTS.contains(&exponent);
        is_whole.then(|| Self { sizes, exponent, bytes: bytes.into(), norm: power(exponent) * squares.sqrt() })
    }

    /// The quantum's power of two, and the lines.
    pub fn stored(&self) -> (i32, &[u8]) {
        (self.exponent, &self.bytes)
    }

    pub fn sizes(&self) -> &[usize] {
        &self.sizes
    }

    /// The root of the sum of squares.
    pub fn norm(&self) -> f64 {
        self.norm
    }

    /// That of the least train that holds any array of its sizes.
    pub fn rank(&self) -> usize {
        let bond = |(before, after): (&[usize], &[usize])| before.iter().product::<usize>().min(after.iter().product());
        (0..self.sizes.len()).map(|axis| bond(self.sizes.split_at(axis))).max().unwrap_or(1)
    }

    /// Finds where each line starts, and unpacks none.
    pub fn lines(&self) -> Lines<'_> {
        let mut rest = &self.bytes[..];
        let next = |_| {
            let line;
            (line, rest) = postcard::take_from_bytes(rest).expect("the lines have been checked");
            line
        };
        let lines = (0..self.sizes[1..].iter().product::<usize>()).map(next).collect();
        Lines::packed(&self.sizes, lines, power(self.exponent))
    }

    pub fn unpacked(&self) -> Array {
        self.lines().part(&Vec::from_iter(self.sizes.iter().map(|&size| 0..size)))
    }
}

/// How many entries a line holds. Only the last byte of each lacks the top bit.
pub(super) fn entries(line: &[u8]) -> usize {
    // Counts in bytes are the widest that vectorise.
    let in_run = |run: &[u8]| usize::from(run.iter().map(|byte| !byte >> 7).sum::<u8>());
    linalg::wide(
        #[inline(always)]
        || line.chunks(128).map(in_run).sum(),
    )
}

/// Writes a line's first entries, and leaves the rest of `target` as it is.
/// This loop is most of any reading, and takes half as long as postcard's calls, which have checked the bytes.
pub(super) fn unpack(line: &[u8], quantum: f64, target: &mut [f64]) {
    let mut bytes = line.iter();
    for entry in target {
        let (mut zigzag, mut shift) = (0, 0);
        loop {
            let Some(&byte) = bytes.next() else { return };
            (zigzag, shift) = (zigzag | u64::from(byte & 0x7f) << shift, shift + 7);
            if byte < 0x80 {
                break;
            }
        }
        *entry = quantum * multiple((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64));
    }
}

fn power(exponent: i32) -> f64 {
    libm::ldexp(1.0, exponent)
}

/// The nearest whole number, counted along those that an `f64` can hold. So none overflows, and not even NaN is lost.
fn code(multiple: f64) -> i64 {
    let size = multiple.abs();
    let beyond = |large: f64| (large.to_bits() - WHOLE.to_bits()) as i64;
    let count = if size < WHOLE { beyond(size + WHOLE) } else { beyond(size) + WHOLE as i64 };
    if multiple < 0.0 { -count } else { count }
}

fn multiple(code: i64) -> f64 {
    match code.unsigned_abs().checked_sub(WHOLE as u64) {
        None => code as f64,
        Some(beyond) => f64::from_bits(WHOLE.to_bits() + beyond).copysign(code as f64),
    }
}

/// Of the largest quantum that loses at most `error`. An entry loses half a quantum at most, and no more than itself,
/// so a count of the entries of each binary exponent bounds the loss.
fn coarsest_exponent(values: &[f64], error: f64) -> i32 {
    // Neighbours often share an exponent, and would wait for each other at one counter.
    const LANES: usize = 4;
    let mut counts = vec![[0_u32; LANES]; 1 << 11];
    for (index, value) in values.iter().enumerate() {
        counts[(value.to_bits() >> 52) as usize & 0x7ff][index % LANES] += 1;
    }
    counts.pop();
    // The finite entries, by the power of two that they are under.
    let totals = counts.iter().map(|lanes| lanes.iter().copied().map(f64::from).sum());
    let bins: Vec<(i32, f64)> = (*EXPONENTS.start()..).zip(totals).filter(|(_, count)| *count > 0.0).collect();
    let loss = |exponent: i32| {
        let squares: f64 = bins.iter().map(|&(top, count)| count * power(2 * (top - exponent).min(-1))).sum();
        // Squares that underflow are not nothing.
        power(exponent) * squares.max(power(-2 * MOST_BITS)).sqrt()
    };
    let finest = bins.last().map_or(0, |&(top, _)| top - MOST_BITS).max(*EXPONENTS.start());
    let exponents = Vec::from_iter(finest..=*EXPONENTS.end());
    exponents[exponents.partition_point(|&exponent| loss(exponent) <= error).saturating_sub(1)]
}
