//! Arrays put together from their entries, and entries picked out of them.

use super::{Indices, Lowered, Lowering, Meaning, Value, fault, fault_with};
use crate::diagnostic::Span;
use crate::syntax::{Counter, Tree, TreeKind};

/// The array whose first index starts at `first` and runs over `items`.
pub(super) fn stacked(first: i64, items: &[(Value, Span)]) -> Lowered<Value> {
    if let Some((odd, span)) = items.iter().find(|(item, _)| !item.fits(items[0].0.shape())) {
        let message = format!("this entry is {}, but the first is {}", odd.kind(), items[0].0.kind());
        return fault_with(*span, message, "the entries of a list have one shape, so a matrix's rows have one length");
    }
    let inner = items.first().map_or(&[][..], |(item, _)| item.shape());
    let shape = [&[Indices { first, count: items.len() }], inner].concat();
    Ok(Value::new(&shape, items.iter().flat_map(|(item, _)| item.components()).copied().collect()))
}

impl Lowering<'_> {
    pub(super) fn items(&mut self, trees: &[Tree]) -> Lowered<Vec<(Value, Span)>> {
        trees.iter().map(|tree| Ok((self.value(tree)?, tree.span))).collect()
    }

    /// `body` for each combination of the counters' values.
    pub(super) fn generated(&mut self, body: &Tree, counters: &[Counter]) -> Lowered<Vec<(Value, Span)>> {
        let mut items = Vec::new();
        self.for_each(counters, &mut |this| this.value(body).map(|item| items.push((item, body.span))))?;
        Ok(items)
    }

    /// An array with an index for each counter.
    pub(super) fn tabulated(&mut self, body: &Tree, counters: &[Counter]) -> Lowered<Value> {
        let Some((outer, inner)) = counters.split_first() else { return self.value(body) };
        let mut rows: Vec<(Value, Span)> = Vec::new();
        self.for_each(std::slice::from_ref(outer), &mut |this| {
            this.tabulated(body, inner).map(|row| rows.push((row, body.span)))
        })?;
        let array = stacked(self.integer(&outer.range[0])?, &rows)?;
        match rows.iter().all(|(row, _)| row.shape() == rows[0].0.shape()) {
            true => Ok(array),
            false => fault(body.span, "the indices of each row must have one range"),
        }
    }

    /// A member of a family, an entry of an array, or a row.
    pub(super) fn indexed(&mut self, base: &Tree, indices: &[Tree]) -> Lowered<Value> {
        let TreeKind::Name(name) = &base.kind else {
            let whole = self.remembered(base)?;
            return self.pick(&whole, base.span, indices);
        };
        // No other entry is looked at, so that the cost does not grow with their number.
        if let (None, Some(Meaning::Family { first_index, axes }), [index]) =
            (self.local(&name.text), self.meaning(&name.text, name.span).cloned(), indices)
        {
            let range = Indices { first: first_index, count: axes.len() };
            let axis = axes.start + self.position(&name.text, &[range], 0, index)?;
            return Ok(self.graph().axis(axis).into());
        }
        if self.is_function(name) && name.text != "identity" && !self.scope.reports.contains_key(&name.text) {
            return Err(self.uncalled(name));
        }
        let reading = if self.is_declared(&name.text, name.span) { None } else { self.subscripted(name)? };
        let (name, axes) = reading.unwrap_or((name.clone(), Vec::new()));
        let whole = self.named(&name)?;
        let picked = self.pick(&whole, base.span, indices)?;
        Ok(self.differentiated(&picked, &axes))
    }

    /// The value of a tree, which is lowered only once if it reads no counter, argument or normal from around it.
    /// So `dot(K, c)[i] for i in 1..n` multiplies once.
    fn remembered(&mut self, tree: &Tree) -> Lowered<Value> {
        let key = (tree.span.start, tree.span.end);
        if let Some(value) = self.invariants.get(&key) {
            return Ok(value.clone());
        }
        let (earlier, uses) = (std::mem::replace(&mut self.outermost_read, usize::MAX), self.normal_uses);
        let value = self.value(tree)?;
        if self.outermost_read >= self.locals.len() && self.normal_uses == uses {
            self.invariants.insert(key, value.clone());
        }
        self.outermost_read = self.outermost_read.min(earlier);
        Ok(value)
    }

    /// `whole` was written at `span`.
    pub(super) fn pick(&mut self, whole: &Value, span: Span, indices: &[Tree]) -> Lowered<Value> {
        let (name, shape) = (self.text(span), whole.shape());
        match indices.get(shape.len()) {
            Some(_) if shape.is_empty() => {
                return fault(span, format!("`{name}` is not a family or a vector, so it takes no index"));
            }
            Some(extra) => {
                return fault(extra.span, format!("`{name}` is {}, so this index is one too many", whole.kind()));
            }
            None => {}
        }
        let mut entries = whole.components();
        for (level, index) in indices.iter().enumerate() {
            let position = self.position(name, shape, level, index)?;
            let length = entries.len() / shape[level].count;
            entries = &entries[position * length..][..length];
        }
        Ok(Value::new(&shape[indices.len()..], entries.to_vec()))
    }

    /// Where an index falls in `shape[level]`, counted from 0.
    fn position(&mut self, name: &str, shape: &[Indices], level: usize, index: &Tree) -> Lowered<usize> {
        let wanted = self.integer(index)?;
        if !shape[level].all().contains(&wanted) {
            let ranges: String = shape.iter().map(|each| format!("[{}..{}]", each.first, each.last())).collect();
            return fault(index.span, format!("the index {wanted} is outside `{name}{ranges}`"));
        }
        Ok((wanted - shape[level].first) as usize)
    }
}
