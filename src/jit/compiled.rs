//! A routine as one function of machine code, with the frames that bind it to its sizes and buffers.

use super::engine::{Engine, Entry};
use super::frame::{self, Loop};
use super::host::{self, Lookup};
use crate::program::{Map, Memory, Routine, Step};
use std::ptr;

pub struct Compiled {
    routine: Routine,
    entry: Entry,
    /// For each step, the address of its words if it is a map, or else of the step itself.
    frames: Vec<usize>,
    /// What `frames` points into.
    _maps: Vec<(Vec<usize>, Vec<Lookup>)>,
    /// The least memory that holds every buffer.
    extent: usize,
}

impl Compiled {
    pub fn new(routine: Routine) -> Compiled {
        let mut maps = Vec::new();
        let mut frame = |step: &Step| match step {
            Step::Map(map) => maps.push_mut(bind(map)).0.as_ptr().expose_provenance(),
            Step::Product(product) => ptr::from_ref(product).expose_provenance(),
            Step::Apply(apply) => ptr::from_ref(apply).expose_provenance(),
        };
        let frames = routine.steps().iter().map(&mut frame).collect();
        let buffers = |step: &Step| step.writes().into_iter().map(|(target, _)| target).chain(step.reads());
        let extent = routine.steps().iter().flat_map(buffers).map(|buffer| buffer.range().end).max().unwrap_or(0);
        let mut engine = Engine::lock();
        let callees = callees(&routine, |body| Engine::name(engine.map(body)));
        let driver = engine.driver(callees);
        Compiled { entry: engine.entry(driver), routine, frames, _maps: maps, extent }
    }

    pub fn routine(&self) -> &Routine {
        &self.routine
    }

    /// Runs the machine code, which allocates nothing.
    pub fn run(&self, memory: &mut Memory) {
        assert!(self.extent <= memory.values.len(), "the memory was made before the routine's last buffer");
        memory.runs += 1;
        host::clear_wide_registers();
        // SAFETY: every operand fits its buffer, as `Routine` checks, and every buffer fits the memory. The
        // frames point into heap blocks that `self` owns and never changes.
        unsafe { (self.entry)(self.frames.as_ptr(), memory.values.as_mut_ptr()) }
    }
}

/// The name of the function that does each step.
pub fn callees(routine: &Routine, mut name: impl FnMut(Loop) -> String) -> Vec<String> {
    let callee = |step: &Step| match step {
        Step::Map(map) => name(Loop::of(map)),
        Step::Product(_) => "host_product".to_owned(),
        Step::Apply(_) => "host_apply".to_owned(),
    };
    routine.steps().iter().map(callee).collect()
}

fn bind(map: &Map) -> (Vec<usize>, Vec<Lookup>) {
    let lookups = host::lookups(&map.kernel);
    let operands = map.inputs.iter().chain(map.outputs.iter().map(|(output, _)| output));
    let places = operands.map(|it| [it.buffer.range().start, it.stride(map.rows)].map(|n| n * size_of::<f64>()));
    (frame::words(map.rows, map.columns, &lookups, places), lookups)
}
