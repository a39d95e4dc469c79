//! `lorfsc kernel`.

use super::selection::{GridSizes, Selection};
use super::settings::count;
use super::streams::{check_output, say, write_to, writing};
use lorfsc::form::sampled::{Kernels, Kind};
use lorfsc::output::{self, Region, plot};
use lorfsc::{Error, Options};
use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  lorfsc kernel rod.lorfs --kind green --at x=0.3 --grid 101
  lorfsc kernel heat.lorfs --kind nntk --at x=0.3,t=0.5 --initial -o nntk.png
  lorfsc kernel heat.lorfs --choose 50";

/// Points along each axis of a curve and of a map, unless `--grid` is given.
const SAMPLES: [usize; 2] = [1001, 201];
/// All the values are held at once, and each costs a row of the Jacobian.
const MOST_VALUES: usize = 10_000_000;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// A model that `solve` saved
    #[arg(value_name = "MODEL", value_hint = clap::ValueHint::FilePath)]
    model: PathBuf,
    /// Which kernel
    #[arg(long, required_unless_present = "choose")]
    kind: Option<Kind>,
    /// The point that the kernel is about; a family's name gives all of its members
    #[arg(long, value_name = "AXIS=VALUE,...", required_unless_present = "choose")]
    at: Vec<String>,
    /// Equally spaced points along each axis that varies, both ends included
    #[arg(long, value_name = "N[xN...]")]
    grid: Option<GridSizes>,
    /// The axes that vary, while the others stay at the point [default: all with --grid, else the first two]
    #[arg(long, value_name = "AXIS,...", value_delimiter = ',')]
    along: Vec<String>,
    /// Use random starting parameters of the model's shape, not the final ones
    #[arg(long)]
    initial: bool,
    /// Print the S points whose natural kernels best span the loss's gradient, best first
    #[arg(long, value_name = "S", value_parser = count(1..=10_000_000))]
    choose: Option<usize>,
    /// Which eigenmode, counted from 1
    #[arg(long, value_name = "K", value_parser = count(1..=u32::MAX.into()))]
    mode: Option<usize>,
    /// Write to this file: a picture for .png or .svg, and otherwise CSV
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<(), Error> {
    let Arguments { model, at, mode, output, .. } = arguments;
    output.iter().try_for_each(|path| check_output(path, [model]))?;
    let picture = output.as_deref().filter(|path| plot::check_format(path).is_ok());
    if picture.is_some() && arguments.choose.is_some() {
        return Err(Error::Usage("chosen points are written as CSV, not as a picture".into()));
    }
    let selection = Selection { model: model.clone(), at: at.clone(), mode: *mode, ..Selection::default() };
    let solved = selection.load()?;
    let mode = selection.mode(&solved)?;
    let about = selection.region(mode)?;
    let seed = serde_json::from_str(&solved.model.options).map_or(0, |options: Options| options.seed);
    let mut kernels = Kernels::new(mode.problem(), mode.solution, arguments.initial, seed)?;
    let names = mode.problem().axes.iter().map(|axis| axis.name.clone());
    let columns = match arguments.kind.filter(|_| arguments.choose.is_none()) {
        None => names.zip(kernels.choose(arguments.choose.unwrap_or(0))?).collect(),
        Some(kind) => {
            let (point, grid) = (point(&about)?, grid(arguments, &about, picture.is_some())?);
            let values = kernels.about(kind, &point, &grid.sites)?;
            if let Some(path) = picture {
                kernels.notes.iter().for_each(|note| say(&format!("note: {note}")));
                let caption = format!("about {}", plot::caption(&about));
                return plot::draw_values(path, &grid, caption, values).map_err(writing(path));
            }
            names.zip((0..point.len()).map(|axis| grid.sites.column(axis))).chain(values).collect()
        }
    };
    kernels.notes.iter().for_each(|note| say(&format!("note: {note}")));
    write_to(output.as_deref(), |out| output::write_columns(out, columns))
}

fn point(about: &Region) -> Result<Vec<f64>, Error> {
    about.held.iter().copied().collect::<Option<_>>().ok_or_else(|| {
        let missing: Vec<usize> = (0..about.held.len()).filter(|&axis| about.held[axis].is_none()).collect();
        Error::Usage(format!("a kernel is about a point, but --at gives no value for {}", about.names(&missing)))
    })
}

/// The grid through the point.
fn grid<'a>(arguments: &Arguments, about: &Region<'a>, is_picture: bool) -> Result<output::Grid<'a>, Error> {
    let all: Vec<usize> = (0..about.held.len()).collect();
    let named = |name: &String| {
        let unknown = || Error::Usage(format!("there is no axis `{name}`; the axes are {}", about.names(&all)));
        all.iter().copied().find(|&axis| about.name(axis) == name.trim()).ok_or_else(unknown)
    };
    let along: Vec<usize> = arguments.along.iter().map(named).collect::<Result<_, _>>()?;
    let takes_all = arguments.grid.is_some() && !is_picture;
    let varies = |axis: &usize| if along.is_empty() { takes_all || *axis < 2 } else { along.contains(axis) };
    let free: Vec<usize> = all.iter().copied().filter(varies).collect();
    let sizes = arguments.grid.as_ref().map_or(vec![SAMPLES[usize::from(free.len() > 1)]], |sizes| sizes.0.clone());
    if is_picture && (free.len() > 2 || sizes.iter().any(|&size| size != sizes[0])) {
        return Err(Error::Usage("a picture shows one axis, or two with the same number of points".into()));
    }
    if sizes.iter().cycle().take(free.len()).fold(all.len(), |count, size| size.saturating_mul(count)) > MOST_VALUES {
        let most = MOST_VALUES / all.len();
        return Err(Error::Usage(format!(
            "the grid has more than {most} points; take fewer, or fewer axes with --along"
        )));
    }
    about.grid(&free, &sizes).map_err(|fault| Error::Usage(fault.to_string()))
}
