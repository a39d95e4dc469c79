//! A routine's Cranelift IR and assembly, as text.

use super::compiled::callees;
use super::emit::{self, Linker};
use super::engine::isa;
use super::frame::Loop;
use crate::program::Routine;
use cranelift_codegen::Context;
use cranelift_codegen::ir::{ExtFuncData, ExternalName, FuncRef, Function, Signature, UserFuncName};

/// The same on every processor.
pub fn clif(routine: &Routine) -> String {
    functions(routine).iter().map(|function| function.display().to_string()).collect::<Vec<_>>().join("\n")
}

/// For this processor.
pub fn assembly(routine: &Routine) -> String {
    let listing = |function: Function| {
        let name = function.name.to_string();
        let mut context = Context::for_function(function);
        context.set_disasm(true);
        let code = context.compile(isa(), &mut Default::default()).expect("the emitter's code compiles");
        format!("{name}:\n{}", code.vcode.as_deref().unwrap_or_default())
    };
    functions(routine).into_iter().map(listing).collect::<Vec<_>>().join("\n")
}

/// The routine itself, and then each distinct map, numbered in order of use.
fn functions(routine: &Routine) -> Vec<Function> {
    let mut loops: Vec<Loop> = Vec::new();
    let callees = callees(routine, |body| {
        let index = loops.iter().position(|other| *other == body).unwrap_or_else(|| {
            loops.push(body);
            loops.len() - 1
        });
        format!("map{index}")
    });
    let maps = loops.iter().enumerate().map(|(index, body)| (format!("map{index}"), emit::map(body, &mut ByName)));
    let all = [("routine".to_owned(), emit::driver(&callees, &mut ByName))].into_iter().chain(maps);
    all.map(|(name, function)| Function { name: UserFuncName::testcase(name), ..function }).collect()
}

struct ByName;

impl Linker for ByName {
    fn import(&mut self, function: &mut Function, name: &str, signature: Signature) -> FuncRef {
        let (name, signature) = (ExternalName::testcase(name), function.import_signature(signature));
        function.import_function(ExtFuncData { name, signature, colocated: false, patchable: false })
    }
}
