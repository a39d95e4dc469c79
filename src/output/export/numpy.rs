//! NumPy's `.npy` and `.npz`.

use crate::output::{Grid, OutputError, PART, Result};
use crate::query::Quantity;
use npyz::{AutoSerialize, NpyWriter, WriteOptions, WriterBuilder};
use num_complex::Complex64;
use std::io::{self, Seek, Write};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

/// An `.npz` that is being written.
pub struct Archive<W: Write + Seek>(ZipWriter<W>);

impl<W: Write + Seek> Archive<W> {
    pub fn new(out: W) -> Self {
        Self(ZipWriter::new(out))
    }

    /// The last index runs fastest through `values`.
    pub fn add<T: AutoSerialize>(&mut self, name: &str, shape: &[usize], values: Vec<T>) -> Result<()> {
        let mut array = begin(self.entry(name)?, shape)?;
        array.extend(values)?;
        Ok(array.finish()?)
    }

    pub fn finish(self) -> Result<()> {
        self.0.finish().map_err(io::Error::from)?;
        Ok(())
    }

    fn entry(&mut self, name: &str) -> io::Result<&mut impl Write> {
        self.0.start_file(format!("{name}.npy"), SimpleFileOptions::default().large_file(true))?;
        Ok(&mut self.0)
    }
}

fn begin<T: AutoSerialize, W: Write>(out: W, shape: &[usize]) -> io::Result<NpyWriter<T, io::BufWriter<W>>> {
    let shape: Vec<u64> = shape.iter().map(|&size| size as u64).collect();
    WriteOptions::new().default_dtype().shape(&shape).writer(io::BufWriter::new(out)).begin_nd()
}

/// One array with an index for each free axis. With several quantities, one more index in front runs over them.
pub fn write_npy(out: impl Write, grid: &Grid, quantities: &[Quantity]) -> Result<()> {
    let leading = Some(quantities.len()).filter(|&count| count > 1);
    let shape: Vec<usize> = leading.into_iter().chain(grid.shape()).collect();
    let parts = || quantities.iter().flat_map(|quantity| grid.sites.parts(PART).map(move |part| (quantity, part)));
    if quantities.iter().any(|quantity| quantity.imaginary.is_some()) {
        let mut array = begin::<Complex64, _>(out, &shape)?;
        for (quantity, part) in parts() {
            array.extend(quantity.at(&part)?)?;
        }
        Ok(array.finish()?)
    } else {
        let mut array = begin::<f64, _>(out, &shape)?;
        for (quantity, part) in parts() {
            array.extend(quantity.real.at(&part)?)?;
        }
        Ok(array.finish()?)
    }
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
