//! A stream of bytes as lines of text.

use encoding_rs::{Decoder, UTF_8};
use std::io::{self, BufRead};

/// A row of a thousand axes takes a fortieth of this.
const LONGEST_LINE: usize = 1 << 20;
/// The header must come within this many bytes.
const HEAD_BYTES: usize = 1 << 20;

pub struct Lines<'a> {
    bytes: Box<dyn BufRead + 'a>,
    /// `None` once the bytes have ended.
    decoder: Option<Decoder>,
    decoded: String,
    /// How much of `decoded` has been handed out.
    consumed: usize,
    after_return: bool,
    /// The first lines, if they were read ahead, and the fault that ended them.
    head: Vec<String>,
    fault: Option<io::Error>,
    /// Of the last line read, counted from 1.
    pub number: usize,
}

impl<'a> Lines<'a> {
    pub fn new(bytes: Box<dyn BufRead + 'a>) -> Self {
        let decoder = Some(UTF_8.new_decoder());
        Self {
            bytes,
            decoder,
            decoded: String::new(),
            consumed: 0,
            after_return: false,
            head: Vec::new(),
            fault: None,
            number: 0,
        }
    }

    /// Reads the first lines ahead. They, and then any fault, are still handed out in their turn.
    pub fn head(&mut self) -> io::Result<&[String]> {
        let (mut bytes, mut line) = (0, String::new());
        while bytes < HEAD_BYTES {
            match self.read(&mut line, self.head.len() + 1) {
                Ok(true) => bytes += self.head.push_mut(std::mem::take(&mut line)).len() + 1,
                Ok(false) => break,
                Err(fault) if self.head.is_empty() => return Err(fault),
                Err(fault) => {
                    self.fault = Some(fault);
                    break;
                }
            }
        }
        Ok(&self.head)
    }

    /// Appends the next line to `line`, without its LF, CRLF or CR. Returns whether there was one.
    pub fn append_to(&mut self, line: &mut String) -> io::Result<bool> {
        if let Some(ahead) = self.head.get(self.number) {
            line.push_str(ahead);
        } else if let Some(fault) = self.fault.take() {
            return Err(fault);
        } else if !self.read(line, self.number + 1)? {
            return Ok(false);
        }
        self.number += 1;
        Ok(true)
    }

    fn read(&mut self, line: &mut String, number: usize) -> io::Result<bool> {
        let start = line.len();
        loop {
            let mut rest = &self.decoded[self.consumed..];
            if !rest.is_empty() && std::mem::take(&mut self.after_return) && rest.starts_with('\n') {
                self.consumed += 1;
                rest = &rest[1..];
            }
            let end = rest.bytes().position(|byte| byte == b'\n' || byte == b'\r');
            line.push_str(&rest[..end.unwrap_or(rest.len())]);
            if line.len() > LONGEST_LINE {
                return Err(io::Error::other(format!("row {number} is longer than the limit of 1 MiB")));
            }
            if let Some(end) = end {
                self.after_return = rest[end..].starts_with('\r');
                self.consumed += end + 1;
            } else if self.refill()? {
                continue;
            } else if line.len() == start {
                return Ok(false);
            }
            return Ok(true);
        }
    }

    fn refill(&mut self) -> io::Result<bool> {
        self.decoded.clear();
        self.consumed = 0;
        let Some(decoder) = &mut self.decoder else { return Ok(false) };
        let bytes = self.bytes.fill_buf()?;
        let ended = bytes.is_empty();
        self.decoded.reserve(1 << 15);
        let (_, read, _) = decoder.decode_to_string(bytes, &mut self.decoded, ended);
        self.bytes.consume(read);
        if ended {
            self.decoder = None;
        }
        Ok(true)
    }
}
