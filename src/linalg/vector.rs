//! Loops over slices, with the processor's widest vector instructions.

/// Independent sums in an inner product: enough to hide the latency of an addition.
const LANES: usize = 16;

pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    assert_eq!(left.len(), right.len());
    let ((left, left_rest), (right, right_rest)) = (left.as_chunks::<LANES>(), right.as_chunks::<LANES>());
    let rest = left_rest.iter().zip(right_rest).fold(0.0, |sum, (a, b)| sum + a * b);
    if left.is_empty() {
        return rest;
    }
    let sums = wide(
        #[inline(always)]
        || {
            let mut sums = [0.0; LANES];
            for (left, right) in left.iter().zip(right) {
                for lane in 0..LANES {
                    sums[lane] += left[lane] * right[lane];
                }
            }
            sums
        },
    );
    rest + sums.as_chunks::<4>().0.iter().map(|[a, b, c, d]| (a + b) + (c + d)).sum::<f64>()
}

/// Runs a loop over so many numbers, with the processor's widest vectors if that repays the call.
#[inline(always)]
fn widely(count: usize, work: impl FnOnce()) {
    if count < 2 * LANES { work() } else { wide(work) }
}

pub fn norm(vector: &[f64]) -> f64 {
    faer::ColRef::from_slice(vector).norm_l2()
}

/// `out += scale * vector`.
#[inline]
pub fn add_scaled(out: &mut [f64], scale: f64, vector: &[f64]) {
    widely(
        out.len(),
        #[inline(always)]
        move || {
            for (out, value) in out.iter_mut().zip(vector) {
                *out += scale * value;
            }
        },
    );
}

/// `out += left * right`, entry by entry.
#[inline]
pub fn add_product(out: &mut [f64], left: &[f64], right: &[f64]) {
    widely(
        out.len(),
        #[inline(always)]
        move || {
            for (out, (left, right)) in out.iter_mut().zip(left.iter().zip(right)) {
                *out += left * right;
            }
        },
    );
}

/// Runs loops with the widest vector instructions that the processor has. Only what is inlined gets them, so
/// mark the closure, and the functions that it calls, `#[inline(always)]`.
#[inline(always)]
pub fn wide<T>(loops: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(loops)
}

/// `array::from_fn` for hot loops: it is always inlined, so it takes its caller's vector instructions.
#[inline(always)]
pub fn lanes<T: Copy + Default, const N: usize>(mut entry: impl FnMut(usize) -> T) -> [T; N] {
    let (mut all, mut lane) = ([T::default(); N], 0);
    while lane < N {
        all[lane] = entry(lane);
        lane += 1;
    }
    all
}
