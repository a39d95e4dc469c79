//! The process's one Cranelift module, and its cache of code by content.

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
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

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

pub struct Engine {
    module: JITModule,
    context: Context,
    loops: HashMap<Loop, FuncId>,
    drivers: HashMap<Vec<String>, FuncId>,
}

impl Engine {
    pub fn lock() -> MutexGuard<'static, Engine> {
        static ENGINE: LazyLock<Mutex<Engine>> = LazyLock::new(|| {
            let mut builder = JITBuilder::with_isa(ISA.clone(), default_libcall_names());
            builder.symbols(host::symbols());
            let module = JITModule::new(builder);
            Mutex::new(Engine { module, context: Context::new(), loops: HashMap::new(), drivers: HashMap::new() })
        });
        ENGINE.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn map(&mut self, body: Loop) -> FuncId {
        if let Some(&id) = self.loops.get(&body) {
            return id;
        }
        let function = emit::map(&body, &mut self.module);
        let id = self.define(function);
        self.loops.insert(body, id);
        id
    }

    /// The function that calls these functions in turn.
    pub fn driver(&mut self, callees: Vec<String>) -> FuncId {
        if let Some(&id) = self.drivers.get(&callees) {
            return id;
        }
        let function = emit::driver(&callees, &mut self.module);
        let id = self.define(function);
        self.drivers.insert(callees, id);
        id
    }

    /// The name by which other code calls it.
    pub fn name(id: FuncId) -> String {
        format!("code{}", id.as_u32())
    }

    pub fn entry(&mut self, id: FuncId) -> Entry {
        self.module.finalize_definitions().expect("memory can be made executable");
        // SAFETY: the emitter gives every function this signature, and the module is never freed.
        unsafe { std::mem::transmute::<*const u8, Entry>(self.module.get_finalized_function(id)) }
    }

    fn define(&mut self, function: Function) -> FuncId {
        let next = FuncId::from_u32(self.module.declarations().get_functions().count() as u32);
        let id = self.module.declare_function(&Self::name(next), Linkage::Local, &function.signature);
        let id = id.expect("the name is new");
        self.context.clear();
        self.context.func = function;
        self.module.define_function(id, &mut self.context).expect("the emitter's code compiles");
        id
    }
}

impl Linker for JITModule {
    fn import(&mut self, function: &mut Function, name: &str, signature: Signature) -> FuncRef {
        let id = self.declare_function(name, Linkage::Import, &signature).expect("a name has one signature");
        self.declare_func_in_func(id, function)
    }
}

pub fn isa() -> &'static dyn TargetIsa {
    ISA.as_ref()
}
