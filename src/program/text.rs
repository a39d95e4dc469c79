//! The stable text form of kernels and routines.

use super::{Buffer, Kernel, Mode, Op, Operand, Routine, Shaped, Step, Value};
use crate::expr::Real;
use std::fmt::{Display, Formatter, Result};

fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

impl Display for Kernel {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let name = |value: &Value| match self.ops[value.index()] {
            Op::Input(index) => format!("x{index}"),
            Op::Constant(Real(number)) => format!("{number:?}"),
            _ => format!("v{}", value.index()),
        };
        for (index, op) in self.ops.iter().enumerate() {
            let operands: Vec<String> = op.operands().iter().map(name).collect();
            let text = match op {
                Op::Input(_) | Op::Constant(_) => continue,
                Op::Add(_) => operands.join(" + "),
                Op::Subtract(_) => operands.join(" - "),
                Op::Multiply(_) => operands.join(" * "),
                Op::Divide(_) => operands.join(" / "),
                Op::Power(_) => operands.join(" ^ "),
                Op::Negate(_) => format!("-{}", operands[0]),
                Op::Root(_) => format!("sqrt({})", operands[0]),
                Op::Call(function, _) => format!("{}({})", function.name(), operands[0]),
                Op::Select(_) => format!("select({})", list(operands)),
                Op::Lookup { table, orders, .. } => {
                    format!("{}{orders:?}({})", self.tables[*table].name, list(operands))
                }
            };
            writeln!(f, "    v{index} = {text}")?;
        }
        writeln!(f, "    return {}", list(self.outputs.iter().map(name)))
    }
}

impl Display for Buffer {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let ((first, last), range) = (self.whole, self.range());
        write!(f, "b{}", self.id)?;
        if range == (first..last) { Ok(()) } else { write!(f, "[{}..{}]", range.start - first, range.end - first) }
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let extent = match (self.down, self.across) {
            (true, true) => "",
            (true, false) => ":row",
            (false, true) => ":column",
            (false, false) => ":one",
        };
        write!(f, "{}{extent}", self.buffer)
    }
}

impl Display for Shaped {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "{}{}({}x{})", self.buffer, if self.transposed { "'" } else { "" }, self.rows, self.columns)
    }
}

impl Display for Mode {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        f.write_str(if *self == Mode::Write { "=" } else { "+=" })
    }
}

/// The steps, one to a line, and then each distinct kernel.
impl Display for Routine {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let mut kernels: Vec<String> = Vec::new();
        for step in self.steps() {
            match step {
                Step::Map(map) => {
                    let text = map.kernel.to_string();
                    let index = kernels.iter().position(|other| *other == text).unwrap_or_else(|| {
                        kernels.push(text);
                        kernels.len() - 1
                    });
                    let outputs = list(map.outputs.iter().map(|(output, mode)| format!("{output} {mode}")));
                    writeln!(f, "{outputs} map {}x{} k{index}({})", map.rows, map.columns, list(&map.inputs))?;
                }
                Step::Product(it) => writeln!(f, "{} {} {} * {}", it.target.buffer, it.mode, it.left, it.right)?,
                Step::Apply(it) => {
                    let verb = if it.transposed { "transpose" } else { "apply" };
                    writeln!(f, "{} {} {verb} {}({})", it.target, it.mode, it.operator.name(), it.source)?;
                }
            }
        }
        kernels.iter().enumerate().try_for_each(|(index, text)| write!(f, "\nk{index}:\n{text}"))
    }
}
