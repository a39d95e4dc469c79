//! The arguments that name a spec and shape its program, and the parsers of numbers.

use clap::Args;
use clap::builder::RangedU64ValueParser;
use lorfsc::solve::{Ends, Form, Optimizer};
use lorfsc::{Error, Options, Setting, Spec};
use std::ops::RangeInclusive;
use std::path::PathBuf;

const METHOD: &str = "Method (the solver chooses whatever is not given)";
/// Far above real use: the paper's rank and degree are 30.
const MOST_RANK: u64 = 2000;
const MOST_DEGREE: u64 = 4000;

type Settings = Vec<(String, Setting)>;

#[derive(Args)]
pub struct SpecArguments {
    /// The problem: a .pde file
    #[arg(value_name = "SPEC", value_hint = clap::ValueHint::FilePath)]
    pub path: PathBuf,
    /// Override a constant with a number or a list, as in nu=0.1 or k=[1,2]; may be repeated
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = settings)]
    settings: Vec<Settings>,
}

#[derive(Args)]
pub struct MethodArguments {
    /// The relative error to reach [default: the spec's tolerance, or 1e-8]
    #[arg(long, value_name = "ERROR", value_parser = within(f64::MIN_POSITIVE..=1.0, "above 0 and at most 1"))]
    tol: Option<f64>,
    /// Find this many of the lowest eigenvalues [default: 1]
    #[arg(long, value_name = "K", value_parser = count(1..=1000))]
    modes: Option<usize>,
    /// The seed of every random choice
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// How the factors are combined
    #[arg(long, help_heading = METHOD)]
    form: Option<Form>,
    /// What does all of the minimising
    #[arg(long, help_heading = METHOD)]
    optimizer: Option<Optimizer>,
    /// The number of terms; turns off pieces and time windows
    #[arg(long, value_name = "S", help_heading = METHOD, value_parser = count(1..=MOST_RANK))]
    rank: Option<usize>,
    /// The highest frequency on each axis; turns off pieces and time windows
    #[arg(long, value_name = "K", help_heading = METHOD, value_parser = count(1..=MOST_DEGREE))]
    degree: Option<usize>,
    /// The period of a non-periodic axis over its length
    #[arg(long, value_name = "T", help_heading = METHOD, value_parser = within(1.0..=1e6, "from 1 to 1e6"))]
    stretch: Option<f64>,
    /// How a non-periodic axis is treated
    #[arg(long, help_heading = METHOD)]
    ends: Option<Ends>,
    /// The weight of the conditions in the loss
    #[arg(long, value_name = "LAMBDA", help_heading = METHOD, value_parser = within(1e-100..=1e100, "above 0"))]
    penalty: Option<f64>,
    /// The highest frequency kept in data that are not Fourier sums
    #[arg(long, value_name = "K", help_heading = METHOD, value_parser = count(1..=MOST_DEGREE))]
    projection_degree: Option<usize>,
    /// The number of points for --optimizer anagram
    #[arg(long, value_name = "S", help_heading = METHOD, value_parser = count(1..=10_000_000))]
    samples: Option<usize>,
}

impl SpecArguments {
    pub fn read(&self) -> Result<Spec, Error> {
        lorfsc::read_with(&self.path, &self.settings.concat())
    }
}

impl MethodArguments {
    pub fn options(&self) -> Options {
        let Self {
            modes, seed, form, optimizer, rank, degree, stretch, ends, penalty, projection_degree, samples, ..
        } = *self;
        let tolerance = self.tol;
        Options {
            tolerance,
            modes,
            seed,
            form,
            optimizer,
            rank,
            degree,
            stretch,
            ends,
            penalty,
            projection_degree,
            samples,
        }
    }
}

pub fn count(range: RangeInclusive<u64>) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(range)
}

pub fn within(range: RangeInclusive<f64>, wanted: &'static str) -> impl Fn(&str) -> Result<f64, String> + Clone {
    move |text| {
        text.trim().parse().ok().filter(|number| range.contains(number)).ok_or(format!("expected a number {wanted}"))
    }
}

fn settings(list: &str) -> Result<Settings, &'static str> {
    let setting = |text: &str| {
        let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE, such as nu=0.01")?;
        Ok((name.replace(char::is_whitespace, "").replace(',', "]["), value.parse()?))
    };
    split_outside_brackets(list).map(setting).collect()
}

pub fn split_outside_brackets(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    list.split(move |character| {
        depth += i32::from("([".contains(character)) - i32::from(")]".contains(character));
        character == ',' && depth == 0
    })
}
