//! The intermediate representation: scalar kernels, routines of steps over buffers, and their derivatives.
//!
//! A [`Kernel`] says what happens at one point. A [`Routine`] strings kernels, matrix products and linear
//! operators together over the buffers of one [`Layout`]. Both print in a stable text form, and both have an
//! interpreter, which is the oracle in the tests of `jit`.

mod builder;
mod derive;
mod interpret;
mod kernel;
mod lower;
mod memory;
mod ranges;
mod reverse;
mod routine;
mod stages;
mod text;

pub use builder::Builder;
pub use kernel::{Kernel, Op, Value};
pub use memory::{Buffer, Layout, Memory};
pub use routine::{Apply, Map, Mode, Operand, Operator, Product, Routine, Shaped, Step};
pub use stages::Stage;
