use crate::support::{problem, snapshot};

#[test]
fn a_problem_prints_as_it_was_understood() {
    let text = "const d = 8\naxis x[1..d] in [0, 1]\ntime t in [0, 2]\nfield u\nunknown a\n\
        let k = if(x[1] < 0.5, 1, 4)\nu_t = a*diff(k*diff(u, x[1]), x[1]) - u/(1 + u^2)\n\
        dn(u) + 2*u = 0  on boundary\nu = max(x[2], 0.5)  at t = 0  weight 10\nguess a = 1\n\
        report heat = integral(u(t = 2))\n";
    snapshot("language_check", &problem(text).to_string());
}
