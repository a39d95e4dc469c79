//! Packed arrays: what packing loses, and everything that reads a model, against the same numbers unpacked.

use crate::handmade::{pieces, solved, state};
use crate::support::{problem, random_vector};
use fastrand::Rng;
use lorfsc::basis::{Basis, Piece};
use lorfsc::expr::Jet;
use lorfsc::model::{Model, Sampler, Solution, State};
use lorfsc::tensor::{Array, Packed, Tensor};
use lorfsc::{Sites, linalg, query};
use std::f64::consts::{PI, TAU};

/// Random entries that fall by `digits` along each axis.
fn falling(sizes: &[usize], digits: f64, random: &mut Rng) -> Vec<f64> {
    let envelope = sizes.iter().fold(vec![1.0], |inner, &size| {
        let factors = (0..size).map(|k| 10_f64.powf(-digits * k as f64 / size as f64));
        factors.flat_map(|factor| inner.iter().map(move |it| it * factor)).collect()
    });
    envelope.iter().zip(random_vector(random, envelope.len())).map(|(size, entry)| size * entry).collect()
}

fn apart(first: &[f64], second: &[f64]) -> f64 {
    assert_eq!(first.len(), second.len());
    linalg::norm(&Vec::from_iter(first.iter().zip(second).map(|(a, b)| a - b)))
}

#[test]
fn packing_loses_no_more_than_the_error_and_not_much_less() {
    let mut random = Rng::with_seed(1);
    for _ in 0..300 {
        let sizes: Vec<usize> = (0..random.usize(2..5)).map(|_| random.usize(1..12)).collect();
        let (scale, share) = (10_f64.powi(random.i32(-200..200)), 10_f64.powf(-25.0 * random.f64()));
        let values = Vec::from_iter(falling(&sizes, 20.0 * random.f64(), &mut random).iter().map(|it| it * scale));
        let packed = Packed::new(&values, &sizes, share * scale);
        let unpacked = packed.unpacked().values;
        let lost = apart(&unpacked, &values) / (share * scale);
        assert!(lost <= 1.0 && (lost > 0.1 || share < 1e-14 || values.len() < 100), "{lost} of {share}");
        assert!((packed.norm() - linalg::norm(&unpacked)).abs() <= 1e-13 * packed.norm());
    }
}

#[test]
fn any_numbers_can_be_packed() {
    let values = [1.0, f64::NAN, -0.25, f64::INFINITY, f64::NEG_INFINITY, 0.0, 1e-30, -3e15];
    for error in [0.0, 1e-50, f64::NAN] {
        assert_eq!(format!("{:?}", Packed::new(&values, &[2, 4], error).unpacked().values), format!("{values:?}"));
    }
    let coarse = Packed::new(&values, &[4, 2], f64::INFINITY);
    assert!(coarse.norm().is_nan() && coarse.unpacked().values[6..] == [0.0; 2]);
    assert_eq!(Packed::new(&[f64::MAX, f64::MIN], &[2, 1], 1e308).unpacked().values, [f64::MAX, f64::MIN]);
    assert_eq!(Packed::new(&[0.0; 6], &[3, 2], 0.0).stored().1, [0, 0]);
}

#[test]
fn only_thin_or_small_arrays_are_factored_and_the_others_take_few_bytes() {
    let within = |sizes: &[usize]| Tensor::within(falling(sizes, 9.0, &mut Rng::with_seed(2)), sizes, 1e-8);
    assert!(matches!([within(&[301, 21]), within(&[9, 9, 9])], [Tensor::Sum(_), Tensor::Train(_)]));
    let Tensor::Packed(packed) = within(&[41, 33, 21]) else { panic!("it is factored") };
    assert!(packed.stored().1.len() < 41 * 33 * 21);
}

#[test]
fn stored_lines_must_fit_their_sizes() {
    let opens =
        |exponent, bytes: &[u8]| Packed::from_stored(vec![2, 2], exponent, bytes).map(|it| it.unpacked().values);
    assert_eq!(opens(-1, &[3, 1, 0x80, 1, 0]), Some(vec![-0.5, 32.0, 0.0, 0.0]));
    let endless = [&[11][..], &[0xff; 10], &[1, 0]].concat();
    for bytes in [&[0][..], &[0, 0, 0], &[3, 1, 1, 1, 0], &[1, 0x80, 0], &[0, 2, 1], &endless] {
        assert_eq!(opens(0, bytes), None, "{bytes:?}");
    }
    assert_eq!(opens(5000, &[0, 0]), None);
}

/// A random field on windows that end at `times`. Each has other degrees, and pieces where `is_periodic` is false.
fn random_solution(is_periodic: &[bool], time: usize, times: &[f64], random: &mut Rng) -> Solution {
    let window = |ends: &[f64]| {
        let basis = |(axis, &is_periodic): (usize, &bool)| match is_periodic {
            _ if axis == time => pieces(ends, random.usize(1..4)),
            true => Piece::periodic(0.0, 1.0, random.usize(0..9)).into(),
            false if random.bool() => pieces(&[0.0, 1.0], random.usize(1..5)),
            false => pieces(&[0.0, 0.2 + 0.6 * random.f64(), 1.0], 2),
        };
        let bases: Vec<Basis> = is_periodic.iter().enumerate().map(basis).collect();
        let sizes: Vec<usize> = bases.iter().map(Basis::size).collect();
        State { fields: vec![Tensor::Packed(Packed::new(&falling(&sizes, 4.0, random), &sizes, 1e-3))], bases }
    };
    Solution { windows: times.windows(2).map(window).collect() }
}

fn factored(solution: &Solution) -> Solution {
    let mut copy = solution.clone();
    for field in copy.windows.iter_mut().flat_map(|state| &mut state.fields) {
        *field = Tensor::from_dense(&field.to_dense(), &field.sizes(), 0.0);
    }
    copy
}

/// For two to four axes, with time in each place, which of them are periodic.
fn layouts(random: &mut Rng) -> Vec<(Vec<bool>, usize)> {
    let places = (2..=4).flat_map(|axes| (0..3 * axes).map(move |index| (axes, index % axes, index < axes)));
    places.map(|(axes, time, all)| ((0..axes).map(|_| all || random.bool()).collect(), time)).collect()
}

#[test]
fn samples_are_those_of_the_unpacked_array() {
    let random = &mut Rng::with_seed(3);
    for (is_periodic, time) in layouts(random) {
        let times = if random.u8(..4) == 0 { &[0.0, 1.0][..] } else { &[0.0, 0.3, 1.0] };
        let packed = random_solution(&is_periodic, time, times, random);
        let (plain, axes) = (factored(&packed), is_periodic.len());
        for jet in [Jet::of(0), Jet::of(0).with_order(time, 1), Jet::of(0).with_order(random.usize(..axes), 2)] {
            let samplers = [&packed, &plain].map(|solution| Sampler::new(solution, &jet));
            for round in 0..12 {
                let mut counts: Vec<usize> = (0..axes).map(|_| [1, 1, 2, 11][random.usize(..4)]).collect();
                counts[random.usize(..axes)] *= if round == 0 { 1100 } else { 1 };
                let lines = counts.iter().map(|&count| (0..count.min(1100)).map(|_| random.f64()).collect::<Vec<_>>());
                let grid = Sites::grid(lines.collect());
                let column = |line: &Vec<f64>| (0..300).map(|_| line[random.usize(..line.len())]).collect();
                let points = Sites::points(grid.coordinates.iter().map(column).collect());
                for sites in [grid, points].iter().filter(|sites| sites.count() < 200_000) {
                    let [found, truth] = samplers.each_ref().map(|sampler| sampler.at(sites));
                    assert!(apart(&found, &truth) < 1e-11 * (1.0 + linalg::norm(&truth)), "{counts:?} {jet:?}");
                    assert_eq!(found, Sampler::new(&packed, &jet).at(sites), "an earlier call changed the bits");
                }
            }
        }
    }
}

#[test]
fn an_array_is_a_train_and_can_be_reversed() {
    let random = &mut Rng::with_seed(4);
    for sizes in [&[3, 4][..], &[5, 1, 2], &[2, 3, 4, 5], &[1, 7, 2, 3, 1]] {
        let array = Array { values: falling(sizes, 0.0, random), sizes: sizes.to_vec() };
        let tensor = Tensor::Packed(Packed::new(&array.values, sizes, 0.0));
        assert_eq!((tensor.to_train().to_dense(), tensor.to_train().rank()), (array.values.clone(), tensor.rank()));
        assert_eq!(tensor.to_train().reversed().to_dense(), array.reversed().values);
    }
}

fn declared(is_periodic: &[bool], time: usize) -> String {
    let axis = |(axis, &is_periodic): (usize, &bool)| match (["x", "y", "z", "w"][axis], is_periodic) {
        _ if axis == time => "time t in [0, 1]\n".into(),
        (name, true) => format!("axis {name} in [0, 1] periodic\n"),
        (name, false) => format!("axis {name} in [0, 1]\n"),
    };
    is_periodic.iter().enumerate().map(axis).collect::<String>() + "field u\nu_t = 0\nu = 1 at t = 0\nreport one = 1\n"
}

#[test]
fn distances_are_those_of_the_unpacked_arrays() {
    let random = &mut Rng::with_seed(5);
    for (is_periodic, time) in layouts(random) {
        let problem = problem(&declared(&is_periodic, time));
        let measure = |a: &Solution, b: &Solution| {
            let [a, b] = [a, b].map(std::slice::from_ref);
            let distance = query::distance(&problem, a, b, &|| false).unwrap();
            [distance.fields[0].size, distance.fields[0].difference, query::variation(&problem, &b[0]).unwrap()]
        };
        let [a, b] =
            [&[0.0, 0.3, 1.0][..], &[0.0, 0.1, 0.6, 0.9]].map(|it| random_solution(&is_periodic, time, it, random));
        let truth = measure(&factored(&a), &factored(&b));
        for found in [measure(&a, &b), measure(&a, &factored(&b))] {
            assert!(apart(&found, &truth) < 1e-12, "{found:?} is not {truth:?}");
        }
        assert!(measure(&a, &factored(&a))[1] < 1e-14 && measure(&a, &a)[1] == 0.0);
    }
}

/// `exp(sin(x + y + z - t) - (t - 1/2)^2)` in two windows, with or without `z`.
fn wave(space: &[&str]) -> lorfsc::Solved {
    let truth = |point: &[f64]| {
        let (time, space) = point.split_last().unwrap();
        ((space.iter().sum::<f64>() - time).sin() - (time - 0.5).powi(2)).exp()
    };
    let window = |ends: [f64; 2]| {
        let bases = [vec![Piece::periodic(0.0, TAU, 9).into(); space.len()], vec![pieces(&ends, 6)]].concat();
        let mut state = state(&bases, &[&truth]);
        state.fields[0] = Tensor::within(state.fields[0].to_dense(), &state.fields[0].sizes(), 1e-12);
        state
    };
    let text =
        format!("axis {} in [0, 2*pi] periodic\ntime t in [0, 1]\nfield u\nu_t = 0\nu = 1 at t = 0", space.join(", "));
    solved(&text, vec![window([0.0, 0.4]), window([0.4, 1.0])])
}

#[test]
fn reports_of_a_packed_wave_have_their_true_values() {
    let bessel = |x: f64| (1..30).rev().fold(1.0, |sum, k| 1.0 + sum * (x / 2.0 / f64::from(k)).powi(2));
    let bell = PI.sqrt() * libm::erf(0.5);
    for space in [&["x", "y"][..], &["x", "y", "z"]] {
        let (model, volume) = (wave(space), TAU.powi(space.len() as i32));
        assert!(model.model.modes[0].is_packed());
        for (text, truth) in [
            ("integral(u(t = 0.5)^2)", volume * bessel(2.0)),
            ("integral(u(t = 0.5)^3 - u_x(t = 0.1))", volume * bessel(3.0)),
            ("integral(x*u(t = 0.5))", PI * volume * bessel(1.0)),
            ("integral(if(x < 1, u(t = 0.5), 0))", volume / TAU * bessel(1.0)),
            ("integral(sqrt(u(t = 0.5)))", volume * bessel(0.5)),
            ("integral(integral(u), t)", volume * bessel(1.0) * bell),
            (&format!("integral(u, {}, t)", space.join(", ")), volume * bessel(1.0) * bell),
            ("maximum(u(t = 1))", 0.75_f64.exp()),
            ("maximum(u)", 1_f64.exp()),
        ] {
            let found = model.evaluate(text, &Sites::point(&vec![0.0; space.len() + 1])).unwrap()[0];
            assert!((found / truth - 1.0).abs() < 1e-8, "{text} is {found}, not {truth}");
        }
    }
}

#[test]
fn the_highest_of_many_hills_is_found() {
    let random = &mut Rng::with_seed(6);
    for time in 0..3 {
        let solution = random_solution(&[true; 3], time, &[0.0, 0.3, 1.0], random);
        let highest = |solution: Solution| {
            let model = solved(&declared(&[true; 3], time), solution.windows);
            model.evaluate("maximum(u*sin(40*t))", &Sites::point(&[0.0; 3])).unwrap()[0]
        };
        let (truth, found) = (highest(factored(&solution)), highest(solution));
        assert!((found - truth).abs() < 1e-12, "{found} is not {truth}");
    }
}

#[test]
fn a_packed_model_reads_back_bit_for_bit() {
    let model = wave(&["x", "y"]).model;
    let (bytes, sites) = (model.to_bytes(), Sites::grid(vec![vec![0.1, 0.5, 0.9]; 3]));
    let loaded = Model::read(&bytes[..]).unwrap();
    assert!(loaded.to_bytes() == bytes && bytes.len() < 2 * 19 * 19 * 13);
    let [old, new] = [&model, &loaded].map(|model| Sampler::new(&model.modes[0], &Jet::of(0)).at(&sites));
    assert_eq!(old, new);
    assert_eq!(model.modes[0].windows[1].fields[0].norm(), loaded.modes[0].windows[1].fields[0].norm());
}
