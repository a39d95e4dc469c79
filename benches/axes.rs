//! Poisson's equation in 10 to 200 axes, in boxes whose volume is far outside the range of `f64`.
//!
//! Run it with `cargo bench --bench axes`.

mod support;

use lorfsc::{Error, Options};
use support::{duration, header, timed};

fn main() -> Result<(), Error> {
    header(&["Axes", "Side", "Error", "Estimate", "Evaluations", "Time"]);
    for (axes, side) in [(10, 1.0), (20, 1.0), (50, 1.0), (100, 1.0), (200, 1.0), (200, 1e-3), (200, 1e3)] {
        let spec = lorfsc::parse(&format!(
            "const d = {axes}, L = {side}
            axis x[1..d] in [0, L]
            field u
            let g = prod(sin(pi*x[j]/L) for j in 1..d)*sum(cos(pi*x[j]/L) for j in 1..d)
            -lap(u) = (d + 3)*(pi/L)^2*g
            u = 0  on boundary
            exact u = g"
        ))?;
        let (solved, seconds) =
            timed(|| lorfsc::solve(spec, &Options { tolerance: Some(1e-10), ..Options::default() }));
        let (solved, time) = (solved?, duration(seconds));
        let (error, summary) = (solved.true_errors()?[0].rrmse, &solved.model.summary);
        println!("| {axes} | {side} | {error:.1e} | {:.1e} | {} | {time} |", summary.estimate, summary.evaluations);
    }
    Ok(())
}
