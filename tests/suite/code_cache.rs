//! What a process compiles and keeps over many solves. Each test counts, so it runs in a process of its own.

use lorfsc::jit::{self, Compiled, Evaluator};
use lorfsc::program::{Kernel, Layout, Memory, Mode, Routine};
use lorfsc::solve::Form;
use lorfsc::{Options, Value};
use std::process::Command;

/// Runs the calling test again, alone in a process, and there does its work.
fn alone(work: impl FnOnce()) {
    if std::env::var_os("LORFSC_TEST_IS_ALONE").is_some() {
        return work();
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", std::thread::current().name().unwrap()]).env("LORFSC_TEST_IS_ALONE", "1");
    let said = String::from_utf8(command.output().unwrap().stdout).unwrap();
    assert!(said.contains("ok. 1 passed"), "{said}");
}

#[test]
fn a_solve_with_other_constants_compiles_nothing() {
    let rod = "axis x in [0, 1]\nfield u\n-k*u_xx + u^3 = exp(3*k*x) - k^3*exp(k*x)\nu = exp(k*x) on boundary\n\
        report r = log(u(x = 1))";
    let march = "axis x in [0, 1]\ntime t in [0, 1]\nfield u\nu_t = k*u_xx - k*u^2\nu_x = 0 on boundary\n\
        u = 1 at t = 0\nreport r = 1/integral(u(t = 1)) - 1";
    let cube = "axis x, y, z in [0, 1]\nfield u\n-lap(u) + k*u = k*(3*pi^2 + k)*sin(pi*x)*sin(pi*y)*sin(pi*z)\n\
        u = 0 on boundary\nreport r = u(x = 0.5, y = 0.5, z = 0.5)";
    alone(|| {
        for (text, form) in [(rod, None), (march, None), (cube, Some(Form::Train)), (cube, Some(Form::Sum))] {
            let compiled = [0.71, 0.74, 0.78, 0.83].map(|k| {
                let (before, spec) = (jit::functions_compiled(), lorfsc::parse(&format!("const k = {k}\n{text}")));
                let values = lorfsc::solve(spec.unwrap(), &Options { form, ..Options::default() }).unwrap().values();
                assert!(matches!(values[0].1, Value::Number(r) if (r - k).abs() < 1e-7), "{values:?} for {k}");
                jit::functions_compiled() - before
            });
            assert!(compiled[0] > 0 && compiled[1..] == [0; 3], "{compiled:?} functions in {form:?} for\n{text}");
        }
    });
}

/// Multiplies by 2 or by its input, for each bit of `shape` in turn. So each shape has its own code.
fn shaped(shape: usize) -> Kernel {
    Kernel::build(1, |builder, x| {
        let step = |value, bit: usize| {
            if shape >> bit & 1 == 0 { builder.add(value, value) } else { builder.multiply(value, x[0]) }
        };
        vec![(0..14).fold(x[0], step)]
    })
}

#[cfg(target_os = "linux")]
#[test]
fn code_is_freed_unless_it_is_in_use() {
    let executable_bytes = || {
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        let size = |line: &str| {
            let (low, high) = line.split_whitespace().next().unwrap().split_once('-').unwrap();
            usize::from_str_radix(high, 16).unwrap() - usize::from_str_radix(low, 16).unwrap()
        };
        maps.lines().filter(|line| line.contains(" r-xp ") && !line.contains('/')).map(size).sum::<usize>()
    };
    alone(|| {
        let kept = Evaluator::new(&shaped(0));
        let mut peaks = [0; 2];
        for shape in 1..5000usize {
            let truth = 3f64.powi(1 + shape.count_ones() as i32) * f64::from(16384 >> shape.count_ones());
            assert_eq!(Evaluator::new(&shaped(shape)).evaluate(&[[3.0]]), [[truth]]);
            if shape % 50 == 0 {
                peaks[shape / 2500] = executable_bytes().max(peaks[shape / 2500]);
            }
        }
        assert!(jit::functions_compiled() == 5000 && 4 * peaks[1] < 5 * peaks[0], "{peaks:?}");
        assert_eq!(kept.evaluate(&[[3.0]]), [[3.0 * 16384.0]]);
    });
}

#[test]
fn a_routine_calls_code_that_lies_gigabytes_away() {
    alone(|| {
        let mut layout = Layout::default();
        let [x, y] = [(); 2].map(|()| layout.buffer(1));
        // Address space that is never touched, as the stacks and heaps of many threads are.
        let mut between: Vec<Vec<u8>> = Vec::new();
        // New pages first fill the gaps among the old ones.
        for shape in 0..1000 {
            between.extend((0..if shape == 1 { 3000 } else { 0 }).map(|_| Vec::with_capacity(1 << 20)));
            let mut routine = Routine::default();
            routine.map(shaped(0), 1, &[x], &[(y, Mode::Write)]);
            routine.map(shaped(shape), 1, &[y], &[(x, Mode::Write)]);
            let mut memory = Memory::new(&layout);
            memory[x][0] = 1.0 / 16384.0;
            Compiled::new(routine).run(&mut memory);
            assert_eq!(memory[x], [f64::from(16384 >> shape.count_ones())]);
        }
        std::hint::black_box(between);
    });
}
