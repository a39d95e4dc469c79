//! NumPy's `.npy` arrays of real numbers.

use super::unreadable;
use crate::diagnostic::Diagnostic;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};
use std::io::{self, BufRead, Read};

pub const MAGIC: &[u8] = b"\x93NUMPY";

/// An array's values, in row-major order whichever way it was saved.
pub struct Array<'a> {
    pub shape: Vec<usize>,
    pub values: Box<dyn Iterator<Item = Result<f64, Diagnostic>> + 'a>,
}

impl<'a> Array<'a> {
    pub fn open(file: &str, mut bytes: Box<dyn BufRead + 'a>) -> Result<Self, Diagnostic> {
        let header =
            header(&mut bytes).map_err(|cause| Diagnostic::new(format!("{file} is not a valid .npy file: {cause}")))?;
        let unsupported = || {
            let message = format!("{file} holds values of type {}, not plain real numbers", header.dtype().descr());
            Diagnostic::new(message).hint("save it with `astype(float)`")
        };
        let DType::Plain(kind) = header.dtype() else { return Err(unsupported()) };
        let width = kind.size_field() as usize;
        let convert: fn(u64, usize) -> f64 = match (kind.type_char(), width) {
            (TypeChar::Float, 8) => |bits, _| f64::from_bits(bits),
            (TypeChar::Float, 4) => |bits, _| f32::from_bits(bits as u32).into(),
            (TypeChar::Float, 2) => |bits, _| npyz::half::f16::from_bits(bits as u16).into(),
            (TypeChar::Uint | TypeChar::Bool, 1..=8) => |bits, _| bits as f64,
            (TypeChar::Int, 1..=8) => |bits, width| ((bits << (64 - 8 * width)) as i64 >> (64 - 8 * width)) as f64,
            _ => return Err(unsupported()),
        };
        let shape: Vec<usize> = header.shape().iter().map(|&length| length as usize).collect();
        let (file, count) = (file.to_string(), shape.iter().product());
        let stored = (0..count).map(move |place: usize| {
            let mut word = [0; 8];
            bytes.read_exact(&mut word[..width]).map_err(|cause| match cause.kind() {
                io::ErrorKind::UnexpectedEof => {
                    Diagnostic::new(format!("{file} ends after {place} of its {count} values"))
                }
                _ => unreadable(&file, cause),
            })?;
            if kind.endianness() == Endianness::Big {
                word[..width].reverse();
            }
            Ok(convert(u64::from_le_bytes(word), width))
        });
        if header.order() == Order::C {
            return Ok(Self { shape, values: Box::new(stored) });
        }
        let stored = stored.collect::<Result<Vec<f64>, _>>()?;
        let lengths = shape.clone();
        let reordered = move |mut place: usize| {
            let mut stored_place = 0;
            for length in lengths.iter().rev() {
                stored_place = stored_place * length + place % length;
                place /= length;
            }
            Ok(stored[stored_place])
        };
        Ok(Self { shape, values: Box::new((0..count).map(reordered)) })
    }
}

/// npyz trusts a header's length, nesting and sizes, so they are bounded first.
fn header(bytes: &mut dyn Read) -> io::Result<NpyHeader> {
    // NumPy's own reader has the same limit on length.
    const LONGEST: u64 = 10_000;
    const DEEPEST: i32 = 4;
    let mut raw = vec![0; 8];
    bytes.read_exact(&mut raw)?;
    bytes.take(if raw[6] == 1 { 2 } else { 4 }).read_to_end(&mut raw)?;
    let (start, length) = (raw.len(), raw[8..].iter().rev().fold(0, |length, &byte| length << 8 | u64::from(byte)));
    bytes.take(length.min(LONGEST)).read_to_end(&mut raw)?;
    let text = String::from_utf8_lossy(&raw[start..]);
    let mut depths = text.chars().scan(0, |depth, c| {
        *depth = (*depth + i32::from("([{".contains(c)) - i32::from(")]}".contains(c))).max(0);
        Some(*depth)
    });
    let sizes = text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse::<f64>().ok());
    if length > LONGEST
        || depths.any(|depth| depth > DEEPEST)
        || sizes.map(|size| size.max(1.0)).product::<f64>() > 1e18
    {
        return Err(io::Error::other("its header is damaged, or describes records"));
    }
    NpyHeader::from_reader(&raw[..]).map_err(|_| io::Error::other("its header is damaged, or describes objects"))
}
