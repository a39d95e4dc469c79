//! The arguments that choose a model, what to compute from it, and where.

use super::settings::{count, split_outside_brackets};
use super::streams::say;
use lorfsc::output::Region;
use lorfsc::{Diagnostic, Error, Mode, Quantity, Solved};
use std::path::PathBuf;

#[derive(clap::Args, Default)]
pub struct Selection {
    /// A model that `solve` saved
    #[arg(value_name = "MODEL", value_hint = clap::ValueHint::FilePath)]
    pub model: PathBuf,
    /// Hold axes at these values; a family's name holds all of its members
    #[arg(long, value_name = "AXIS=VALUE,...")]
    pub at: Vec<String>,
    /// An expression in place of the fields; may be repeated
    #[arg(long, value_name = "EXPRESSION", allow_hyphen_values = true)]
    pub expr: Vec<String>,
    /// Which eigenmode, counted from 1
    #[arg(long, value_name = "K", value_parser = count(1..=u32::MAX.into()))]
    pub mode: Option<usize>,
}

/// Points along each free axis: one number for all, or one for each.
#[derive(Clone)]
pub struct GridSizes(pub Vec<usize>);

impl std::str::FromStr for GridSizes {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let sizes = text.split([',', 'x']).map(|size| size.trim().parse().ok().filter(|&size| size >= 2));
        sizes
            .collect::<Option<_>>()
            .map(Self)
            .ok_or("expected 2 or more points, as `100`, or as `200x50` for each axis")
    }
}

impl Selection {
    pub fn load(&self) -> Result<Solved, Error> {
        let solved = Solved::load(&self.model)?;
        if let Some(obstacle) = solved.obstacle.as_ref().filter(|_| !solved.model.modes.is_empty()) {
            say(&format!("warning: this model did not reach its tolerance: {obstacle}"));
        }
        Ok(solved)
    }

    pub fn mode<'a>(&self, solved: &'a Solved) -> Result<Mode<'a>, Error> {
        solved.mode(self.mode.unwrap_or(1))
    }

    pub fn quantities<'a>(&self, mode: Mode<'a>) -> Result<Vec<Quantity<'a>>, Error> {
        if self.expr.is_empty() {
            return mode.fields();
        }
        let all = self.expr.iter().map(|text| mode.quantities(text)).collect::<Result<Vec<_>, _>>()?;
        Ok(all.into_iter().flatten().collect())
    }

    /// A member of a family overrides the family, in either order.
    pub fn region<'a>(&self, mode: Mode<'a>) -> Result<Region<'a>, Error> {
        let mut region = mode.region();
        let all: Vec<usize> = (0..region.held.len()).collect();
        let mut named = Vec::new();
        for assignment in
            self.at.iter().flat_map(|list| split_outside_brackets(list)).filter(|part| !part.trim().is_empty())
        {
            let usage = |fault: String| Error::Usage(format!("in `--at {assignment}`: {fault}"));
            let (name, value) = assignment.split_once('=').ok_or_else(|| usage("expected AXIS=VALUE".into()))?;
            let name = name.replace(char::is_whitespace, "");
            let is_named = |&axis: &usize| {
                let own = region.name(axis);
                own == name
                    || own.split_once('[').is_some_and(|(family, _)| family == name && !named.contains(&own.into()))
            };
            let axes: Vec<usize> = all.iter().copied().filter(is_named).collect();
            if named.contains(&name) {
                return Err(usage(format!("`{name}` is given twice")));
            } else if axes.is_empty() {
                return Err(usage(format!(
                    "there is no axis `{name}` left to hold; the axes are {}",
                    region.names(&all)
                )));
            }
            let quantity = mode.quantity(value)?;
            let value = quantity.real.number().filter(|_| quantity.imaginary.is_none());
            let value = value.ok_or_else(|| usage("the value must be a real number".into()))?;
            for axis in axes {
                region.held[axis] = Some(region.admit(axis, value).map_err(Diagnostic::new)?);
            }
            named.push(name);
        }
        Ok(region)
    }
}
