//! A drawn figure as PNG, SVG or GIF.

use super::draw::{self, FONT, Medium};
use super::figure::Figure;
use super::{colour, layout};
use crate::model::replace_file;
use crate::output::stream::in_order;
use crate::output::{OutputError, Result, format_of};
use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{ColorType, ImageEncoder, RgbImage};
use plotters::prelude::{BitMapBackend, FontStyle, SVGBackend};
use rayon::prelude::*;
use std::collections::HashMap;
use std::io::{self, Write};
use std::path::Path;

/// Pixels to a point. A PNG of one panel then has 300 to the inch across a journal's column.
const PNG_ZOOM: f64 = 2.0;
const GIF_ZOOM: f64 = 1.0;
/// plotters rounds to whole units, so an SVG is drawn in units finer than a point.
const SVG_ZOOM: f64 = 3.0;
/// In hundredths of a second.
const FRAME_DELAY: u16 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Png,
    Svg,
    Gif,
}

pub fn check_format(path: &Path) -> Result<Format> {
    format_of(path, &[("png", Format::Png), ("svg", Format::Svg), ("gif", Format::Gif)])
}

pub fn still(path: &Path, format: Format, figure: &Figure) -> Result<()> {
    replace_file(path, |file| match format {
        Format::Png => {
            let encoder = PngEncoder::new_with_quality(file, CompressionType::Default, FilterType::Adaptive);
            let picture = bitmap(figure, size(figure, PNG_ZOOM), PNG_ZOOM)?;
            Ok(encoder
                .write_image(&picture, picture.width(), picture.height(), ColorType::Rgb8)
                .map_err(io::Error::other)?)
        }
        Format::Svg => Ok(file.write_all(svg(figure)?.as_bytes())?),
        Format::Gif => Err(OutputError::Request("this picture does not move; write a .png or an .svg".into())),
    })
}

pub fn film(path: &Path, frames: &[Figure]) -> Result<()> {
    let sizes = frames.iter().map(|frame| size(frame, GIF_ZOOM));
    let page = sizes.fold((0, 0), |page, size| (size.0.max(page.0), size.1.max(page.1)));
    let (width, height) = (page.0 as u16, page.1 as u16);
    let palette = colour::palette(frames);
    let encoded = |figure: &Figure| {
        let buffer = indexed(&bitmap(figure, page, GIF_ZOOM)?, &palette).into();
        let mut frame = gif::Frame { width, height, buffer, delay: FRAME_DELAY, ..gif::Frame::default() };
        frame.make_lzw_pre_encoded();
        Ok(frame)
    };
    replace_file(path, |file| {
        let mut encoder = gif::Encoder::new(file, width, height, palette.as_flattened()).map_err(io::Error::other)?;
        encoder.set_repeat(gif::Repeat::Infinite).map_err(io::Error::other)?;
        in_order(frames, encoded, |frame| {
            Ok(encoder.write_lzw_pre_encoded_frame(&frame).map_err(io::Error::other)?)
        })?;
        encoder.into_inner()?;
        Ok(())
    })
}

/// The nearest colour of the palette to each pixel.
fn indexed(picture: &RgbImage, palette: &[[u8; 3]]) -> Vec<u8> {
    let (mut known, mut indices) = (HashMap::new(), Vec::new());
    for run in picture.as_chunks::<3>().0.chunk_by(|a, b| a == b) {
        let distance =
            |&index: &usize| -> u32 { (0..3).map(|i| u32::from(palette[index][i].abs_diff(run[0][i])).pow(2)).sum() };
        let nearest = known.entry(run[0]).or_insert_with(|| (0..palette.len()).min_by_key(distance).unwrap_or(0) as u8);
        indices.resize(indices.len() + run.len(), *nearest);
    }
    indices
}

fn size(figure: &Figure, zoom: f64) -> (u32, u32) {
    let (width, height) = layout::page_size(figure);
    ((width * zoom).ceil() as u32, (height * zoom).ceil() as u32)
}

/// plotters does not smooth a thick line, so the figure is drawn twice as large and then averaged.
fn bitmap(figure: &Figure, (width, height): (u32, u32), zoom: f64) -> io::Result<RgbImage> {
    plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular())
        .map_err(|_| io::Error::other("the embedded font is invalid"))?;
    let mut large = RgbImage::new(2 * width, 2 * height);
    draw::draw(BitMapBackend::with_buffer(&mut large, (2 * width, 2 * height)), figure, 2.0 * zoom, Medium::Bitmap)?;
    let (mut small, row) = (RgbImage::new(width, height), 3 * width as usize);
    small.par_chunks_mut(row).zip(large.par_chunks(4 * row)).for_each(|(small, large)| {
        let [upper, lower] = [&large[..2 * row], &large[2 * row..]].map(|row| row.as_chunks::<6>().0);
        for ((pixel, upper), lower) in small.as_chunks_mut::<3>().0.iter_mut().zip(upper).zip(lower) {
            for i in 0..3 {
                let sum = u16::from(upper[i]) + u16::from(upper[i + 3]) + u16::from(lower[i]) + u16::from(lower[i + 3]);
                pixel[i] = ((sum + 2) / 4) as u8;
            }
        }
    });
    Ok(small)
}

fn svg(figure: &Figure) -> io::Result<String> {
    let mut text = String::new();
    let ((width, height), (shown_width, shown_height)) = (size(figure, SVG_ZOOM), size(figure, 1.0));
    draw::draw(SVGBackend::with_string(&mut text, (width, height)), figure, SVG_ZOOM, Medium::Vector)?;
    let shown = format!("width=\"{shown_width}\" height=\"{shown_height}\" stroke-linejoin=\"round\"");
    let text = text.replacen(&format!("width=\"{width}\" height=\"{height}\""), &shown, 1);
    // plotters names a media type that only browsers forgive.
    Ok(text.replace("href=\"data:png;", "href=\"data:image/png;"))
}
