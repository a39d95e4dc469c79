//! One small problem of each kind in few axes, against a closed form or a series.

use crate::commands::Folder;
use crate::support;
use lorfsc::{Options, Spec};
use std::f64::consts::TAU;
use std::path::Path;

/// Below this, rounding in a closed form hides how good the estimate is.
const ROUNDING: f64 = 1e-12;

#[track_caller]
pub fn holds(text: &str) {
    reaches_its_exact(support::spec(text));
}

/// The solve converges, to its `exact` within the tolerance, with an estimate at most ten times too low.
#[track_caller]
fn reaches_its_exact(spec: Spec) {
    let solved = lorfsc::solve(spec, &Options::default()).unwrap_or_else(|error| panic!("{error}"));
    assert!(solved.converged(), "{:?}", solved.obstacle);
    let (summary, errors) = (&solved.model.summary, solved.true_errors().unwrap());
    assert!(!errors.is_empty(), "the spec has no `exact`");
    for error in errors {
        assert!(error.rrmse <= summary.tolerance, "{error:?}");
        assert!(error.rrmse <= (10.0 * summary.estimate).max(ROUNDING), "{error:?}, estimated {:e}", summary.estimate);
    }
}

#[test]
fn a_viscous_shock_travels() {
    holds(
        "axis x in [-1, 1]
        time t in [0, 1]
        field u
        let front = 0.5 - tanh((x - t/2)/0.04)
        u_t + u*u_x = 0.02*u_xx
        u = front at t = 0
        u = front on boundary
        exact u = front
        tolerance 1e-6",
    );
}

#[test]
fn a_kdv_soliton_keeps_its_shape() {
    holds(
        "axis x in [-12, 12] periodic
        time t in [0, 0.5]
        field u
        u_t + 6*u*u_x + u_xxx = 0
        u = 2*sech(x)^2 at t = 0
        exact u = 2*sech(x - 4*t)^2
        tolerance 1e-5",
    );
}

#[test]
fn a_kuramoto_sivashinsky_front_travels() {
    holds(
        "const k = sqrt(11/19)
        axis x in [-10, 10]
        time t in [0, 1]
        field u
        let s = tanh(k/2*(x - t))
        let front = 1 + 15/19*k*(11*s^3 - 9*s)
        u_t + u*u_x + u_xx + u_xxxx = 0
        u = front at t = 0
        u = front on boundary
        u_x = front_x on boundary
        exact u = front
        tolerance 1e-5",
    );
}

#[test]
fn an_allen_cahn_front_invades() {
    holds(
        "axis x in [-10, 10]
        time t in [0, 3]
        field u
        let front = 1/(1 + exp(x/sqrt(2) - 1.5*t))
        u_t = u_xx + u - u^3
        u = front at t = 0
        u = front on boundary
        exact u = front",
    );
}

#[test]
fn a_complex_soliton_turns_its_phase() {
    holds(
        "axis x in [-18, 18] periodic
        time t in [0, 1]
        complex field psi
        im*psi_t + psi_xx/2 + abs(psi)^2*psi = 0
        psi = sech(x) at t = 0
        exact psi = sech(x)*exp(im*t/2)
        tolerance 1e-5",
    );
}

#[test]
fn a_sine_gordon_breather_breathes() {
    holds(
        "axis x in [-25, 25]
        time t in [0, 3]
        field u
        u_tt - u_xx + sin(u) = 0
        u = 0 at t = 0
        u_t = 3.2*sech(0.8*x) at t = 0
        u = 0 on boundary
        exact u = 4*atan(4/3*sin(0.6*t)*sech(0.8*x))
        tolerance 1e-5",
    );
}

#[test]
fn an_ode_system_reaches_its_limit_cycle() {
    holds(
        "time t in [0, 30]
        field x, y
        x_t = x - y - x*(x^2 + y^2)
        y_t = x + y - y*(x^2 + y^2)
        x = 0.1 at t = 0
        y = 0 at t = 0
        let radius = 1/sqrt(1 + 99*exp(-2*t))
        exact x = radius*cos(t)
        exact y = radius*sin(t)",
    );
}

#[test]
fn vortices_drift_with_an_algebraic_equation_and_an_integral_condition() {
    holds(
        "axis x, y in [0, 2*pi] periodic
        time t in [0, 1]
        field w, psi
        w_t + (1 + psi_y)*w_x - psi_x*w_y = 0.1*lap(w)
        -lap(psi) = w
        integral(psi) = 0
        w = 2*sin(x)*sin(y) at t = 0
        let cells = sin(x - t)*sin(y)*exp(-0.2*t)
        exact w = 2*cells
        exact psi = cells
        tolerance 1e-6",
    );
}

#[test]
fn kovasznay_flow_converges_from_rest_with_its_pressure_fixed_at_a_point() {
    holds(
        "const nu = 1/20, k = 10 - sqrt(100 + 4*pi^2)
        axis x in [0, 1]
        axis y in [0, 0.5]
        field u, v, p
        let U = 1 - exp(k*x)*cos(2*pi*y)
        let V = k/(2*pi)*exp(k*x)*sin(2*pi*y)
        u*u_x + v*u_y + p_x = nu*lap(u)
        u*v_x + v*v_y + p_y = nu*lap(v)
        u_x + v_y = 0
        u = U on boundary
        v = V on boundary
        p = 0 at x = 0, y = 0
        exact u = U
        exact v = V
        exact p = (1 - exp(2*k*x))/2
        tolerance 1e-5",
    );
}

#[test]
fn drifting_vortices_march_in_velocity_and_pressure() {
    holds(
        "axis x, y in [0, 2*pi] periodic
        time t in [0, 0.5]
        field u, v, p
        u_t + u*u_x + v*u_y + p_x = 0.1*lap(u)
        v_t + u*v_x + v*v_y + p_y = 0.1*lap(v)
        u_x + v_y = 0
        integral(p) = 0
        u = 1 + sin(x)*cos(y) at t = 0
        v = -cos(x)*sin(y) at t = 0
        exact u = 1 + sin(x - t)*cos(y)*exp(-0.2*t)
        exact p = (cos(2*(x - t)) + cos(2*y))/4*exp(-0.4*t)
        tolerance 1e-6",
    );
}

#[test]
fn a_shear_flow_decays_between_walls_with_no_flow_across_them() {
    holds(
        "axis x in [0, 2*pi] periodic
        axis y in [-1, 1]
        time t in [0, 1]
        field u, v, p
        u_t + p_x = 0.02*lap(u)
        v_t + p_y = 0.02*lap(v) - 1
        u_x + v_y = 0
        integral(p) = 0
        u = 0 on boundary
        v = 0 on boundary
        u = cos(pi*y/2) at t = 0
        v = 0 at t = 0
        exact u = cos(pi*y/2)*exp(-0.02*pi^2*t/4)
        exact p = -y
        tolerance 1e-4",
    );
}

#[test]
fn an_algebraic_field_follows_a_velocity() {
    holds(
        "time t in [0, 10]
        field a, drag
        a_tt = -a - drag - sin(t)^3
        drag = a_t^3
        a = 1 at t = 0
        a_t = 0 at t = 0
        exact a = cos(t)
        exact drag = -sin(t)^3",
    );
}

#[test]
fn a_guess_picks_the_upper_branch_of_bratus_problem() {
    holds(
        "axis x in [-1, 1]
        field u
        u_xx + 8*sech(2)^2*exp(u) = 0
        u = 0 on boundary
        guess u = 2.5*cos(pi*x/2)
        exact u = 2*log(cosh(2)/cosh(2*x))",
    );
}

#[test]
fn data_need_not_separate() {
    holds(
        "axis x, y in [0, 1]
        field u
        lap(u) = 0
        u = log((x + 0.3)^2 + (y + 0.2)^2) on boundary
        exact u = log((x + 0.3)^2 + (y + 0.2)^2)",
    );
}

#[test]
fn initial_data_come_from_an_array() {
    let folder = Folder::new();
    let samples = (0..32).map(|index| (TAU * f64::from(index) / 32.0).sin().exp());
    npyz::to_file_1d(folder.0.path().join("start.npy"), samples).unwrap();
    folder.write(
        "ring.pde",
        r#"axis x in [0, 2*pi] periodic
        time t in [0, 1]
        field u
        table start(x) from "start.npy"
        u_t + u_x = 0
        u = start at t = 0
        exact u = exp(sin(x - t))"#,
    );
    reaches_its_exact(lorfsc::read(folder.0.path().join("ring.pde"), &[]).unwrap());
}

#[test]
fn three_space_axes_and_time() {
    holds(
        "axis x, y, z in [0, 1]
        time t in [0, 0.1]
        field u
        let shape = sin(pi*x)*sin(pi*y)*sin(pi*z)
        u_t = lap(u)
        u = shape at t = 0
        u = 0 on boundary
        exact u = shape*exp(-3*pi^2*t)
        tolerance 1e-4",
    );
}

#[test]
fn a_quench_in_si_units_disagrees_at_its_corners() {
    holds(
        "const L = 0.04, D = 45/(7850*490)
        axis x in [0, L]
        time t in [0, 20]
        field T
        7850*490*T_t = 45*T_xx
        T = 1100 at t = 0
        T = 300 on boundary
        let image(s) = erfc(s/sqrt(4*D*t))
        exact T = 1100 - 800*sum((-1)^n*(image(n*L + x) + image((n + 1)*L - x)) for n in 0..4)
        tolerance 1e-5",
    );
}

#[test]
fn the_flux_is_continuous_between_two_materials() {
    holds(
        "axis x in [0, pi]
        axis y in [-1, 1]
        field T
        let profile = cosh(y) + if(y < 0, 1, 0.01)*sinh(y)
        div(if(y < 0, 1, 100)*grad(T)) = 0
        T = profile*sin(x) on boundary
        exact T = profile*sin(x)",
    );
}

#[test]
fn a_load_covers_part_of_a_face() {
    // The solution on the half-plane, from the integral of its Green's function over the load.
    holds(
        "axis x in [-1, 1]
        axis y in [0, 1]
        field u
        let ramp(s) = s*log(s^2 + y^2)/2 + y*atan2(s, y)
        let plane = (ramp(x + 0.25) - ramp(x - 0.25))/pi
        lap(u) = 0
        u_y = 1 at y = 0 where abs(x) < 0.25
        u_y = 0 at y = 0 where abs(x) > 0.25
        u = plane at x = -1 or x = 1 or y = 1
        exact u = plane
        tolerance 1e-5",
    );
}

#[test]
fn a_point_load_bends_a_cantilever() {
    holds(
        "axis x in [0, 3]
        field w
        2e6*w_xxxx = 6e3*delta(x - 2)
        w = 0 at x = 0
        w_x = 0 at x = 0
        w_xx = 0 at x = 3
        w_xxx = 0 at x = 3
        exact w = if(x < 2, x^2*(6 - x), 4*(3*x - 2))/2e3",
    );
}

#[test]
fn coefficients_may_be_singular_on_a_face() {
    holds(
        "axis r in [0, 1]
        axis a in [0, 2*pi] periodic
        field u
        u_rr + u_r/r + u_aa/r^2 = 0
        u = exp(cos(a))*cos(sin(a)) at r = 1
        exact u = exp(r*cos(a))*cos(r*sin(a))",
    );
}

#[test]
fn a_singular_centre_stands_in_for_a_condition_of_a_nonlinear_equation() {
    holds("axis r in [0, 1]\nfield u\nu_rr + u_r/r = 4 + 0.1*(u^2 - r^4)\nu = 1 at r = 1\nexact u = r^2");
}

#[test]
fn a_layer_of_width_1e_minus_5_is_found() {
    holds(
        "axis x in [0, 1]
        field u
        u_x - 1e-5*u_xx = 1
        u = 0 on boundary
        exact u = x - exp(1e5*(x - 1))",
    );
}

#[test]
fn a_hundred_wavelengths_spread_from_conditions_inside_the_box() {
    holds(
        "axis x in [-50, 50]
        field u
        u_xx + 4*pi^2*u = 0
        u = 1 at x = 0
        u_x = 0 at x = 0
        exact u = cos(2*pi*x)
        tolerance 1e-6",
    );
}

#[test]
fn a_stiff_transient_decays() {
    holds(
        "time t in [0, 5]
        field u
        u_t = -1e5*(u - cos(t)) - sin(t)
        u = 2 at t = 0
        exact u = cos(t) + exp(-1e5*t)",
    );
}

#[test]
fn a_kinked_payoff_is_solved_back_from_the_final_time() {
    holds(
        "axis x in [-8, 8]
        time t in [0, 1]
        field V
        V_t + V_xx/2 = 0
        V = max(x, 0) at t = 1
        V = max(x, 0) on boundary
        let s = sqrt(2*(1 - t))
        exact V = x*erfc(-x/s)/2 + s*exp(-(x/s)^2)/(2*sqrt(pi))
        tolerance 1e-6",
    );
}

#[test]
fn one_thread_and_two_give_the_same_bits() {
    let folder = Folder::new();
    folder.write(
        "flow.pde",
        "axis x, y in [0, 2*pi] periodic
        time t in [0, 0.3]
        field u
        u_t + u*(u_x + u_y) = 0.2*lap(u)
        u = sin(x)*cos(y) at t = 0
        tolerance 1e-5",
    );
    // Its corners need a mesh whose factor is large enough to share.
    folder.write(
        "plate.pde",
        "axis x, y in [0, 1]
        field u
        div((1 + 20*x*y^2)*grad(u)) = 1 + u^2
        u = 0 on boundary
        tolerance 1e-7",
    );
    for name in ["flow", "plate"] {
        let [one, two] = [1, 2].map(|threads| {
            folder.run(&format!("solve {name}.pde --threads {threads}"), 0);
            folder.run(&format!("eval {name}.lorfs --grid 7"), 0).0
        });
        assert!(one.lines().count() > 49 && one == two);
    }
}

#[test]
fn every_shipped_spec_is_valid_and_in_the_gallery() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let gallery = std::fs::read_to_string(root.join("docs/gallery.md")).unwrap();
    let paths = root.join("pde-specs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let specs: Vec<_> = paths.filter(|path| path.extension().is_some_and(|extension| extension == "pde")).collect();
    assert!(specs.len() > 20);
    for path in specs {
        lorfsc::read(&path, &[]).unwrap_or_else(|error| panic!("{error}"));
        let name = path.file_name().unwrap().to_str().unwrap();
        assert!(gallery.contains(&format!("/{name})")), "docs/gallery.md does not list {name}");
    }
}
