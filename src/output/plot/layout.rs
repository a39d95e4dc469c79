//! Where the panels of a figure stand. Lengths are in points of the page.

use super::colour::{self};
use super::figure::{Content, Figure, Panel, Scale};
use super::ticks::ticks;

pub const TEXT: f64 = 13.0;
pub const TITLE: f64 = 15.0;
/// The width of a digit, as a share of the text's size.
const DIGIT: f64 = 0.55;
/// Longer text, such as a long expression, is cut short.
pub const LONGEST_LABEL: usize = 90;
pub const BAR: f64 = 14.0;
const CAPTION_HEIGHT: f64 = 24.0;

pub type Point = (f64, f64);

/// The rectangle that holds a panel's data, or its colour bar.
#[derive(Clone, Copy)]
pub struct Frame {
    pub left: f64,
    pub top: f64,
    pub width: f64,
    pub height: f64,
}

impl Frame {
    /// The point at these shares of the way to the right and up.
    pub fn at(&self, across: f64, up: f64) -> Point {
        (self.left + across * self.width, self.top + (1.0 - up) * self.height)
    }
}

/// The cell of each panel, and how many stand in a row.
struct Layout {
    columns: usize,
    frame: Point,
    /// Left, top, right and bottom, around a frame.
    margins: [f64; 4],
    top: f64,
}

impl Layout {
    fn of(figure: &Figure) -> Self {
        let count = figure.panels.len();
        let frames: Vec<Point> = figure.panels.iter().map(|panel| frame_size(panel, count)).collect();
        let margin = |side: usize| figure.panels.iter().map(|panel| margins(panel)[side]).fold(0.0, f64::max);
        Self {
            columns: if count == 4 { 2 } else { count.min(3) },
            frame: frames.iter().fold((0.0, 0.0), |all, one| (one.0.max(all.0), one.1.max(all.1))),
            margins: [0, 1, 2, 3].map(margin),
            top: if figure.caption.is_empty() { 0.0 } else { CAPTION_HEIGHT },
        }
    }

    /// The top left corner of a cell.
    fn corner(&self, column: usize, row: usize) -> Point {
        let [left, top, right, bottom] = self.margins;
        (column as f64 * (left + self.frame.0 + right), self.top + row as f64 * (top + self.frame.1 + bottom))
    }
}

pub fn page_size(figure: &Figure) -> Point {
    let layout = Layout::of(figure);
    layout.corner(layout.columns, figure.panels.len().div_ceil(layout.columns))
}

/// Where each panel's data go.
pub fn frames(figure: &Figure) -> impl Iterator<Item = (&Panel, Frame)> {
    let layout = Layout::of(figure);
    figure.panels.iter().enumerate().map(move |(index, panel)| {
        let (left, top) = layout.corner(index % layout.columns, index / layout.columns);
        let (width, height) = frame_size(panel, figure.panels.len());
        (panel, Frame { left: left + layout.margins[0], top: top + layout.margins[1], width, height })
    })
}

fn frame_size(panel: &Panel, panels: usize) -> Point {
    let width = if panels == 1 { 440.0 } else { 300.0 };
    let Content::Map { up, to_scale: true, .. } = &panel.content else { return (width, 0.68 * width) };
    match (up.high - up.low) / (panel.across.high - panel.across.low) {
        ratio if (0.25..0.8).contains(&ratio) => (width, ratio * width),
        ratio if (0.8..=2.5).contains(&ratio) => (0.8 * width / ratio, 0.8 * width),
        _ => (width, 0.68 * width),
    }
}

pub fn text_width(text: &str) -> f64 {
    text.chars().count().min(LONGEST_LABEL + 1) as f64 * DIGIT * TEXT
}

pub fn labels_width(scale: &Scale) -> f64 {
    (3..=9).flat_map(|most| ticks(scale, most)).map(|(_, label)| text_width(&label)).fold(0.0, f64::max)
}

fn margins(panel: &Panel) -> [f64; 4] {
    let overhang = 10.0 + labels_width(&panel.across) / 2.0;
    match &panel.content {
        Content::Curves(curves) => {
            let labels = curves.iter().filter(|_| curves.len() > 1).map(|curve| 46.0 + text_width(&curve.label));
            [labels_width(&panel.values.padded(0.05)) + 38.0, 14.0, labels.fold(overhang, f64::max), 46.0]
        }
        Content::Map { up, .. } => {
            [labels_width(up) + 38.0, 14.0, BAR + labels_width(&colour::bar(&panel.values).0) + 56.0, 46.0]
        }
    }
}
