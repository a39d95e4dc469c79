//! The model file: exact round trips, today's files for ever, and damage of every kind.

use crate::handmade::{heat, heat_truth, pieces, solved, state};
use lorfsc::model::{Model, ModelError, replace_file};
use lorfsc::tensor::Tensor;
use lorfsc::{Sites, Solved};
use std::io::{self, Write};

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
    assert!(matches!(changed(8), Err(ModelError::Newer(3))));
    assert!(matches!(changed(100), Err(ModelError::Damaged(_))));
}

#[test]
fn no_contents_under_a_valid_checksum_cause_a_panic() {
    let (original, mut random) = (small().model.to_bytes(), fastrand::Rng::with_seed(2));
    let mut opened = 0;
    for _ in 0..3000 {
        let mut bytes = original.clone();
        for _ in 0..random.usize(1..4) {
            bytes[random.usize(24..original.len())] = [0, 1, 127, 255, random.u8(..)][random.usize(..5)];
        }
        let checksum = crc32fast::hash(&bytes[24..]);
        bytes[12..16].copy_from_slice(&checksum.to_le_bytes());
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
