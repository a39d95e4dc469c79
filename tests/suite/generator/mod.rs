//! Seeded, well-posed problems with known answers. The benchmark `generated` shares this folder.
//!
//! A problem is drawn on the unit box for a field `w` of size 1, with the answer `g`. Its source and
//! conditions are its own operators applied to `g`. [`Units`] then moves and stretches everything.

mod answer;
mod judge;
mod operator;
mod text;

pub use judge::{Case, Verdict};
pub use text::Units;

use answer::{Answer, DECAY, Reading, WAVE};
use fastrand::Rng;
use lorfsc::Options;
use lorfsc::solve::{Form, Optimizer};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Family {
    Elliptic,
    Parabolic,
    Wave,
    Beam,
    Transport,
    Dispersive,
    InitialValue,
    /// Helmholtz's equation, just off an eigenvalue.
    Resonant,
    /// A steady body that loses next to no heat.
    Insulated,
    /// An insulated body, over a span far longer than it takes to even out.
    SlowHeating,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    Default,
    Train,
    Sum,
    Anagram,
}

impl Method {
    pub fn options(self) -> Options {
        match self {
            Method::Default => Options::default(),
            Method::Train => Options { form: Some(Form::Train), ..Options::default() },
            Method::Sum => Options { form: Some(Form::Sum), ..Options::default() },
            Method::Anagram => Options { optimizer: Some(Optimizer::Anagram), ..Options::default() },
        }
    }

    /// The plain sum's solver takes over from three axes on, and a Jacobian at points must fit in memory.
    fn admits(self, axes: usize) -> bool {
        match self {
            Method::Default | Method::Train => true,
            Method::Sum => (3..=5).contains(&axes),
            Method::Anagram => axes <= 2,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Walls,
    Periodic,
    Time,
    Parameter,
}

struct Report {
    name: &'static str,
    /// One for each axis.
    readings: Vec<Reading>,
    is_zero: bool,
}

/// In its texts, `W` stands for the field or its answer, `V` for the other field, and `D2(e, 1)` for the
/// first derivative of `e` along unit axis 2.
pub struct Generated {
    pub method: Method,
    family: Family,
    tolerance: f64,
    roles: Vec<Role>,
    /// One for each field.
    answers: Vec<Answer>,
    operators: Vec<String>,
    /// An operator, the axis that it is held on, and whether at the high end.
    conditions: Vec<(String, usize, bool)>,
    /// A large offset of the fields, in their sizes. It replaces that of the units.
    offset: Option<f64>,
    reports: Vec<Report>,
}

fn between(random: &mut Rng, low: f64, high: f64) -> f64 {
    (100.0 * (low + (high - low) * random.f64())).round() / 100.0
}

fn pick<T: Clone>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())].clone()
}

fn small(random: &mut Rng) -> f64 {
    pick(random, &[1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9])
}

/// A family, and axes for it that the method admits.
fn outline(random: &mut Rng, method: Method) -> (Family, Vec<Role>) {
    use Family::*;
    let family = match random.u8(..4) {
        0 => pick(random, &[Resonant, Insulated, SlowHeating]),
        _ => pick(
            random,
            &[Elliptic, Elliptic, Elliptic, Parabolic, Parabolic, Wave, Beam, Transport, Dispersive, InitialValue],
        ),
    };
    let space = match family {
        Elliptic => pick(random, &[1, 1, 1, 2, 2, 2, 2, 3, 4, 5, 6]),
        Parabolic => pick(random, &[1, 1, 1, 1, 2, 2, 3, 5]),
        Resonant | Insulated => pick(random, &[1, 1, 1, 2, 2, 3, 4]),
        Wave | Beam | Transport | SlowHeating => pick(random, &[1, 1, 2]),
        Dispersive => 1,
        InitialValue => 0,
    };
    let role = |_| if family == Dispersive || random.u8(..4) == 0 { Role::Periodic } else { Role::Walls };
    let mut roles: Vec<Role> = (0..space).map(role).collect();
    roles.extend((!matches!(family, Elliptic | Beam | Resonant | Insulated)).then_some(Role::Time));
    if roles.len() < 3 && random.u8(..4) == 0 {
        roles.extend([Role::Parameter].repeat(pick(random, &[1, 1, 1, 2])));
    }
    if method.admits(roles.len()) { (family, roles) } else { outline(random, method) }
}

impl Generated {
    pub fn new(seed: u64) -> Self {
        use {Family::*, Method::*};
        let random = &mut Rng::with_seed(seed);
        let method = pick(random, &[Default, Default, Default, Default, Train, Train, Sum, Anagram]);
        let (family, roles) = outline(random, method);
        let space = roles.iter().filter(|role| matches!(role, Role::Walls | Role::Periodic)).count();
        let tolerance = pick(random, &[1e-4, 1e-6, 1e-6, 1e-8, 1e-8, 1e-8, 1e-10]);
        let offset = (random.u8(..5) == 0).then(|| pick(random, &[3e4, 3e5, 3e6, -1e7]));
        let (answers, operators, conditions, reports) = (vec![], vec![], vec![], vec![]);
        let mut problem = Self { method, family, tolerance, roles, answers, operators, conditions, offset, reports };

        let gap = matches!(family, Resonant | Insulated | SlowHeating).then(|| small(random));
        let operator = match gap {
            Some(gap) => problem.nearly_singular(random, space, gap),
            None => problem.operator(random, space),
        };
        let fields = if space <= 2 && matches!(family, Elliptic | Parabolic) && random.u8(..5) == 0 { 2 } else { 1 };
        // A skew coupling adds no energy, so the system is as well posed as each equation.
        let coupling = between(random, 0.2, 2.0);
        let may_be_sharp = problem.axes() <= if method == Anagram { 1 } else { 2 };
        for sign in ["+", "-"].into_iter().take(fields) {
            problem.answers.push(Answer::new(random, &problem.roles, may_be_sharp, method == Sum));
            let coupled = if fields == 1 { String::new() } else { format!(" {sign} {coupling}*V") };
            problem.operators.push(format!("{operator}{coupled}"));
        }
        if let Some(gap) = gap {
            // Rounding in the source comes back over the gap, and some digits must be left.
            let within_reach = [1e-10, 1e-8, 1e-6, 1e-4].into_iter().find(|least| least * gap > 5e-14);
            problem.tolerance = tolerance.max(within_reach.expect("no gap is smaller"));
            if family != Resonant && random.bool() {
                problem.answers[0].flatten(&problem.roles, gap);
            }
        }
        problem.draw_reports(random);
        problem
    }

    pub fn axes(&self) -> usize {
        self.roles.len()
    }

    /// In many axes, and in a plain sum, other functions of a field are slow or refused.
    fn is_polynomial(&self) -> bool {
        self.axes() > 3 || self.method == Method::Sum
    }

    /// A few words on what was drawn.
    pub fn kind(&self) -> String {
        let traits = [(self.roles.contains(&Role::Parameter), "parameters"), (self.offset.is_some(), "offset")];
        let traits = traits.into_iter().filter_map(|(holds, name)| holds.then_some(name));
        let traits: String = traits.chain(self.reports.iter().map(|it| it.name)).map(|it| format!(", {it}")).collect();
        format!("{:?} in {} axes{traits}", self.family, self.axes())
    }

    fn draw_reports(&mut self, random: &mut Rng) {
        let is_parameter = |k: usize| self.roles[k] == Role::Parameter;
        let k = random.usize(..(0..self.axes()).filter(|&k| !is_parameter(k)).count());
        let (is_mean, is_integral) = (random.bool(), random.u8(..3) == 0);
        let reading = |other: usize| match if is_parameter(other) { is_mean } else { is_integral } {
            true => Reading::Mean,
            false => Reading::Value(between(random, 0.05, 0.95)),
        };
        let mut readings: Vec<Reading> = (0..self.axes()).map(reading).collect();
        let (size, place) = (small(random), between(random, 0.05, 0.95));
        let mut choices = vec![
            ("small_value", Some((WAVE, size)), Reading::Value(0.5)),
            ("small_integral", Some((WAVE, size)), Reading::Mean),
            ("zero_value", Some((WAVE, 0.0)), Reading::Value(0.5)),
            ("zero_integral", Some((WAVE, 0.0)), Reading::Mean),
            ("zero_flux", Some((WAVE, size)), Reading::Slope(0.25)),
        ];
        if self.roles[k] != Role::Periodic {
            let far = [("far_value", Reading::Value(0.97)), ("far_flux", Reading::Slope(1.0))].repeat(2);
            choices.extend(far.into_iter().map(|(name, reading)| (name, Some((DECAY, size)), reading)));
        }
        let plain = [("value", Reading::Value(place)), ("flux", Reading::Slope(place)), ("total", Reading::Mean)];
        // Without a report, an offset would leave the tolerance next to nothing to hold.
        let (name, profile, reading) = match random.u8(..3) {
            0 if self.offset.is_none() => return,
            1 => pick(random, &choices),
            _ => pick(random, &plain.map(|(name, reading)| (name, None, reading))),
        };
        if let Some((shape, number)) = profile {
            self.answers[0].profile(k, shape, number);
        }
        readings[k] = reading;
        self.reports.push(Report { name, readings, is_zero: name.starts_with("zero") });
    }
}

/// Problem number `seed`. A third are on the unit box, a third in everyday units, and a third in extreme ones.
pub fn numbered(seed: u64) -> Case {
    let problem = Generated::new(seed);
    problem.case(&match seed % 3 {
        0 => Units::plain(problem.axes()),
        1 => Units::random(seed, problem.axes(), 3.0),
        _ => Units::random(seed, problem.axes(), 30.0),
    })
}
