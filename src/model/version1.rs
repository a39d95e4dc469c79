//! The body of a version-1 model file, with which every later body starts. These types are frozen.

use crate::basis::Basis;
use crate::linalg::View;
use crate::{basis, model, problem, tensor};
use serde::{Deserialize, Serialize};

/// Far above what a solver reaches. Evaluation needs memory in their squares.
const MAX_DEGREE: usize = 8192;
const MAX_RANK: usize = 8192;

#[derive(Serialize, Deserialize)]
pub struct Model {
    name: String,
    text: String,
    /// Empty from version 2 on.
    files: Vec<(String, Vec<u8>)>,
    settings: Vec<(String, f64)>,
    options: String,
    summary: Summary,
    /// Seconds, stage and estimate.
    history: Vec<(f64, String, f64)>,
    modes: Vec<Vec<Window>>,
}

#[derive(Serialize, Deserialize)]
struct Summary {
    obstacle: Option<String>,
    tolerance: f64,
    estimate: f64,
    residual: f64,
    form: String,
    optimizer: String,
    evaluations: usize,
    seconds: f64,
    misfit: Option<f64>,
    standard_errors: Vec<(String, f64)>,
}

#[derive(Serialize, Deserialize)]
struct Window {
    axes: Vec<Vec<Piece>>,
    fields: Vec<Tensor>,
}

#[derive(Serialize, Deserialize)]
struct Piece {
    low: f64,
    high: f64,
    degree: usize,
    stretch: f64,
}

#[derive(Serialize, Deserialize)]
enum Tensor {
    /// One column-major matrix for each axis.
    Sum { rank: usize, factors: Vec<Vec<f64>> },
    /// For each axis, the rank on its right and its core.
    Train { cores: Vec<(usize, Vec<f64>)> },
}

type Checked<T> = Result<T, &'static str>;

fn require(holds: bool, fault: &'static str) -> Checked<()> {
    if holds { Ok(()) } else { Err(fault) }
}

impl From<&model::Model> for Model {
    fn from(model: &model::Model) -> Self {
        let (source, summary) = (&model.source, model.summary.clone());
        Self {
            name: source.name.clone(),
            text: source.text.clone(),
            files: Vec::new(),
            settings: source.settings.clone(),
            options: model.options.clone(),
            summary: Summary {
                obstacle: summary.obstacle,
                tolerance: summary.tolerance,
                estimate: summary.estimate,
                residual: summary.residual,
                form: summary.form,
                optimizer: summary.optimizer,
                evaluations: summary.evaluations,
                seconds: summary.seconds,
                misfit: summary.misfit,
                standard_errors: summary.standard_errors,
            },
            history: model.history.iter().map(|step| (step.seconds, step.stage.clone(), step.estimate)).collect(),
            modes: model.modes.iter().map(|mode| mode.windows.iter().map(store_window).collect()).collect(),
        }
    }
}

fn store_window(state: &model::State) -> Window {
    let piece = |&basis::Piece { low, high, degree, stretch }: &basis::Piece| Piece { low, high, degree, stretch };
    let field = |field: &tensor::Tensor| match field {
        tensor::Tensor::Sum(sum) => Tensor::Sum {
            rank: field.rank(),
            factors: sum.factors.iter().map(|m| m.col_iter().flat_map(|c| c.iter().copied()).collect()).collect(),
        },
        tensor::Tensor::Train(train) => {
            Tensor::Train { cores: train.cores.iter().map(|core| (core.right, core.values.clone())).collect() }
        }
        // The appendix of version 2 holds it.
        tensor::Tensor::Packed(packed) => Tensor::Sum { rank: 0, factors: vec![Vec::new(); packed.sizes().len()] },
    };
    Window {
        axes: state.bases.iter().map(|basis| basis.pieces.iter().map(piece).collect()).collect(),
        fields: state.fields.iter().map(field).collect(),
    }
}

impl TryFrom<Model> for model::Model {
    type Error = &'static str;

    fn try_from(stored: Model) -> Checked<Self> {
        let Model { name, text, files, settings, options, summary, history, modes } = stored;
        let step = |(seconds, stage, estimate)| model::Checkpoint { seconds, stage, estimate };
        Ok(Self {
            source: problem::Source {
                files: files.into_iter().collect(),
                settings,
                ..problem::Source::from_text(name, text)
            },
            options,
            modes: modes.into_iter().map(load_solution).collect::<Checked<_>>()?,
            summary: model::Summary {
                obstacle: summary.obstacle,
                tolerance: summary.tolerance,
                estimate: summary.estimate,
                residual: summary.residual,
                form: summary.form,
                optimizer: summary.optimizer,
                evaluations: summary.evaluations,
                seconds: summary.seconds,
                misfit: summary.misfit,
                standard_errors: summary.standard_errors,
                errors: Vec::new(),
            },
            history: history.into_iter().map(step).collect(),
        })
    }
}

fn load_solution(windows: Vec<Window>) -> Checked<model::Solution> {
    require(!windows.is_empty(), "a solution has no time window")?;
    let solution = model::Solution { windows: windows.into_iter().map(load_window).collect::<Checked<_>>()? };
    let time = solution.window_axis();
    for pair in solution.windows.windows(2) {
        let shape = |state: &model::State| (state.bases.len(), state.fields.len());
        require(shape(&pair[0]) == shape(&pair[1]), "its time windows differ in their axes or fields")?;
        let adjoin = time.is_some_and(|time| pair[0].bases[time].high() == pair[1].bases[time].low());
        require(adjoin, "its time windows do not adjoin")?;
    }
    Ok(solution)
}

fn load_window(window: Window) -> Checked<model::State> {
    require(!window.axes.is_empty(), "a solution has no axis")?;
    let bases: Vec<Basis> = window.axes.into_iter().map(load_basis).collect::<Checked<_>>()?;
    let fields = window.fields.into_iter().map(|field| load_tensor(field, &bases)).collect::<Checked<_>>()?;
    Ok(model::State { bases, fields })
}

fn load_basis(pieces: Vec<Piece>) -> Checked<Basis> {
    let valid = |piece: &Piece| {
        let width = piece.high - piece.low;
        width > 0.0 && piece.stretch >= 1.0 && (width * piece.stretch).is_finite() && piece.degree <= MAX_DEGREE
    };
    let adjoin = pieces.windows(2).all(|pair| pair[0].high == pair[1].low);
    require(!pieces.is_empty() && pieces.iter().all(valid) && adjoin, "an axis has invalid pieces")?;
    let piece = |Piece { low, high, degree, stretch }| basis::Piece { low, high, degree, stretch };
    Ok(Basis { pieces: pieces.into_iter().map(piece).collect() })
}

fn load_tensor(stored: Tensor, bases: &[Basis]) -> Checked<tensor::Tensor> {
    const SHAPE: &str = "a field's coefficients do not fit its axes";
    match stored {
        Tensor::Sum { rank, factors } => {
            require(factors.len() == bases.len() && rank <= MAX_RANK, SHAPE)?;
            let factor = |(values, basis): (&Vec<f64>, &Basis)| {
                require(values.len() == basis.size() * rank, SHAPE)?;
                Ok(View::from_column_major_slice(values, basis.size(), rank).to_owned())
            };
            let factors = factors.iter().zip(bases).map(factor).collect::<Checked<_>>()?;
            Ok(tensor::Tensor::Sum(tensor::Sum { factors }))
        }
        Tensor::Train { cores } => {
            require(cores.len() == bases.len() && cores.last().is_some_and(|last| last.0 == 1), SHAPE)?;
            let mut rank = 1;
            let core = |((right, values), basis): ((usize, Vec<f64>), &Basis)| {
                let (left, size) = (std::mem::replace(&mut rank, right), basis.size());
                require((1..=MAX_RANK).contains(&right) && values.len() == left * size * right, SHAPE)?;
                Ok(tensor::Core { left, size, right, values })
            };
            let cores = cores.into_iter().zip(bases).map(core).collect::<Checked<_>>()?;
            Ok(tensor::Tensor::Train(tensor::Train { cores }))
        }
    }
}
