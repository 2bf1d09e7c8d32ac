//! Compiles kernels to native scalar loops with Cranelift, which neither fuses nor reorders floating point.

#![deny(unsafe_code)]

mod callbacks;
mod primitives;
mod translate;

use cranelift_codegen::Context;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::FunctionBuilderContext;
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::Module;
use flux_ir::{Entry, Kernel};
use std::sync::Mutex;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Listing {
    Clif,
    Assembly,
}

/// Machine code, and everything that it points at. Dropping it frees the code.
pub struct Native {
    module: Mutex<Option<JITModule>>,
    entries: Vec<Option<Entry>>,
    _callees: callbacks::Callees,
}

fn host() -> Result<OwnedTargetIsa, String> {
    let mut flags = settings::builder();
    let verify = if cfg!(debug_assertions) {
        "true"
    } else {
        "false"
    };
    let wanted = [
        ("opt_level", "speed"),
        ("enable_verifier", verify),
        ("is_pic", "false"),
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
    ];
    for (name, value) in wanted {
        flags.set(name, value).map_err(|error| error.to_string())?;
    }
    // Results must not depend on the processor's extensions. `FLUX_CPU=baseline` turns them off, so
    // that a test can check this.
    let uses_extensions = std::env::var_os("FLUX_CPU").is_none_or(|cpu| cpu != "baseline");
    cranelift_native::builder_with_options(uses_extensions)?
        .finish(settings::Flags::new(flags))
        .map_err(|error| error.to_string())
}

#[expect(unsafe_code, reason = "turns addresses of code into functions")]
impl Native {
    /// Compiles the kernels that are there. Fails only if Cranelift does not support this machine.
    pub fn compile<'a>(
        kernels: impl Iterator<Item = Option<&'a Kernel>>,
    ) -> Result<Native, String> {
        let mut module = JITModule::new(JITBuilder::with_isa(
            host()?,
            cranelift_module::default_libcall_names(),
        ));
        let mut context = Context::new();
        let mut scratch = FunctionBuilderContext::new();
        let mut callees = callbacks::Callees::default();
        let mut define = |kernel: &Kernel| {
            context.clear();
            translate::translate(
                kernel,
                module.isa(),
                &mut context.func,
                &mut scratch,
                &mut callees,
            );
            let id = module
                .declare_anonymous_function(&context.func.signature)
                .map_err(|error| error.to_string())?;
            module
                .define_function(id, &mut context)
                .map(|()| id)
                .map_err(|error| format!("{error:?}"))
        };
        let ids = kernels
            .map(|kernel| kernel.map(&mut define).transpose())
            .collect::<Result<Vec<_>, String>>()?;
        module
            .finalize_definitions()
            .map_err(|error| error.to_string())?;
        // SAFETY: `translate` gave each function the signature of `Entry`.
        let entry = |id| unsafe {
            std::mem::transmute::<*const u8, Entry>(module.get_finalized_function(id))
        };
        let entries = ids.into_iter().map(|id| id.map(entry)).collect();
        Ok(Native {
            module: Mutex::new(Some(module)),
            entries,
            _callees: callees,
        })
    }

    /// The entry may be called only while `self` is alive.
    pub fn entry(&self, kernel: usize) -> Option<Entry> {
        self.entries[kernel]
    }
}

#[expect(unsafe_code, reason = "frees the code")]
impl Drop for Native {
    fn drop(&mut self) {
        if let Some(module) = self.module.get_mut().ok().and_then(Option::take) {
            // SAFETY: entries are not called once their `Native` is gone.
            unsafe { module.free_memory() };
        }
    }
}

/// A kernel as Cranelift's optimized IR, or as this machine's instructions.
pub fn list(kernel: &Kernel, listing: Listing) -> Result<String, String> {
    let isa = host()?;
    let mut context = Context::new();
    translate::translate(
        kernel,
        &*isa,
        &mut context.func,
        &mut FunctionBuilderContext::new(),
        &mut callbacks::Callees::default(),
    );
    context.set_disasm(listing == Listing::Assembly);
    let assembly = context
        .compile(&*isa, &mut Default::default())
        .map_err(|error| error.inner.to_string())?
        .vcode
        .clone();
    Ok(assembly.unwrap_or_else(|| context.func.display().to_string()))
}
