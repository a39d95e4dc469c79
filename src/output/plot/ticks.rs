//! Round numbers along a scale, and their labels.

use super::figure::Scale;

/// Up to about `most` round values within the scale, with their labels.
pub fn ticks(scale: &Scale, most: usize) -> Vec<(f64, String)> {
    let least_step = ((scale.high - scale.low) / most as f64).max(if scale.logarithmic { 1.0 } else { 0.0 });
    let decade = 10_f64.powf(least_step.log10().floor());
    let step = decade * [1.0, 2.0, 5.0].into_iter().find(|m| m * decade >= least_step * 0.999).unwrap_or(10.0);
    // A sampled extreme of 0.9999 still earns the tick at 1.
    let slack = 1e-3 * (scale.high - scale.low);
    let first = ((scale.low - slack) / step).ceil();
    let values = (0..=most).map(|i| (first + i as f64) * step).filter(|&value| value <= scale.high + slack);
    let size = scale.low.abs().max(scale.high.abs()) + slack;
    let label = |value: f64| if scale.logarithmic { power_of_ten(value as i32) } else { labelled(value, step, size) };
    values.map(|value| (value, label(value))).collect()
}

/// A value to within `step`, without trailing zeros.
pub fn short(value: f64, step: f64) -> String {
    let label = labelled(value, step, value.abs().max(1000.0 * step));
    let (digits, power) = label.split_at(label.find('×').unwrap_or(label.len()));
    let digits = if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { digits };
    format!("{digits}{power}")
}

/// Labels of one scale share their number of digits, and their power of ten if `size` is far from 1.
fn labelled(value: f64, step: f64, size: f64) -> String {
    let exponent = if (2e-3..1e6).contains(&size) { 0 } else { size.log10().floor() as i32 };
    let decimals = (f64::from(exponent) - (step.log10() + 1e-9).floor()).clamp(0.0, 16.0) as usize;
    let digits = format!("{:.decimals$}", value / 10_f64.powi(exponent)).replace('-', "−");
    match exponent {
        _ if value.abs() < step / 2.0 => "0".into(),
        0 => digits,
        _ => format!("{digits}×{}", power_of_ten(exponent)),
    }
}

fn power_of_ten(exponent: i32) -> String {
    const RAISED: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];
    let raised = |digit: char| digit.to_digit(10).map_or('⁻', |digit| RAISED[digit as usize]);
    "10".chars().chain(exponent.to_string().chars().map(raised)).collect()
}
