//! Ill-posed problems are refused with their cause and line, and their well-posed neighbours are not.

use crate::support::{problem, spec};
use lorfsc::solve::{Form, Optimizer};
use lorfsc::{Options, symbol};

const ROD: &str = "axis x in [0, 1]; time t in [0, 1]";
const RING: &str = "axis x in [0, 2*pi] periodic; time t in [0, 1]";
const TORUS: &str = "axis x, y in [0, 2*pi] periodic; time t in [0, 1]";
const SQUARE: &str = "axis x, y in [0, 1]";

/// A spec from its axes and the rest, with `;` for each line break.
fn text(axes: &str, rest: &str) -> String {
    format!("{axes}; {rest}").replace(';', "\n")
}

/// Each must be refused for this cause, at the statement that a `!` marks.
#[track_caller]
fn refused(cause: &str, cases: &[(&str, &str)]) {
    for (axes, rest) in cases {
        let marked = text(axes, rest);
        let text = marked.replace('!', " ");
        let fault = symbol::check(&problem(&text), None).expect_err(rest);
        assert!(fault.message.contains("ill-posed") && fault.message.contains(cause), "{rest}: {fault}");
        assert!(fault.message.contains("`u") && !fault.hints.is_empty(), "{rest}: {fault}");
        let line = marked.lines().position(|line| line.contains('!')).map(|index| index + 1);
        assert_eq!(fault.span.map(|span| span.line(&text)), line, "{rest}: {fault}");
    }
}

#[track_caller]
fn accepted(cases: &[(&str, &str)]) {
    for (axes, rest) in cases {
        assert_eq!(symbol::check(&problem(&text(axes, rest)), None), Ok(()), "{rest}");
    }
}

#[test]
fn backward_diffusion_is_refused() {
    refused(
        "runs backward",
        &[
            (ROD, "field u; !u_t + u_xx = 0; u = 0 on boundary; u = x*(1 - x) at t = 0"),
            (ROD, "field u; !u_t = u_xx; u = 0 on boundary; u = x*(1 - x) at t = 1"),
            (ROD, "field u; !u_t = u_xx; u = 0 on boundary; u = x*(1 - x) at t = 0.5"),
            (ROD, "field u; !u_t = diff((0.95 - x)*u_x, x); u = 0 on boundary; u(t = 0) = x*(1 - x)"),
            (ROD, "field u; u_t = u_xx where x < 0.5; !u_t = -u_xx where x > 0.5; u = 0 on boundary; u = x at t = 0"),
            (
                ROD,
                "field u; !u_t + 0.02*x^2*u_xx + 0.05*x*u_x = 0.05*u; u = max(x - 0.5, 0) at t = 0; u = 0.5 at x = 1",
            ),
            (RING, "field u; !u_t = cos(2*pi*t)*u_xx; u = sin(x) at t = 0"),
            (RING, "field u; !u_t = u_xx + 1e-6*u_xxxx; u = sin(x) at t = 0"),
            (RING, "field u; !u_t = -diff(u, x, 6); u = sin(x) at t = 0"),
            (RING, "field u; !u_t + u*u_x + u_xxx + 0.01*u_xx = 0; u = sin(x) at t = 0"),
            (RING, "field u; !u_t = diff(u_x/(1 + u_x^2), x); u = 2*sin(x) at t = 0"),
            (RING, "complex field u; !u_t = (im - 0.01)*u_xx + abs(u)^2*u; u = sin(x) at t = 0"),
            (RING, "field u, v; u_t = u_xx + 2*v_xx; !v_t = v_xx + u_xx; u = sin(x) at t = 0; v = 0 at t = 0"),
            (RING, "field u, m; u_t = m_xx; !m = u^3 - u + 0.01*u_xx; u = sin(x) at t = 0"),
            (RING, "parameter a in [-0.1, 1]; field u; !u_t = a*u_xx; u = sin(x) at t = 0"),
            (RING, "field u, v; !u_t = u_xx + v; -v_t = v_xx + u; u = sin(x) at t = 1; v = 0 at t = 1"),
            (SQUARE, "field u; !u_y = -u_xx; u = 0 at x = 0 or x = 1; u = x*(1 - x) at y = 0"),
            (TORUS, "field u; !u_t = lap(u) + 2.0001*u_xy; u = sin(x) at t = 0"),
            (TORUS, "field u; !u_t = 1e6*u_xx + 1e-6*u_yy - 2.1*u_xy; u = sin(x) at t = 0"),
            (
                TORUS,
                "field u, v, p; u_t + u*u_x + v*u_y + p_x + lap(u) = 0; !v_t + u*v_x + v*v_y + p_y + lap(v) = 0
            u_x + v_y = 0; integral(p) = 0; u = sin(y) at t = 0; v = 0 at t = 0",
            ),
            // Each correlation is possible, but not all of them together.
            (
                "axis x[1..40] in [0, 1]; time t in [0, 1]",
                "field u; u = 0 on boundary; u = 1 at t = 0
            !u_t = sum(if(i == j, 1, -0.026)*diff(u, x[i], x[j]) for i in 1..40, j in 1..40)",
            ),
        ],
    );
}

#[test]
fn diffusion_that_runs_forward_is_accepted() {
    accepted(&[
        (ROD, "field u; u_t + 0.02*x^2*u_xx + 0.05*x*u_x = 0.05*u; u = max(x - 0.5, 0) at t = 1; u = 0.5 at x = 1"),
        (ROD, "field u; u_t = sin(pi*x)*u_xx; u = x at t = 0"),
        (ROD, "field u; u_t = diff(u*u_x, x); u = max(0.1 - (x - 0.5)^2, 0) at t = 0; u = 0 on boundary"),
        (
            ROD,
            "field u; (x - 0.5)*u_t = u_xx; u = 0 on boundary; u = 1 at t = 0 where x > 0.5; u = 1 at t = 1 where x < 0.5",
        ),
        (ROD, "field u; (0.5 + x - sin(pi*t))*u_t = u_xx - 9*u; u = 0 on boundary; u = x*(1 - x) at t = 0"),
        (
            ROD,
            "field u, v; u_t = u_xx + v; -v_t = v_xx + u; u = x at t = 0; v = 0 at t = 1; u = x on boundary; v = 0 on boundary",
        ),
        (
            RING,
            "field u, m; -u_t - u_xx + u_x^2/2 = m; m_t - m_xx = diff(m*u_x, x); m = 1 at t = 0; u = cos(x) at t = 1",
        ),
        // The least squares of backward heat flow and of a small multiple of the state.
        (RING, "field u, v; u_t = u_xx + v; -v_t = v_xx - 1e-3*u; u = sin(x) at t = 1; v = 0 at t = 0"),
        (RING, "field u; u_t = u_xx + sin(x); u(t = 0) = u(t = 1)"),
        (RING, "field u; u_t = (0.3 - 0.1 - 0.2)*u_xx; u = sin(x) at t = 0"),
        (RING, "field u; u_t + u*u_x + u_xx + 1e-12*u_xxxx = 0; u = sin(x) at t = 0"),
        (RING, "field u; u_t = -u_xx - u^2*u_xxxx; u = 0 at t = 0"),
        (RING, "field u; u_t - u_xxt = -u_xx; u = sin(x) at t = 0"),
        (RING, "field u, m; u_t = m_xx; m = u^3 - u - 0.01*u_xx; u = sin(x)/9 at t = 0"),
        (RING, "field u, v; u_t = u_xx - 9*diff(u*v_x, x); v_xx = v - u; u = 2 + sin(x) at t = 0"),
        (TORUS, "field u; u_t = u - u^3 - 2*lap(u) - lap(lap(u)); u = sin(x) at t = 0"),
        (TORUS, "field u; u_t = 0.3^2*u_xx + 2*0.3*0.7*u_xy + 0.7^2*u_yy + u_x; u = sin(x) at t = 0"),
        (TORUS, "field u; u_t = cos(x)^2*u_xx + sin(2*x)*u_xy + sin(x)^2*u_yy; u = sin(x) at t = 0"),
        (
            "axis x[1..40] in [0, 1]; time t in [0, 1]",
            "field u; u = 0 on boundary; u = 1 at t = 0
            u_t = sum(if(i == j, 1, -1/39)*diff(u, x[i], x[j]) for i in 1..40, j in 1..40)",
        ),
    ]);
}

#[test]
fn waves_that_only_oscillate_are_accepted() {
    accepted(&[
        (RING, "field u; u_t + u*u_x + diff((2 + sin(x))*u, x, 3) = 0; u = sin(x) at t = 0"),
        (RING, "field u; u_t + u_xxx = sin(x)*u_xx; u = sin(x) at t = 0"),
        (ROD, "field u; u_t + u_xxx + 0.1*u_xx = 0; u = 0 at t = 0; u = t on boundary; u_x = 0 at x = 1"),
        (RING, "complex field u; im*u_t = -diff((2 + sin(x))*u_x, x) + abs(u)^2*u; u = sin(x) at t = 0"),
        (ROD, "complex field u; im*u_t = -u_xx - u_x; u = sin(pi*x) at t = 0; u = 0 on boundary"),
        (RING, "field u; u_tt + diff((2 + sin(x))*u_xx, x, 2) + 9*u_xx = 0; u = sin(x) at t = 0; u_t = 0 at t = 0"),
        (ROD, "field u; u_tt = u_xx; u = 0 on boundary; u = sin(pi*x) at t = 0; u = 0 at t = 1"),
        (SQUARE, "field u; u_xx = u_yy; u = sin(y) at x = 0; u_x = 0 at x = 0; u = 0 at y = 0 or y = 1"),
        (
            TORUS,
            "let along(f) = cos(y)*diff(f, x) + sin(x)*diff(f, y); field u; u_tt = along(along(u))
            u = sin(x) at t = 0; u_t = 0 at t = 0",
        ),
        (
            TORUS,
            "field u, v, w, p; u_t + u_x + p_x = 0; v_t + v_x + p_y = 0; w_t + w_x = u_y; p_t + p_x + u_x + v_y = 0
            u = 0 at t = 0; v = 0 at t = 0; w = 0 at t = 0; p = sin(x) at t = 0",
        ),
    ]);
}

#[test]
fn cauchy_data_for_an_elliptic_equation_are_refused() {
    refused(
        "Cauchy data",
        &[
            (RING, "field u; u_tt + u_xx = 0; u = sin(x) at t = 0; !u_t = 0 at t = 0"),
            (SQUARE, "field u; lap(u) = 0; u = 0 at x = 0 or x = 1; u = 0 at y = 1; !u_y = sin(pi*x) at y = 1"),
            (
                SQUARE,
                "field u; div(exp(x*y)*grad(u)) = u^3; u = 0 at x = 0 or x = 1; u = 0 at y = 0; !u_y = x at y = 0",
            ),
            (SQUARE, "field u, v; u_x = v_y; u_y = -v_x; u = 0 at x = 0 or x = 1; u = 0 at y = 0; !v = x at y = 0"),
            (
                SQUARE,
                "field u; lap(lap(u)) = 1; u = 0 on boundary; u_x = 0 at x = 0 or x = 1; u_y = 0 at y = 0; !u_yy = 0 at y = 0",
            ),
            (
                RING,
                "field u, h; h_t + diff(h*u, x) = 0; u_t + u*u_x - h_x = 0; h = 2 + sin(x) at t = 0; !u = 0 at t = 0",
            ),
        ],
    );
    refused(
        "grow without bound",
        &[
            (RING, "field u; !u_tt = u_xxxx; u = sin(x) at t = 0; u_t = 0 at t = 0"),
            (RING, "field u; !u_tt = u_xx - 0.01*u_xxt; u = sin(x) at t = 0; u_t = 0 at t = 0"),
        ],
    );
}

#[test]
fn a_condition_on_the_wrong_face_is_refused() {
    refused(
        "enters at x = 0",
        &[
            (ROD, "field u; u_t + u_x = 0; u = sin(x) at t = 0; !u = sin(1 - t) at x = 1"),
            (ROD, "field u; u_t - u_x = 0; u = sin(x) at t = 1; !u = sin(t) at x = 1"),
            (ROD, "field u; u_t + u*u_x = 0; u = 1 + x at t = 0; !u = 2/(1 + t) at x = 1"),
            (ROD, "field u, v; u_t + u_x = v - u; v_t = u - v; u = 0 at t = 0; v = 0 at t = 0; !u = t at x = 1"),
            (
                ROD,
                "field u, p; u_t + p_x = 0; p_t + u_x = 0; u = 0 at t = 0; p = 0 at t = 0; u = t at x = 1; !p = 0 at x = 1",
            ),
            (ROD, "field u; u_t = u_xx; u = 0 at t = 0; u = t at x = 1; !u_x = 0 at x = 1"),
            (
                ROD,
                "axis v in [-1, 1]; field u; u_t + v*u_x = 0; u = 0 at t = 0; u = t at x = 0 where v < 0
            !u = 0 at x = 1 where v > 0; u = 0 at x = 1 where v < 0",
            ),
        ],
    );
    refused(
        "enters at x = 1",
        &[(ROD, "field u; u_t + u_xxx = 0; u = 0 at t = 0; u = t on boundary; !u_x = 0 at x = 0")],
    );
    refused("enters at y = 0", &[(SQUARE, "field u; u_x + u_y = 0; u = 0 at x = 0; !u = x at y = 1")]);
}

#[test]
fn conditions_that_meet_all_that_enters_are_accepted() {
    accepted(&[
        (ROD, "field u; u_t + u_x = 0; u = sin(x) at t = 0; u = sin(x - t) on boundary"),
        (ROD, "field u; u_t + u_x = 0; u = sin(2*pi*x) at t = 0; u(x = 0) = u(x = 1)"),
        (ROD, "field u; u_t + u_x = -u; u = 1 at t = 0; u = integral(u) at x = 0"),
        (ROD, "field u; u_t + u_x = -u; u = 1 at t = 0; integral(u) = 1"),
        (ROD, "field u; u_t + sin(pi*(1 - x))*u_x = 0; u = x at t = 0; u = 1 at x = 1"),
        (ROD, "field u; u_t + u*u_x = 0; u = x at t = 0; u = 1/(1 + t) at x = 1"),
        (
            ROD,
            "field u, p; u_t + 2*u_x + p_x = 0; p_t + 2*p_x + u_x = 0; u = 0 at t = 0; p = 0 at t = 0; u = t at x = 0; p = 0 at x = 0",
        ),
        (
            ROD,
            "axis v in [-1, 1]; field u; u_t + v*u_x = u_vv + diff(v*u, v); u = 0 at t = 0; u = t at x = 0 where v > 0
            u = 0 at x = 1 where v < 0; u = 0 at v = -1 or v = 1",
        ),
        (ROD, "field u; field s(t); u_t = (u_xx + 2*u_x/x)/s^2 - 1; u = 0 at x = 1; u_x = 1 at x = 1; u = 0 at t = 0"),
        (SQUARE, "field u; u_x + u_y = 0; u = y at x = 1; u = x at y = 1"),
        (
            SQUARE,
            "field u; u_xx + u_x/x + u_yy = 1; u = 0 at y = 0 or y = 1; u = 0 at x = 1 where y < 0.5; u_x = 0 at x = 1 where y > 0.5",
        ),
        (SQUARE, "field u, m; lap(u) = m; lap(m) = 1; u = 0 on boundary; dn(u) = 0 on boundary"),
        ("axis x in [0, 1]", "field u; u_xx = u; u = 1 at x = 0; u_x = 0 at x = 0"),
    ]);
}

#[test]
fn a_periodic_field_cannot_carry_a_net_charge() {
    let plasma = |density: &str, background: &str| {
        format!("field n, u, E; n_t = -u_x; u_t = -E; E_x = {background} - n; n = {density} at t = 0; u = 0 at t = 0")
    };
    let fault = symbol::check(&problem(&text(RING, &plasma("1 + cos(x)/9", "0"))), None).unwrap_err();
    assert!(fault.message.contains("no solution") && fault.message.contains("mean of `n`"), "{fault}");
    accepted(&[(RING, &plasma("1 + cos(x)/9", "1")), (RING, &plasma("0.3", "0.1 + 0.2")), (ROD, &plasma("1", "0"))]);
}

#[test]
fn every_form_refuses() {
    let text = text(TORUS, "field u; u_t = u_xx - u_yy; u = cos(x) at t = 0");
    let forms = [None, Some(Form::Sum), Some(Form::Train)].map(|form| Options { form, ..Options::default() });
    for options in forms.into_iter().chain([Options { optimizer: Some(Optimizer::Anagram), ..Options::default() }]) {
        let fault = lorfsc::solve(spec(&text), &options).unwrap_err().to_string();
        assert!(fault.contains("waves along `y` grow without bound"), "{fault}");
    }
}

#[test]
fn coefficients_that_only_the_solution_gives_are_judged_on_it() {
    let text =
        |sign: &str| text(RING, &format!("field u, d; u_t = d*u_xx + 1; d = {sign}1e-3*(1 + u); u = 0 at t = 0"));
    assert!(lorfsc::solve(spec(&text("")), &Options::default()).unwrap().converged());
    let fault = lorfsc::solve(spec(&text("-")), &Options::default()).unwrap_err().to_string();
    assert!(fault.contains("runs backward"), "{fault}");
}

#[test]
fn one_wrong_sign_is_found_among_many_coupled_fields() {
    let names: Vec<String> = (0..300).map(|i| format!("u{i}")).collect();
    let equations = (0..300).map(|i| {
        let (sign, next) = (if i == 217 { "!-" } else { "" }, (i + 1) % 300);
        format!("{sign}u{i}_t = u{i}_xx + u{next}*u{i}; u{i} = 1 at t = 0;")
    });
    refused("`u217`", &[(RING, &format!("field {}; {}", names.join(", "), equations.collect::<String>()))]);
}
