//! What version 2 appends to the body of version 1. These types are frozen: a later version appends its own.

use crate::tensor::{self, Tensor};
use crate::{data, model};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// Far above what a solver reaches. A few bytes can claim an array of zeros that no memory holds.
const MAX_ENTRIES: usize = 1 << 29;

#[derive(Serialize, Deserialize)]
pub struct Appendix<'a> {
    errors: Vec<(String, Vec<f64>)>,
    data: Vec<Numbers>,
    /// The settings that are lists, as a spec would write them.
    lists: Vec<(String, String)>,
    #[serde(borrow)]
    packed: Vec<Packed<'a>>,
}

/// A field that the body has as a sum of no terms.
#[derive(Serialize, Deserialize)]
struct Packed<'a> {
    mode: usize,
    window: usize,
    field: usize,
    /// The quantum is 2 to this power.
    exponent: i32,
    lines: &'a [u8],
}

/// What one `table` or `observe` read. Its shape is checked against that statement when the spec is parsed.
#[derive(Serialize, Deserialize)]
struct Numbers {
    file: String,
    names: Vec<String>,
    nodes: Vec<Vec<f64>>,
    values: Vec<f64>,
}

impl<'a> Appendix<'a> {
    pub fn of(model: &'a model::Model) -> Self {
        let data = model.source.numbers.iter().map(|((file, names), numbers)| Numbers {
            file: file.clone(),
            names: names.clone(),
            nodes: numbers.nodes.clone(),
            values: numbers.values.clone(),
        });
        let lists = model.source.lists.iter().map(|(name, list)| (name.clone(), list.to_string()));
        let mut packed = Vec::new();
        for (mode, solution) in model.modes.iter().enumerate() {
            for (window, state) in solution.windows.iter().enumerate() {
                for (field, tensor) in state.fields.iter().enumerate() {
                    let Tensor::Packed(array) = tensor else { continue };
                    let (exponent, lines) = array.stored();
                    packed.push(Packed { mode, window, field, exponent, lines });
                }
            }
        }
        Self { errors: model.summary.errors.clone(), data: data.collect(), lists: lists.collect(), packed }
    }

    pub fn add_to(self, model: &mut model::Model) -> Result<(), &'static str> {
        let entry = |Numbers { file, names, nodes, values }| ((file, names), Arc::new(data::Numbers { nodes, values }));
        model.source.numbers = self.data.into_iter().map(entry).collect();
        model.summary.errors = self.errors;
        for (name, list) in self.lists {
            model.source.lists.insert(name, list.parse().map_err(|_| "a setting cannot be read")?);
        }
        let all = self.packed.into_iter().try_for_each(|packed| packed.add_to(model));
        all.ok_or("a field's packed coefficients do not fit its axes")
    }
}

impl Packed<'_> {
    fn add_to(self, model: &mut model::Model) -> Option<()> {
        let field = model.modes.get_mut(self.mode)?.windows.get_mut(self.window)?.fields.get_mut(self.field)?;
        let sizes = field.sizes();
        let entries = sizes.iter().copied().fold(1, usize::saturating_mul);
        (field.rank() == 0 && sizes.len() > 1 && entries <= MAX_ENTRIES).then_some(())?;
        *field = Tensor::Packed(tensor::Packed::from_stored(sizes, self.exponent, self.lines)?);
        Some(())
    }
}
