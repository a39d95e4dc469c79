//! Solves the heat equation, saves the model, loads it again and evaluates it.

use lorfsc::{Options, Sites, Solved};

const SPEC: &str = "
axis x in [0, pi]
time t in [0, 1]
field u
u_t = u_xx
u = 0 on boundary
u = sin(x) at t = 0
report heat = integral(u(t = 1))
";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let options = Options { tolerance: Some(1e-10), ..Options::default() };
    let solved = lorfsc::solve(lorfsc::parse(SPEC)?, &options)?;
    println!("converged: {}, error estimate {:.1e}", solved.converged(), solved.model.summary.estimate);
    println!("{:?}", solved.values());

    let file = tempfile::NamedTempFile::new()?;
    solved.save(file.path())?;
    let loaded = Solved::load(file.path())?;

    let times = vec![0.0, 0.5, 1.0];
    let slopes = loaded.evaluate("u_x", &Sites::grid(vec![vec![0.0], times.clone()]))?;
    for (t, slope) in times.iter().zip(slopes) {
        println!("u_x(0, {t}) = {slope:.10}, and exp(-t) = {:.10}", (-t).exp());
    }
    Ok(())
}
