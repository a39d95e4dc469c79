//! What valid specs mean.

use crate::support::{problem, snapshot, spec};
use lorfsc::expr::{Expr, Node};
use lorfsc::problem::{Problem, Source, Spec};
use num_complex::Complex64;
use std::f64::consts::PI;

const PLANE: &str = "axis x in [-2, 2]\naxis y in [-2, 2]\nfield u\nlap(u) = 0\n";

fn value_at(problem: &Problem, expr: Expr, point: &[f64]) -> f64 {
    problem.data_at(&problem.graph.evaluator(expr), point)
}

fn complex_value(spec: &mut Spec, text: &str, point: &[f64]) -> Complex64 {
    let parts = spec.expression(text).unwrap_or_else(|errors| panic!("{text}: {errors:?}"));
    let part = |place: usize| parts.get(place).map_or(0.0, |&part| value_at(&spec.problem, part, point));
    Complex64::new(part(0), part(1))
}

#[test]
fn a_problem_prints_as_it_was_understood() {
    let text = "const d = 8\naxis x[1..d] in [0, 1]\ntime t in [0, 2]\nfield u\nunknown a\n\
        let k = if(x[1] < 0.5, 1, 4)\nu_t = a*diff(k*diff(u, x[1]), x[1]) - u/(1 + u^2)\n\
        dn(u) + 2*u = 0  on boundary\nu = max(x[2], 0.5)  at t = 0  weight 10\nguess a = 1\n\
        report heat = integral(u(t = 2))\n";
    snapshot("language_check", &problem(text).to_string());
}

#[test]
fn arithmetic_follows_the_conventions_of_mathematics() {
    let (x, y) = (0.7f64, -1.3f64);
    let mut spec = spec(&format!("{PLANE}let f(s, r) = s - 2*r\nlet g(x) = f(x, y)\nconst gamma = 3, e = 5"));
    for (text, truth) in [
        ("-x^2", -(x * x)),
        ("2^-1 + 2**3**2", 512.5),
        ("2^-x^2", 2f64.powf(-(x * x))),
        ("1 - x - y + --x", 1.0 - y),
        ("x/y/2*3", x / y / 2.0 * 3.0),
        ("2. + .5 + 2E+1 + 1e−1", 22.6),
        ("π × x · 2 − 1", 2.0 * PI * x - 1.0),
        ("mod(y, 1) + mod(7, -3) + floor(49/49)", 0.7 - 2.0 + 1.0),
        ("min(x, y, 0) + 10*max(x, y) + sign(y) + abs(y)", 10.0 * x - 1.0),
        ("if(x < 0 and y > 0 or x > 0, 1, 2) + if(y < 0 < x <= 0.7, 10, 20) + if(x != 0.7, 100, 0)", 11.0),
        ("sum(i*j for i in 1..3, j in 1..i) + prod(i for i in 1..0) + sum(x for i in 2..1)", 26.0),
        ("sum(if(i == 2, 0, 1/(i - 2)) for i in 1..4)", 0.5),
        ("g(5) + gamma*e", 20.0 - 2.0 * y),
        ("dot([x, y], 2*[1, x] - [y, 0]) + abs([3, 4]) + [x, y][2]", x * (2.0 - y) + 2.0 * x * y + 5.0 + y),
        ("atan2(y, -x) + sech(x) + erfc(0)", y.atan2(-x) + 1.0 / x.cosh() + 1.0),
    ] {
        let value = complex_value(&mut spec, text, &[x, y]);
        assert!((value - truth).norm() < 1e-13, "{text} gave {value}, not {truth}");
    }
}

#[test]
fn complex_functions_agree_with_a_complex_library() {
    type Truth = fn(Complex64) -> Complex64;
    let cases: [(&str, Truth); 15] = [
        ("exp(z)", |z| z.exp()),
        ("sin(z)*cos(2*z)", |z| z.sin() * (2.0 * z).cos()),
        ("tan(z)", |z| z.tan()),
        ("sinh(z) + 2*cosh(z)", |z| z.sinh() + 2.0 * z.cosh()),
        ("tanh(z) + sech(z)", |z| z.tanh() + z.cosh().inv()),
        ("log(z)", |z| z.ln()),
        ("sqrt(z)", |z| z.sqrt()),
        ("z^7 + z^-2 + z^0", |z| z.powi(7) + z.powi(-2) + 1.0),
        ("z^z", |z| z.powc(z)),
        ("2^z + z^x", |z| z.expf(2.0) + z.powf(z.re)),
        ("(1 + im)/z/im", |z| Complex64::new(1.0, -1.0) / z),
        ("abs(z)^3 + abs(z)^2*conj(z)", |z| z.norm().powi(3) + z.norm_sqr() * z.conj()),
        ("imag(z) + im*real(z)", |z| Complex64::new(z.im, z.re)),
        ("if(x < y, z, 1)", |z| if z.re < z.im { z } else { 1.0.into() }),
        ("sqrt(im) + log(im*y)", |z| Complex64::I.sqrt() + Complex64::new(0.0, z.im).ln()),
    ];
    let mut spec = spec(&format!("{PLANE}let z = x + im*y"));
    let mut random = fastrand::Rng::with_seed(1);
    for (text, truth) in cases {
        for _ in 0..12 {
            let point = [(); 2].map(|()| 4.0 * random.f64() - 2.0);
            let (value, truth) = (complex_value(&mut spec, text, &point), truth(Complex64::new(point[0], point[1])));
            assert!((value - truth).norm() < 1e-13 * (1.0 + truth.norm()), "{text} at {point:?}: {value}, not {truth}");
        }
    }
}

#[test]
fn a_squared_modulus_has_no_root_or_branch() {
    let mut spec = spec("axis x in [0, 1]\ncomplex field z\nfield u\nz_x = u\nu_x = 0");
    for text in ["abs(z)^2", "abs(u)^4", "abs(grad(u))^2"] {
        let root = spec.expression(text).unwrap()[0];
        let graph = &spec.problem.graph;
        let is_rough = |expr| matches!(graph[expr], Node::Branch(_)) || graph.as_number(expr) == Some(0.5);
        assert!(!graph.reachable(&[root]).into_iter().any(is_rough), "{text}");
    }
}

#[test]
fn different_spellings_give_the_same_expression() {
    let mut spec = spec(
        "const k_B = 2\naxis x in [0, 1]\naxis eta in [0, 1]\nfield u, q(x), c_a\nlet h = u*x\ntime t in [0, 1]\n\
         u_t = q + c_a\nreport mean = u(x = 1, eta = 0, t = 0)",
    );
    for (left, right) in [
        ("u_xetax", "diff(u, x, 2, eta)"),
        ("c_a_t", "diff(c_a, t)"),
        ("h_x", "diff(u*x, x)"),
        ("q_t + k_B", "2"),
        ("div(grad(u))", "u_xx + u_etaeta"),
        ("lap(u)", "u_xx + u_etaeta"),
        ("integral(u)", "integral(u, eta, x)"),
        ("u_x(t = 1, x = 0.1*3/0.3)", "diff(u, x)(x = 1)(t = 1)"),
        ("mean", "u(t = 0, x = 1, eta = 0)"),
    ] {
        assert_eq!(spec.expression(left), spec.expression(right), "{left}");
        assert!(spec.expression(left).is_ok(), "{left}");
    }
}

#[test]
fn layout_and_pasted_characters_change_nothing() {
    let plain = "axis x in [0, 1]\nfield u\nu_xx - 2*x*u = 1 + x\nu = 0 at x = 0 or x = 1\n";
    let pasted = "\u{feff}# A title (with \"marks\r\n\r\naxis\tx in [0,\u{a0}1]\r\nfield u # the unknown\r\n\
        u_xx − 2×x·u = (1\r\n + # why\r\n x)\r\nu =\r\n\r\n 0 at x = 0 or\r\n x = 1";
    assert_eq!(problem(pasted).to_string(), problem(plain).to_string());
}

#[test]
fn each_face_gets_its_own_normal_and_region() {
    let problem = problem(
        "axis x, y in [0, 1]\naxis z in [0, 1] periodic\nfield u\nlet flux = 3*dn(u)\nlet twice = 2*flux\n\
         lap(u) = 0\ntwice = 1  on boundary  where x < 0.5",
    );
    let faces = &problem.equations[1..];
    let places: Vec<_> = faces.iter().map(|face| (face.at[0], face.mask.is_some())).collect();
    assert_eq!(places, [((0, 0.0), false), ((1, 0.0), true), ((1, 1.0), true)]);
    for (face, (axis, sign)) in faces.iter().zip([(0, -1.0), (1, -1.0), (1, 1.0)]) {
        let slope =
            |node: &Node, _: &[f64]| if matches!(node, Node::Jet(jet) if jet.order(axis) == 1) { 1.0 } else { 0.0 };
        assert_eq!(problem.graph.evaluator(face.residual).value(slope), 6.0 * sign - 1.0);
    }
}

#[test]
fn constants_follow_a_setting() {
    let text = "const a = 2, b = a/4\naxis x[1..a] in [0, b]\nfield u\nlap(u) = 1";
    let source = Source { settings: vec![("a".into(), 5.0)], ..Source::from_text("test.pde", text) };
    let axes = Spec::parse(source).unwrap().problem.axes;
    assert_eq!((axes.len(), axes[4].name.as_str(), axes[4].high), (5, "x[5]", 1.25));
}

#[test]
fn shared_definitions_are_not_written_out() {
    let mut text = format!("{PLANE}let a0 = u\nlet f0(s) = s + 1\n");
    for level in 1..=60 {
        let below = level - 1;
        text += &format!("let a{level} = sin(a{below})*a{below}\nlet f{level}(s) = f{below}(s)*cos(f{below}(s))\n");
    }
    let problem = problem(&(text + "a60 = f60(x) at y = 0"));
    assert!(problem.graph.size() < 500);
    assert!(problem.to_string().len() < 2000);
}

#[test]
fn regions_that_cover_the_box_are_accepted() {
    let text = "axis x, y in [0, 1]\nfield u\nlap(u) = 1 where x^2 + y^2 < 0.3\n\
        lap(u) = 2 where x^2 + y^2 > 0.3 and x < 0.1*7\nlap(u) = 3 where x > 0.7";
    assert_eq!(problem(text).equations.len(), 3);
}

#[test]
fn five_hundred_axes_are_within_the_limits() {
    let problem = problem("axis x[1..500] in [0, 1]\nfield u\nlap(lap(u)) = dot(x, x)\ndn(u) = u on boundary");
    assert_eq!(problem.equations.len(), 1001);
}
