//! Poisson's equation in 10 to 200 axes, in boxes whose volume is far outside the range of `f64`.
//!
//! Run it with `cargo bench --bench axes`.

use lorfsc::{Error, Options};
use std::time::Instant;

fn main() -> Result<(), Error> {
    println!("| Axes | Side | Error | Estimate | Evaluations | Seconds | Microseconds an evaluation |");
    println!("| --- | --- | --- | --- | --- | --- | --- |");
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
        let start = Instant::now();
        let solved = lorfsc::solve(spec, &Options { tolerance: Some(1e-10), ..Options::default() })?;
        let (seconds, summary) = (start.elapsed().as_secs_f64(), &solved.model.summary);
        let (error, each) = (solved.true_errors()?[0].rrmse, 1e6 * seconds / summary.evaluations as f64);
        println!(
            "| {axes} | {side} | {error:.1e} | {:.1e} | {} | {seconds:.3} | {each:.0} |",
            summary.estimate, summary.evaluations
        );
    }
    Ok(())
}
