//! Expansion and separation keep values, find the lowest rank, and grow linearly with the axes.

use crate::support;
use lorfsc::expr::{Expr, Graph, Node};
use lorfsc::problem::{Problem, Spec};
use lorfsc::rewrite::{self, Automaton, Letter, NotSeparable, Place, Slot, Term};

const CUBE: &str = "axis x in [1, 2]\naxis y in [0.5, 1]\naxis z in [-1, 1]\nfield u, v\nu = 0\nv = 0\n";

struct Case {
    problem: Problem,
    graph: Graph,
    written: Expr,
    expanded: Expr,
}

impl Case {
    fn new(declarations: &str, expression: &str) -> Self {
        let mut spec = support::spec(declarations);
        let written = spec.expression(expression).unwrap_or_else(|errors| panic!("{expression}: {errors:?}"))[0];
        let Spec { problem, .. } = spec;
        let mut graph = problem.graph.clone();
        let expanded = rewrite::expand(&mut graph, &problem, &[written]).unwrap()[0];
        Self { problem, graph, written, expanded }
    }

    fn text(&self) -> String {
        self.problem.display(&self.graph, self.expanded)
    }

    fn terms(&mut self) -> Result<Vec<Term>, NotSeparable> {
        rewrite::separate(&mut self.graph, &self.problem, self.expanded)
    }

    fn ranks(&mut self) -> Vec<usize> {
        self.terms().unwrap().iter().map(|term| term.automaton.rank()).collect()
    }

    /// The value by the definition of each node: differences for derivatives, a Gauss rule for integrals.
    fn value(&self, expr: Expr, point: &[f64]) -> f64 {
        let moved = |inner: Expr, axis: usize, x: f64| {
            let mut point = point.to_vec();
            point[axis] = x;
            self.value(inner, &point)
        };
        let of = |child: &Expr| self.value(*child, point);
        match &self.graph[expr] {
            Node::Number(number) => number.0,
            Node::Axis(axis) => point[*axis],
            Node::Jet(jet) => {
                (0..point.len()).map(|axis| factor(jet.field, axis, jet.order(axis), point[axis])).product()
            }
            Node::Sum(terms) => terms.iter().map(of).sum(),
            Node::Product(factors) => factors.iter().map(of).product(),
            Node::Power([base, exponent]) => of(base).powf(of(exponent)),
            Node::Call(function, argument) => function.apply(of(argument)),
            Node::Branch([test, arms @ ..]) => of(&arms[usize::from(of(test) >= 0.0) + usize::from(of(test) > 0.0)]),
            Node::At(inner, axis, value) => moved(*inner, *axis, value.0),
            Node::Diff(inner, axis) => {
                let gap = |h: f64| moved(*inner, *axis, point[*axis] + h) - moved(*inner, *axis, point[*axis] - h);
                (45.0 * gap(2e-3) - 9.0 * gap(4e-3) + gap(6e-3)) / 0.12
            }
            Node::Integral(inner, axes) if axes.len() == 1 => self.integral(axes[0], |x| moved(*inner, axes[0], x)),
            node => panic!("no value for {node:?}"),
        }
    }

    fn integral(&self, axis: usize, integrand: impl Fn(f64) -> f64) -> f64 {
        let axis = &self.problem.axes[axis];
        let rule = lorfsc::basis::Basis::from(lorfsc::basis::Piece::arc(axis.low, axis.high, 12)).rule(|_| 24);
        axis.length() * rule.nodes.iter().zip(&rule.weights).map(|(&x, weight)| weight * integrand(x)).sum::<f64>()
    }

    fn letter(&self, slots: &[Slot], axis: usize, letter: &Letter, x: f64) -> f64 {
        let part = |data: Option<Expr>, place: Place, x: f64| {
            let fields = slots.iter().zip(&letter.actions).map(|(slot, action)| match (*slot, action.place) {
                (Slot::Field(field), Place::Held(at)) if place == Place::Free => {
                    factor(field, axis, action.order, at.0)
                }
                (Slot::Field(field), own) if own == place => factor(field, axis, action.order, x),
                _ => 1.0,
            });
            fields.product::<f64>() * data.map_or(1.0, |data| self.value(data, &vec![x; self.problem.axes.len()]))
        };
        let integral = |(k, &data)| self.integral(axis, |x| part(data, Place::Integrated(k), x));
        part(letter.data, Place::Free, x) * letter.integrals.iter().enumerate().map(integral).product::<f64>()
    }

    fn separated_value(&self, terms: &[Term], point: &[f64]) -> f64 {
        let term = |term: &Term| {
            let whole =
                term.slots.iter().map(|slot| if let Slot::Data(g) = slot { self.value(*g, point) } else { 1.0 });
            let numbers = term.automaton.map(|axis, letter| self.letter(&term.slots, axis, letter, point[axis]));
            whole.product::<f64>() * paths(&numbers)
        };
        terms.iter().map(term).sum()
    }

    /// Compares all three forms at random points, relative to the largest value or `floor`.
    fn check(&mut self, tolerance: f64, floor: f64) {
        let mut random = fastrand::Rng::with_seed(1);
        let terms = self.terms();
        let mut values = Vec::new();
        for _ in 0..4 {
            let point: Vec<f64> = self.problem.axes.iter().map(|a| a.low + a.length() * random.f64()).collect();
            let written = self.value(self.written, &point);
            values.push((written, self.value(self.expanded, &point)));
            values.extend(terms.as_ref().map(|terms| (written, self.separated_value(terms, &point))));
        }
        let scale = values.iter().fold(floor, |scale, pair| scale.max(pair.0.abs()));
        let written = self.problem.display(&self.graph, self.written);
        assert!(
            values.iter().all(|(a, b)| (a - b).abs() <= tolerance * scale),
            "{written}\n{}\n{values:?}",
            self.text()
        );
    }
}

/// The test's fields are products of exponentials.
fn factor(field: usize, axis: usize, order: usize, x: f64) -> f64 {
    let rate = (0.5 - 0.9 * field as f64) / (1.0 + axis as f64);
    rate.powi(order as i32) * (rate * x).exp()
}

fn paths(automaton: &Automaton<f64>) -> f64 {
    let reached = automaton.steps.iter().fold(vec![1.0], |left, step| {
        let mut right = vec![0.0; step.right];
        step.edges.iter().for_each(|edge| right[edge.to] += left[edge.from] * edge.weight * edge.letter);
        right
    });
    reached[0]
}

fn random_expression(random: &mut fastrand::Rng, depth: usize) -> String {
    const LEAVES: [&str; 12] = ["x", "y", "z", "x", "y", "0.7", "u", "v", "u_x", "v_yz", "u(y = 0.6)", "(x - z + y/2)"];
    const FORMS: [&str; 24] = [
        "(A + B)",
        "(A - B)",
        "(A + 2*B)",
        "A*B",
        "A*B",
        "(A*B + A)",
        "(A)^2",
        "diff(A, x)",
        "diff(A*B, y)",
        "diff(A, z)",
        "sin(A/2)",
        "cos(A/2 + y)",
        "exp(A/9 - z)",
        "sinh(A/9 + x)",
        "cosh(z/9 + y/5)*A",
        "log(x*y)*A",
        "sqrt(x*y)*A",
        "A/(x + x*y)",
        "A/(2 + tanh(B))",
        "2^(x - z)*A",
        "if(z < 0.3, A, B)",
        "atan(A)*sech(B)",
        "erf(A/2)",
        "(tan(x/3)*asin(y/2) + acos(z/2)*erfc(A/3))",
    ];
    if depth == 0 {
        return LEAVES[random.usize(..LEAVES.len())].into();
    }
    let form = FORMS[random.usize(..FORMS.len())];
    let shallower = random.usize(..depth);
    form.replace('A', &random_expression(random, depth - 1)).replace('B', &random_expression(random, shallower))
}

#[test]
fn rewriting_keeps_the_values_of_random_expressions() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..600 {
        let expression = random_expression(&mut random, 3);
        let differenced = expression.matches("diff").count().min(3);
        Case::new(CUBE, &expression).check([1e-12, 1e-8, 1e-6, 1e-4][differenced], 1.0);
    }
}

#[test]
fn integrals_separate() {
    for expression in [
        "integral(x*u^2 + y*v_x, x)",
        "u*integral(sin(x + y)*u, y) - integral(v, y)^2",
        "integral(x*integral(u_x*z, x) + 3, x)",
        "diff(integral(u*exp(x - z), z), x) + integral(u(x = 1.5)*y, x)",
    ] {
        Case::new(CUBE, expression).check(1e-9, 0.0);
    }
}

#[test]
fn extraction_picks_the_lowest_rank() {
    let expressions = ["x*u + x*u_y", "diff(x*y*u, x) - y*u", "exp(x - 2*y)", "sin(x + y)", "log(x*y)", "1/(x + x*y)"];
    let lines = expressions.map(|expression| {
        let mut case = Case::new(CUBE, expression);
        format!("{expression}  =>  {}  with ranks {:?}\n", case.text(), case.ranks())
    });
    support::snapshot("rewrite_lowest_rank", &lines.concat());
}

#[test]
fn rules_that_would_cost_accuracy_do_not_fire() {
    let square = "axis x in [0, 1]\naxis t in [0, 1]\nfield u\nu = 0\n";
    let far = "axis x in [1000, 1001]\naxis t in [1000, 1001]\nfield u\nu = 0\n";
    for (declarations, expression) in [
        (square, "exp(1000*x - 1000*t)"),
        (square, "exp((x - 1)/1e-5)"),
        (square, "sin(x - t)/(x - t)"),
        (square, "sqrt((x - 0.5)*(t - 0.5))"),
        (square, "sin(x*t + x)"),
        (far, "(x - 1000)^8"),
        (far, "(x - t)^8"),
    ] {
        let case = Case::new(declarations, expression);
        let calls = |root| {
            case.graph
                .reachable(&[root])
                .iter()
                .filter(|&&e| matches!(case.graph[e], Node::Call(..) | Node::Power(_)))
                .count()
        };
        assert_eq!(calls(case.expanded), calls(case.written), "{expression} became {}", case.text());
    }
    for expression in
        ["(x - t)^8", "exp(3*(x - t))", "cosh(20*(x - t))", "sinh(1e-14*(x + t))", "exp(-1e3*(x - 1e3) - t/1e3)"]
    {
        Case::new(far, expression).check(1e-10, 0.0);
    }
}

#[test]
fn small_coefficients_survive_beside_large_ones() {
    assert_eq!(Case::new(CUBE, "1e30*x*u_y + 1e-30*u_x*y + u_z").ranks(), [3]);
    assert_eq!(Case::new(CUBE, "(1e30*u + u_x)*(y + 1e-30*z) - 1e30*u*y - u_x*y").ranks(), [1]);
    assert_eq!(Case::new(CUBE, "(x + y)*(u + v) - x*u - y*u - v*(y + x)").ranks(), [0; 0]);
}

#[test]
fn data_that_do_not_separate_stay_whole_and_other_functions_of_fields_are_refused() {
    let terms = Case::new(CUBE, "x*sin(x*y)*u_x + exp(y*z) + 1/(x + y)").terms().unwrap();
    let slots: Vec<_> = terms.iter().map(|term| &term.slots[..]).collect();
    assert!(matches!(slots[..], [[Slot::Field(0), Slot::Data(_)], [Slot::Data(_)]]), "{slots:?}");
    for expression in ["sin(u)", "u/v", "abs(u)", "sqrt(u)"] {
        assert!(matches!(Case::new(CUBE, expression).terms(), Err(NotSeparable::NotPolynomial(_))), "{expression}");
    }
}

#[test]
fn states_do_not_grow_with_the_axes() {
    for d in [10, 100] {
        let declarations = format!("const d = {d}\naxis x[1..d] in [0, 1]\nfield u\nu = 0\n");
        for (expression, rank) in [
            ("lap(u)", 2),
            ("lap(lap(u))", 3),
            ("sin(sum(x[i] for i in 1..d))", 2),
            ("exp(-sum(x[i]^2 for i in 1..d))", 1),
            ("lap(exp(-sum(x[i]^2 for i in 1..d)))", 2),
            ("sum(x[i]*x[i+1] for i in 1..d-1)*u", 3),
            ("sum(x[i] for i in 1..d)^3", 4),
            ("sum(prod(sin(if(j == k, 2, 1)*x[j]) for j in 1..d) for k in 1..d)", 2),
        ] {
            assert_eq!(Case::new(&declarations, expression).ranks(), [rank], "{expression}");
        }
    }
}

#[test]
fn a_delta_under_an_integral_is_a_value() {
    assert_eq!(Case::new(CUBE, "integral(x*delta(2*x - 3)*u, x)").text(), "0.75*u(x = 1.5)");
}

#[test]
fn terms_of_each_kind_of_problem() {
    let plane = "axis x in [0, 1]\ntime t in [0, 1]\nfield u\nunknown k\nu = 0\nk = 1\n";
    let many = "axis x[1..6] in [0, 1]\nfield u\nu = 0\n";
    let cases = [
        (plane, "u_t - 5*u*(1 - u)"),
        (plane, "u_t + u*u_x - k*u_xx"),
        (plane, "u_t - diff((1 + x^2)*u_x, x) - sin(x - t)"),
        (plane, "if(x < 0.5, u_x, t*u) - u(x = 0) + integral(x*u)"),
        (plane, "exp(x*t)*u_tt"),
        (many, "lap(u)"),
    ];
    let described = cases.map(|(declarations, expression)| {
        let mut case = Case::new(declarations, expression);
        let terms = case.terms().unwrap();
        format!("# {expression}\n{}", rewrite::describe(&case.graph, &case.problem, &terms))
    });
    support::snapshot("rewrite_terms", &described.join("\n"));
}
