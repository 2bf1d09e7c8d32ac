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
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Listing {
    Clif,
    Assembly,
}

/// Machine code, and everything that it points at. Dropping it frees the code.
pub struct Native {
    shares: Vec<Share>,
    /// For each kernel, its share and its place there.
    places: Vec<Option<(usize, usize)>>,
}

/// The kernels that one thread compiled.
struct Share {
    module: Mutex<Option<JITModule>>,
    entries: Vec<Entry>,
    _callees: callbacks::Callees,
}

/// Translating recurses into nested blocks. Only the part of a stack that is used takes memory.
const STACK_BYTES: usize = 64 << 20;

/// Starting a thread costs about as much as compiling a kernel with a third this many variables.
const VARS_PER_THREAD: usize = 150;

impl Native {
    /// Compiles the kernels that are there. Fails only if Cranelift does not support this machine.
    pub fn compile<'a>(
        kernels: impl Iterator<Item = Option<&'a Kernel>>,
        threads: usize,
    ) -> Result<Native, String> {
        let kernels = Vec::from_iter(kernels);
        let vars: usize = kernels
            .iter()
            .flatten()
            .map(|kernel| kernel.vars.len())
            .sum();
        let threads = threads
            .min(vars / VARS_PER_THREAD)
            .min(kernels.iter().flatten().count())
            .max(1);
        let next = AtomicUsize::new(0);
        let work = || {
            let mut numbers = Vec::new();
            let taken = std::iter::repeat_with(|| next.fetch_add(1, Relaxed))
                .take_while(|&number| number < kernels.len());
            let share = Share::compile(
                taken.filter_map(|number| kernels[number].inspect(|_| numbers.push(number))),
            )?;
            Ok::<_, String>((share, numbers))
        };
        let compiled = std::thread::scope(|scope| {
            // If a thread cannot be started, the others do its share.
            let others = Vec::from_iter((1..threads).filter_map(|_| {
                std::thread::Builder::new()
                    .stack_size(STACK_BYTES)
                    .spawn_scoped(scope, work)
                    .ok()
            }));
            let own = work();
            let others = others.into_iter().map(|thread| {
                thread
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            });
            others.chain([own]).collect::<Result<Vec<_>, String>>()
        })?;
        let mut native = Native {
            shares: Vec::new(),
            places: vec![None; kernels.len()],
        };
        for (share, numbers) in compiled {
            numbers.into_iter().enumerate().for_each(|(place, number)| {
                native.places[number] = Some((native.shares.len(), place))
            });
            native.shares.push(share);
        }
        Ok(native)
    }

    /// The entry may be called only while `self` is alive.
    pub fn entry(&self, kernel: usize) -> Option<Entry> {
        self.places[kernel].map(|(share, place)| self.shares[share].entries[place])
    }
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
impl Share {
    fn compile<'a>(kernels: impl Iterator<Item = &'a Kernel>) -> Result<Share, String> {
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
            .map(&mut define)
            .collect::<Result<Vec<_>, String>>()?;
        module
            .finalize_definitions()
            .map_err(|error| error.to_string())?;
        // SAFETY: `translate` gave each function the signature of `Entry`.
        let entry = |id| unsafe {
            std::mem::transmute::<*const u8, Entry>(module.get_finalized_function(id))
        };
        let entries = ids.into_iter().map(entry).collect();
        Ok(Share {
            module: Mutex::new(Some(module)),
            entries,
            _callees: callees,
        })
    }
}

#[expect(unsafe_code, reason = "frees the code")]
impl Drop for Share {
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
