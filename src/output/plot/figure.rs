//! A picture as plain numbers and labels.

pub struct Figure {
    pub caption: String,
    pub panels: Vec<Panel>,
}

pub struct Panel {
    pub across: Scale,
    /// The upright axis of curves, or the colour bar of a map.
    pub values: Scale,
    pub content: Content,
}

pub enum Content {
    Curves(Vec<Curve>),
    Map {
        up: Scale,
        /// `side` by `side` values, with the upright index fastest.
        samples: Vec<f64>,
        side: usize,
        /// Whether both axes are lengths, to be drawn in proportion.
        to_scale: bool,
    },
}

pub struct Curve {
    pub label: String,
    pub points: Vec<(f64, f64)>,
    pub marked: bool,
}

/// A labelled range.
#[derive(Clone)]
pub struct Scale {
    pub label: String,
    pub low: f64,
    pub high: f64,
    /// Whether its numbers are powers of ten.
    pub logarithmic: bool,
}

impl Scale {
    /// The range of the finite values.
    pub fn around(label: &str, values: impl IntoIterator<Item = f64>) -> Self {
        let finite = values.into_iter().filter(|value| value.abs() < f64::MAX / 8.0);
        let (low, high) = finite.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
        Self { label: label.into(), low, high, logarithmic: false }
    }

    /// A range that can be drawn: wider by a share at each end, and not narrowed to a constant's rounding noise.
    pub fn padded(&self, share: f64) -> Self {
        let (low, high) = if self.low <= self.high { (self.low, self.high) } else { (0.0, 0.0) };
        let size = low.abs().max(high.abs());
        let margin = match high - low {
            _ if size < 1e-290 => 1.0,
            width if width < 1e-12 * size => 0.1 * size,
            width => share * width,
        };
        Self { low: low - margin, high: high + margin, ..self.clone() }
    }

    /// How far along the range a value lies, from 0 to 1.
    pub fn share(&self, value: f64) -> f64 {
        (value - self.low) / (self.high - self.low)
    }
}

/// Gives each panel one range of values throughout a film.
pub fn share_scales(frames: &mut [Figure]) {
    for index in 0..frames[0].panels.len() {
        // A frame that is zero throughout has no logarithm, so it keeps a scale of its own.
        let logarithmic = frames.iter().any(|frame| frame.panels[index].values.logarithmic);
        let scales = frames.iter_mut().map(|frame| &mut frame.panels[index].values);
        let mut scales: Vec<&mut Scale> = scales.filter(|scale| scale.logarithmic == logarithmic).collect();
        let whole = Scale::around("", scales.iter().flat_map(|scale| [scale.low, scale.high]));
        scales.iter_mut().for_each(|scale| (scale.low, scale.high) = (whole.low, whole.high));
    }
}
