//! NumPy's `.npz`: arrays by name.

use super::npy::Array;
use super::{MOST_BYTES, listed, too_large, unreadable};
use crate::diagnostic::Diagnostic;
use std::io::{BufReader, Cursor};
use zip::ZipArchive;

pub struct Arrays {
    file: String,
    archive: ZipArchive<Cursor<Vec<u8>>>,
    pub names: Vec<String>,
}

impl Arrays {
    /// `names` is empty if the archive is of another kind.
    pub fn open(file: &str, bytes: Vec<u8>) -> Result<Self, Diagnostic> {
        let archive = ZipArchive::new(Cursor::new(bytes)).map_err(|cause| unreadable(file, cause))?;
        let names = archive.file_names().filter_map(|entry| entry.strip_suffix(".npy")).map(String::from).collect();
        Ok(Self { file: file.into(), archive, names })
    }

    pub fn is_workbook(&self) -> bool {
        self.archive.file_names().any(|entry| entry.ends_with("workbook.xml"))
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.archive.into_inner().into_inner()
    }

    /// An array's shape and values.
    pub fn get(&mut self, name: &str) -> Result<(Vec<usize>, Vec<f64>), Diagnostic> {
        if !self.names.iter().any(|own| own == name) {
            let message = format!("{} has no array `{name}`; it has {}", self.file, listed(&self.names));
            return Err(Diagnostic::new(message).hint(format!("save it with `np.savez(file, {name}=...)`")));
        }
        let place = format!("{}, array `{name}`", self.file);
        let entry = self.archive.by_name(&format!("{name}.npy")).map_err(|cause| unreadable(&place, cause))?;
        let array = Array::open(&place, Box::new(BufReader::new(entry)))?;
        if array.shape.iter().product::<usize>() > MOST_BYTES / size_of::<f64>() {
            return Err(too_large(&place));
        }
        Ok((array.shape, array.values.collect::<Result<_, _>>()?))
    }

    /// An array with one index.
    pub fn list(&mut self, name: &str) -> Result<Vec<f64>, Diagnostic> {
        match self.get(name)? {
            (shape, values) if shape.len() == 1 => Ok(values),
            (shape, _) => {
                Err(Diagnostic::new(format!("{}: `{name}` has the shape {shape:?}, not one index", self.file)))
            }
        }
    }

    /// Lists of one length, as the columns of one array.
    pub fn columns(&mut self, names: &[String]) -> Result<Array<'static>, Diagnostic> {
        let lists = names.iter().map(|name| self.list(name)).collect::<Result<Vec<_>, _>>()?;
        let (rows, width) = (lists.first().map_or(0, Vec::len), lists.len());
        if let Some(odd) = lists.iter().position(|list| list.len() != rows) {
            return Err(Diagnostic::new(format!(
                "{}: `{}` and `{}` differ in length",
                self.file, names[0], names[odd]
            )));
        }
        let values = (0..rows * width).map(move |place| Ok(lists[place % width][place / width]));
        Ok(Array { shape: vec![rows, width], values: Box::new(values) })
    }
}
