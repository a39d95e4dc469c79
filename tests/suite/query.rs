//! Expressions of a model against closed forms.

use crate::handmade::{self, heat, heat_truth, pieces, products, solved, state};
use lorfsc::basis::{Basis, Piece};
use lorfsc::model::Solution;
use lorfsc::query::{Patience, Stopped, distance, report};
use lorfsc::tensor::Tensor;
use lorfsc::{Sites, Solved, Value};
use std::f64::consts::{E, PI};

const NEVER: Stopped = &|| false;

#[track_caller]
fn assert_numbers(model: &Solved, cases: &[(&str, f64)]) {
    for &(text, truth) in cases {
        let value = model.mode(1).unwrap().quantity(text).unwrap_or_else(|e| panic!("{e}")).real.number().unwrap();
        assert!((value - truth).abs() <= 5e-12 * truth.abs().max(1e-3), "{text} = {value}, not {truth}");
    }
}

#[track_caller]
fn assert_refused(model: &Solved, text: &str, cause: &str) {
    let message = model.mode(1).unwrap().quantity(text).err().expect(text).to_string();
    assert!(message.contains(cause), "{message}");
}

/// `u = x` on the unit square.
fn ramp() -> Solved {
    let text = "axis x in [0, 1]\naxis y in [0, 1]\nfield u\nu = x";
    solved(text, vec![state(&[pieces(&[0.0, 0.3, 1.0], 6), pieces(&[0.0, 1.0], 4)], &[&|p| p[0]])])
}

#[test]
fn derivatives_agree_at_points_and_on_grids_in_both_forms() {
    let (mut model, mut random) = (heat(&[0.0, 0.2, 0.5, 1.0]), fastrand::Rng::with_seed(1));
    let mut column = |count: usize, length: f64| (0..count).map(|_| length * random.f64()).collect::<Vec<_>>();
    let sites =
        [Sites::points(vec![column(700, PI), column(700, 1.0)]), Sites::grid(vec![column(9, PI), column(17, 1.0)])];
    for _form in 0..2 {
        for sites in &sites {
            let [values, mixed] = ["u", "u_xt"].map(|text| model.evaluate(text, sites).unwrap());
            for index in 0..sites.count() {
                let [x, t] = sites.site(index)[..] else { panic!("two axes") };
                assert!((values[index] - heat_truth(&[x, t])).abs() < 1e-13);
                assert!((mixed[index] + x.cos() * (-t).exp() + 8.0 * (2.0 * x).cos() * (-4.0 * t).exp()).abs() < 1e-8);
            }
        }
        for window in &mut model.model.modes[0].windows {
            window.fields[0] = Tensor::Train(window.fields[0].to_train());
        }
    }
}

#[test]
fn parts_of_a_grid_are_the_grid_in_order() {
    let grid = Sites::grid(vec![vec![1.0, 2.0, 3.0], vec![4.0], vec![5.0, 6.0, 7.0, 8.0, 9.0], vec![0.1, 0.2]]);
    let all = |sites: &Sites| (0..sites.count()).map(|index| sites.site(index)).collect::<Vec<_>>();
    for limit in [1, 2, 3, 7, 10, 25, 100] {
        assert!(grid.parts(limit).all(|part| part.count() <= limit));
        assert_eq!(grid.parts(limit).flat_map(|part| all(&part)).collect::<Vec<_>>(), all(&grid));
    }
}

#[test]
fn values_and_integrals_cross_pieces_and_windows() {
    let model = heat(&[0.0, 0.2, 0.5, 1.0]);
    assert_numbers(
        &model,
        &[
            ("u(x = pi/2, t = 1)", 1.0 / E),
            ("integral(u(t = 1))", 2.0 / E),
            ("integral(u^2, x, t)", PI / 2.0 * ((1.0 - E.powi(-2)) / 2.0 + (1.0 - E.powi(-8)) / 8.0)),
            ("integral(u(t = 0)*delta(2*x - 2))", heat_truth(&[1.0, 0.0]) / 2.0),
            ("integral((u - sin(x)*exp(-t) - sin(2*x)*exp(-4*t))^2, x, t)", 0.0),
            ("maximum(integral(u))", 2.0),
        ],
    );
    let times = vec![0.0, 0.2, 0.7, 1.0];
    for sites in [Sites::grid(vec![vec![1.0], times.clone()]), Sites::points(vec![vec![1.0; 4], times.clone()])] {
        let masses = model.evaluate("integral(u)", &sites).unwrap();
        assert!(masses.iter().zip(&times).all(|(mass, t)| (mass - 2.0 * (-t).exp()).abs() < 1e-13));
    }
}

#[test]
fn integrals_follow_jumps_kinks_peaks_and_singular_faces() {
    assert_numbers(
        &ramp(),
        &[
            ("integral(if(x < 1/3, u, 0))", 1.0 / 18.0),
            ("integral(abs(u - 0.4))", 0.26),
            ("integral(floor(3.5*u))", 4.5 / 3.5),
            ("integral((1 + u)/sqrt(x))", 8.0 / 3.0),
            ("integral(u*log(x))", -0.25),
            ("integral(exp(-1e5*(u - 0.5)^2))", (PI / 1e5).sqrt()),
            ("1e9*integral(u*exp(-1e9*((x - 0.37)^2 + (y - 0.8)^2)))", 0.37 * PI),
            ("integral(sin(200*u)^2)", 0.5 - 400_f64.sin() / 800.0),
            ("integral(max(u, y))", 2.0 / 3.0),
            ("integral(if((u - 0.5)^2 + (y - 0.45)^2 < 0.09, 1, 0))", 0.09 * PI),
        ],
    );
}

#[test]
fn what_has_no_value_is_refused() {
    assert_refused(&ramp(), "integral(1/x)", "does not converge near x = 0");
    assert_refused(&ramp(), "integral(1/(1 - y))", "does not converge near y = 1");
    assert_refused(&ramp(), "integral(sqrt(u - 0.5))", "not finite at x = ");
    assert_refused(&ramp(), "maximum(1/x)", "unbounded at x = 0");
    assert_refused(&heat(&[0.0, 0.5]), "u(x = 1, t = 0.6)", "beyond what was solved");
    assert_refused(&heat(&[0.0, 0.5]), "maximum(u)", "beyond what was solved");
    assert_refused(&heat(&[0.0, 0.5]), "integral(u, x, t)", "beyond what was solved");
}

#[test]
fn an_integral_takes_the_derivative_of_a_kink_but_not_of_a_jump() {
    assert_numbers(
        &ramp(),
        &[("integral(diff(abs(x - 0.25), x))", 0.5), ("integral(diff(if(y > 0.5, u, 0), x))", 0.5)],
    );
    for operand in
        ["if(x > 0.5, 1, 0)", "floor(3*x)*u", "if(x + y < 1, u, 2)", "diff(abs(x - 0.4), x)", "sign(u - 0.5)"]
    {
        assert_refused(&ramp(), &format!("integral(diff({operand}, x)*u)"), "the derivative of a jump");
    }
}

/// `u = (1 + y)·|x − 0.3|`, whose slope jumps by `2(1 + y)`.
fn kinked() -> Solved {
    let text = "axis x in [0, 1]\naxis y in [0, 1]\nfield u\nlet k = if(x < 0.3, -1, 1)\nu = 1";
    let bases = [pieces(&[0.0, 0.3, 0.8, 1.0], 6), pieces(&[0.0, 1.0], 4)];
    solved(text, vec![state(&bases, &[&|p| (1.0 + p[1]) * (p[0] - 0.3).abs()])])
}

#[test]
fn a_jump_in_a_slope_adds_its_delta_to_an_integral() {
    assert_numbers(
        &kinked(),
        &[
            ("integral(u_xx)", 3.0),
            ("integral(lap(u)*exp(x) + 1)", 3.0 * 0.3_f64.exp() + 1.0),
            ("integral(u_xx(y = 1), x)", 4.0),
            ("integral(u_xxy)", 2.0),
            ("integral(if(x < 0.5, u_xx, 7))", 6.5),
            ("maximum(integral(x*u_xx, x))", 1.2),
            ("integral(diff(k*u_x, x) + 1)", 1.0),
            ("integral(diff(if(x < 0.55, 1, 3)*u_x, x))", 6.0),
            ("integral(u_x^2)", 7.0 / 3.0),
        ],
    );
    for integrand in ["u_xx^2", "abs(u_xx)", "k*u_xx", "x*u_xxx"] {
        assert_refused(&kinked(), &format!("integral({integrand})"), "`u_x` jumps at x = 0.3");
    }
}

#[test]
fn narrow_peaks_that_do_not_separate_are_found() {
    assert_numbers(
        &ramp(),
        &[
            ("1e8*integral(exp(-1e8*((x + y - 0.9)^2 + (x - y)^2)))", PI / 2.0),
            ("1e4*integral(exp(-1e8*(u - 0.37)^2))", PI.sqrt()),
            ("1e3*integral(exp(-1e6*(x - 0.2 - y/2)^2))", PI.sqrt()),
            ("1e3*integral(if((x - 0.31)^2 + (y - 0.62)^2 < 1e-6, 1, 0))", 1e-3 * PI),
            ("maximum(u/2 + exp(-1e11*((x + y - 0.9)^2 + (x - y)^2)))", 1.225),
            ("integral(1 + 1e10/(1 + 1e10*((x - 0.3)^2 + (y - 0.6)^2))^8)", 1.0 + PI / 7.0),
            ("maximum(y + sech(1e7*(x - 0.4)))", 2.0),
        ],
    );
}

/// `u = x` and `v`, the square of the distance from (0.5, 0.45).
fn bowl() -> Solved {
    let bases = [pieces(&[0.0, 0.3, 1.0], 8), pieces(&[0.0, 1.0], 8)];
    let fields: [handmade::Function; 2] = [&|p| p[0], &|p| (p[0] - 0.5).powi(2) + (p[1] - 0.45).powi(2)];
    solved("axis x, y in [0, 1]\nfield u, v\nu = x\nv = 1", vec![state(&bases, &fields)])
}

/// As `assert_numbers`, for features so narrow that the rounding of their argument shows.
#[track_caller]
fn assert_narrow(model: &Solved, cases: &[(&str, f64)]) {
    for &(text, truth) in cases {
        let value = model.mode(1).unwrap().quantity(text).unwrap_or_else(|e| panic!("{e}")).real.number().unwrap();
        assert!((value / truth - 1.0).abs() < 1e-9, "{text} = {value}, not {truth}");
    }
}

#[test]
fn narrow_features_in_a_function_of_a_field_are_found() {
    let root = PI.sqrt();
    assert_narrow(
        &bowl(),
        &[
            ("integral(exp(-((sin(3*pi*u) - 0.6)/1e-6)^2))", 4e-6 * root / (3.0 * PI * 0.8)),
            ("integral(exp(-100 - ((u(y = 0) - 0.37)/1e-5)^2))", (-100_f64).exp() * 1e-5 * root),
            ("integral(1 + 1e6/(1 + ((u - 0.37)/1e-6)^2)^8)", 1.0 + PI * 429.0 / 2048.0),
            ("integral(exp(-((u - 0.37)/1e-5)^2)(y = 0.2), x)", 1e-5 * root),
            ("integral(exp(-((v - 1e-4)/1e-6)^2))", 1e-6 * PI * root),
            ("maximum(u + max(0, 1 - ((u - 0.37)/1e-6)^2))", 1.37),
        ],
    );
    // Two peaks 2e-4 apart. The change of variables is within 3e-8 of its tangent.
    let pair = bowl()
        .mode(1)
        .unwrap()
        .quantity("integral(1 + 1e7/(1 + (((u - 0.45)^2 - 1e-8)/1e-11)^2)^8)")
        .unwrap()
        .real
        .number();
    assert!((pair.unwrap() - 1.0 - PI * 429.0 / 2048.0).abs() < 1e-6);
    assert_refused(&many_axes(4), "integral(1 + 1e6*exp(-1e14*(u - 7)^2))", "cannot follow");
}

#[test]
fn every_peak_is_found_wherever_it_moves() {
    // The wells of `(|s| - a)^2` are Gaussian, and the change of variables halves their area.
    let wells = "exp(-1e9*((abs(x + y - 1) - 0.3)^2 + (x - y)^2))";
    let moving = "exp(-1e9*((x - y)^2 + (x + y - 0.7)^2))";
    assert_narrow(
        &ramp(),
        &[
            (&format!("integral(u*{wells})"), 0.5 * PI / 1e9),
            (&format!("maximum(u + {wells})"), 1.65),
            (&format!("maximum(1 - u + {wells})"), 1.65),
            (&format!("integral(integral({moving}, y), x)"), 0.5 * PI / 1e9),
        ],
    );
    let text = "axis x, y, t in [0, 1]\nfield u\nu = x";
    let model =
        solved(text, vec![products(&vec![pieces(&[0.0, 1.0], 8); 3], 1, |_, a, x| if a == 0 { x } else { 1.0 })]);
    let sites = Sites::grid(vec![vec![0.0], vec![0.0], vec![0.1, 0.9]]);
    let values =
        model.evaluate("2e9/pi*integral(u*exp(-1e9*((x - y)^2 + (x + y - 0.7 - t)^2)), x, y)", &sites).unwrap();
    assert!((values[0] - 0.4).abs() < 1e-9 && (values[1] - 0.8).abs() < 1e-9, "{values:?}");
    assert_refused(&model, "integral(1 + 1e6*exp(-1e14*(x + y + t - 1.1)^2))", "cannot follow");
    for count in [3, 6] {
        let wells = "exp(-1e6*((abs(x[1] - 0.5) - 0.3)^2 + sum((x[i] - 0.4 - x[1]/9)^2 for i in 2..d)))";
        let mass = (PI / 1e6).sqrt().powi(count as i32);
        assert_narrow(&many_axes(count), &[(&format!("integral(x[1]*{wells})"), mass)]);
    }
    let wells = "exp(-1e10*((abs(x[1] - 0.5) - 0.3)^2 + sum((x[i] - x[1])^2 for i in 2..d)))";
    let tops = [format!("maximum(max(0.1, x[7]*{wells}))"), format!("maximum(max(0.1, (1 - x[7])*{wells}))")];
    assert_narrow(&many_axes(12), &[(&tops[0], 0.8), (&tops[1], 0.8)]);
}

#[test]
fn a_maximum_follows_a_crease_and_tries_many_hills() {
    assert_narrow(
        &ramp(),
        &[("maximum(1 - 10*abs(u - y) - (u + y - 1.234)^2)", 1.0), ("maximum(if(u^2 + y^2 < 1, 3*u + 4*y, 0))", 5.0)],
    );
    let ridges = [
        ("maximum(1 - 1e14*(y - u^2)^2 - (u - 0.637)^2)", 1.0),
        ("maximum(exp(-1e12*(y - 0.5 - 0.3*sin(3*u))^2)*(1 - (u - 0.237)^2))", 1.0),
    ];
    assert_narrow(&ramp(), &ridges);
    let hills = "maximum(sum(cos(28*(x[i] - x[i+1])) for i in 1..d-1) - sum((x[i] - 0.6)^2 for i in 1..d))";
    assert_narrow(&many_axes(8), &[(hills, 7.0)]);
    let corner = "maximum(-9*abs(x[1] - x[2]) - 9*abs(x[2] - x[3]) - (x[1] + x[2] + x[3] - 1.234)^2)";
    assert_refused(&many_axes(3), corner, "several kinks");
}

#[test]
fn the_square_of_a_small_delta_is_refused_where_the_equation_has_it() {
    let state = || vec![state(&[pieces(&[0.0, 0.3, 1.0], 6)], &[&|p| p[0] + 5e-6 * (p[0] - 0.3).abs()])];
    let model = |source: &str| solved(&format!("axis x in [0, 1]\nfield u\nu_xx = {source}"), state());
    assert_refused(&model("1e-5*delta(x - 0.3)"), "integral(u_xx^2)", "`u_x` jumps at x = 0.3");
    assert_numbers(&model("0"), &[("integral(u_xx^2)", 0.0)]);
}

#[test]
fn needles_in_many_axes_are_found() {
    let bumps = |form: &str| form.replace("SQUARES", "sum((x[i] - 0.2 - i/40)^2 for i in 1..d)");
    let skewed = "1e12*exp(-1e6*(sum((x[i] - 0.3)^2 for i in 1..d) + 1e-3*(x[1] - x[2])^2))";
    let mass = (E - 1.0).powi(4) + 0.0625 + PI * PI / 1.002_f64.sqrt();
    assert_numbers(&many_axes(4), &[(&format!("integral(u + {skewed})"), mass)]);
    assert_numbers(
        &many_axes(12),
        &[
            ("maximum(max(x[1], 2*prod(sin(pi*(x[i] + 0.3))^40 for i in 1..d)))", 2.0),
            (&bumps("maximum(max(x[1], 3*exp(-1e5*SQUARES)))"), 3.0),
            (&bumps("minimum(min(x[1], 1 - 3*exp(-40*SQUARES)))"), -2.0),
        ],
    );
    // A needle of height 3 in the field itself, beside a hill of height 1 that leads every climb away.
    let factor = |term: usize, axis: usize, x: f64| match term {
        0 => (PI * x).cos().powi(2),
        _ => (PI * (x - 0.5 + 0.2 * (axis % 2) as f64)).cos().powi(24) * if axis == 0 { 3.0 } else { 1.0 },
    };
    let bases = vec![Basis::from(Piece::periodic(0.0, 1.0, 12)); 16];
    let needle = solved("axis x[1..16] in [0, 1] periodic\nfield u\nu = 1", vec![products(&bases, 2, factor)]);
    assert_numbers(&needle, &[("maximum(u)", 3.0), ("minimum(1 - u)", -2.0)]);
}

#[test]
fn a_report_knows_the_error_of_its_own_evaluation() {
    let cases = [
        (ramp(), "integral(u^2)/maximum(u)", 1.0 / 3.0, 1e-13),
        (ramp(), "integral(u/sqrt(x))", 2.0 / 3.0, 1e-11),
        (ramp(), "(1e8 + u)(x = 0.7, y = 0) - 1e8", 0.7, 1e-7),
        (ramp(), "integral(exp(1e-5*u) - 1)", 5e-6 + 1e-10 / 6.0 + 1e-15 / 24.0, 1e-14),
        (ramp(), "integral(sqrt(x) - 2/3 + 1e-7*u)", 5e-8, 1e-14),
        (ramp(), "integral(u/(integral(u) - 0.499999))", 5e5, 1e-2),
        (ramp(), "if(x < 0.5, 1, 2*u)(x = 0.5, y = 0) + if(x < 0.5, 1, 7)(x = 0.5)", 8.0, 1e-14),
        (many_axes(5), "integral(u*sin(2*pi*x[1])*(1 - 2*x[2])) + 1", wave_moment() + 1.0, 1e-13),
        (many_axes(5), "integral(x[1]^2*x[2] - x[3]/3 + 1e-6)", 1e-6, 1e-14),
    ];
    for (mut model, text, truth, most) in cases {
        let value = model.spec.expression(text).unwrap()[0];
        let each = lorfsc::problem::Report { name: text.into(), value, span: Default::default() };
        let found = report(&model.spec.problem, &model.model.modes[0], &each, Patience::new(NEVER)).unwrap();
        assert!((found.value - truth).abs() <= found.error && found.error < most, "{text}: {found:?}");
    }
}

/// The integral of `u·sin(2π x[1])·(1 − 2 x[2])` for `many_axes(5)`.
fn wave_moment() -> f64 {
    2.0 * PI * (1.0 - E) / (1.0 + 4.0 * PI * PI) * (E - 3.0) * (E - 1.0).powi(3) + 1.0 / (96.0 * PI)
}

#[test]
fn a_stop_ends_a_long_report_but_spares_a_quick_one() {
    let text = "axis x, y in [0, 1]\nfield u\nu = x\nreport quick = integral(u)
                report long = integral(abs(sin(20*y + 9*sin(300*u))))";
    let model = solved(text, ramp().model.modes.remove(0).windows);
    let [(_, Value::Number(quick)), (_, Value::Missing(why))] = &model.values_until(&|| true)[..] else {
        panic!("only the first report has a value")
    };
    assert!((quick - 0.5).abs() < 1e-13 && why.message.contains("stopped"), "{quick}, {why}");
    let solution = &model.model.modes;
    assert_eq!(distance(&model.spec.problem, solution, solution, &|| true).unwrap().largest(1e-8), f64::INFINITY);
}

#[test]
fn many_sites_give_the_same_bits_on_any_number_of_threads() {
    let (model, mut random) = (heat(&[0.0, 0.2, 0.5, 1.0]), fastrand::Rng::with_seed(2));
    let mut column = |count: usize| (0..count).map(|_| random.f64()).collect::<Vec<_>>();
    for sites in [Sites::points(vec![column(20_000), column(20_000)]), Sites::grid(vec![column(900), column(700)])] {
        let [one, three] = [1, 3].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| model.evaluate("u*x", &sites).unwrap())
        });
        let truth = |index: usize| heat_truth(&sites.site(index)) * sites.site(index)[0];
        assert!(one == three && (0..one.len()).step_by(97).all(|index| (one[index] - truth(index)).abs() < 1e-13));
    }
}

#[test]
fn extremes_are_global_and_polished() {
    assert_numbers(
        &ramp(),
        &[
            ("maximum(u*exp(-3*u) - (y - 0.123)^2)", 1.0 / (3.0 * E)),
            ("minimum(u + y + 1)", 1.0),
            ("maximum(1 - abs(u - 0.377) - abs(y - 0.9))", 1.0),
            ("maximum(cos(80*pi*(u - 0.6)) - 1e-4*(u - 0.6)^2)", 1.0),
            ("maximum(1 - 1e4*(y - 0.7*u - 0.1)^2 - 1e-2*(u - 0.31)^2)", 1.0),
            ("maximum(sin(x)/x)", 1.0),
        ],
    );
}

/// `u = Π exp(x[i]) + Π x[i]` on the unit cube.
fn many_axes(count: usize) -> Solved {
    let text = format!("const d = {count}\naxis x[1..d] in [0, 1]\nfield u\nu = 1");
    let factor = |term, _, x: f64| if term == 0 { x.exp() } else { x };
    solved(&text, vec![products(&vec![pieces(&[0.0, 1.0], 8); count], 2, factor)])
}

#[test]
fn many_axes_are_integrated_and_searched() {
    let (mean, wave) = ((E - 1.0).powi(12) + 0.5_f64.powi(12), (2.0 * 0.5_f64.sin()).powi(12) * 6_f64.sin());
    assert_numbers(
        &many_axes(12),
        &[
            ("integral(u)", mean),
            ("integral(u^2)", ((E * E - 1.0) / 2.0).powi(12) + 2.0 + 3_f64.powi(-12)),
            ("integral(u*if(x[3] < 0.25, 1, 0))", (E - 1.0).powi(11) * (E.powf(0.25) - 1.0) + 0.5_f64.powi(16)),
            ("integral(sin(sum(x[i] for i in 1..d)))", wave),
            ("integral(log(u - prod(x[i] for i in 1..d)))", 6.0),
            (
                "integral(u*1e3*exp(-1e6*(x[2] - 0.3)^2))",
                PI.sqrt() * ((E - 1.0).powi(11) * 0.30000025_f64.exp() + 0.3 / 2048.0),
            ),
            ("integral(lap(u))", 12.0 * (E - 1.0).powi(12)),
            ("maximum(u)", E.powi(12) + 1.0),
            ("maximum(2 - sum((x[i] - x[i+1])^2 + (x[i] - 0.4)^2 for i in 1..d-1))", 2.0),
        ],
    );
}

#[test]
fn moments_over_parameters_leave_space_free() {
    let text = "axis x in [0, 1]\nparameter p[1..5] in [1, 3]\nfield u\nu = 1";
    let bases = [vec![pieces(&[0.0, 1.0], 6)], vec![pieces(&[1.0, 3.0], 6); 5]].concat();
    let model = solved(text, vec![products(&bases, 1, |_, _, x| x)]);
    let variance = (13.0_f64 / 3.0).powi(5) - 1024.0;
    assert_numbers(&model, &[("mean(integral(u))", 16.0), ("variance(integral(u))", variance / 4.0)]);
    let sites = Sites::grid([vec![vec![0.5, 1.0]], vec![vec![1.0]; 5]].concat());
    for (text, truths) in [("mean(u)", [16.0, 32.0]), ("variance(u)", [variance / 4.0, variance])] {
        let values = model.evaluate(text, &sites).unwrap();
        assert!(values.iter().zip(truths).all(|(value, truth)| (value / truth - 1.0).abs() < 1e-12), "{values:?}");
    }
}

#[test]
fn distance_resolves_a_tiny_difference_across_unlike_windows() {
    let text = format!("{}report middle = u(x = pi/2, t = 1)\nreport end = u(x = 0, t = 0.5)", handmade::HEAT);
    let shifted = |point: &[f64]| heat_truth(point) + 1e-12 * point[0].sin();
    let other = solved(&text, vec![state(&[pieces(&[0.0, PI], 16), pieces(&[0.0, 0.7, 1.0], 11)], &[&shifted])]);
    let gap =
        distance(&other.spec.problem, &heat(&[0.0, 0.2, 0.5, 1.0]).model.modes, &other.model.modes, NEVER).unwrap();
    let size = ((1.0 - E.powi(-2)) / 4.0 + (1.0 - E.powi(-8)) / 16.0).sqrt();
    assert!((gap.fields[0].size - size).abs() < 1e-10);
    assert!((gap.fields[0].difference / (1e-12 * 0.5_f64.sqrt()) - 1.0).abs() < 0.01);
    assert!((gap.numbers[0].relative(1e-8) / (1e-12 * E) - 1.0).abs() < 0.01);
    assert!(gap.numbers[1].relative(1e-8) < 1e-9, "a report that is zero is judged by the field's size");
}

#[test]
fn distance_holds_in_two_hundred_axes_of_any_volume() {
    let spec = lorfsc::parse("axis x[1..200] in [0, 1000] periodic\nfield u\nu = 1").unwrap();
    let solution = |degree: usize, scale: f64| {
        let factor = |_, axis, x: f64| (PI * x / 500.0).sin() * 2_f64.sqrt() * if axis == 7 { scale } else { 1.0 };
        Solution { windows: vec![products(&vec![Basis::from(Piece::periodic(0.0, 1000.0, degree)); 200], 1, factor)] }
    };
    let gap = distance(&spec.problem, &[solution(1, 1.0)], &[solution(3, 1.0 + 1e-10)], NEVER).unwrap();
    assert!((gap.fields[0].size - 1.0).abs() < 1e-9 && (gap.largest(1e-8) / 1e-10 - 1.0).abs() < 0.01);
}

#[test]
fn only_a_field_that_others_balance_may_count_as_zero() {
    let largest = |equations: &str| {
        let spec = lorfsc::parse(&format!("axis x in [0, 1]\nfield u, v\n{equations}")).unwrap();
        let [a, b] = [1e-14, -2e-14]
            .map(|noise| Solution { windows: vec![state(&[pieces(&[0.0, 1.0], 4)], &[&|p| p[0], &|_| noise])] });
        distance(&spec.problem, &[a], &[b], NEVER).unwrap().largest(1e-8)
    };
    assert!(largest("u = x\nv = u_x - 1") < 1e-12);
    assert!(largest("u = x\nv = 1") > 1.0);
}

#[test]
fn a_report_that_only_one_solution_has_is_infinitely_far() {
    let spec = lorfsc::parse("axis x in [0, 1]\nfield u\nu = 1\nreport root = sqrt(u(x = 0))").unwrap();
    let [above, below] =
        [1.0, -1.0].map(|value| [Solution { windows: vec![state(&[pieces(&[0.0, 1.0], 2)], &[&|_| value])] }]);
    assert_eq!(distance(&spec.problem, &above, &below, NEVER).unwrap().largest(1e-8), f64::INFINITY);
    assert!(distance(&spec.problem, &below, &below, NEVER).unwrap().numbers.is_empty());
}

#[test]
fn free_axes_may_stand_anywhere_among_the_integrated_ones() {
    let text = "axis x[1..6] in [0, 1]\nfield u\nu = 1";
    let factor = |term: usize, axis: usize, x: f64| x.powi(((term + axis) % 3) as i32);
    let model = solved(text, vec![products(&vec![pieces(&[0.0, 1.0], 6); 6], 3, factor)]);
    for free in [[0, 1], [2, 3], [4, 5], [1, 4]] {
        let over: Vec<String> =
            (0..6).filter(|axis| !free.contains(axis)).map(|axis| format!("x[{}]", axis + 1)).collect();
        let mut sites = Sites::point(&[0.0; 6]);
        (sites.coordinates[free[0]], sites.coordinates[free[1]]) = (vec![0.3, 0.9], vec![0.2, 0.5, 1.0]);
        let values = model.evaluate(&format!("integral(u*(u + 1) - u, {})", over.join(", ")), &sites).unwrap();
        for (index, value) in values.into_iter().enumerate() {
            let along = |pair: usize, axis: usize| {
                let power = ((pair % 3 + axis) % 3 + (pair / 3 + axis) % 3) as f64;
                if free.contains(&axis) { sites.site(index)[axis].powf(power) } else { 1.0 / (power + 1.0) }
            };
            let truth: f64 = (0..9).map(|pair| (0..6).map(|axis| along(pair, axis)).product::<f64>()).sum();
            assert!((value - truth).abs() < 1e-12, "free {free:?}: {value}, not {truth}");
        }
    }
}
