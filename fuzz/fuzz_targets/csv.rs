#![no_main]

use flux_fuzz::{SCRATCH, compare};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let path = SCRATCH.join("table");
    std::fs::write(&path, bytes).unwrap();
    compare(|compiler| {
        compiler
            .morsel_rows(3)
            .table_file("t", &path)
            .expression(r#"read("t")"#)
            .compile()
    });
    flux_sheet::Workbook::open(&path)
        .and_then(|book| book.to_csv())
        .err()
        .iter()
        .for_each(flux_fuzz::check_wording);
});
