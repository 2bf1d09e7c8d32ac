#![no_main]

use flux::arrow_array::record_batch;
use flux_calc::{Definition, FieldType, apply};

libfuzzer_sys::fuzz_target!(|script: &str| {
    let rows = record_batch!(
        ("entity", Utf8, ["a", "b", "a", "a"]),
        ("ts", Int64, [1, 1, 2, 3]),
        ("rpm", Int64, [Some(800), Some(i64::MIN), None, Some(0)]),
        ("speed", Float64, [Some(0.5), None, Some(-1e308), Some(3.0)]),
        ("note", Utf8, [Some("é 10"), Some("0x1p4"), Some(""), None])
    );
    let (rows, field) = (
        [rows.unwrap()],
        [Definition::new(
            "out",
            [FieldType::String, FieldType::Float64][script.len() % 2],
            script,
        )],
    );
    let [plain, fast] = flux_fuzz::both_ways()
        .map(|compiler| apply("t", &field, &rows[0].schema(), &rows, &compiler).unwrap());
    plain
        .summary
        .errors
        .iter()
        .for_each(flux_fuzz::check_wording);
    assert_eq!(
        (plain.batches, plain.summary.failures),
        (fast.batches, fast.summary.failures)
    );
});
