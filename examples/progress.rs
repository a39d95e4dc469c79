//! Solves the spec named on the command line within ten seconds, printing its progress, and draws it.

use lorfsc::output::plot::{self, Subject};
use lorfsc::{Control, Options};
use std::time::{Duration, Instant};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).ok_or("name a .pde file")?;
    let control = Control {
        deadline: Some(Instant::now() + Duration::from_secs(10)),
        observer: Some(Box::new(|progress| println!("{progress:?}"))),
        ..Control::default()
    };
    let solved = lorfsc::solve_with(lorfsc::read(path, &[])?, &Options::default(), control)?;
    if let Some(obstacle) = &solved.obstacle {
        println!("not converged: {obstacle}");
    }

    let solution = solved.mode(1)?;
    let subjects: Vec<Subject> = solution.fields()?.into_iter().map(Subject::from).collect();
    plot::draw("solution.png".as_ref(), &solution.region(), &subjects)?;
    println!("drew solution.png");
    Ok(())
}
