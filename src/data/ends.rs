//! Saved numbers at the ends of an axis.

/// How far, as a share of an axis, coordinates saved with five digits can miss their true places.
pub const ROUNDED_COORDINATES: f64 = 1e-4;
/// Single precision, which is the least that a repeated value is commonly saved with.
pub const SAME_VALUE: f64 = 1e-6;

/// A coordinate from a file. If it lies outside a range but is an end of it in single precision, or rounded to the
/// six digits of C's `%g` or more, that end.
pub fn onto_ends(x: f64, (low, high): (f64, f64)) -> f64 {
    let end = x.clamp(low, high);
    let rounds_to_it = |decimals: usize| format!("{end:.decimals$e}").parse() == Ok(x);
    let is_near = end != x && (x - end).abs() <= ROUNDED_COORDINATES * (high - low);
    if is_near && (x as f32 == end as f32 || (5..15).any(rounds_to_it)) { end } else { x }
}

/// Whether an array's last slice along a periodic axis repeats its first, as it does if both ends were sampled.
/// `None` if the two agree but may do so by chance, as when a pulse has died away at both.
///
/// A repeated sample, like a missing one, leaves a kink where the ends meet. So the smoother reading is the right one.
pub fn repeats_first(values: &[f64], shape: &[usize], axis: usize) -> Option<bool> {
    // The two readings of a pulse or of noise differ by a small factor, and those of a resolved wave by hundreds.
    const PLAINLY: f64 = 10.0;
    let (count, stride) = (shape[axis], shape[axis + 1..].iter().product::<usize>());
    let lines = || {
        let blocks = values.chunks(count * stride);
        blocks.flat_map(|block| (0..stride).map(move |start| block[start..].iter().step_by(stride).copied()))
    };
    let (mut size, mut spread, mut gap) = (0.0_f64, 0.0_f64, 0.0_f64);
    for line in lines().map(Vec::from_iter) {
        size = line.iter().fold(size, |size, value| size.max(value.abs()));
        spread = line.iter().fold(spread, |spread, value| spread.max((value - line[0]).abs()));
        gap = gap.max((line[count - 1] - line[0]).abs());
    }
    // Ends that differ by a tenth of the range are not one sample, and a constant is the same either way.
    if gap > spread / PLAINLY || spread <= 1e3 * f64::EPSILON * size {
        return Some(false);
    }
    let [open, closed] =
        [count, count - 1].map(|kept| lines().map(|line| roughness(line.take(kept))).fold(0.0, f64::max));
    if PLAINLY * closed < open {
        return Some(true);
    }
    // A pulse that is symmetric about the middle of the open reading would lie half a step off that of the closed.
    let is_centred = |line: Vec<f64>| {
        let height = |place: usize| (line[place] - line[0]).abs();
        (1..count).all(|place| (height(place) - height(count - place)).abs() <= SAME_VALUE * spread)
    };
    (PLAINLY * open < closed || gap > SAME_VALUE * size || lines().map(Vec::from_iter).all(is_centred)).then_some(false)
}

/// The largest eighth difference around a circle. At eight samples a wave it is a hundredth of that of a kink.
fn roughness(samples: impl Iterator<Item = f64>) -> f64 {
    let mut line: Vec<f64> = samples.collect();
    for _ in 0..8 {
        let mut before = line[line.len() - 1];
        line.iter_mut().for_each(|value| *value -= std::mem::replace(&mut before, *value));
    }
    line.into_iter().fold(0.0, |largest, value| largest.max(value.abs()))
}
