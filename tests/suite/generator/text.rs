//! A drawn problem as a spec, in any units, and the truths of its reports.

use super::answer::Reading;
use super::{Generated, Report, Role, pick};
use fastrand::Rng;
use serde::Serialize;

/// `offset + size * (the quantity on the unit box)`.
#[derive(Clone, Copy)]
pub struct Unit {
    pub offset: f64,
    pub size: f64,
}

pub struct Units {
    pub axes: Vec<Unit>,
    pub fields: Vec<Unit>,
    /// Multiplies each equation and condition in turn, round and round.
    pub equations: Vec<f64>,
}

/// What a report must be, in the spec's units.
#[derive(Serialize)]
pub struct Truth {
    pub name: String,
    pub value: f64,
    /// How far the rounding of the spec's own numbers can move it.
    pub slack: f64,
    /// An error this small is down to the rounding of its field.
    pub rounding: f64,
}

/// A share of a field's size, offset included. Derivatives and long marches lose some of its sixteen digits.
const ROUNDING: f64 = 1e-11;
/// The same, for what a truth is known to: its own sums, and the last bit of a coordinate on a steep shape.
const SLACK: f64 = 200.0 * f64::EPSILON;

impl Generated {
    pub fn text(&self, units: &Units) -> String {
        let mut lines = vec![format!("# {}", self.kind()), format!("tolerance {:e}", self.tolerance)];
        for (k, (role, Unit { offset, size })) in self.roles.iter().zip(&units.axes).enumerate() {
            let (keyword, ending) = match role {
                Role::Walls => ("axis", ""),
                Role::Periodic => ("axis", " periodic"),
                Role::Time => ("time", ""),
                Role::Parameter => ("parameter", ""),
            };
            lines.push(format!("{keyword} x{k} in [{offset:e}, {:e}]{ending}", offset + size));
            lines.push(format!("let s{k} = (x{k} - {offset:e})/{size:e}"));
        }
        for (f, answer) in self.answers.iter().enumerate() {
            let (answer, Unit { offset, size }) = (answer.text(), self.field_unit(units, f));
            lines.push(format!("field u{f}\nlet w{f} = (u{f} - {offset:e})/{size:e}\nlet g{f} = {answer}"));
            lines.push(format!("exact u{f} = {offset:e} + {size:e}*g{f}"));
        }
        let mut factors = units.equations.iter().cycle();
        for (f, operator) in self.operators.iter().enumerate() {
            let held = self.conditions.iter().map(|(operator, k, high)| {
                let Unit { offset, size } = units.axes[*k];
                (operator, format!("  at x{k} = {:e}", if *high { offset + size } else { offset }))
            });
            for (operator, place) in [(operator, String::new())].into_iter().chain(held) {
                let (operator, factor) = (with_units(operator, units), factors.next().unwrap_or(&1.0));
                let side =
                    |name: &str| operator.replace('W', &format!("{name}{f}")).replace('V', &format!("{name}{}", 1 - f));
                lines.push(format!("{factor:e}*({}) =\n  {factor:e}*({}){place}", side("w"), side("g")));
            }
        }
        lines.extend(self.reports.iter().map(|report| self.report(report, units)));
        lines.join("\n") + "\n"
    }

    fn field_unit(&self, units: &Units, field: usize) -> Unit {
        let Unit { offset, size } = units.fields[field];
        Unit { offset: self.offset.map_or(offset, |sizes| sizes * size), size }
    }

    /// Of the first field, less its offset.
    fn report(&self, Report { name, readings, .. }: &Report, units: &Units) -> String {
        let (mut subscript, mut places, mut integrated, mut is_mean) =
            (String::new(), Vec::new(), String::new(), false);
        for (k, (reading, Unit { offset, size })) in readings.iter().zip(&units.axes).enumerate() {
            match reading {
                Reading::Value(s) | Reading::Slope(s) => places.push(format!("x{k} = {:e}", offset + size * s)),
                Reading::Mean if self.roles[k] == Role::Parameter => is_mean = true,
                Reading::Mean => integrated += &format!(", x{k}"),
            }
            if let Reading::Slope(_) = reading {
                subscript = format!("_x{k}");
            }
        }
        let places = if places.is_empty() { String::new() } else { format!("({})", places.join(", ")) };
        let offset = if subscript.is_empty() { self.field_unit(units, 0).offset } else { 0.0 };
        let text = format!("u0{subscript}{places} - {offset:e}");
        let text = if integrated.is_empty() { text } else { format!("integral({text}{integrated})") };
        format!("report {name} = {}", if is_mean { format!("mean({text})") } else { text })
    }

    pub fn truths(&self, units: &Units) -> Vec<Truth> {
        let sizes = |unit: &Unit| 1.0 + (unit.offset / unit.size).abs();
        let field = self.field_unit(units, 0);
        let truth = |Report { name, readings, is_zero }: &Report| {
            let (mut unit, mut steepness) = (field.size, 1.0);
            for ((reading, axis), role) in readings.iter().zip(&units.axes).zip(&self.roles) {
                match reading {
                    Reading::Slope(_) => (unit, steepness) = (unit / axis.size, 10.0),
                    Reading::Mean if *role != Role::Parameter => unit *= axis.size,
                    _ => {}
                }
            }
            Truth {
                name: (*name).into(),
                value: if *is_zero { 0.0 } else { unit * self.answers[0].read(readings) },
                slack: SLACK * unit * steepness * units.axes.iter().map(sizes).fold(1.0, f64::max),
                rounding: ROUNDING * unit * steepness * sizes(&field),
            }
        };
        self.reports.iter().map(truth).collect()
    }
}

/// Writes out each `Dk(e, n)`, the innermost first.
fn with_units(operator: &str, units: &Units) -> String {
    let mut text = operator.to_string();
    while let Some(start) = text.rfind('D') {
        let mut depth = 0;
        let closes = |&(_, letter): &(usize, char)| {
            depth += i32::from(letter == '(') - i32::from(letter == ')');
            depth == 0
        };
        let end = start + 2 + text[start + 2..].char_indices().find(closes).expect("brackets match").0;
        let axis: usize = text[start + 1..start + 2].parse().expect("an axis follows D");
        let (inner, order) = text[start + 3..end].rsplit_once(", ").expect("an order ends D");
        let written = format!("{:e}^{order}*diff({inner}, x{axis}, {order})", units.axes[axis].size);
        text.replace_range(start..=end, &written);
    }
    text
}

impl Units {
    pub fn plain(axes: usize) -> Self {
        let unit = Unit { offset: 0.0, size: 1.0 };
        Self { axes: vec![unit; axes], fields: vec![unit; 2], equations: vec![1.0] }
    }

    /// Sizes up to `10^decades` either way, and offsets of up to a thousand sizes.
    pub fn random(seed: u64, axes: usize, decades: f64) -> Self {
        let random = &mut Rng::with_seed(!seed);
        let size = |random: &mut Rng| {
            let exact = 10f64.powf(decades * (2.0 * random.f64() - 1.0));
            format!("{exact:.1e}").parse().unwrap_or(exact)
        };
        let mut unit = |_| {
            let size: f64 = size(random);
            let offset = size * pick(random, &[0.0, 0.0, 0.0, -0.5, 2.0, 1000.0, -1000.0]);
            // An axis is as long as its rounded ends say, or an answer would not quite have its period.
            Unit { offset, size: (offset + size) - offset }
        };
        let (axes, fields) = ((0..axes).map(&mut unit).collect(), (0..2).map(&mut unit).collect());
        Self { axes, fields, equations: (0..7).map(|_| size(random)).collect() }
    }
}
