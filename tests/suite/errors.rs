//! What faulty specs are told.

use crate::support::{snapshot, spec};
use lorfsc::diagnostic::{Diagnostic, Span};
use lorfsc::problem::{Source, Spec};

const START: &str =
    "const kappa = 2\naxis x in [0, 1]\naxis y[1..2] in [0, 1]\ntime t in [0, 1]\nfield u\nu_t = lap(u)\n";

fn errors(text: &str) -> Vec<Diagnostic> {
    Spec::parse(Source::from_text("test.pde", text)).err().unwrap_or_else(|| panic!("accepted: {text}"))
}

/// Each case after [`START`], with the text under its caret, its message and its hints.
fn listing(cases: &[&str]) -> String {
    let mut listing = String::new();
    for case in cases {
        let text = format!("{START}{case}");
        listing += &format!("{}\n", case.replace('\n', " ⏎ "));
        for Diagnostic { message, span, hints } in errors(&text) {
            listing += &format!("    [{}] {message}\n", span.map_or("", |span| &text[span.start..span.end]));
            listing.extend(hints.iter().map(|hint| format!("    help: {hint}\n")));
        }
    }
    listing
}

#[test]
fn several_faults_are_shown_with_their_lines() {
    let text = "const kappa = 2\naxis x in [0, 1]\nfield u\n\nkapa*u_xx = 1\nu = 2pi  at x = 0\nu = 0  at x = 2\n";
    snapshot("errors_rendered", &Source::from_text("rod.pde", text).render(&errors(text)));
}

#[test]
fn forms_from_other_tools_are_shown_our_spelling() {
    let cases = [
        "u = 2pi",
        "u = 2(x + 1)",
        "u = (1 + x)t",
        "u = sin x",
        "u = sin[x]",
        "u'' = 1",
        "d2u/dx2 = 1",
        "du/dt = 1",
        "d^2u/dx^2 = 1",
        "∂u/∂t = 1",
        "Δu = 1",
        "dx(u) = 1",
        "u(0, t) = 1",
        "u_x(1) = 0",
        "u = kappa(1 - x)",
        "u = u_x = 0",
        "u ~ 0",
        "u == 0",
        "u = x²",
        "u = e^x",
        "u = ln(x)",
        "u = if(x = 0, 1, 2)",
        "u = |x|",
        "u = 0, x = 0",
        "u = 0 at x = 0 and t = 0",
        "u = 0 at x = 0 or 1",
        "u = 0 on left",
        "u = 0;",
        "u_x + u",
        "u = 0 weight 2 at x = 0",
        "u = 0\nat x = 0",
        "feild v",
        "axis z in (0, 1)",
        "rho = 5",
        "u = (x + 1",
    ];
    snapshot("errors_spelling", &listing(&cases));
}

#[test]
fn names_and_shapes_are_checked() {
    let cases = [
        "u = a\nconst a = 1",
        "let f(s) = f(s)\nu = f(1)",
        "let f(s) = s*kapa\nu = f(1)\nu_x = f(2)",
        "field x",
        "u_z = 0",
        "u_y = 0",
        "ux = y1",
        "u = y[3]",
        "u = y[1.5]",
        "axis xx in [0, 1]\nu_xx = 0",
        "u = grad(u)",
        "u = div(u)",
        "u = grad(u)*grad(u)",
        "u = sin(x, t)",
        "u = x < 1",
        "u = max(x, im)",
        "u = im",
        "x = 1",
        "dn(u) = 0 at x = 0.5",
        "u = 0 at x = t",
        "u = 0 at x = 0, x = 1",
        "u = 0 where u > 0",
        "u = maximum(u)",
        "u = delta(x - t)",
        "u = 1/(kappa - 2)",
        "u = sqrt(-1)",
        "u = 1e999*x",
        "const c = x",
        "axis z in [1, 0]",
        "time s in [0, 1]",
        "guess u = u_x",
        "field q(x)\nq = u\nexact q = t",
        "report r = integral(u)",
        "report r = mean(u)",
        "tolerance 0",
        "u = 0 weight -1",
        "observe u from \"absent.csv\"",
    ];
    snapshot("errors_meaning", &listing(&cases));
}

#[test]
fn the_problem_is_checked_as_a_whole() {
    let cases = [
        "field v",
        "field v\nlap(v) = 1 where x < 0.5\nlap(v) = 2 where x > 0.50001\nintegral(v) = 0",
        "field v\nlap(v) = 1 where dot(y, y) < 1",
        "eigenvalue E\nu_x = E*u^2 at x = 0\nu_x = E^2*u at x = 1\nu = 1 at t = 0",
        "minimize integral(u^2)",
    ];
    snapshot("errors_whole", &listing(&cases));
}

#[test]
fn a_setting_must_name_a_constant() {
    let source = Source { settings: vec![("kapa".into(), 1.0)], ..Source::from_text("test.pde", START) };
    assert_eq!(Spec::parse(source).unwrap_err()[0].hints, ["did you mean `kappa`?"]);
}

#[test]
fn a_fault_in_an_expression_points_into_it() {
    let mut spec = spec(&format!("{START}let f(s) = 1/s"));
    for (text, start, end) in [("u + kapa", 4, 8), ("u + (x", 4, 5), ("2 x", 2, 3), ("f(0)", 0, 4)] {
        assert_eq!(spec.expression(text).unwrap_err()[0].span, Some(Span { start, end }), "{text}");
    }
}

#[test]
fn sizes_past_a_limit_are_refused() {
    let chain = |line: &dyn Fn(usize) -> String| (1..=2000).map(line).collect::<String>();
    for case in [
        "axis z[1..1000000000] in [0, 1]".to_string(),
        "u = sum(x for i in 1..1e12)".into(),
        "u = sum(x for i in 1..1e300)".into(),
        "u = sum(sum(x for i in 1..4e6) for j in 1..4e6)".into(),
        "u = i for i in 1..30000".into(),
        "diff(u, x, 1000000) = 0".into(),
        format!("u_{} = 0", "x".repeat(5000)),
        format!("u = {}x{}", "(".repeat(100_000), ")".repeat(100_000)),
        format!("u = {}x", "x^".repeat(5000)),
        format!("u = y{}", "[1]".repeat(5000)),
        format!("u = 0 {}", "for i in 1..1 ".repeat(2000)),
        format!("let a0 = u\n{}", chain(&|n| format!("let a{n} = sin(a{})\n", n - 1))),
        format!("let f0(s) = s\n{}u = f2000(x)", chain(&|n| format!("let f{n}(s) = f{}(s)\n", n - 1))),
        " ".repeat(2 << 20),
    ] {
        let errors = errors(&format!("{START}{case}"));
        assert!(errors[0].message.contains("limit"), "{case:.60}: {}", errors[0]);
    }
    spec(&format!("{START}u = {}x{}", "sin(1 + 2*-".repeat(99), ")".repeat(99)));
}

#[test]
fn mutated_specs_are_read_or_refused_with_a_place() {
    const SEED: &str = "const d = 2, c = 1 + im\naxis x[1..d] in [0, 2*pi]\ntime t in [0, 1]\nparameter nu in [1, 2]\n\
        field u, q(t)\ncomplex field ψ\nunknown A\nlet f(s, r) = if(0 < s <= 1 or r == 2, s^-2, mod(r, 2))\n\
        let h = sum(x[i]*diff(u, x[i], 2) for i in 1..d) # note\nu_t = div(nu*grad(u)) + h*f(t, A) + delta(t - .5)\n\
        c*ψ_t = abs(ψ)^2*q where t < 0.5 or t >= 0.5\ndn(u) = u(t = 0) on boundary weight 2\n\
        u = 0 at x[i] = 0 or t = 1 for i in 1..d\nguess A = 1\nexact q = t\ntolerance 1e-5\n\
        report m = variance(integral(u(t = 1))) + maximum(q)\n";
    const WORDS: [&str; 16] = [
        "0",
        "1e308",
        "²",
        "·",
        "'",
        "\"",
        "\r",
        "\u{feff}",
        "d2u/dx2",
        "eigenvalue ",
        "minimize ",
        "_",
        "..",
        "∂",
        "\0",
        "e",
    ];
    spec(SEED);
    let pieces: Vec<&str> = SEED.split_inclusive(|c: char| !c.is_alphanumeric()).collect();
    let mut random = fastrand::Rng::with_seed(2);
    let mut accepted = 0;
    for _ in 0..400 {
        let mut mutant = pieces.clone();
        for _ in 0..random.usize(1..4) {
            let (place, other) = (random.usize(..mutant.len()), pieces[random.usize(..pieces.len())]);
            match random.u8(..4) {
                0 => mutant[place] = "",
                1 => mutant[place] = other,
                2 => mutant.insert(place, other),
                _ => mutant.insert(place, WORDS[random.usize(..WORDS.len())]),
            }
        }
        let source = Source::from_text("mutant.pde", mutant.concat());
        match Spec::parse(source.clone()) {
            Ok(spec) => accepted += usize::from(spec.problem.to_string().contains(" = 0")),
            Err(errors) => {
                let mut spans = errors.iter().filter_map(|error| error.span);
                assert!(spans.all(|span| source.text.get(span.start..span.end).is_some()), "{}", source.text);
                assert!(source.render(&errors).starts_with("error"), "{}", source.text);
            }
        }
    }
    assert!(accepted > 0);
}
