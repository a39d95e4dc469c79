//! Seeded, well-posed problems with known answers. The benchmark `generated` shares this file.
//!
//! A problem is drawn on the unit box for a field `w` of size 1, with the answer `g`. Its source and
//! conditions are its own operators applied to `g`. [`Units`] then moves and stretches everything.

use fastrand::Rng;
use lorfsc::{Control, Options};
use std::fmt;
use std::time::{Duration, Instant};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Elliptic,
    Parabolic,
    Wave,
    Beam,
    Transport,
    Dispersive,
    InitialValue,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Walls,
    Periodic,
    Time,
    Parameter,
}

/// In its texts, `W` stands for the field or its answer, `V` for the other field, and `D2(e, 1)` for the
/// first derivative of `e` along unit axis 2.
pub struct Generated {
    pub family: Family,
    pub tolerance: f64,
    roles: Vec<Role>,
    /// One for each field.
    answers: Vec<String>,
    operators: Vec<String>,
    /// An operator, the axis that it is held on, and whether at the high end.
    conditions: Vec<(String, usize, bool)>,
}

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

pub enum Verdict {
    /// After this many calls of the compiled routines.
    Converged(usize),
    /// It claimed the tolerance, and has this error.
    Wrong(f64),
    Failed(String),
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Verdict::Converged(calls) => write!(f, "converged after {calls} evaluations"),
            Verdict::Wrong(error) => write!(f, "WRONG: converged with an error of {error:.1e}"),
            Verdict::Failed(cause) => write!(f, "{cause}"),
        }
    }
}

fn between(random: &mut Rng, low: f64, high: f64) -> f64 {
    (100.0 * (low + (high - low) * random.f64())).round() / 100.0
}

fn pick<T: Clone>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())].clone()
}

impl Generated {
    pub fn new(seed: u64) -> Self {
        use Family::*;
        let random = &mut Rng::with_seed(seed);
        let family = pick(
            random,
            &[Elliptic, Elliptic, Elliptic, Parabolic, Parabolic, Wave, Beam, Transport, Dispersive, InitialValue],
        );
        let space = match family {
            Elliptic => pick(random, &[1, 1, 1, 2, 2, 2, 2, 3, 4, 5, 6]),
            Parabolic => pick(random, &[1, 1, 1, 1, 2, 2, 3, 5]),
            Wave | Beam | Transport => pick(random, &[1, 1, 2]),
            Dispersive => 1,
            InitialValue => 0,
        };
        let role = |_| if family == Dispersive || random.u8(..4) == 0 { Role::Periodic } else { Role::Walls };
        let mut roles: Vec<Role> = (0..space).map(role).collect();
        roles.extend((!matches!(family, Elliptic | Beam)).then_some(Role::Time));
        roles.extend((roles.len() < 3 && random.u8(..10) == 0).then_some(Role::Parameter));

        let tolerance = pick(random, &[1e-4, 1e-6, 1e-8, 1e-8, 1e-8, 1e-10]);
        let mut problem = Self { family, tolerance, roles, answers: vec![], operators: vec![], conditions: vec![] };
        let fields = if space <= 2 && matches!(family, Elliptic | Parabolic) && random.u8(..5) == 0 { 2 } else { 1 };
        let operator = problem.operator(random, space);
        // A skew coupling adds no energy, so the system is as well posed as each equation.
        let coupling = between(random, 0.2, 2.0);
        for sign in ["+", "-"].into_iter().take(fields) {
            problem.answers.push(problem.answer(random));
            problem.operators.push(if fields == 1 {
                operator.clone()
            } else {
                format!("{operator} {sign} {coupling}*V")
            });
        }
        problem
    }

    pub fn axes(&self) -> usize {
        self.roles.len()
    }

    /// Draws the operator, and with it the conditions that it needs.
    fn operator(&mut self, random: &mut Rng, space: usize) -> String {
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
            terms.push(self.along(random, axis));
        }
        terms.push(format!("{}*W", self.positive(random, self.axes() - 1)));
        // Each rises with the field, which keeps the solution unique.
        let rising: &[&str] =
            if self.axes() > 3 { &["W^3"] } else { &["W^3", "exp(W/2)", "sinh(W/2)", "atan(W)", "(W + sin(W))"] };
        if random.u8(..5) < 2 {
            terms.push(format!("{}*{}", between(random, 0.1, 1.0), pick(random, rising)));
        }
        terms.join(" + ")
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

    fn answer(&self, random: &mut Rng) -> String {
        let mut terms = Vec::new();
        for _ in 0..random.usize(1..=2) {
            let factors: Vec<String> = (0..self.axes()).map(|axis| self.factor(random, axis)).collect();
            terms.push(factors.join("*"));
        }
        let coordinate =
            |k: usize| if self.roles[k] == Role::Periodic { format!("sin(pi*s{k})^2") } else { format!("s{k}") };
        if (2..=3).contains(&self.axes()) && random.u8(..3) == 0 {
            let form = pick(random, &["sin(3*A*B)", "1/(1 + A + B^2)", "cos(4*A - 3*B)", "tanh(3*(A - B))/2"]);
            terms.push(form.replace('A', &coordinate(0)).replace('B', &coordinate(self.axes() - 1)));
        }
        terms.join(" + ")
    }

    /// A function of one axis, of size about 1. Few axes leave room for waves, layers and peaks.
    fn factor(&self, random: &mut Rng, k: usize) -> String {
        let is_sharp = self.axes() <= 2 && random.u8(..4) == 0;
        let forms: &[&str] = match (self.roles[k] == Role::Periodic, is_sharp) {
            (true, false) => &["cos(2*pi*S + P)", "exp(sin(2*pi*S + P))/2", "(P + sin(4*pi*S)/2)"],
            (true, true) => &["sin(14*pi*S + P)", "1/(1 + 20*sin(pi*(S - P))^2)"],
            (false, false) => &["cos(3*S + P)", "exp(P - S)", "(1 - P*S^3)", "1/(P + 0.5 + S)", "sqrt(P + S)"],
            (false, true) => &["sin(30*S + P)", "exp(-60*S)", "tanh(25*(S - P))", "exp(-300*(S - P)^2)"],
        };
        pick(random, forms).replace('S', &format!("s{k}")).replace('P', &between(random, 0.2, 0.8).to_string())
    }

    pub fn text(&self, units: &Units) -> String {
        let mut lines = vec![format!("# {:?}", self.family), format!("tolerance {:e}", self.tolerance)];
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
        for (f, (answer, Unit { offset, size })) in self.answers.iter().zip(&units.fields).enumerate() {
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
        lines.join("\n") + "\n"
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
            Unit { offset: size * pick(random, &[0.0, 0.0, 0.0, -0.5, 2.0, 1000.0, -1000.0]), size }
        };
        let (axes, fields) = ((0..axes).map(&mut unit).collect(), (0..2).map(&mut unit).collect());
        Self { axes, fields, equations: (0..7).map(|_| size(random)).collect() }
    }
}

/// Problem number `seed`. A third are on the unit box, a third in everyday units, and a third in extreme ones.
pub fn numbered(seed: u64) -> (Generated, String) {
    let problem = Generated::new(seed);
    let text = problem.text(&match seed % 3 {
        0 => Units::plain(problem.axes()),
        1 => Units::random(seed, problem.axes(), 3.0),
        _ => Units::random(seed, problem.axes(), 30.0),
    });
    (problem, text)
}

/// Solves a spec with no options, and compares the result with its `exact`.
pub fn judge(text: &str, patience: Option<Duration>) -> Verdict {
    let control = Control { deadline: patience.map(|patience| Instant::now() + patience), ..Control::default() };
    let outcome = lorfsc::parse(text).and_then(|spec| lorfsc::solve_with(spec, &Options::default(), control));
    match outcome.and_then(|solved| Ok((solved.true_errors()?, solved))) {
        Err(error) => Verdict::Failed(error.to_string().lines().next().unwrap_or_default().into()),
        Ok((errors, solved)) => {
            let error = errors.iter().map(|error| error.rrmse.abs()).max_by(f64::total_cmp).unwrap_or(f64::NAN);
            match solved.obstacle {
                Some(cause) => Verdict::Failed(format!("{cause} (error {error:.1e})")),
                None if error <= solved.model.summary.tolerance => Verdict::Converged(solved.model.summary.evaluations),
                None => Verdict::Wrong(error),
            }
        }
    }
}
