//! Makes machine code, and keeps the latest for the whole process.
//!
//! Code is found by the Cranelift function that it was made from, so it fits whatever has that function.

#![expect(
    unsafe_code,
    reason = "turns addresses of code into functions, and frees the code"
)]

use cranelift_codegen::Context;
use cranelift_codegen::ir::Function;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::Module;
use flux_ir::Entry;
use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock, Mutex};

/// When it has this many kernels, the cache forgets the half that was used longest ago.
const MAX_KERNELS: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key(blake3::Hash);

/// The bytes that a value feeds to a hash.
struct Recorded(Vec<u8>);

impl Hasher for Recorded {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        unreachable!("it only records")
    }
}

impl Key {
    pub fn of(function: &Function) -> Key {
        let mut recorded = Recorded(Vec::with_capacity(16 << 10));
        function.stencil.hash(&mut recorded);
        Key(blake3::hash(&recorded.0))
    }
}

#[derive(Clone)]
pub struct Code {
    pub entry: Entry,
    _pages: Arc<Pages>,
}

/// The code that one thread made in one go.
struct Pages(Mutex<Option<JITModule>>);

impl Drop for Pages {
    fn drop(&mut self) {
        if let Some(module) = self.0.get_mut().ok().and_then(Option::take) {
            // SAFETY: an entry is not called once its `Code` is gone.
            unsafe { module.free_memory() };
        }
    }
}

#[derive(Default)]
struct Cache {
    /// Each with the time of its last use.
    kernels: HashMap<Key, (Code, u64)>,
    clock: u64,
}

static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);

/// It does not wait for the lock, which a forked process may never get.
fn with_cache<T>(work: impl FnOnce(&mut Cache) -> Option<T>) -> Option<T> {
    let mut cache = CACHE.try_lock().ok()?;
    cache.clock += 1;
    work(&mut cache)
}

pub fn find(key: Key) -> Option<Code> {
    with_cache(|cache| {
        let (code, used) = cache.kernels.get_mut(&key)?;
        *used = cache.clock;
        Some(code.clone())
    })
}

fn keep(key: Key, code: &Code) {
    with_cache(|cache| {
        if cache.kernels.len() == MAX_KERNELS {
            let mut times = Vec::from_iter(cache.kernels.values().map(|(_, used)| *used));
            let middle = *times.select_nth_unstable(MAX_KERNELS / 2).1;
            cache.kernels.retain(|_, (_, used)| *used >= middle);
        }
        cache.kernels.insert(key, (code.clone(), cache.clock))
    });
}

/// The functions come from `translate`.
pub fn compile(
    isa: &OwnedTargetIsa,
    functions: impl Iterator<Item = (Key, Function)>,
) -> Result<Vec<(Key, Code)>, String> {
    let mut module = JITModule::new(JITBuilder::with_isa(
        isa.clone(),
        cranelift_module::default_libcall_names(),
    ));
    let mut context = Context::new();
    let define = |(key, function): (Key, Function)| {
        context.clear();
        context.func = function;
        let id = module
            .declare_anonymous_function(&context.func.signature)
            .map_err(|error| error.to_string())?;
        module
            .define_function(id, &mut context)
            .map(|()| (key, id))
            .map_err(|error| format!("{error:?}"))
    };
    let ids = functions.map(define).collect::<Result<Vec<_>, String>>()?;
    module
        .finalize_definitions()
        .map_err(|error| error.to_string())?;
    // SAFETY: `translate` gave each function the signature of `Entry`.
    let entry =
        |id| unsafe { std::mem::transmute::<*const u8, Entry>(module.get_finalized_function(id)) };
    let entries = Vec::from_iter(ids.into_iter().map(|(key, id)| (key, entry(id))));
    let pages = Arc::new(Pages(Mutex::new(Some(module))));
    let codes = entries.into_iter().map(|(key, entry)| {
        (
            key,
            Code {
                entry,
                _pages: pages.clone(),
            },
        )
    });
    Ok(codes.inspect(|(key, code)| keep(*key, code)).collect())
}
