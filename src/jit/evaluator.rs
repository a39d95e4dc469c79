//! One compiled kernel, run straight on the caller's arrays.

use super::engine::{Engine, Entry};
use super::frame::{Data, Loop};
use super::host;
use crate::data::Table;
use crate::diagnostic::Diagnostic;
use crate::expr::{Expr, Graph};
use crate::program::{Kernel, Mode};
use std::borrow::Cow;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

/// Each root at every point, where each input expression takes the given values.
pub fn evaluate(
    graph: &Graph,
    tables: &[Arc<Table>],
    inputs: &[(Expr, &[f64])],
    roots: &[Expr],
) -> Result<Vec<Vec<f64>>, Diagnostic> {
    let (inputs, values): (Vec<Expr>, Vec<&[f64]>) = inputs.iter().copied().unzip();
    Ok(Evaluator::new(&Kernel::lower(graph, tables, &inputs, roots)?).evaluate(&values))
}

pub struct Evaluator {
    entry: Entry,
    /// Holds the code.
    _engine: Arc<Mutex<Engine>>,
    inputs: usize,
    outputs: usize,
    data: Data,
    runs: AtomicUsize,
}

impl Evaluator {
    pub fn new(kernel: &Kernel) -> Evaluator {
        let (inputs, outputs) = (kernel.inputs(), kernel.outputs().len());
        let shared = Engine::current();
        let mut engine = Engine::lock(&shared);
        let id = engine.map(Loop::new(kernel, vec![true; inputs + outputs], vec![Mode::Write; outputs]));
        Evaluator {
            entry: engine.entry(id),
            _engine: shared.clone(),
            inputs,
            outputs,
            data: Data::of(kernel),
            runs: 0.into(),
        }
    }

    /// Each output at every point. An input of one number holds at all points; with no inputs there is one point.
    pub fn evaluate(&self, inputs: &[impl AsRef<[f64]>]) -> Vec<Vec<f64>> {
        let count = inputs.iter().map(|input| input.as_ref().len()).find(|&size| size != 1).unwrap_or(1);
        let inputs = inputs.iter().map(|input| match input.as_ref() {
            &[value] => Cow::Owned(vec![value; count]),
            values => Cow::Borrowed(values),
        });
        let mut outputs = vec![vec![0.0; count]; self.outputs];
        self.evaluate_into(&inputs.collect::<Vec<_>>(), &mut outputs);
        outputs
    }

    /// # Panics
    /// Unless there is an array for each input and output, all of one length.
    pub fn evaluate_into(&self, inputs: &[impl AsRef<[f64]>], outputs: &mut [impl AsMut<[f64]>]) {
        assert_eq!((inputs.len(), outputs.len()), (self.inputs, self.outputs));
        let inputs = inputs.iter().map(|input| std::ptr::from_ref(input.as_ref()));
        let outputs = outputs.iter_mut().map(|output| std::ptr::from_mut(output.as_mut()).cast_const());
        let arrays: Vec<*const [f64]> = inputs.chain(outputs).collect();
        let count = arrays.first().map_or(0, |array| array.len());
        assert!(arrays.iter().all(|array| array.len() == count), "the arrays differ in length");
        let words = self.data.words(count, 1, arrays.iter().map(|array| [array.expose_provenance(), 0]));
        self.runs.fetch_add(1, Ordering::Relaxed);
        host::clear_wide_registers();
        // SAFETY: offsets from a null memory are addresses, and each is of a borrowed array of `count` numbers.
        unsafe { (self.entry)(words.as_ptr(), std::ptr::null_mut()) }
    }

    /// How many times the code has run.
    pub fn runs(&self) -> usize {
        self.runs.load(Ordering::Relaxed)
    }
}
