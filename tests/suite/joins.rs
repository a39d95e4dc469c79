//! The continuity and the fluxes at a cut.

use crate::support;
use lorfsc::rewrite;

const PLANE: &str = "axis x in [0, 1]\naxis y in [0, 1]\nlet k = if(x < 0.5, 1, 3)\n";

fn described(declarations: &str, statements: &str, place: f64) -> String {
    let problem = support::problem(&format!("{declarations}{statements}"));
    let mut graph = problem.graph.clone();
    let outcome = match rewrite::joins(&mut graph, &problem, &rewrite::crossing(&problem, 0), 0, place) {
        Err(fault) => format!("  error: {fault}\n"),
        Ok(joins) => joins.fluxes.iter().fold(format!("  continuity {:?}\n", joins.continuity), |text, join| {
            let [flux, strength] = [join.flux, join.strength].map(|expr| problem.display(&graph, expr));
            format!("{text}  jump in {flux}, plus {strength}\n")
        }),
    };
    let statements = statements.replace('\n', "; ").replace("field u; ", "");
    format!("{statements}\n{}", outcome.replace("if(x - 0.5 < 0, 1, 3)", "k"))
}

#[test]
fn fluxes_of_each_kind_of_equation() {
    let cases = [
        "field u\ndiv(k*grad(u)) = 0",
        "field u\nk*u_xx + k*u_x = k",
        "field u\ndiff(k*u_xx, x, 2) = 1",
        "field u\n-u_xx = 3*delta(x - 0.5)",
        "field u\nu_xxxx + 2*u*delta(2*x - 1) = diff(delta(x - 0.5), x)",
        "field u\nu_y + diff(k*u, x) = 0",
        "field u\nu_y = diff(k*u_x - k*u, x)/k + u_yy",
        "field u\ndiff(x*k*u_x, x)/x = 0",
        "field u\ndiff((1 + abs(x - 0.5))*u_x, x) = 0",
        "field u\ndiff((1 + abs(x - 0.5))*u_xx, x, 2) = 0",
        "field u\ndiff(if(x < 0.25, 1, 2)*u_x, x) = 0",
        "field u\nu_xx = diff(k, x)",
        "field u, v\ndiff(k*u_x, x) = v\nv_xx + u_xx = 0",
        "field u, q\nq = -k*u_x\nq_x = delta(x - 0.5)",
        "field u\nminimize integral(k*u_x^2 - delta(x - 0.5)*u)",
        "field u\nk*u_xx = delta(x - 0.5)",
        "field u\nk*u_xx + diff(k, x)*u_x = 0",
        "field u\nlap(u) = delta(x - 0.5)*delta(y - 0.5)",
    ];
    support::snapshot("joins", &cases.map(|statements| described(PLANE, statements, 0.5)).concat());
}

#[test]
fn a_coefficient_that_jumps_across_a_periodic_seam_keeps_its_flux() {
    let ring = "axis x in [0, 1] periodic\nlet k = if(x < 0.5, 1, 3)\n";
    assert!(described(ring, "field u\ndiff(k*u_x, x) = u", 1.0).contains("[1]\n  jump in k*u_x"));
    assert!(described(ring, "field u\ndiff(if(0.2 < x < 0.5, 1, 3)*u_x, x) = u", 1.0).ends_with("[2]\n"));
}
