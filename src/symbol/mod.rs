//! What a problem does to a short wave: its coefficients are frozen at a point, and each derivative becomes a factor
//! of the wave vector. That gives the *symbol*, a matrix of polynomials. It knows no form and no mesh.
//!
//! | Module | Job |
//! | --- | --- |
//! | `posed`, `cause` | Whether every wave that grows without bound meets a condition, and the message if not |
//! | `mean` | Whether a constraint's mean along periodic axes can vanish |
//! | `hessian`, `growth`, `unstable` | The waves along which an energy may fall or an evolution grow, and the bases that hold them |
//! | `system`, `conditions` | The linearised equations as blocks, and where each block's conditions sit |
//! | `frozen`, `state` | Bounds on the coefficients and the fields at a point |
//! | `waves` | The wave vectors worth trying |
//! | `polynomial`, `ball` | The symbol's determinant and its roots for short waves, with error bounds |

mod ball;
mod cause;
mod conditions;
mod frozen;
mod growth;
mod hessian;
mod mean;
mod polynomial;
mod posed;
mod state;
mod system;
mod unstable;
mod waves;

pub use growth::{banded_waves, growing_waves};
pub use hessian::unstable_waves;
pub use posed::check;
pub use unstable::Unstable;
