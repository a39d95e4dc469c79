//! Draws a figure on any of plotters' backends. Lengths are in points of the page.

use super::colour::{self, GRID, INK, MISSING};
use super::figure::{Content, Curve, Figure, Panel, Scale};
use super::layout::{BAR, Frame, LONGEST_LABEL, Point, TEXT, TITLE, frames, labels_width, page_size, text_width};
use super::ticks::ticks;
use plotters::coord::Shift;
use plotters::element::BitMapElement;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use rayon::prelude::*;
use std::io;

pub const FONT: &str = "DejaVu Sans, Verdana, sans-serif";
const TICK: f64 = 4.0;
/// How far above the middle plotters' rasteriser sets a centred digit, as a share of the font's size.
const BITMAP_TEXT_LIFT: f64 = 0.2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Medium {
    Bitmap,
    Vector,
}

/// Draws `figure` with `zoom` pixels to a point.
pub fn draw<B: DrawingBackend>(backend: B, figure: &Figure, zoom: f64, medium: Medium) -> io::Result<()> {
    let page = Page { area: backend.into_drawing_area(), zoom, medium };
    drawn(page.area.fill(&WHITE))?;
    page.text(&figure.caption, (page_size(figure).0 / 2.0, 18.0), page.style(TITLE, HPos::Center))?;
    for (panel, frame) in frames(figure) {
        match &panel.content {
            Content::Curves(curves) => page.curves(frame, panel, curves)?,
            Content::Map { up, samples, side, .. } => page.map(frame, panel, up, samples, *side)?,
        }
    }
    drawn(page.area.present())
}

fn rgb([red, green, blue]: [u8; 3]) -> RGBColor {
    RGBColor(red, green, blue)
}

fn drawn<E: std::fmt::Display>(result: Result<(), E>) -> io::Result<()> {
    result.map_err(|error| io::Error::other(error.to_string()))
}

struct Page<B: DrawingBackend> {
    area: DrawingArea<B, Shift>,
    zoom: f64,
    medium: Medium,
}

impl<B: DrawingBackend> Page<B> {
    fn pixel(&self, (x, y): Point) -> (i32, i32) {
        ((x * self.zoom).round() as i32, (y * self.zoom).round() as i32)
    }

    fn style(&self, size: f64, align: HPos) -> TextStyle<'static> {
        (FONT, size * self.zoom * 1.1).into_font().color(&rgb(INK)).pos(Pos::new(align, VPos::Center))
    }

    fn text(&self, text: &str, at: Point, style: TextStyle) -> io::Result<()> {
        let lift = if self.medium == Medium::Bitmap { BITMAP_TEXT_LIFT } else { 0.0 };
        let (right, down) = style.font.get_transform().transform(0, (lift * style.font.get_size()) as i32);
        let (x, y) = self.pixel(at);
        let mut shown: String = text.replace(char::is_control, " ").chars().take(LONGEST_LABEL).collect();
        shown.extend(text.chars().nth(LONGEST_LABEL).map(|_| '…'));
        drawn(self.area.draw_text(&shown, &style, (x + right, y + down)))
    }

    fn line(&self, points: impl IntoIterator<Item = Point>, colour: [u8; 3], width: f64) -> io::Result<()> {
        let mut pixels: Vec<(i32, i32)> = points.into_iter().map(|point| self.pixel(point)).collect();
        pixels.dedup();
        let pen = rgb(colour).stroke_width((width * self.zoom).round() as u32);
        // The rasteriser leaves a hole wherever one thick line overlaps itself.
        let run = if self.medium == Medium::Bitmap { 2 } else { pixels.len().max(2) };
        pixels.windows(run).try_for_each(|run| drawn(self.area.draw(&PathElement::new(run, pen))))
    }

    /// Fills a frame with the colour at each pixel's shares of the way to the right and up.
    fn paint(&self, frame: Frame, colour: impl Fn(f64, f64) -> [u8; 3] + Sync) -> io::Result<()> {
        let (corner, end) = (self.pixel(frame.at(0.0, 1.0)), self.pixel(frame.at(1.0, 0.0)));
        let (width, height) = ((end.0 - corner.0) as u32, (end.1 - corner.1) as u32);
        let share = |index: u32, count: u32| (f64::from(index) + 0.5) / f64::from(count);
        let mut pixels = vec![[0; 3]; (width * height) as usize];
        pixels.par_chunks_mut(width as usize).zip(0..height).for_each(|(row, y)| {
            (0..).zip(row).for_each(|(x, pixel)| *pixel = colour(share(x, width), 1.0 - share(y, height)));
        });
        let element = BitMapElement::with_owned_buffer(corner, (width, height), pixels.into_flattened());
        drawn(self.area.draw::<BitMapElement<_>, _>(&element.expect("the buffer has a colour for each pixel")))
    }

    fn outline(&self, frame: Frame) -> io::Result<()> {
        let corners = [(0.0, 0.0), (1.0, 0.0), (1.0, 1.0), (0.0, 1.0), (0.0, 0.0)];
        self.line(corners.map(|(across, up)| frame.at(across, up)), INK, 1.0)
    }

    fn level_axis(&self, frame: Frame, scale: &Scale, grid: bool) -> io::Result<()> {
        let most = (frame.width / (labels_width(scale) + 22.0)).clamp(2.0, 8.0) as usize;
        for (value, label) in ticks(scale, most) {
            let (x, y) = frame.at(scale.share(value), 0.0);
            if grid {
                self.line([(x, y), (x, frame.top)], GRID, 0.5)?;
            }
            self.line([(x, y), (x, y + TICK)], INK, 1.0)?;
            self.text(&label, (x, y + TICK + 10.0), self.style(TEXT, HPos::Center))?;
        }
        let (x, y) = frame.at(0.5, 0.0);
        self.text(&scale.label, (x, y + 33.0), self.style(TITLE, HPos::Center))
    }

    /// Ticks and a label on the left of a frame, or on its right.
    fn upright_axis(&self, frame: Frame, scale: &Scale, on_right: bool, grid: bool) -> io::Result<()> {
        let (side, outward, align) = if on_right { (1.0, 1.0, HPos::Left) } else { (0.0, -1.0, HPos::Right) };
        for (value, label) in ticks(scale, (frame.height / 30.0).clamp(3.0, 9.0) as usize) {
            let (x, y) = frame.at(side, scale.share(value));
            if grid {
                self.line([(x, y), (x + frame.width, y)], GRID, 0.5)?;
            }
            self.line([(x, y), (x + outward * TICK, y)], INK, 1.0)?;
            self.text(&label, (x + outward * (TICK + 3.0), y), self.style(TEXT, align))?;
        }
        let (x, y) = frame.at(side, 0.5);
        let size = TITLE.min(TEXT * (frame.height + 20.0) / text_width(&scale.label));
        let style = self.style(size, HPos::Center).transform(FontTransform::Rotate270);
        self.text(&scale.label, (x + outward * (labels_width(scale) + 22.0), y), style)
    }

    fn curves(&self, frame: Frame, panel: &Panel, curves: &[Curve]) -> io::Result<()> {
        let values = panel.values.padded(0.05);
        self.level_axis(frame, &panel.across, true)?;
        self.upright_axis(frame, &values, false, true)?;
        for (index, curve) in curves.iter().enumerate() {
            let colour = colour::of_curve(index, curves.len());
            let place = |&(x, y): &Point| frame.at(panel.across.share(x), values.share(y));
            for run in curve.points.split(|point| !(0.0..=1.0).contains(&values.share(point.1))) {
                self.line(simplified(run.iter().map(place).collect()), colour, 1.5)?;
            }
            for point in curve.points.iter().filter(|_| curve.marked) {
                drawn(self.area.draw(&Circle::new(self.pixel(place(point)), 3.0 * self.zoom, rgb(colour).filled())))?;
            }
        }
        let rows = if curves.len() > 1 { curves.len().min(colour::NAMED_CURVES) } else { 0 };
        for row in 0..rows {
            let index = row * (curves.len() - 1) / (rows - 1);
            let (x, y) = (frame.left + frame.width + 10.0, frame.top + 9.0 + 17.0 * row as f64);
            self.line([(x, y), (x + 18.0, y)], colour::of_curve(index, curves.len()), 1.5)?;
            self.text(&curves[index].label, (x + 24.0, y), self.style(TEXT, HPos::Left))?;
        }
        self.outline(frame)
    }

    fn map(&self, frame: Frame, panel: &Panel, up: &Scale, samples: &[f64], side: usize) -> io::Result<()> {
        let (values, diverging) = colour::bar(&panel.values);
        let shades: Vec<[u8; 3]> = (0..1024).map(|i| colour::shade(diverging, f64::from(i) / 1023.0)).collect();
        let colour =
            |share: f64| if share.is_finite() { shades[((share * 1024.0) as usize).min(1023)] } else { MISSING };
        self.paint(frame, |across, up| colour(values.share(bilinear(samples, side, across, up))))?;
        self.level_axis(frame, &panel.across, false)?;
        self.upright_axis(frame, up, false, false)?;
        self.outline(frame)?;
        let bar = Frame { left: frame.left + frame.width + 16.0, width: BAR, ..frame };
        self.paint(bar, |_, up| colour(up))?;
        self.upright_axis(bar, &values, true, false)?;
        self.outline(bar)
    }
}

fn bilinear(samples: &[f64], side: usize, across: f64, up: f64) -> f64 {
    let (x, y) = (across * (side - 1) as f64, up * (side - 1) as f64);
    let (i, j) = (x as usize, y as usize);
    let column =
        |i: usize| samples[i * side + j] + (y - j as f64) * (samples[i * side + j + 1] - samples[i * side + j]);
    column(i) + (x - i as f64) * (column(i + 1) - column(i))
}

/// Drops the points that lie on the line between those that are kept: rounded to pixels, they would jag it.
fn simplified(points: Vec<Point>) -> Vec<Point> {
    let mut kept: Vec<Point> = points.first().copied().into_iter().collect();
    let mut start = 0;
    for end in 2..points.len() {
        let ((x, y), (dx, dy)) = (points[start], (points[end].0 - points[start].0, points[end].1 - points[start].1));
        let strays = |point: &Point| {
            let along = (((point.0 - x) * dx + (point.1 - y) * dy) / (dx * dx + dy * dy)).clamp(0.0, 1.0);
            (point.0 - x - along * dx).hypot(point.1 - y - along * dy) > 0.08
        };
        if points[start + 1..end].iter().any(strays) {
            start = end - 1;
            kept.push(points[start]);
        }
    }
    kept.extend(points.last());
    kept
}
