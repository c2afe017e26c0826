use super::{check, load, refusal, write};

const HEADER: &[u8] = b"PGCOPY\n\xFF\r\n\0\0\0\0\0\0\0\0\0";
const ROWS: &[u8] =
    b"\0\x02\0\0\0\x04\0\0\0\x01\0\0\0\x01a\0\x02\0\0\0\x04\0\0\0\x02\xFF\xFF\xFF\xFF";

#[test]
fn reads_and_writes_the_bytes_of_postgresql() {
    let whole = [HEADER, ROWS, b"\xFF\xFF"].concat();
    check("BINARY", &whole, &[Some("a"), None]);
    assert_eq!(write("BINARY", &load("", b"1\ta\n2\t\\N\n", 9).unwrap().batch), whole);
}

#[test]
fn takes_an_extension_and_needs_no_trailer() {
    check("BINARY", [&HEADER[..15], b"\0\0\0\x03ext", ROWS].concat(), &[Some("a"), None]);
}

#[test]
fn refuses_a_bad_header() {
    refusal("BINARY", b"1,a\n", "22P04: COPY file signature not recognized");
    refusal("BINARY", &HEADER[..13], "22P04: invalid COPY file header (missing flags)");
    for (rest, message) in [
        (b"\0\x01\0\0\0\0\0\0", "22P04: invalid COPY file header (WITH OIDS)"),
        (b"\0\x02\0\0\0\0\0\0", "22P04: unrecognized critical flags"),
        (b"\0\0\0\0\xFF\0\0\0", "22P04: invalid COPY file header (missing length)"),
        (b"\0\0\0\0\0\0\0\x09", "22P04: invalid COPY file header (wrong length)"),
    ] {
        refusal("BINARY", &[&HEADER[..11], rest].concat(), message);
    }
}

#[test]
fn names_the_place_of_a_bad_row() {
    let cases: [(&[u8], &str, &str); 6] = [
        (b"\0\x03", "22P04: row field count is 3, expected 2", ""),
        (b"\xFF\xFFx", "22P04: received copy data after EOF marker", ""),
        (b"\0\x02\xFF\xFF\xFF\xFE", "22P04: invalid field size", ", column id"),
        (b"\0\x02\x7F\xFF\xFF\xFF", "54000", ", column id"),
        (b"\0\x02\0\0\0\x0812345678\0\0\0\0", "22P03", ", column id"),
        (b"\0\x02\0\0\0\x041234\0\0\0\x02a", "22P04: unexpected EOF", ", column name"),
    ];
    for (row, message, column) in cases {
        let error = refusal("BINARY", &[HEADER, ROWS, row].concat(), message);
        assert_eq!(error.context, Some(format!("COPY t, line 3{column}")));
    }
}
