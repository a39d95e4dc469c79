//! NumPy's `.npy` and `.npz`.

use super::little_endian;
use crate::output::stream::in_order;
use crate::output::{Grid, OutputError, Result};
use crate::query::Quantity;
use num_complex::Complex64;
use std::io::{self, Seek, Write};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

/// An `.npz` that is being written.
pub struct Archive<W: Write + Seek>(ZipWriter<W>);

impl<W: Write + Seek> Archive<W> {
    pub fn new(out: W) -> Self {
        Self(ZipWriter::new(out))
    }

    /// The last index runs fastest through `values`.
    pub fn add<T: Number>(&mut self, name: &str, shape: &[usize], values: Vec<T>) -> Result<()> {
        Ok(self.entry(name)?.write_all(&[header::<T>(shape), T::encoded(values)].concat())?)
    }

    pub fn finish(self) -> Result<()> {
        self.0.finish().map_err(io::Error::from)?;
        Ok(())
    }

    fn entry(&mut self, name: &str) -> io::Result<&mut impl Write> {
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
        self.0.start_file(format!("{name}.npy"), options)?;
        Ok(&mut self.0)
    }
}

/// An entry of an array. npyz, which reads arrays, would write these one at a time and so take most of an export's time.
pub trait Number: Sized {
    const TYPE: &str;

    fn encoded(values: Vec<Self>) -> Vec<u8>;
}

impl Number for f64 {
    const TYPE: &str = "<f8";

    fn encoded(values: Vec<Self>) -> Vec<u8> {
        little_endian(values)
    }
}

impl Number for Complex64 {
    const TYPE: &str = "<c16";

    fn encoded(values: Vec<Self>) -> Vec<u8> {
        little_endian(values.into_iter().flat_map(|value| [value.re, value.im]))
    }
}

/// Of version 1.0, padded so that the entries start at a multiple of 64 bytes.
fn header<T: Number>(shape: &[usize]) -> Vec<u8> {
    const MAGIC: &[u8] = b"\x93NUMPY\x01\x00";
    let shape: String = shape.iter().map(|size| format!("{size}, ")).collect();
    let text = format!("{{'descr': '{}', 'fortran_order': False, 'shape': ({shape}), }}", T::TYPE);
    let width = (MAGIC.len() + 2 + text.len() + 1).next_multiple_of(64) - MAGIC.len() - 3;
    [MAGIC, &(width as u16 + 1).to_le_bytes(), format!("{text:width$}\n").as_bytes()].concat()
}

/// One array with an index for each free axis. With several quantities, one more index in front runs over them.
pub fn write_npy(mut out: impl Write, grid: &Grid, quantities: &[Quantity]) -> Result<()> {
    let leading = Some(quantities.len()).filter(|&count| count > 1);
    let shape: Vec<usize> = leading.into_iter().chain(grid.shape()).collect();
    let is_complex = quantities.iter().any(|quantity| quantity.imaginary.is_some());
    out.write_all(&if is_complex { header::<Complex64>(&shape) } else { header::<f64>(&shape) })?;
    let parts = quantities
        .iter()
        .flat_map(|quantity| grid.sites.parts(grid.sites.part_size()).map(move |part| (quantity, part)));
    let encoded = |(quantity, part): (&Quantity, _)| match is_complex {
        true => Ok(Number::encoded(quantity.at(&part)?)),
        false => Ok(Number::encoded(quantity.real.at(&part)?)),
    };
    in_order(parts, encoded, |bytes| Ok(out.write_all(&bytes)?))
}

/// An array for each axis and each quantity. A held axis is a single number.
pub fn write_npz(out: impl Write + Seek, grid: &Grid, quantities: &[Quantity]) -> Result<()> {
    let mut archive = Archive::new(out);
    let mut names = Vec::new();
    for axis in grid.region.with_held(&grid.free) {
        let coordinates = grid.sites.coordinates[axis].clone();
        let shape = if grid.free.contains(&axis) { vec![coordinates.len()] } else { Vec::new() };
        archive.add(grid.region.name(axis), &shape, coordinates)?;
        names.push(grid.region.name(axis));
    }
    for quantity in quantities {
        if names.contains(&&*quantity.name) {
            return Err(OutputError::Request(format!("two arrays would be named `{}`", quantity.name)));
        }
        names.push(&quantity.name);
        write_npy(archive.entry(&quantity.name)?, grid, std::slice::from_ref(quantity))?;
    }
    archive.finish()
}
