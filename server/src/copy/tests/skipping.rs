use super::{load, messages, refusal};

const IGNORE: &str = "(FORMAT csv, ON_ERROR ignore)";

#[test]
fn skips_plain_and_quoted_lines_alike() {
    const DATA: &[u8] = b"1,a\nx,b\n3,\"c\nc\"\n\"y\",d\n5,e\nz\n99999999999,f\n8,g";
    for chunk in 1..=DATA.len() {
        let mut loaded =
            load("(FORMAT csv, ON_ERROR ignore, LOG_VERBOSITY verbose)", DATA, chunk).unwrap();
        let kept = loaded.settle().unwrap();
        assert_eq!(
            loaded.batch.gather(&kept),
            load("CSV", b"1,a\n3,\"c\nc\"\n5,e\n8,g", 99).unwrap().batch
        );
        let said = messages(&loaded);
        assert!(said[1].ends_with("at line 5 for column \"id\": \"y\""), "{said:?}");
        assert_eq!(said[4..], ["4 rows were skipped due to data type incompatibility"]);
    }
}

#[test]
fn a_malformed_line_still_fails() {
    refusal(IGNORE, b"1,a\n2\n", "22P04: missing data");
    refusal(IGNORE, b"1,a\nx,b,c\n", "22P04: extra data");
    refusal(IGNORE, b"1,a\nx,\xE9\n", "22021");
}

#[test]
fn the_count_comes_with_the_likely_cause() {
    let mut loaded = load(IGNORE, b"1;a\n", 9).unwrap();
    assert_eq!(loaded.settle(), Some(vec![]));
    assert_eq!(messages(&loaded), ["1 row was skipped due to data type incompatibility"]);
    assert!(loaded.notices[0].hint.as_ref().is_some_and(|hint| hint.contains("semicolons")));
}
