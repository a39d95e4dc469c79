//! Families of fields, lists, vectors and matrices.

use crate::commands::Folder;
use crate::support::{problem, snapshot, spec};
use lorfsc::problem::{Source, Spec};
use lorfsc::statement::Statement;
use lorfsc::{Options, Setting, Solved, Value};
use serde_json::Value as Json;

/// With equal rates, member `i` is Poisson's `(kt)^(i-1) exp(-kt)/(i-1)!`.
const CHAIN: &str = "const n = 3, k = [1 for i in 1..n]\ntime t in [0, 1]\nfield c[1..n]\n\
    diff(c[i], t) = if(i > 1, k[i-1]*c[i-1], 0) - k[i]*c[i] for i in 1..n\n\
    c[i] = if(i == 1, 1, 0) at t = 0 for i in 1..n\n";

fn numbers(text: &str) -> Vec<(String, f64)> {
    let solved = lorfsc::solve(spec(text), &Options::default()).unwrap_or_else(|error| panic!("{error}"));
    assert!(solved.converged(), "{:?}", solved.obstacle);
    assert!(solved.true_errors().unwrap().iter().all(|error| error.rrmse < 1e-7));
    let number = |(name, value)| if let Value::Number(number) = value { (name, number) } else { panic!("{value:?}") };
    solved.values().into_iter().map(number).collect()
}

#[track_caller]
fn assert_numbers(text: &str, truths: &[(&str, f64)]) {
    let found = numbers(text);
    assert_eq!(found.len(), truths.len(), "{found:?}");
    for ((name, value), (wanted, truth)) in found.iter().zip(truths) {
        assert!(name == wanted && (value - truth).abs() < 1e-7, "{name} = {value}, not {wanted} = {truth}");
    }
}

#[test]
fn constant_arrays_have_the_values_of_linear_algebra() {
    let mut spec = spec(
        "axis x, y in [0, 1]\nfield u\nlap(u) = 0\nconst k = [1, 2.5, -4], A = [[1, 2], [3, 4]]\n\
         const B = [[i + 10*j for j in 1..3] for i in 1..2], none = [i for i in 1..0]\n\
         const w[i] = 2^i for i in 0..3\nconst P[i][j] = i - j for i in 0..1, j in 2..4\nlet row(i) = B[i]\n\
         const H = [[1/(i + j - 1) for j in 1..4] for i in 1..4]\n\
         const L = [[if(i == j, 2, if(abs(i - j) == 1, -1, 0)) for j in 1..7] for i in 1..7]",
    );
    for (text, truth) in [
        ("k[2] + A[2][1] + A[1, 2] + B[2][3] + row(1)[2]", 2.5 + 3.0 + 2.0 + 32.0 + 21.0),
        ("size(k) + size(B) + size(B[1]) + size(none) + sum(none)", 8.0),
        ("w[0] + (3*w)[3] + ([1, 1, 1, 1] + w)[1] + P[0][4] + transpose(P)[2][1]", 1.0 + 24.0 + 3.0 - 4.0 - 1.0),
        ("[i*j for i in 1..3, j in 1..i][5]", 6.0),
        ("sum((i*k)[2] + [j*i for j in 1..2][2] + [j for j in 1..3][i] for i in 1..3)", 15.0 + 12.0 + 6.0),
        ("sum(row(i)[1] + (2*row(2))[i] for i in 1..2)", 23.0 + 68.0),
        ("min(k[i]^2 for i in 2..3) + max(k) + min(k) + prod(k) + max(i for i in 1..2000)", 6.25 - 11.5 + 2000.0),
        ("dot(A, [1, 10])[2] + dot([1, 10], A)[2] + dot(A, B)[2][3]", 43.0 + 42.0 + 221.0),
        ("inner(A, A) + trace(A) + sym(A)[1][2] + trace(identity) + sum(identity(5)) + identity[1][2]", 44.5),
        ("det(A) + inverse(A)[2][1] + inverse([[4]])[1][1] + det(L) + det(0*L)", -2.0 + 1.5 + 0.25 + 8.0),
        ("inverse(H)[4][3] + inverse(L)[2][5]", -4200.0 + 0.75),
        ("inverse([[1e-20, 1], [0, 1e20]])[1][2]", -1.0),
        ("imag(det([[im, 1], [2, 3]])) + imag(inverse([[im, 0], [0, 1]])[1][1])", 2.0),
        ("dot(cross([1, 2, 3], [4, 5, 7]), [1, 10, 100]) + cross([1, 2], [3, 4])", -1.0 + 50.0 - 300.0 - 2.0),
    ] {
        let root = spec.expression(text).unwrap_or_else(|errors| panic!("{text}: {errors:?}"))[0];
        let value = spec.problem.graph.as_number(root).unwrap();
        assert!((value - truth).abs() < 1e-11 * truth.abs(), "{text} gave {value}, not {truth}");
    }
}

#[test]
fn members_and_their_derivatives_have_several_spellings() {
    let mut spec = spec(
        "axis x, y, z in [0, 1]\ntime t in [0, 1]\nfield c[0..2], q[1..2](t)\nvector field u\ncomplex field w[1..2]\n\
         let r[i] = i*c[i] for i in 0..2\nc_t = lap(c)\nq_t = q\nu_t = div(grad(u))\nw_t = im*w",
    );
    for (left, right) in [
        ("c[0]_tx", "diff(c[0], t, x)"),
        ("c_t[0]", "diff(c[0], t)"),
        ("lap(c)[1]", "lap(c[1])"),
        ("c(t = 1)[2]", "c[2](t = 1)"),
        ("c[2]_x(t = 1)", "c_x[2](t = 1)"),
        ("r[2] + q[1]_x", "2*c[2]"),
        ("(c[1]*x)_x", "diff(c[1]*x, x)"),
        ("w_t[2]", "w[2]_t"),
        ("grad(u)[1][3]", "u[1]_z"),
        ("div(grad(u))[2]", "lap(u[2])"),
        ("div(transpose(grad(u)))[1]", "u[1]_xx + u[2]_xy + u[3]_xz"),
        ("trace(grad(u))", "div(u)"),
        ("curl(u)[2]", "u[1]_z - u[3]_x"),
    ] {
        assert_eq!(spec.expression(left), spec.expression(right), "{left}");
        assert!(spec.expression(left).is_ok(), "{left}");
    }
    let printed = spec.problem.to_string();
    assert!(printed.contains("field c[0..2](x, y, z, t)\nfield q[1..2](t)\nfield u[1..3](x, y, z, t)\n"), "{printed}");
    assert!(printed.contains("complex field w[1..2](x, y, z, t)\n"), "{printed}");
}

#[test]
fn families_solve() {
    let e = (-1f64).exp();
    let exact = "exact c[i] = t^(i - 1)*exp(-t)/prod(j for j in 1..i-1) for i in 1..n\n";
    assert_numbers(
        &format!("{CHAIN}{exact}report last = c(t = 1)\nreport m[i] = last[i]*i for i in 2..3"),
        &[("last[1]", e), ("last[2]", e), ("last[3]", e / 2.0), ("m[2]", 2.0 * e), ("m[3]", 1.5 * e)],
    );
    assert_numbers(
        "time t in [0, 1]\ncomplex field z[1..2]\nim*z_t = dot([[0, 1], [1, 0]], z)\nz = [1, 0] at t = 0\n\
         exact z = [cos(t), -im*sin(t)]\nreport p = abs(z[2](t = 1))^2",
        &[("p", 1f64.sin().powi(2))],
    );
    assert_numbers(
        "axis x in [0, 1]\nfield u[1..2]\nunknown a[1..2]\nu[i]_x = a[i]^2 for i in 1..2\nu = 0 at x = 0\n\
         u = [4, 9] at x = 1\nguess a[i] = 2*(-1)^i for i in 1..2\nguess u = x",
        &[("a[1]", -2.0), ("a[2]", 3.0)],
    );
}

#[test]
fn a_block_under_tension_stretches_as_hooke_says() {
    assert_numbers(
        "axis x, y in [0, 1]\nvector field u\nlet stress = 2*sym(grad(u)) + 2*div(u)*identity\ndiv(stress) = 0\n\
         u = [x/3, -y/6] at x = 0 or y = 0\ndot(stress, normal) = [1, 0] at x = 1\ndot(stress, normal) = 0 at y = 1\n\
         report corner = u(x = 1, y = 1)\nreport turn = integral(curl(u + [-y, x]) + curl(x*y)[2])",
        &[("corner[1]", 1.0 / 3.0), ("corner[2]", -1.0 / 6.0), ("turn", 1.5)],
    );
}

#[test]
fn lists_are_set_and_saved_and_members_are_named() {
    let folder = Folder::new();
    folder.write("a.pde", CHAIN);
    folder.run("solve a.pde --set n=2,k=[2,.5] --set k[2]=3 -o m.lorfs --plot m.svg", 0);
    let row = &folder.table("eval m.lorfs --at t=1", "t,c[1],c[2]")[0];
    let [first, second] = [-2f64, -3.0].map(f64::exp);
    assert!((row[1] - first).abs() < 1e-8 && (row[2] - 2.0 * (first - second)).abs() < 1e-8, "{row:?}");
    assert_eq!(folder.table("eval m.lorfs --expr k --expr 2*k", "k[1],k[2],(2*k)[1],(2*k)[2]"), [[2.0, 3.0, 4.0, 6.0]]);
    assert!(String::from_utf8(folder.read("m.svg")).unwrap().contains("c[2]"));
    let solved = Solved::load(folder.0.path().join("m.lorfs")).unwrap();
    assert_eq!(solved.model.source.lists["k"], Setting::from([2.0, 0.5]));

    folder.refuses("check a.pde --set k=[1,2]", 1, "the index 3 is outside `k[1..2]`");
    folder.refuses("check a.pde --set k=[[1,2],[3]]", 1, "differ in shape");
    folder.refuses("check a.pde --set k[4]=1", 1, "cannot set `k[4]`: `k` is a vector of 3");
    folder.refuses("check a.pde --set kk=[1]", 1, "cannot set `kk`");
    folder.refuses("check a.pde --set k=[1,a]", 2, "a list of numbers");

    folder.write("b.pde", &format!("{CHAIN}const M[i][j] = 0 for i in 0..1, j in 1..2"));
    let settings = [("M".into(), [[1.0, 2.0], [3.0, -1e-300]].into())];
    let mut spec = lorfsc::read_with(folder.0.path().join("b.pde"), &settings).unwrap();
    assert_eq!(spec.expression("M[0][2]").unwrap(), spec.expression("2").unwrap());
    assert_eq!(settings[0].1.to_string().parse().as_ref(), Ok(&settings[0].1));
}

#[test]
fn members_are_observed_by_their_names() {
    let folder = Folder::new();
    let row = |i: i32| f64::from(i) / 8.0;
    let rows: String = (1..=8).map(row).map(|t| format!("{t},{},{}\n", (-3.0 * t).exp(), (-t).exp())).collect();
    folder.write("c.csv", &format!("t,c[2],c[1]\n{rows}"));
    for observed in ["c", "c[2], c[1]"] {
        let decay =
            "time t in [0, 1]\nfield c[1..2]\nunknown k[1..2]\nc[i]_t = -k[i]*c[i] for i in 1..2\nc = [1, 1] at t = 0";
        folder.write("a.pde", &format!("{decay}\nguess k = 2\nobserve {observed} from \"c.csv\""));
        let summary: Json = serde_json::from_str(&folder.run("solve a.pde --json", 0).0).unwrap();
        for (name, truth) in [("k[1]", 1.0), ("k[2]", 3.0)] {
            assert!((summary["values"][name].as_f64().unwrap() - truth).abs() < 1e-6, "{summary}");
        }
    }
}

#[test]
fn faults_have_their_cause_and_place() {
    const START: &str = "const k = [1, 2], M = [[1, 2], [2, 4]]\naxis x in [0, 1]\nfield c[1..3]\nc_x = c\n";
    let mut listing = String::new();
    for case in [
        "c[i] = k[i] at x = 0 for i in 1..3",
        "c[0]_x = 0 at x = 0",
        "c[1] = M[1][3] at x = 0",
        "c[1] = k[1][1] at x = 0",
        "c[1]_y = 0 at x = 0",
        "c_1 = 0 at x = 0",
        "c(1) = 0 at x = 0",
        "c = k at x = 0",
        "c = M*c",
        "c = dot(M, c)",
        "c[1] = det(k)",
        "c[1] = curl(c)",
        "c[1] = normal[1]",
        "c[1] = min(i for i in 1..0)",
        "c[1] = sin(i for i in 1..2)",
        "const R = [[1, 2], [3]]",
        "const R = [1, x]",
        "const R = inverse(M)",
        "const R = inverse([[i + j for j in 1..5] for i in 1..5])",
        "const R = identity(1e9)",
        "const R[1] = 2",
        "const R = [[[[[[[[[[1]]]]]]]]]], S = dot(R, R)",
        "let R = det(x*identity(5))",
        "field d[1..998]",
        "complex field d[1..1e15]",
        "unknown d[2..1]",
        "vector field v\naxis y in [0, 1]",
        "guess c = k",
        "guess c = 1, c[2] = 0",
        "exact c[4] = 0",
        "report r = c",
    ] {
        let text = format!("{START}{case}");
        listing += &format!("{}\n", case.replace('\n', " ⏎ "));
        for error in Spec::parse(Source::from_text("test.pde", &text)).err().unwrap_or_else(|| panic!("{case}")) {
            let span = error.span.unwrap();
            listing += &format!("    [{}] {}\n", &text[span.start..span.end], error.message);
            listing.extend(error.hints.iter().map(|hint| format!("    help: {hint}\n")));
        }
    }
    snapshot("errors_families", &listing);
}

#[test]
fn a_thousand_fields_are_within_the_limits() {
    let members: String = (1..=900).map(|i| format!("c_t[{i}] = c_xx[{i}] - f[{i}]\n")).collect();
    let text = format!(
        "const n = 1000, k = [i for i in 1..n]\naxis x in [0, 1]\ntime t in [0, 1]\nfield c[1..n]\n\
         let f = [k[i]*c[i] - if(i > 1, c[i-1], 0) for i in 1..n]\n{members}\
         c_t[i] = lap(c)[i] - f[i] for i in 901..n\nc = k at t = 0\ndn(c) = 0 on boundary\n\
         report centre = sum(i*c(t = 1, x = 0)[i] for i in 1..n)"
    );
    let problem = problem(&text);
    lorfsc::symbol::check(&problem, None).unwrap();
    let statement = Statement::new(&problem, 1e-8).unwrap();
    assert_eq!((statement.blocks.len(), statement.count(0).given, statement.count(1).given), (4000, 2000, 1000));
    assert_eq!(statement.origin(), Some((1, 0.0)));
}

#[test]
fn a_large_family_is_drawn_in_one_panel() {
    let folder = Folder::new();
    folder.write("a.pde", "time t in [0, 1]\nfield c[1..23]\nc[i] = t + i for i in 1..23");
    folder.run("solve a.pde --plot a.svg", 0);
    let picture = String::from_utf8(folder.read("a.svg")).unwrap();
    let named: Vec<usize> = (1..=23).filter(|i| picture.contains(&format!("c[{i}]"))).collect();
    assert_eq!(named, (1..=23).step_by(2).collect::<Vec<_>>());
}

#[test]
fn one_members_moving_jump_is_found_among_the_kinks_of_the_others() {
    let text = |last: &str| {
        format!(
            "axis x in [0, 1]\nfield c[1..30]\nlet k[i] = if(i < 30, abs(c[i]), {last}) for i in 1..30\n\
             ((1 + k[i])*c[i]_x)_x = 1 for i in 1..30\nc = 0 on boundary"
        )
    };
    assert!(Statement::new(&problem(&text("abs(c[1])")), 1e-8).is_ok());
    let fault = Statement::new(&problem(&text("sign(c[1])")), 1e-8).err().unwrap();
    assert!(fault.message.contains("a jump that moves with the solution"), "{fault}");
}
