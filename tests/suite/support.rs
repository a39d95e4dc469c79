//! Helpers that the topics share.

use lorfsc::problem::{Problem, Source, Spec};

/// A spec that must be valid.
pub fn spec(text: &str) -> Spec {
    let source = Source::from_text("test.pde", text);
    Spec::parse(source.clone()).unwrap_or_else(|errors| panic!("{}", source.render(&errors)))
}

pub fn problem(text: &str) -> Problem {
    spec(text).problem
}

/// Compares `text` with `snapshots/NAME.snap`.
pub fn snapshot(name: &str, text: &str) {
    insta::with_settings!({snapshot_path => "../../snapshots", prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(name, text);
    });
}
