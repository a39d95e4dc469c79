//! A loss's routine while it is being put together.

use super::Line;
use crate::expr::FieldId;
use crate::linalg::View;
use crate::program::{Buffer, Kernel, Layout, Map, Mode, Operand, Routine, Shaped, Step};

pub struct Emitter<'a> {
    pub lines: &'a [Line],
    pub ranks: &'a [usize],
    pub layout: Layout,
    pub parameters: Buffer,
    /// Buffers that are filled once.
    pub constants: Vec<(Buffer, Vec<f64>)>,
    /// The steps that are differentiated.
    pub forward: Routine,
    /// Steps before those, which are not. They make the second argument of a symmetric bilinear form, whose
    /// gradient is twice that by its first argument.
    pub mirrored: Routine,
    /// The forward steps add each part of the loss to `symmetric` if it is such a form, or else to `general`.
    pub symmetric: Buffer,
    pub general: Buffer,
    /// The part of the loss that depends on no parameter.
    pub offset: f64,
}

impl<'a> Emitter<'a> {
    pub fn new(lines: &'a [Line], ranks: &'a [usize]) -> Self {
        let mut layout = Layout::default();
        let size =
            ranks.iter().enumerate().flat_map(|(field, rank)| lines.iter().map(move |line| rank * line.size(field)));
        let parameters = layout.buffer(size.sum());
        let parts = layout.buffer(2);
        let mut mirrored = Routine::default();
        mirrored.fill(parts, 0.0);
        let (symmetric, general) = (parts.part(0..1), parts.part(1..2));
        let (constants, forward) = (Vec::new(), Routine::default());
        Emitter { lines, ranks, layout, parameters, constants, forward, mirrored, symmetric, general, offset: 0.0 }
    }

    /// One field's coefficients on one axis: a column for each term.
    pub fn factor(&self, field: FieldId, axis: usize) -> Shaped {
        let size = |field: FieldId, lines: &[Line]| {
            self.ranks[field] * lines.iter().map(|line| line.size(field)).sum::<usize>()
        };
        let start =
            (0..field).map(|earlier| size(earlier, self.lines)).sum::<usize>() + size(field, &self.lines[..axis]);
        let (rows, columns) = (self.lines[axis].size(field), self.ranks[field]);
        self.parameters.part(start..start + rows * columns).matrix(rows, columns)
    }

    pub fn constant(&mut self, values: Vec<f64>) -> Buffer {
        let buffer = self.layout.buffer(values.len());
        self.constants.push((buffer, values));
        buffer
    }

    pub fn constant_matrix(&mut self, matrix: View) -> Shaped {
        let values = matrix.col_iter().flat_map(|column| column.iter().copied()).collect();
        self.constant(values).matrix(matrix.nrows(), matrix.ncols())
    }

    /// A new buffer that holds `left * right`.
    pub fn product(&mut self, left: Shaped, right: Shaped) -> Shaped {
        let target = self.layout.buffer(left.rows * right.columns);
        self.forward.product(target, Mode::Write, left, right);
        target.matrix(left.rows, right.columns)
    }
}

/// Some columns of a matrix that is not transposed.
pub fn columns(matrix: Shaped, range: std::ops::Range<usize>) -> Shaped {
    matrix.buffer.part(matrix.rows * range.start..matrix.rows * range.end).matrix(matrix.rows, range.len())
}

/// The step that writes the product of two operands, entry by entry.
pub fn entrywise(target: Shaped, inputs: [Operand; 2]) -> Step {
    let kernel = Kernel::build(2, |builder, x| vec![builder.multiply(x[0], x[1])]);
    let outputs = vec![(target.buffer.each(), Mode::Write)];
    Step::Map(Map { kernel, rows: target.rows, columns: target.columns, inputs: inputs.to_vec(), outputs })
}
