//! A stream of bytes as lines of text.

use encoding_rs::{Decoder, UTF_8};
use std::io::{self, BufRead};

/// A row of a thousand axes takes a fortieth of this.
const LONGEST_LINE: usize = 1 << 20;

pub struct Lines<'a> {
    bytes: Box<dyn BufRead + 'a>,
    /// `None` once the bytes have ended.
    decoder: Option<Decoder>,
    decoded: String,
    /// How much of `decoded` has been handed out.
    consumed: usize,
    after_return: bool,
    /// Of the last line read, counted from 1.
    pub number: usize,
}

impl<'a> Lines<'a> {
    pub fn new(bytes: Box<dyn BufRead + 'a>) -> Self {
        let decoder = Some(UTF_8.new_decoder());
        Self { bytes, decoder, decoded: String::new(), consumed: 0, after_return: false, number: 0 }
    }

    /// Appends the next line to `line`, without its LF, CRLF or CR. Returns whether there was one.
    pub fn append_to(&mut self, line: &mut String) -> io::Result<bool> {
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
                return Err(io::Error::other(format!("row {} is longer than the limit of 1 MiB", self.number + 1)));
            }
            if let Some(end) = end {
                self.after_return = rest[end..].starts_with('\r');
                self.consumed += end + 1;
            } else if self.refill()? {
                continue;
            } else if line.len() == start {
                return Ok(false);
            }
            self.number += 1;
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
