//! A routine as one function of machine code, with the frames that bind it to its sizes and buffers.

use super::engine::{Engine, Entry};
use super::frame::{Data, Loop};
use super::host;
use crate::program::{Map, Memory, Routine, Stage, Step};
use crate::threads;
use std::ptr;
use std::sync::{Arc, Mutex, OnceLock};

pub struct Compiled {
    routine: Routine,
    /// Holds the code.
    engine: Arc<Mutex<Engine>>,
    entry: Entry,
    /// For each step, the address of its words if it is a map, or else of the step itself.
    frames: Vec<usize>,
    /// What `frames` points into.
    _maps: Vec<(Vec<usize>, Data)>,
    /// The least memory that holds every buffer.
    extent: usize,
    /// The stages and each step's own code, if threads can help.
    schedule: OnceLock<Option<(Vec<Stage>, Vec<Entry>)>>,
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
        let shared = Engine::current();
        let mut engine = Engine::lock(&shared);
        let callees = callees(&routine, |body| Engine::name(engine.map(body)));
        let driver = engine.driver(callees);
        Compiled {
            entry: engine.entry(driver),
            engine: shared.clone(),
            extent: routine.extent(),
            routine,
            frames,
            _maps: maps,
            schedule: OnceLock::new(),
        }
    }

    pub fn routine(&self) -> &Routine {
        &self.routine
    }

    /// Runs the machine code.
    pub fn run(&self, memory: &mut Memory) {
        assert!(self.extent <= memory.values.len(), "the memory was made before the routine's last buffer");
        memory.runs += 1;
        host::clear_wide_registers();
        // SAFETY: every operand fits its buffer, as `Routine` checks, and every buffer fits the memory. The
        // frames point into heap blocks that `self` owns and never changes.
        unsafe { (self.entry)(self.frames.as_ptr(), memory.values.as_mut_ptr()) }
    }

    /// As [`Compiled::run`], to the bit, with independent steps on different threads.
    pub fn run_in_parallel(&self, memory: &mut Memory) {
        let Some((stages, entries)) = self.schedule.get_or_init(|| self.schedule()) else { return self.run(memory) };
        assert!(self.extent <= memory.values.len(), "the memory was made before the routine's last buffer");
        memory.runs += 1;
        let address = memory.values.as_mut_ptr().expose_provenance();
        let run = |&step: &usize| {
            host::clear_wide_registers();
            // SAFETY: as in `run`, and no step of a stage writes what another touches.
            unsafe { entries[step](&self.frames[step], ptr::with_exposed_provenance_mut(address)) }
        };
        // Inside the pool, its threads stay awake from one stage to the next.
        rayon::scope(|_| stages.iter().for_each(|it| drop(threads::map(&it.steps, it.cost as f64, run))));
    }

    fn schedule(&self) -> Option<(Vec<Stage>, Vec<Entry>)> {
        (threads::is_worthwhile(self.routine.cost() as f64) && rayon::current_num_threads() > 1).then(|| {
            let mut engine = Engine::lock(&self.engine);
            let callees = callees(&self.routine, |body| Engine::name(engine.map(body)));
            let drivers: Vec<_> = callees.into_iter().map(|callee| engine.driver(vec![callee])).collect();
            (self.routine.stages(), drivers.into_iter().map(|driver| engine.entry(driver)).collect())
        })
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

fn bind(map: &Map) -> (Vec<usize>, Data) {
    let data = Data::of(&map.kernel);
    let operands = map.inputs.iter().chain(map.outputs.iter().map(|(output, _)| output));
    let places = operands.map(|it| [it.buffer.range().start, it.stride(map.rows)].map(|n| n * size_of::<f64>()));
    (data.words(map.rows, map.columns, places), data)
}
