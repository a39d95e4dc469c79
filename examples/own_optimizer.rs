//! Minimises the compiled loss with an optimiser written here: gradient descent with Barzilai-Borwein steps.

use lorfsc::linalg::{add_scaled, dot};
use lorfsc::{Error, Mode, Options, Sites};

const SPEC: &str = "
axis x in [0, 2*pi] periodic
axis y in [0, 2*pi] periodic
field u
u - lap(u) = 3*sin(x)*cos(y)
";

fn main() -> Result<(), Error> {
    let spec = lorfsc::parse(SPEC)?;
    let mut program = lorfsc::compile(&spec, &Options { rank: Some(2), degree: Some(3), ..Options::default() })?;

    let mut parameters = program.start();
    let mut gradient = vec![0.0; program.parameters()];
    let mut loss = program.value_and_gradient(&parameters, &mut gradient);
    let mut step = 0.1 * loss / dot(&gradient, &gradient);
    for iteration in 0..2000 {
        if iteration % 100 == 0 {
            println!("iteration {iteration:4}: loss {loss:.3e}");
        }
        let mut change = gradient.clone();
        let slope = dot(&gradient, &gradient);
        if slope < 1e-24 {
            break;
        }
        add_scaled(&mut parameters, -step, &gradient);
        loss = program.value_and_gradient(&parameters, &mut gradient);
        let before = change.clone();
        add_scaled(&mut change, -1.0, &gradient);
        step *= dot(&before, &change).abs() / dot(&change, &change);
    }

    let solution = program.solution(&parameters);
    let u = Mode { spec: &spec, solution: &solution }.quantity("u")?.real.at(&Sites::point(&[1.0, 2.0]))?[0];
    println!("u(1, 2) = {u:.8}, and the truth is {:.8}", 1_f64.sin() * 2_f64.cos());
    Ok(())
}
