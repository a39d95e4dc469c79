//! Solves a generated problem, and says whether what came out is true.

use super::text::Truth;
use super::{Generated, Units};
use lorfsc::expr::with_error;
use lorfsc::{Control, Error, Options, Solved, Value};
use std::time::{Duration, Instant};

/// How many times its stated error a number may be off.
const UNDERSTATEMENT: f64 = 10.0;

pub struct Case {
    pub kind: String,
    pub text: String,
    pub options: Options,
    pub truths: Vec<Truth>,
}

#[derive(Debug)]
pub enum Verdict {
    /// After this many calls of the compiled routines.
    Right(usize),
    /// It claimed to have converged.
    Wrong(String),
    /// An error, or a claim that the problem is not well posed.
    Refused(String),
    Unconverged(String),
}

impl Generated {
    pub fn case(&self, units: &Units) -> Case {
        Case { kind: self.kind(), text: self.text(units), options: self.method.options(), truths: self.truths(units) }
    }
}

impl Case {
    pub fn judge(&self, patience: Option<Duration>) -> Verdict {
        let control = Control { deadline: patience.map(|patience| Instant::now() + patience), ..Control::default() };
        let solved = lorfsc::parse(&self.text).and_then(|spec| lorfsc::solve_with(spec, &self.options, control));
        let verdict = solved.and_then(|solved| self.verdict(&solved));
        verdict.unwrap_or_else(|error| Verdict::Refused(error.to_string().lines().next().unwrap_or_default().into()))
    }

    fn verdict(&self, solved: &Solved) -> Result<Verdict, Error> {
        let summary = &solved.model.summary;
        if let Some(cause) = solved.obstacle.as_ref().map(|cause| cause.message.clone()) {
            let claims = ["no solution", "no unique", "not unique", "ill-posed"];
            // To say that none was found is to claim nothing.
            let is_claim = claims.iter().any(|claim| cause.contains(claim)) && !cause.contains("was found");
            return Ok(if is_claim { Verdict::Refused(cause) } else { Verdict::Unconverged(cause) });
        }
        let mut faults = Vec::new();
        for error in solved.true_errors()? {
            let is_right = error.rrmse <= summary.tolerance;
            faults.extend((!is_right).then(|| format!("{} is off by {:.1e}", error.field, error.rrmse)));
        }
        let values = solved.values();
        for truth @ Truth { name, .. } in &self.truths {
            let Some(&(_, Value::Number(value))) = values.iter().find(|(own, _)| own == name) else {
                return Ok(Verdict::Refused(format!("`{name}` was not computed")));
            };
            let error = summary.errors.iter().find(|(own, _)| own == name).map(|(_, errors)| errors[0]);
            if !truth.admits(value, error, summary.tolerance) {
                let error = error.map(|error| format!(" ± {error:.1e}")).unwrap_or_default();
                faults.push(format!("{name} is {value:e}{error}, not {:e}", truth.value));
            }
        }
        Ok(match faults.is_empty() {
            true => Verdict::Right(summary.evaluations),
            false => Verdict::Wrong(format!("{}, at a tolerance of {:e}", faults.join(" and "), summary.tolerance)),
        })
    }
}

impl Truth {
    /// A number is held to the tolerance of its own size, unless it is printed as zero or is down to rounding.
    pub fn admits(&self, value: f64, error: Option<f64>, tolerance: f64) -> bool {
        let miss = (value - self.value).abs() - self.slack;
        let is_accurate = miss <= tolerance * self.value.abs();
        match error {
            Some(error) => {
                miss <= UNDERSTATEMENT * error
                    && (is_accurate || with_error(value, error).starts_with("0 ") || error <= self.rounding)
            }
            None => is_accurate || miss <= self.rounding,
        }
    }
}
