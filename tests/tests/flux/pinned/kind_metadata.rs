//! Files keep their kinds, from the first version of the metadata on.

use flux::{Code, Compiler, Control, Format, Output};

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

#[test]
fn a_difference_of_temperatures_reads_back_as_one() {
    let folder = tempfile::tempdir().unwrap();
    let written = "table({ c: [20].as(meas[degC]) }).derive({ rise: c - c, mid: (c + c) / 2, unclear: 2 * c - c })";
    for name in ["t.parquet", "t.arrow"] {
        let path = folder.path().join(name);
        let query = Compiler::new().expression(written).compile().unwrap();
        query
            .run(Output::Path(path.clone()), &Control::new())
            .unwrap();
        let compile = |program| {
            Compiler::new()
                .table_file("t", &path)
                .expression(program)
                .compile()
        };
        let query =
            compile(r#"read("t").select(c: kelvin(c), mid: kelvin(mid), rise: kelvin(rise))"#)
                .unwrap();
        let (text, _) = flux_tests::printed(&query, Format::Csv).unwrap();
        assert_eq!(text, "c,mid,rise\n293.15,293.15,0.0\n");
        let error = compile(r#"kelvin(read("t").unclear)"#).unwrap_err();
        assert_eq!(error.code(), Code::ErrDim);
    }
}
