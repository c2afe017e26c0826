use tidewell_data::{Env, Result, Type};
use tidewell_planner::Field;
use tidewell_syntax::ast::{CopyDirection, StatementKind};

use super::{CopyFormat, Loaded, Reader, messages};

const SALES: [Type; 3] = [Type::Text, Type::Numeric, Type::Date];

fn load(types: &[Type], options: &str, data: &[u8]) -> Result<Loaded> {
    let field = |(name, ty): (&&str, &Type)| Field::new(*name, ty.clone());
    let fields: Vec<_> = ["item", "price", "day"].iter().zip(types).map(field).collect();
    let statement = tidewell_syntax::parse(&format!("COPY t FROM STDIN {options}"))?.remove(0);
    let StatementKind::Copy(copy) = statement.kind else { panic!("not a COPY") };
    let format = CopyFormat::new(&copy.options, &fields, CopyDirection::From)?;
    let mut reader = Reader::new("t", &fields, format, Env::default());
    reader.feed(data)?;
    reader.finish()
}

#[test]
fn a_failure_hints_at_its_cause() {
    let cases: [(&str, &[u8], &str); 21] = [
        ("CSV", b"a;1,5;2024-01-02\n", "semicolons"),
        ("CSV", b"a, b;1,5;2024-01-02\n", "semicolons"),
        ("", b"a,1,2024-01-02\n", "commas"),
        ("CSV", b"item,price,day\n", "option HEADER"),
        ("CSV", b"Sales in 2024\nitem,price,day\n", "title"),
        ("CSV HEADER", b"Sales,,\nWhat,Cost,When\n", "title"),
        ("CSV HEADER", b"Sales\n\nitem,price,day\n", "title"),
        ("CSV HEADER", b"sep=,\nitem,price,day\n", "sep="),
        ("CSV HEADER", b"item,day,price\na,2024-01-02,1\n", "\"day\" where COPY expects \"price\""),
        ("CSV HEADER", b"item,price,day,tax\na,1,,2\n", "no column \"tax\""),
        ("CSV HEADER", b"item,price\na,1\n", "lacks the column \"day\""),
        ("CSV", b"a,1,\n\n", "empty"),
        ("CSV", b"a,1,2024-01-02,\n", "ends with a delimiter"),
        ("CSV", b"a,1,5,2024-01-02\n", "decimal comma"),
        ("CSV DELIMITER ';'", b"a;1.234,5;\n", "decimal comma"),
        ("CSV", b"a,\"1,234.5\",\n", "thousands"),
        ("CSV", b"a,1,31/12/2024\n", "ISO, DMY"),
        ("CSV", b"a,NA,\n", "NULL 'NA'"),
        ("CSV", b"a,\"\",\n", "FORCE_NULL"),
        ("CSV", b"caf\xE9,1,\n", "ENCODING 'WIN1252'"),
        ("", b"PGCOPY\n\xFF\r\n\0", "FORMAT binary"),
    ];
    for (options, data, cause) in cases {
        let error = load(&SALES, options, data).err().expect(cause);
        assert!(error.hint.as_ref().is_some_and(|it| it.contains(cause)), "{cause}: {error:?}");
    }
}

#[test]
fn a_doubtful_load_gets_a_notice() {
    const WORDS: [Type; 2] = [Type::Text, Type::Text];
    let cases: [(&[Type], &str, &str, &[&str]); 6] = [
        (&SALES, "CSV HEADER", "What,Cost,When\na,1,\n", &[]),
        (&SALES, "CSV HEADER", "a,1,\n", &["line 1 is skipped as a header, but looks like data"]),
        (&SALES, "CSV", "a,1,\n,,\n", &["line 2 is a row of only NULLs"]),
        (&WORDS, "CSV", "Item,Price\n", &["line 1 is loaded as a row, but looks like a header"]),
        (&WORDS, "CSV HEADER", "item, price\n", &["the header has a space after each delimiter"]),
        (
            &WORDS,
            "HEADER",
            "price\titem\n",
            &["the field headed \"price\" is loaded into column \"item\""],
        ),
    ];
    for (types, options, data, notices) in cases {
        assert_eq!(messages(&load(types, options, data.as_bytes()).unwrap()), notices, "{data}");
    }
}
