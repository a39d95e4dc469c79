//! Statements that bring in data files.

use super::{Lowered, Lowering, Meaning, fault, fault_with};
use crate::data::{Account, Argument, Numbers, Rows, Table, onto_ends};
use crate::diagnostic::Span;
use crate::expr::{AxisId, FieldId};
use crate::problem::Observations;
use crate::syntax::{Member, Name, Tree, TreeKind};
use std::collections::BTreeMap;
use std::sync::Arc;

/// The reader of an older release. It takes a file, the names of its columns and, for a table, the arguments.
pub type Migration = fn(&[u8], &[String], Option<&[Argument]>) -> Option<Numbers>;

/// What a spec's statements have read.
#[derive(Clone, Debug, Default)]
pub struct Files {
    pub migration: Option<Migration>,
    pub numbers: BTreeMap<(String, Vec<String>), Arc<Numbers>>,
    pub accounts: Vec<Account>,
}

enum Data<'a> {
    File(&'a [u8]),
    Saved(Arc<Numbers>),
}

impl<'a> Lowering<'a> {
    fn data(&self, path: &Name, names: &[String], table: Option<&[Argument]>) -> Lowered<Data<'a>> {
        let saved = match (self.source.files.get(&path.text), self.scope.files.migration) {
            (Some(bytes), None) => return Ok(Data::File(bytes)),
            (Some(bytes), Some(read)) => read(bytes, names, table).map(Arc::new),
            (None, _) => self.source.numbers.get(&(path.text.clone(), names.to_vec())).cloned(),
        };
        match saved {
            Some(numbers) if numbers.fit(names.len(), table.is_some()) => Ok(Data::Saved(numbers)),
            Some(_) => fault(path.span, format!("the saved numbers of `{}` are damaged", path.text)),
            None => fault(path.span, format!("the data file `{}` was not supplied with the spec", path.text)),
        }
    }

    pub(super) fn new_table(&mut self, name: &Name, trees: &[Tree], path: &Name) -> Lowered<Meaning> {
        let mut arguments: Vec<Argument> = Vec::new();
        let mut axes: Vec<Option<AxisId>> = Vec::new();
        for tree in trees {
            let is_axis = |name: &Name| {
                matches!(
                    self.meaning(&name.text, name.span),
                    Some(Meaning::Axis(_) | Meaning::Family { .. } | Meaning::Faulty(_))
                )
            };
            match &tree.kind {
                TreeKind::Name(free) if !is_axis(free) => {
                    arguments.push(Argument { name: free.text.clone(), range: None, periodic: false });
                    axes.push(None);
                }
                _ => {
                    for id in self.axes(std::slice::from_ref(tree))? {
                        let axis = &self.problem.axes[id];
                        let range = Some((axis.low, axis.high));
                        arguments.push(Argument { name: axis.name.clone(), range, periodic: axis.periodic });
                        axes.push(Some(id));
                    }
                }
            }
        }
        let names: Vec<String> = arguments.iter().map(|each| &each.name).chain([&name.text]).cloned().collect();
        let numbers = match self.data(path, &names, Some(&arguments))? {
            Data::Saved(numbers) => numbers,
            Data::File(bytes) => {
                let read = Numbers::table(&name.text, &arguments, &self.problem.column_names(), &path.text, bytes);
                let (numbers, account) = read.map_err(|error| error.at(path.span))?;
                self.scope.files.accounts.push(account);
                Arc::new(numbers)
            }
        };
        let table = Table::new(&name.text, &arguments, &path.text, &numbers).map_err(|error| error.at(path.span))?;
        self.scope.files.numbers.insert((path.text.clone(), names), numbers);
        self.problem.tables.push(Arc::new(table));
        Ok(Meaning::Table { table: self.problem.tables.len() - 1, arity: axes.len(), axes: axes.into_iter().collect() })
    }

    pub(super) fn observe(&mut self, names: &[Member], path: &Name, sigma: Option<&Tree>, span: Span) -> Lowered<()> {
        let sigma = sigma.map(|tree| self.positive(tree, "sigma")).transpose()?;
        let mut fields: Vec<FieldId> = Vec::new();
        for member in names {
            for parts in self.fields_named(member)?.1 {
                let (field, span) = (&self.problem.fields[parts[0]], member.name.span);
                if field.axes.is_empty() {
                    let hint = "observe the fields that depend on it";
                    return fault_with(span, format!("`{}` is a number, not a field", field.name), hint);
                }
                if fields.contains(&parts[0]) {
                    return fault(span, format!("`{}` is named twice", field.name));
                }
                fields.extend(parts);
            }
        }
        let empty = |&field: &FieldId| {
            let coordinates = vec![Vec::new(); self.problem.fields[field].axes.len()];
            Observations { field, coordinates, values: Vec::new(), sigma, span }
        };
        let mut all: Vec<Observations> = fields.iter().map(empty).collect();
        self.read_observations(&mut all, path).map_err(|error| error.at(path.span))?;
        if let Some(none) = all.iter().find(|observations| observations.values.is_empty()) {
            return fault(
                path.span,
                format!("{} has no readings of `{}`", path.text, self.problem.field_name(none.field)),
            );
        }
        self.problem.observations.extend(all);
        Ok(())
    }

    fn read_observations(&mut self, all: &mut [Observations], path: &Name) -> Lowered<()> {
        let problem = &*self.problem;
        let mut axes: Vec<AxisId> =
            all.iter().flat_map(|each| problem.fields[each.field].axes.iter().copied()).collect();
        axes.sort();
        axes.dedup();
        let names = axes.iter().map(|&axis| problem.axes[axis].name.clone());
        let names: Vec<String> = names.chain(all.iter().map(|each| problem.field_name(each.field))).collect();
        let (data, mut values) = (self.data(path, &names, None)?, Vec::new());
        let mut rows = match &data {
            Data::File(bytes) => Rows::of_spec(&path.text, *bytes, &names, &problem.column_names())?,
            Data::Saved(numbers) => Rows::saved(&path.text, &numbers.values, &names),
        };
        while let Some(row) = rows.next_row_with_gaps()? {
            if row[axes.len()..].iter().all(|value| value.is_nan()) {
                rows.discard();
                continue;
            }
            let start = values.len();
            values.extend_from_slice(row);
            let (point, readings) = values[start..].split_at_mut(axes.len());
            for (observations, &value) in all.iter_mut().zip(&*readings).filter(|(_, value)| !value.is_nan()) {
                for (id, coordinates) in
                    problem.fields[observations.field].axes.iter().zip(&mut observations.coordinates)
                {
                    let (axis, column) = (&problem.axes[*id], axes.partition_point(|other| other < id));
                    let x = point[column];
                    point[column] =
                        axis.locate(onto_ends(x, (axis.low, axis.high))).ok_or_else(|| match x.is_nan() {
                            true => rows.fault(column, "a reading has no coordinate here"),
                            false => rows.fault(column, &axis.outside(x)),
                        })?;
                    coordinates.push(point[column]);
                }
                observations.values.push(value);
            }
        }
        if let Data::File(_) = data {
            self.scope.files.accounts.push(rows.account().clone());
        }
        self.scope.files.numbers.insert((path.text.clone(), names), Arc::new(Numbers { nodes: Vec::new(), values }));
        Ok(())
    }
}
