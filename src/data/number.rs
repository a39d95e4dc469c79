//! A cell as a number, and the decimal mark of a file.

const GAPS: [&str; 9] = ["", "nan", "-nan", "na", "n/a", "#n/a", "<na>", "null", "none"];

pub fn is_gap(cell: &str) -> bool {
    GAPS.iter().any(|gap| cell.eq_ignore_ascii_case(gap))
}

/// With either decimal mark, Unicode's minus or Fortran's exponent.
pub fn parse(cell: &str) -> Option<f64> {
    let respell = |c: char| match c {
        '−' => '-',
        ',' => '.',
        'd' | 'D' => 'e',
        _ => c,
    };
    let respelt = || cell.chars().map(respell).collect::<String>().parse().ok().filter(|_| !cell.ends_with(','));
    cell.parse().ok().or_else(respelt).filter(|value: &f64| !value.is_nan())
}

/// A number's mark, as an index into `['.', ',']`, and whether it could as well group thousands, as in `1.200`.
fn mark_of(number: &str) -> Option<(usize, bool)> {
    let place = number.bytes().position(|byte| byte == b'.' || byte == b',')?;
    let (left, right) = (number[..place].trim_start_matches(['+', '-', '−']), &number[place + 1..]);
    let may_group = right.len() == 3
        && (1..=3).contains(&left.len())
        && !left.starts_with('0')
        && right.bytes().all(|byte| byte.is_ascii_digit());
    Some((usize::from(number.as_bytes()[place] == b','), may_group))
}

/// What a file's numbers have shown of its decimal mark.
pub struct Notation {
    separator: char,
    /// Whether a point, and a comma, has been seen in any column where it cannot group thousands.
    proven: [bool; 2],
    /// Whether each column has had a whole number.
    has_whole: Vec<bool>,
    /// That of the numbers that were read.
    mark: Option<usize>,
}

impl Notation {
    pub fn new(separator: char, columns: usize) -> Self {
        Self { separator, proven: [false; 2], has_whole: vec![false; columns], mark: None }
    }

    /// Takes note of a row ahead of its reading.
    pub fn survey<'a>(&mut self, cells: impl Iterator<Item = &'a str>) {
        for (column, cell) in cells.enumerate().take(self.has_whole.len()).filter(|(_, cell)| parse(cell).is_some()) {
            self.note(column, cell);
        }
    }

    fn note(&mut self, column: usize, number: &str) -> Option<(usize, bool)> {
        let mark = mark_of(number);
        match mark {
            Some((mark, may_group)) => self.proven[mark] |= !may_group,
            None => self.has_whole[column] = true,
        }
        mark
    }

    /// A cell's value, NaN for a gap, or why it has none.
    pub fn read(&mut self, column: usize, cell: &str) -> Result<f64, &'static str> {
        let Some(value) = parse(cell) else {
            return if is_gap(cell) { Ok(f64::NAN) } else { Err("is not a number") };
        };
        if !value.is_finite() {
            return Err("is not a finite number");
        }
        let Some((mark, may_group)) = self.note(column, cell) else { return Ok(value) };
        // Commas between the cells imply decimal points, and semicolons decimal commas.
        let is_usual = match self.separator {
            ',' => mark == 0,
            ';' => mark == 1,
            _ => mark == 0 && !self.has_whole[column],
        };
        let (is_proven, is_contested) = (self.proven[mark], self.proven[1 - mark]);
        let is_decimal = if is_usual { is_proven || !is_contested } else { is_proven && !is_contested };
        if may_group && !is_decimal {
            return Err("is ambiguous: if the mark groups thousands, remove it; if it is decimal, add a 0 at the end");
        }
        if *self.mark.get_or_insert(mark) != mark {
            return Err("has another decimal mark than the numbers before it: use one, and no separator of thousands");
        }
        Ok(value)
    }
}
