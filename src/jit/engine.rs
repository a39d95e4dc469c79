//! A Cranelift module with its cache of code by content. It is freed once it is full and its code is out of use.

use super::emit::{self, Linker};
use super::frame::Loop;
use super::host;
use cranelift_codegen::Context;
use cranelift_codegen::ir::{FuncRef, Function, Signature};
use cranelift_codegen::isa::{OwnedTargetIsa, TargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{FuncId, Linkage, Module, default_libcall_names};
use std::collections::HashMap;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

/// Every compiled function takes its frame and the memory.
pub type Entry = unsafe extern "C" fn(frame: *const usize, memory: *mut f64);

/// The emitter has already shared, fused and unrolled, so Cranelift's optimiser would only add latency.
static ISA: LazyLock<OwnedTargetIsa> = LazyLock::new(|| {
    let mut flags = settings::builder();
    let verify = if cfg!(debug_assertions) { "true" } else { "false" };
    let probes = [("enable_probestack", "true"), ("probestack_strategy", "inline")];
    for (name, value) in
        [("opt_level", "none"), ("enable_verifier", verify), ("unwind_info", "false")].iter().chain(&probes)
    {
        flags.set(name, value).expect("Cranelift has this setting");
    }
    let target = cranelift_native::builder().expect("Cranelift supports this processor");
    target.finish(settings::Flags::new(flags)).expect("the settings suit this processor")
});

/// A full engine gives way to a new one. A solve in `pde-specs/` compiles at most about 50 functions, and this
/// many small ones take 4 MB, at a page each.
const CAPACITY: usize = 1024;

static FUNCTIONS_COMPILED: AtomicUsize = AtomicUsize::new(0);

/// How many functions this process has compiled to machine code.
pub fn functions_compiled() -> usize {
    FUNCTIONS_COMPILED.load(Ordering::Relaxed)
}

/// Cranelift frees code only by the module, so whoever keeps an [`Entry`] keeps its engine too.
pub struct Engine {
    module: ManuallyDrop<JITModule>,
    context: Context,
    loops: HashMap<Loop, FuncId>,
    drivers: HashMap<Vec<String>, FuncId>,
    /// Whether some code is not yet executable.
    is_pending: bool,
}

impl Engine {
    /// The engine that new code goes into.
    pub fn current() -> Arc<Mutex<Engine>> {
        static CURRENT: LazyLock<Mutex<Arc<Mutex<Engine>>>> = LazyLock::new(|| Mutex::new(Engine::empty()));
        let mut current = CURRENT.lock().unwrap_or_else(PoisonError::into_inner);
        if Engine::lock(&current).functions() >= CAPACITY {
            *current = Engine::empty();
        }
        current.clone()
    }

    pub fn lock(engine: &Mutex<Engine>) -> MutexGuard<'_, Engine> {
        engine.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn empty() -> Arc<Mutex<Engine>> {
        let mut builder = JITBuilder::with_isa(ISA.clone(), default_libcall_names());
        builder.symbols(host::symbols());
        let module = ManuallyDrop::new(JITModule::new(builder));
        Arc::new(Mutex::new(Engine {
            module,
            context: Context::new(),
            loops: HashMap::new(),
            drivers: HashMap::new(),
            is_pending: false,
        }))
    }

    fn functions(&self) -> usize {
        self.loops.len() + self.drivers.len()
    }

    pub fn map(&mut self, body: Loop) -> FuncId {
        if let Some(&id) = self.loops.get(&body) {
            return id;
        }
        let function = emit::map(&body, &mut *self.module);
        let id = self.define(function);
        self.loops.insert(body, id);
        id
    }

    /// The function that calls these functions in turn.
    pub fn driver(&mut self, callees: Vec<String>) -> FuncId {
        if let Some(&id) = self.drivers.get(&callees) {
            return id;
        }
        let function = emit::driver(&callees, &mut *self.module);
        let id = self.define(function);
        self.drivers.insert(callees, id);
        id
    }

    /// The name by which other code calls it.
    pub fn name(id: FuncId) -> String {
        format!("code{}", id.as_u32())
    }

    /// It is valid for as long as the engine lives.
    pub fn entry(&mut self, id: FuncId) -> Entry {
        // Each call lengthens Cranelift's list of pages, even if there is no new one.
        if std::mem::take(&mut self.is_pending) {
            self.module.finalize_definitions().expect("memory can be made executable");
        }
        // SAFETY: the emitter gives every function this signature.
        unsafe { std::mem::transmute::<*const u8, Entry>(self.module.get_finalized_function(id)) }
    }

    fn define(&mut self, function: Function) -> FuncId {
        let next = FuncId::from_u32(self.module.declarations().get_functions().count() as u32);
        let id = self.module.declare_function(&Self::name(next), Linkage::Local, &function.signature);
        let id = id.expect("the name is new");
        self.context.clear();
        self.context.func = function;
        self.module.define_function(id, &mut self.context).expect("the emitter's code compiles");
        self.is_pending = true;
        FUNCTIONS_COMPILED.fetch_add(1, Ordering::Relaxed);
        id
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        // SAFETY: the module is not used again, and nothing is left that holds one of its entries.
        unsafe { ManuallyDrop::take(&mut self.module).free_memory() }
    }
}

impl Linker for JITModule {
    fn import(&mut self, function: &mut Function, name: &str, signature: Signature) -> FuncRef {
        let id = self.declare_function(name, Linkage::Import, &signature).expect("a name has one signature");
        let callee = self.declare_func_in_func(id, function);
        // A relative call reaches 2 GiB, and the stacks and heaps of many threads can lie between two pages of code.
        function.dfg.ext_funcs[callee].colocated = false;
        callee
    }
}

pub fn isa() -> &'static dyn TargetIsa {
    ISA.as_ref()
}
