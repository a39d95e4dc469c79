//! The model file's envelope: magic, version, length and checksum around a postcard body.

use super::{Model, migration, replace_file, version1, version2};
use std::io::{self, Read, Write};
use std::path::Path;

const MAGIC: &[u8; 8] = b"\x89LORFS\r\n";
const VERSION: u32 = 2;
const HEADER_SIZE: usize = 24;

/// Why a model could not be read.
#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is not a model file; `lorfsc solve` makes one from a spec")]
    NotAModel,
    #[error("it has format version {0}, but this lorfsc reads up to version {VERSION}; use a newer lorfsc")]
    Newer(u32),
    #[error("the model is truncated")]
    Truncated,
    #[error("the model is damaged: {0}")]
    Damaged(&'static str),
}

impl Model {
    pub fn to_bytes(&self) -> Vec<u8> {
        let parts = (version1::Model::from(self), version2::Appendix::of(self));
        let mut bytes = postcard::to_extend(&parts, vec![0; HEADER_SIZE]).expect("a vector takes any length");
        let (header, body) = bytes.split_at_mut(HEADER_SIZE);
        let (length, checksum) = (body.len() as u64, crc32fast::hash(body));
        header.copy_from_slice(
            &[&MAGIC[..], &VERSION.to_le_bytes(), &checksum.to_le_bytes(), &length.to_le_bytes()].concat(),
        );
        bytes
    }

    /// Reads a model and checks all of its shapes. Memory grows with the bytes read, whatever they claim.
    pub fn read(mut reader: impl Read) -> Result<Self, ModelError> {
        let mut header = Vec::new();
        reader.by_ref().take(HEADER_SIZE as u64).read_to_end(&mut header)?;
        if !header.starts_with(MAGIC) {
            return Err(if MAGIC.starts_with(&header) { ModelError::Truncated } else { ModelError::NotAModel });
        }
        if header.len() < HEADER_SIZE {
            return Err(ModelError::Truncated);
        }
        let number = |bytes: &[u8]| bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte));
        let (version, checksum, length) = (number(&header[8..12]), number(&header[12..16]), number(&header[16..]));
        if version > VERSION.into() {
            return Err(ModelError::Newer(version as u32));
        }
        let mut body = Vec::new();
        reader.take(length.saturating_add(1)).read_to_end(&mut body)?;
        if (body.len() as u64) < length {
            return Err(ModelError::Truncated);
        }
        if version == 0 || body.len() as u64 != length || u64::from(crc32fast::hash(&body)) != checksum {
            return Err(ModelError::Damaged("its checksum does not match"));
        }
        decode(version, &body).map_err(ModelError::Damaged)
    }

    pub fn load(path: &Path) -> Result<Self, ModelError> {
        Self::read(std::fs::File::open(path)?)
    }

    pub fn save(&self, path: &Path) -> io::Result<()> {
        replace_file(path, |file| file.write_all(&self.to_bytes()))
    }
}

/// Each version's body is that of the version before, and then an appendix.
fn decode(version: u64, body: &[u8]) -> Result<Model, &'static str> {
    const UNREADABLE: &str = "its contents cannot be decoded";
    let (first, mut rest) = postcard::take_from_bytes::<version1::Model>(body).map_err(|_| UNREADABLE)?;
    let mut model = Model::try_from(first)?;
    if version == 1 {
        model.source = migration::migrate(model.source).ok_or("its spec or its data files cannot be read")?;
    } else {
        let appendix: version2::Appendix;
        (appendix, rest) = postcard::take_from_bytes(rest).map_err(|_| UNREADABLE)?;
        appendix.add_to(&mut model)?;
    }
    if rest.is_empty() { Ok(model) } else { Err(UNREADABLE) }
}
