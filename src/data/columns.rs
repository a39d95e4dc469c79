//! Which column each name takes.

use super::title::name_in;
use super::{Column, listed, quoted};
use crate::diagnostic::Diagnostic;
use std::collections::HashMap;

/// The columns that a file must have.
#[derive(Clone, Copy, Default)]
pub struct Wanted<'a> {
    pub names: &'a [String],
    /// A table's name. Its values follow the others, from the column with that name or the only one left.
    pub table: Option<&'a str>,
    /// The spec's axes and fields. A title that spells one of them stands for nothing else.
    pub declared: &'a [String],
}

/// Finds names among titles, in time that is linear in both.
pub struct Matcher<'a> {
    pub wanted: Wanted<'a>,
    /// The wanted names, and then the table's.
    names: Vec<&'a str>,
    by_lowercase: HashMap<String, Vec<usize>>,
}

/// A name and a column that could hold it. Lower ranks are closer: the title itself, with a unit, in another case.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Match {
    name: usize,
    rank: u8,
    column: usize,
}

const RECASED: u8 = 2;

impl<'a> Matcher<'a> {
    pub fn new(wanted: Wanted<'a>) -> Self {
        let names: Vec<&str> = wanted.names.iter().map(String::as_str).chain(wanted.table).collect();
        let mut by_lowercase: HashMap<String, Vec<usize>> = HashMap::new();
        names.iter().enumerate().for_each(|(id, name)| by_lowercase.entry(name.to_lowercase()).or_default().push(id));
        Self { wanted, names, by_lowercase }
    }

    /// In the order of the names, the closest first.
    fn matches(&self, titles: &[String]) -> Vec<Match> {
        let mut matches = Vec::new();
        for (column, title) in titles.iter().enumerate() {
            let bare = name_in(title);
            let alike = self.by_lowercase.get(&bare.to_lowercase()).map_or(&[][..], Vec::as_slice);
            matches.extend(match (alike.iter().find(|&&name| self.names[name] == bare), alike) {
                (Some(&name), _) => Some(Match { name, rank: u8::from(bare != title), column }),
                (None, &[name]) => Some(Match { name, rank: RECASED, column }),
                _ => None,
            });
        }
        matches.sort();
        matches
    }

    /// The likeliest column of each name that has one, leaving out a table's values.
    pub fn found(&self, titles: &[String]) -> Vec<usize> {
        let mut matches = self.matches(titles);
        matches.dedup_by_key(|each| each.name);
        matches.iter().filter(|each| each.name < self.wanted.names.len()).map(|each| each.column).collect()
    }

    /// A column for each name, or why that would be a guess. `place` names the header's row.
    pub fn assign(
        &self,
        place: &str,
        titles: &[String],
        holds_numbers: impl Fn(usize) -> bool,
    ) -> Result<Vec<Column>, Diagnostic> {
        let fault = |message: String| Diagnostic::new(format!("{place}: {message}"));
        let both = |first: usize, second: usize, name: &str| {
            fault(format!("columns {} and {} could both be `{name}`", first + 1, second + 1))
        };
        let mut taken: Vec<Match> = Vec::new();
        for same in self.matches(titles).chunk_by(|a, b| a.name == b.name) {
            if let Some(second) = same.get(1).filter(|second| second.rank == same[0].rank) {
                return Err(both(same[0].column, second.column, self.names[second.name]).hint("rename or remove one"));
            }
            taken.push(same[0]);
        }
        let names = self.wanted.names;
        if let Some(missing) = (0..names.len()).find(|&name| taken.get(name).is_none_or(|own| own.name != name)) {
            let message = format!("no column is named `{}`; the header has {}", names[missing], listed(titles));
            return Err(fault(message).hint(format!("a row above the numbers must name {}", listed(names))));
        }
        let mut spare: Vec<bool> = titles.iter().map(|title| !title.is_empty()).collect();
        taken.iter().for_each(|own| spare[own.column] = false);
        let spare: Vec<usize> = (0..titles.len()).filter(|&column| spare[column]).collect();
        let rivals: Vec<usize> = spare.iter().copied().filter(|&column| holds_numbers(column)).collect();
        for own in taken.iter().filter(|own| own.rank == RECASED) {
            if let Some(doubt) = self.doubt(own, &taken, titles, &rivals) {
                let (name, title) = (self.names[own.name], quoted(&titles[own.column]));
                let message = format!("no column is named `{name}`, and column {} ({title}) {doubt}", own.column + 1);
                return Err(fault(message).hint(format!("title the right column `{name}`, as the spec spells it")));
            }
        }
        let mut columns: Vec<usize> = taken.iter().map(|own| own.column).collect();
        if let Some(table) = self.wanted.table.filter(|_| columns.len() == names.len()) {
            columns.push(match spare[..] {
                [] => return Err(fault("there is no column of values".into())),
                [only] => only,
                [first, second, ..] => {
                    return Err(both(first, second, table).hint(format!("title the one with the values `{table}`")));
                }
            });
        }
        let column = |(name, column): (&&str, usize)| Column {
            name: name.to_string(),
            number: column + 1,
            title: Some(titles[column].clone()),
        };
        Ok(self.names.iter().zip(columns).map(column).collect())
    }

    /// Why a title in another case may be another quantity. The case of a word means nothing, but that of a symbol
    /// does: `V` is not `v`, and above all `T` is not `t`. `rivals` are the columns of numbers that no name took.
    fn doubt(&self, own: &Match, taken: &[Match], titles: &[String], rivals: &[usize]) -> Option<String> {
        let (name, lowercase) = (self.names[own.name], self.names[own.name].to_lowercase());
        let mut declared = self.wanted.declared.iter();
        if let Some(twin) = declared.find(|&other| other != name && other.to_lowercase() == lowercase) {
            return Some(format!("may be the spec's `{twin}`"));
        }
        if let Some(twins) = self.by_lowercase.values().filter(|alike| alike.len() > 1).min() {
            let [one, other] = [0, 1].map(|which| self.names[twins[which]]);
            return Some(format!("is in another case, so `{one}` and `{other}` could be swapped"));
        }
        let recased = taken.iter().filter(|other| other.rank == RECASED).count();
        let (is_symbol, is_t) = (name.chars().count() == 1, lowercase == "t");
        // A header that changes the case of several names has a style, and coordinates come first.
        let is_vouched = !is_t && (recased > 1 || own.column == 0);
        let competes = |rival: &&usize| !is_vouched || titles[**rival].to_lowercase().starts_with(&lowercase);
        match rivals.iter().find(competes).filter(|_| is_symbol) {
            Some(&rival) => Some(format!("is no likelier than column {} ({})", rival + 1, quoted(&titles[rival]))),
            None => (is_t && recased < taken.len()).then(|| "may be a time or a temperature".into()),
        }
    }
}
