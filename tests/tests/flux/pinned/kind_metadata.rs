//! Files with the first version of the kind metadata keep their kinds.

use flux::Compiler;

#[test]
fn kinds_of_version_one_are_read() {
    for name in ["kinds-1.parquet", "kinds-1.arrow"] {
        let path = flux_tests::repository().join("tests/samples").join(name);
        let query = Compiler::new()
            .table_file("t", path)
            .expression(r#"read("t")"#)
            .compile()
            .unwrap();
        assert_eq!(
            query.kind(),
            "Table<{ close: price[BTC/USD], volume: volume[BTC], speed: meas[m/s], pair: vec(price[BTC/USD], 2), noise: level[BTC/USD]^(1/2) }>[1]",
            "{name}"
        );
    }
}
