use super::{check, load, messages, refusal, try_write, write};

#[test]
fn latin1_is_not_windows_1252() {
    check("ENCODING 'ISO-8859-1'", b"1\t\xE9\x80\x81\n", &[Some("é\u{80}\u{81}")]);
    check("ENCODING 'win1252'", b"1\t\xE9\x80\n", &[Some("é€")]);
    let error = refusal("ENCODING 'win1252'", b"1\ta\r2\t\x81\r", "22P05");
    assert_eq!(error.context.as_deref(), Some("COPY t, line 2: \"2\t\u{FFFD}\""));
}

#[test]
fn the_second_byte_of_a_character_is_no_backslash() {
    const DATA: &[u8] = b"1\t\x95\x5Cn\n";
    check("ENCODING 'SJIS'", DATA, &[Some("表n")]);
    assert_eq!(write("ENCODING 'SJIS'", &load("ENCODING 'SJIS'", DATA, 1).unwrap().batch), DATA);
    refusal("ENCODING 'SJIS'", b"1\t\x95", "22021");
}

#[test]
fn refuses_to_write_what_an_encoding_lacks() {
    for (encoding, line) in [("LATIN1", "1\t€"), ("SJIS", "1\t한"), ("SJIS", "1\t¥")] {
        let batch = load("", line.as_bytes(), 9).unwrap().batch;
        let error = try_write(&format!("ENCODING '{encoding}'"), &batch).unwrap_err();
        assert_eq!(error.state.code(), "22P05", "{line}");
    }
}

#[test]
fn a_byte_order_mark_is_no_part_of_the_data() {
    check("CSV", "\u{FEFF}\"1\",é\r\n", &[Some("é")]);
    check("(FORMAT csv, HEADER match, ENCODING 'latin1')", "\u{FEFF}id,name\n1,é", &[Some("é")]);
}

#[test]
fn utf16_is_named() {
    // This is all that psql sends of a file with no mark.
    assert!(refusal("CSV", b"i", "22P02").hint.as_ref().is_some_and(|it| it.contains("UTF-16")));
    assert_eq!(messages(&load("HEADER", b"i", 1).unwrap()), ["the data is only one byte long"]);
    let files: [&[u8]; 4] =
        [b"\xFF\xFE1\0,\0a\0\r\0\n\0", b"\xFE\xFF", b"1\0,\0a\0\r\0\n\0", b"\x001\0,\0a\0\n"];
    for options in ["CSV", "CSV HEADER", "CSV ENCODING 'latin1'"] {
        for data in files {
            let error = refusal(options, data, "22");
            assert!(error.hint.as_ref().is_some_and(|it| it.contains("UTF-16")), "{error:?}");
        }
    }
}
