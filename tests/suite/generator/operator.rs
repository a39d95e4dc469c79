//! Well-posed operators on the unit box, each with the conditions that it needs.

use super::{Family, Generated, Role, between, pick};
use fastrand::Rng;

impl Generated {
    /// `space` is the number of space axes, which come first. Time is next.
    pub(super) fn operator(&mut self, random: &mut Rng, space: usize) -> String {
        let mut terms = Vec::new();
        let time_order = match self.family {
            Family::Elliptic | Family::Beam => 0,
            Family::Wave => 2,
            Family::InitialValue => random.usize(1..=4),
            _ => 1,
        };
        for order in 0..time_order {
            terms.push(match time_order - order {
                1 => format!("D{space}(W, {time_order})"),
                _ => format!("{}*D{space}(W, {})", between(random, 0.0, 2.0), order + 1),
            });
            self.conditions.push((if order == 0 { "W".into() } else { format!("D{space}(W, {order})") }, space, false));
        }
        for axis in 0..space {
            terms.push(format!("{}({})", self.by_parameters(random), self.along(random, axis)));
        }
        terms.push(format!("{}*W", self.positive(random, self.axes() - 1)));
        // Each rises with the field, which keeps the solution unique.
        let rising: &[&str] = match self.is_polynomial() {
            true => &["W^3"],
            false => &["W^3", "exp(W/2)", "sinh(W/2)", "atan(W)", "(W + sin(W))"],
        };
        if random.u8(..5) < 2 {
            terms.push(format!("{}*{}", between(random, 0.1, 1.0), pick(random, rising)));
        }
        terms.join(" + ")
    }

    /// An operator that takes one function to about `gap` times itself, and is otherwise tame.
    pub(super) fn nearly_singular(&mut self, random: &mut Rng, space: usize, gap: f64) -> String {
        let gap = format!("{}{gap:e}", self.by_parameters(random));
        let walls: Vec<usize> = (0..space).filter(|&k| self.roles[k] == Role::Walls).collect();
        let faces = walls.iter().flat_map(|&k| [(k, false), (k, true)]);
        if self.family == Family::Resonant {
            self.conditions.extend(faces.map(|(k, high)| ("W".into(), k, high)));
            // A mode has one or two half waves along the first axis, and as few as it can along the others.
            let first = if self.roles[0] == Role::Walls { random.usize(1..=2) } else { 2 };
            let eigenvalue = first * first + walls.iter().filter(|&&k| k > 0).count();
            let laplacian: String = (0..space).map(|k| format!("D{k}(W, 2) + ")).collect();
            return format!("{laplacian}{eigenvalue}*pi^2*(1 {} {gap})*W", pick(random, &["+", "-"]));
        }
        self.conditions.extend(faces.map(|(k, high)| (format!("D{k}(W, 1)"), k, high)));
        let conduction: String =
            (0..space).map(|k| format!("-D{k}({}*D{k}(W, 1), 1)", self.positive(random, k))).collect();
        if self.family == Family::SlowHeating {
            self.conditions.push(("W".into(), space, false));
            format!("{conduction} + {gap}*D{space}(W, 1)")
        } else if let Some((flux, ..)) = self.conditions.last_mut().filter(|_| random.bool()) {
            // The last wall leaks.
            *flux += &format!(" + {gap}*W");
            conduction
        } else {
            format!("{conduction} + {gap}*{}", pick(random, &["W", "W", "(W + W^3)"]))
        }
    }

    /// A positive factor that varies with the parameters, with its `*`. It is empty if there are none.
    fn by_parameters(&self, random: &mut Rng) -> String {
        let parameters = (0..self.axes()).filter(|&k| self.roles[k] == Role::Parameter);
        let terms: String = parameters.map(|k| format!(" + {}*s{k}", between(random, 0.1, 2.0))).collect();
        if terms.is_empty() { terms } else { format!("(0.5{terms})*") }
    }

    /// The part of the operator that acts along one space axis.
    fn along(&mut self, random: &mut Rng, k: usize) -> String {
        let (positive, speed) = (self.positive(random, k), between(random, -2.0, 2.0) + 0.005);
        let has_walls = self.roles[k] == Role::Walls;
        let mut conditions = Vec::new();
        let term = match self.family {
            Family::Transport => {
                conditions.push(("W".into(), speed < 0.0));
                format!("{speed}*{positive}*D{k}(W, 1)")
            }
            Family::Dispersive => {
                format!("0.002*D{k}(W, 3) - 1e-5*D{k}(W, 2) + {}*W*D{k}(W, 1)", between(random, -0.1, 0.1))
            }
            Family::Beam => {
                for high in [false, true] {
                    conditions.extend([("W".into(), high), (format!("D{k}(W, {})", random.u8(1..=2)), high)]);
                }
                format!("0.01*D{k}({positive}*D{k}(W, 2), 2)")
            }
            _ => {
                for (high, sign) in [(false, "-"), (true, "")] {
                    let robin = format!("{sign}D{k}(W, 1) + {}*W", between(random, 0.1, 5.0));
                    conditions.push((pick(random, &["W".into(), "W".into(), format!("D{k}(W, 1)"), robin]), high));
                }
                let is_layered = self.axes() <= 2 && has_walls && random.u8(..6) == 0;
                let layers =
                    format!("if(s{k} < {}, 1, {})", between(random, 0.2, 0.8), pick(random, &[0.1, 3.0, 50.0]));
                let flux = format!("{}*D{k}(W, 1)", if is_layered { layers } else { positive });
                let drift = if self.family != Family::Wave && random.bool() {
                    format!(" + {speed}*D{k}(W, 1)")
                } else {
                    "".into()
                };
                format!("-{}*D{k}({flux}, 1){drift}", pick(random, &[1.0, 1.0, 0.1, 0.01]))
            }
        };
        self.conditions
            .extend(conditions.into_iter().filter(|_| has_walls).map(|(operator, high)| (operator, k, high)));
        term
    }

    /// A coefficient between 0.2 and 3.
    fn positive(&self, random: &mut Rng, k: usize) -> String {
        let size = between(random, 0.5, 2.0);
        match (random.u8(..3), self.roles[k]) {
            (0, Role::Periodic) => format!("({size} + 0.3*cos(2*pi*s{k}))"),
            (0, _) => format!(
                "({size} + {})",
                pick(random, &["S", "S^2", "0.3*sin(5*S)", "exp(-2*S)"]).replace('S', &format!("s{k}"))
            ),
            _ => size.to_string(),
        }
    }
}
