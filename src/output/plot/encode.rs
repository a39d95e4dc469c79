//! A drawn figure as PNG, SVG or GIF.

use super::colour;
use super::draw::{self, FONT, Medium};
use super::figure::Figure;
use crate::model::replace_file;
use crate::output::{OutputError, Result, format_of};
use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{ColorType, ImageEncoder, Rgb, RgbImage};
use plotters::prelude::{BitMapBackend, FontStyle, SVGBackend};
use std::collections::HashMap;
use std::io::{self, Write};
use std::path::Path;

/// Pixels to a point. A PNG of one panel then has 300 to the inch across a journal's column.
const PNG_ZOOM: f64 = 2.0;
const GIF_ZOOM: f64 = 1.0;
/// plotters rounds to whole units, so an SVG is drawn in units finer than a point.
const SVG_ZOOM: f64 = 3.0;
/// plotters does not smooth a thick line, so a bitmap is drawn this many times larger and then averaged.
const OVERSAMPLING: u32 = 2;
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
    let mut known = HashMap::new();
    let mut nearest = |pixel: &Rgb<u8>| {
        let distance =
            |&index: &usize| -> u32 { (0..3).map(|i| u32::from(palette[index][i].abs_diff(pixel[i])).pow(2)).sum() };
        *known.entry(pixel.0).or_insert_with(|| (0..palette.len()).min_by_key(distance).unwrap_or(0) as u8)
    };
    replace_file(path, |file| {
        let mut encoder = gif::Encoder::new(file, width, height, palette.as_flattened()).map_err(io::Error::other)?;
        encoder.set_repeat(gif::Repeat::Infinite).map_err(io::Error::other)?;
        for figure in frames {
            let buffer = bitmap(figure, page, GIF_ZOOM)?.pixels().map(&mut nearest).collect();
            let frame = gif::Frame { width, height, buffer, delay: FRAME_DELAY, ..gif::Frame::default() };
            encoder.write_frame(&frame).map_err(io::Error::other)?;
        }
        encoder.into_inner()?;
        Ok(())
    })
}

fn size(figure: &Figure, zoom: f64) -> (u32, u32) {
    let (width, height) = draw::page_size(figure);
    ((width * zoom).ceil() as u32, (height * zoom).ceil() as u32)
}

fn bitmap(figure: &Figure, (width, height): (u32, u32), zoom: f64) -> io::Result<RgbImage> {
    plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular())
        .map_err(|_| io::Error::other("the embedded font is invalid"))?;
    let mut large = RgbImage::new(OVERSAMPLING * width, OVERSAMPLING * height);
    let dimensions = large.dimensions();
    draw::draw(
        BitMapBackend::with_buffer(&mut large, dimensions),
        figure,
        zoom * f64::from(OVERSAMPLING),
        Medium::Bitmap,
    )?;
    Ok(image::imageops::thumbnail(&large, width, height))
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
