//! The model file: exact round trips, today's files for ever, and damage of every kind.

use crate::handmade::{heat, heat_truth, pieces, solved, state};
use lorfsc::model::{Model, ModelError, replace_file};
use lorfsc::problem::{Source, Spec};
use lorfsc::tensor::{Packed, Tensor};
use lorfsc::{Sites, Solved};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// Two windows, with one field as a sum and one as a train.
fn small() -> Solved {
    let window = |times: [f64; 2]| {
        let mut state = state(&[pieces(&[0.0, 0.5, 1.0], 1), pieces(&times, 1)], &[&|p| p[0] + p[1], &|p| p[0] * p[1]]);
        state.fields[1] = Tensor::Train(state.fields[1].to_train());
        state
    };
    solved(
        "axis x in [0, 1]\ntime t in [0, 1]\nfield u, v\nu = x + t\nv = x*t",
        vec![window([0.0, 0.25]), window([0.25, 1.0])],
    )
}

/// The same, with the first field packed.
fn packed() -> Model {
    let mut model = small().model;
    for field in model.modes[0].windows.iter_mut().map(|state| &mut state.fields[0]) {
        *field = Tensor::Packed(Packed::new(&field.to_dense(), &field.sizes(), 1e-12));
    }
    model
}

#[test]
fn a_saved_model_reads_back_bit_for_bit() {
    let (model, folder) = (heat(&[0.0, 0.4, 1.0]), tempfile::tempdir().unwrap());
    model.save(folder.path().join("heat.lorfs")).unwrap();
    let loaded = Solved::load(folder.path().join("heat.lorfs")).unwrap();
    assert_eq!(loaded.model.to_bytes(), model.model.to_bytes());
    assert!((loaded.evaluate("u", &Sites::point(&[1.0, 0.6])).unwrap()[0] - heat_truth(&[1.0, 0.6])).abs() < 1e-13);
}

#[test]
fn a_file_of_version_one_still_opens() {
    let model = Solved::from_model(Model::read(&include_bytes!("../fixtures/version1.model")[..]).unwrap()).unwrap();
    let sites = Sites::points(vec![vec![0.3, 0.9], vec![0.1, 0.8]]);
    for (text, truths) in [("u", [0.4, 1.7]), ("v", [0.03, 0.72])] {
        assert!(
            model
                .evaluate(text, &sites)
                .unwrap()
                .iter()
                .zip(truths)
                .all(|(value, truth)| (value - truth).abs() < 1e-12)
        );
    }
}

/// A model that release 0.1 saved, as it opens and as it opens again once it is saved in today's format.
fn released(name: &str) -> [Solved; 2] {
    let old = Solved::load(fixture(&format!("version1-{name}.model"))).unwrap();
    let again = Solved::from_model(Model::read(&old.model.to_bytes()[..]).unwrap()).unwrap();
    [old, again]
}

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

/// Each `.csv` is what that release's `eval` printed. Many of the files inside are refused or read otherwise today.
#[test]
fn released_models_keep_their_tables_and_settings() {
    for name in ["tables", "periodic", "readings"] {
        let mut printed = csv::Reader::from_path(fixture(&format!("version1-{name}.csv"))).unwrap();
        let rows: Vec<Vec<f64>> = printed.deserialize().map(Result::unwrap).collect();
        let column = |index: usize| rows.iter().map(|row| row[index]).collect::<Vec<f64>>();
        for model in released(name) {
            let sites = Sites::points((0..model.spec.problem.axes.len()).map(column).collect());
            for (index, expression) in printed.headers().unwrap().iter().enumerate() {
                for (value, truth) in model.evaluate(expression, &sites).unwrap().iter().zip(column(index)) {
                    assert!((value - truth).abs() < 1e-12, "{name}: {expression} is {value}, not {truth}");
                }
            }
        }
    }
}

/// That release took the column `T` for `t`, and dropped the row tagged `#2`.
#[test]
fn released_models_keep_their_readings() {
    for model in released("readings") {
        let readings = model.spec.problem.observations.iter();
        let readings: Vec<_> = readings.map(|each| (each.coordinates.concat(), each.values.clone())).collect();
        let truth = [
            (vec![0.25, 1.0, 0.5, 1.0], vec![1.25, 5.0]),
            (vec![0.5], vec![1.5]),
            (vec![0.5, 0.0, 0.25, 0.5], vec![1.25, 0.0]),
        ];
        assert_eq!(readings, truth);
        assert_eq!(model.model.source.settings, [("b".into(), 2.0)]);
        assert!(model.model.summary.errors.is_empty() && model.model.summary.standard_errors.len() == 1);
    }
}

#[test]
fn a_model_holds_numbers_and_not_files() {
    let mut source = Source::from_text("a.pde", "axis x in [0, 1]\nfield u\ntable g(x) from \"g.csv\"\nu = g");
    source.files.insert("g.csv".into(), b"x;g;remark\n0;1,5;first\n1;2,5;second".into());
    let source = Spec::parse(source).unwrap().source;
    let bytes = Model { source, ..small().model }.to_bytes();
    assert!(!bytes.windows(6).any(|text| text == b"remark"));
    let spec = Spec::parse(Model::read(&bytes[..]).unwrap().source).unwrap();
    assert_eq!(spec.problem.tables[0].value(&[0], &[0.5]), 2.0);
}

#[test]
fn errors_are_kept_and_a_model_may_have_no_mode() {
    let mut model = Model { modes: Vec::new(), ..small().model };
    model.summary.errors = vec![("E".into(), vec![1e-9, f64::INFINITY]), ("heat".into(), vec![0.0])];
    let loaded = Model::read(&model.to_bytes()[..]).unwrap();
    assert!(loaded.modes.is_empty());
    assert_eq!(loaded.summary, model.summary);
}

#[test]
fn damaged_data_under_a_valid_checksum_cause_no_panic() {
    let mut random = fastrand::Rng::with_seed(5);
    for name in ["tables", "periodic", "readings"] {
        let old = std::fs::read(fixture(&format!("version1-{name}.model"))).unwrap();
        for original in [old, released(name)[0].model.to_bytes()] {
            let opens = |_: &i32| {
                let model = Model::read(&mutated(&original, &mut random)[..]);
                model.is_ok_and(|model| Solved::from_model(model).is_ok())
            };
            assert!((1..150).contains(&(0..150).filter(opens).count()));
        }
    }
}

fn mutated(original: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for _ in 0..random.usize(1..4) {
        bytes[random.usize(24..original.len())] = [0, 1, 127, 255, random.u8(..)][random.usize(..5)];
    }
    let checksum = crc32fast::hash(&bytes[24..]);
    bytes[12..16].copy_from_slice(&checksum.to_le_bytes());
    bytes
}

#[test]
fn each_kind_of_damage_is_named() {
    let bytes = small().model.to_bytes();
    let changed = |place: usize| {
        let mut bytes = bytes.clone();
        bytes[place] ^= 2;
        Model::read(&bytes[..])
    };
    assert!((0..bytes.len()).all(|length| matches!(Model::read(&bytes[..length]), Err(ModelError::Truncated))));
    assert!((0..bytes.len()).all(|place| changed(place).is_err()));
    assert!(matches!(changed(1), Err(ModelError::NotAModel)));
    assert!(matches!(changed(9), Err(ModelError::Newer(514))));
    let relabelled = [&bytes[..8], &[1], &bytes[9..]].concat();
    assert!(matches!(Model::read(&relabelled[..]), Err(ModelError::Damaged(_))));
    assert!(matches!(changed(100), Err(ModelError::Damaged(_))));
}

#[test]
fn no_contents_under_a_valid_checksum_cause_a_panic() {
    [small().model, packed()].iter().for_each(|model| survives_mutations(&model.to_bytes()));
}

fn survives_mutations(original: &[u8]) {
    let mut random = fastrand::Rng::with_seed(2);
    let mut opened = 0;
    for _ in 0..3000 {
        let bytes = mutated(original, &mut random);
        if let Some(model) = Model::read(&bytes[..]).ok().and_then(|model| Solved::from_model(model).ok()) {
            opened += 1;
            for field in model.mode(1).unwrap().fields().unwrap() {
                let sites = vec![vec![0.0, 0.7, 1.0]; model.spec.problem.axes.len()];
                field.at(&Sites::grid(sites.clone())).and(field.at(&Sites::points(sites))).ok();
            }
        }
    }
    assert!((100..2900).contains(&opened), "{opened} opened");
}

#[test]
fn a_failed_write_leaves_the_old_file_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("kept");
    std::fs::write(&path, "old").unwrap();
    assert!(replace_file(&path, |file| file.write_all(b"new").and(Err(io::Error::other("the disk is full")))).is_err());
    assert_eq!(std::fs::read(&path).unwrap(), b"old");
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
}
