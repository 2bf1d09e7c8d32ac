#![no_main]

use flux_fuzz::{compare, examples};

libfuzzer_sys::fuzz_target!(|program: &str| {
    let data = examples().join("data").canonicalize().unwrap();
    compare(|compiler| {
        flux::host::confined(compiler, &data)
            .expression(program)
            .compile()
    });
});
