//! The samples are never rewritten: every later release must restore them.

use flux_tests::{Settings, StateSamples, continuation, repository};

#[test]
fn version_1_states_of_generated_programs_continue() {
    let all = StateSamples::read(&repository().join("tests/samples/states-1"));
    assert_eq!(all.samples.len(), 500);
    for sample in &all.samples {
        let query = all.compile(&sample.program, sample.tables, Settings::JUDGE);
        let digest = continuation(
            &query.unwrap(),
            &sample.state,
            &all.tables[sample.tables][0],
        );
        assert_eq!(digest.unwrap(), sample.digest, "{}", sample.program);
    }
}
