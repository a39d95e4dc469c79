//! What version 2 appends to the body of version 1. These types are frozen: a later version appends its own.

use crate::{data, model};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Serialize, Deserialize)]
pub struct Appendix {
    errors: Vec<(String, Vec<f64>)>,
    data: Vec<Numbers>,
    /// The settings that are lists, as a spec would write them.
    lists: Vec<(String, String)>,
}

/// What one `table` or `observe` read. Its shape is checked against that statement when the spec is parsed.
#[derive(Serialize, Deserialize)]
struct Numbers {
    file: String,
    names: Vec<String>,
    nodes: Vec<Vec<f64>>,
    values: Vec<f64>,
}

impl Appendix {
    pub fn of(model: &model::Model) -> Self {
        let data = model.source.numbers.iter().map(|((file, names), numbers)| Numbers {
            file: file.clone(),
            names: names.clone(),
            nodes: numbers.nodes.clone(),
            values: numbers.values.clone(),
        });
        let lists = model.source.lists.iter().map(|(name, list)| (name.clone(), list.to_string()));
        Self { errors: model.summary.errors.clone(), data: data.collect(), lists: lists.collect() }
    }

    pub fn add_to(self, model: &mut model::Model) -> Result<(), &'static str> {
        let entry = |Numbers { file, names, nodes, values }| ((file, names), Arc::new(data::Numbers { nodes, values }));
        model.source.numbers = self.data.into_iter().map(entry).collect();
        model.summary.errors = self.errors;
        for (name, list) in self.lists {
            model.source.lists.insert(name, list.parse().map_err(|_| "a setting cannot be read")?);
        }
        Ok(())
    }
}
