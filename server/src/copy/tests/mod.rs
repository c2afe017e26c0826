mod binary;
mod encodings;
mod guesses;
mod skipping;

use rand::prelude::*;
use tidewell_data::{Batch, Column, Datum, Env, Error, Result, Type};
use tidewell_planner::Field;
use tidewell_syntax::ast::{CopyDirection, StatementKind};

use super::{CopyFormat, Loaded, Reader, Writer};

fn fields() -> [Field; 2] {
    [Field::new("id", Type::Int4), Field::new("name", Type::Text)]
}

fn format(options: &str, direction: CopyDirection) -> Result<CopyFormat> {
    let statement = tidewell_syntax::parse(&format!("COPY t FROM STDIN {options}"))?.remove(0);
    let StatementKind::Copy(copy) = statement.kind else { panic!("not a COPY") };
    CopyFormat::new(&copy.options, &fields(), direction)
}

fn load(options: &str, data: &[u8], chunk: usize) -> Result<Loaded> {
    let mut reader =
        Reader::new("t", &fields(), format(options, CopyDirection::From)?, Env::default());
    data.chunks(chunk).try_for_each(|chunk| reader.feed(chunk))?;
    reader.finish()
}

/// Checks that every size of chunk gives these names.
#[track_caller]
fn check(options: &str, data: impl AsRef<[u8]>, names: &[Option<&str>]) {
    let data = data.as_ref();
    let expected: Column = names.iter().map(|name| name.map_or(Datum::Null, Datum::from)).collect();
    for chunk in 1..=data.len() {
        let loaded = load(options, data, chunk).unwrap();
        assert_eq!(*loaded.batch.columns[1], expected, "in chunks of {chunk}");
    }
}

/// Checks that every size of chunk gives an error that starts so.
#[track_caller]
fn refusal(options: &str, data: &[u8], start: &str) -> Error {
    let errors = (1..=data.len()).map(|chunk| load(options, data, chunk).err().expect("an error"));
    let checked = errors.inspect(|error| assert!(error.to_string().starts_with(start), "{error}"));
    checked.reduce(|_, last| last).unwrap()
}

fn write(options: &str, batch: &Batch) -> Vec<u8> {
    try_write(options, batch).unwrap()
}

fn try_write(options: &str, batch: &Batch) -> Result<Vec<u8>> {
    let mut writer = Writer::new(format(options, CopyDirection::To)?, Env::default());
    let mut out = Vec::new();
    if writer.has_header() {
        writer.header(&fields(), &mut out)?;
    }
    (0..batch.len()).try_for_each(|row| writer.row(&fields(), batch, row, &mut out))?;
    if writer.has_trailer() {
        writer.trailer(&mut out);
    }
    Ok(out)
}

fn messages(loaded: &Loaded) -> Vec<&str> {
    loaded.notices.iter().map(|notice| notice.message.as_str()).collect()
}

#[test]
fn reads_text_escapes() {
    let data = "1\ta\\tb\\\\\n2\t\\N\n3\t\\\\N\n4\t\\101\\x42\\xz\\\n!\n5\t";
    check("", data, &[Some("a\tb\\"), None, Some("\\N"), Some("ABxz\n!"), Some("")]);
}

#[test]
fn reads_csv_quotes() {
    let data = "1,\"a,\"\"b\"\"\r\n\\.\r\n\"\r\n2,\r\n3,\"\"\r\n\"4\",x\"é\"z";
    check("CSV", data, &[Some("a,\"b\"\r\n\\.\r\n"), None, Some(""), Some("xéz")]);
    check("CSV QUOTE '''' ESCAPE '\\'", "1,'a\\'\\\\\\b'\r2,\\\r", &[Some("a'\\\\b"), Some("\\")]);
}

#[test]
fn forces_nulls_either_way() {
    let data = "1,\n2,\"\"\n";
    check("(FORMAT csv, FORCE_NOT_NULL (name))", data, &[Some(""), Some("")]);
    check("(FORMAT csv, FORCE_NULL (name))", data, &[None, None]);
    check("(FORMAT csv, FORCE_NULL (name), FORCE_NOT_NULL (name))", data, &[Some(""), None]);
}

#[test]
fn the_end_marker_hides_no_data_in_silence() {
    check("", "1\ta\r\n\\.\n", &[Some("a")]);
    check("", "1\ta\\\\.\n2\tb\\", &[Some("a\\."), Some("b")]);
    assert!(load("", b"1\ta\n\\.\n\n", 1).unwrap().notices.is_empty());
    for (options, data, line) in [("CSV", "1,a\n\\.\n2,\"b\n", 2), ("", "1\ta\\.\n2\tb\n", 1)] {
        check(options, data, &[Some("a")]);
        assert_eq!(
            messages(&load(options, data.as_bytes(), 1).unwrap()),
            [format!("the data after the end-of-copy marker on line {line} is ignored")]
        );
    }
    refusal("", b"1\ta\\.b\n", "22P04: end-of-copy marker corrupt");
}

#[test]
fn refuses_malformed_lines() {
    refusal("", b"1\ta\n2\tb\r\n", "22P04: literal carriage return");
    refusal("CSV", b"1,a\r\n2,b\n", "22P04: unquoted newline");
    refusal("CSV", b"1,\"a\n2,b\n", "22P04: unterminated");
    refusal("CSV", b"1,a,b\n", "22P04: extra data");
    refusal("CSV", b"1\n", "22P04: missing data for column \"name\"");
    refusal("", b"1\t\\0\n", "22021");
}

#[test]
fn matches_a_header() {
    check("(FORMAT csv, HEADER match)", "id,\"name\"\n1,a\n", &[Some("a")]);
    check("CSV HEADER", "\u{feff}id,name\n1,a\n", &[Some("a")]);
    refusal("(FORMAT csv, HEADER match)", b"name,id\n", "22P04: column name mismatch");
    refusal("(FORMAT csv, HEADER match)", b"id\n", "22P04: wrong number of fields");
}

#[test]
fn names_the_line_column_and_value() {
    let error = refusal("CSV HEADER", b"id,name\n1,\"a\nb\"\n2x,c\n", "22P02");
    assert_eq!(error.context.as_deref(), Some("COPY t, line 4, column id: \"2x\""));
    let places = load("CSV HEADER", b"id,name\n1,\"a\nb\"\n2,c\n3,d\n", 5).unwrap().places;
    assert_eq!(
        [0, 1, 2].map(|row| places.row(row)),
        [2, 4, 5].map(|n| format!("COPY t, line {n}"))
    );
}

#[test]
fn refuses_ambiguous_options() {
    let cases = [
        ("(DELIMITER 'ab')", "0A000"),
        ("(DELIMITER 'n')", "22023"),
        ("(QUOTE '\"')", "0A000"),
        ("(FORMAT csv, QUOTE ',')", "22023"),
        ("(FORMAT csv, NULL 'a,b')", "0A000"),
        ("(FORMAT csv, FORCE_QUOTE *)", "0A000"),
        ("(FORMAT csv, FORCE_NULL (other))", "42P10"),
        ("(HEADER, HEADER)", "42601"),
        ("(SPEED 1)", "42601"),
        ("(FORMAT binary, HEADER)", "0A000"),
        ("BINARY NULL 'x'", "42601"),
        ("(FORMAT binary, ON_ERROR ignore)", "42601"),
        ("(ON_ERROR retry)", "22023"),
        ("(LOG_VERBOSITY loud)", "22023"),
        ("(ENCODING 'UTF-16')", "22023"),
        ("(ENCODING 'JOHAB')", "0A000"),
    ];
    for (options, state) in cases {
        assert_eq!(
            format(options, CopyDirection::From).unwrap_err().state.code(),
            state,
            "{options}"
        );
    }
}

#[test]
fn quotes_when_needed_or_forced() {
    let batch = load("CSV", b"1,\n2,\"\"\n3,\"a,b\"\n", 64).unwrap().batch;
    assert_eq!(write("CSV HEADER", &batch), b"id,name\n1,\n2,\"\"\n3,\"a,b\"\n");
    assert_eq!(
        write("(FORMAT csv, FORCE_QUOTE *)", &batch),
        b"\"1\",\n\"2\",\"\"\n\"3\",\"a,b\"\n"
    );
}

#[test]
fn reads_back_what_it_writes() {
    let seed = 11;
    println!("seed {seed}");
    let mut random = StdRng::seed_from_u64(seed);
    let pieces = ["a", "é", "N", ".", ",", "|", "\"", "'", "\\", "\t", "\n", "\r", " "];
    for options in [
        "",
        "BINARY",
        "ENCODING 'GB18030'",
        "(DELIMITER '|', HEADER)",
        "CSV",
        "CSV HEADER NULL 'N' ESCAPE '\\'",
    ] {
        let mut names = Column::default();
        for _ in 0..500 {
            let length = random.random_range(0..6);
            let name: String = (0..length).map(|_| *pieces.choose(&mut random).unwrap()).collect();
            names.push(if random.random_bool(0.1) { Datum::Null } else { name.as_str().into() });
        }
        let batch = Batch::new([Column::from_words((-250..250).collect()), names], vec![1; 500]);
        let loaded = load(options, &write(options, &batch), random.random_range(1..20)).unwrap();
        assert_eq!(loaded.batch, batch, "{options}");
    }
}

/// Lines that end with CR LF take the general path, so they tell what plain lines must give.
#[test]
fn plain_lines_read_as_others_do() {
    const SEED: u64 = 3;
    let mut rng = StdRng::seed_from_u64(SEED);
    let odd = ["", "-", "-0", "+7", " 8", "9 ", "1x", "é", "1:", "/", "-32768", "32768", "7", "NA"];
    let options = ["", "(NULL '7')", "(FORMAT csv)", "(FORMAT csv, DELIMITER '-', NULL 'NA')"];
    let mut accepted = 0;
    for round in 0..3000 {
        let ty = [Type::Int2, Type::Int4, Type::Int8, Type::Text].choose(&mut rng).unwrap();
        let fields = [Field::new("id", ty.clone()), Field::new("name", Type::Int8)];
        let format = format(options.choose(&mut rng).unwrap(), CopyDirection::From).unwrap();
        let field = |rng: &mut StdRng| match rng.random_range(0..8) {
            0 => (*odd.choose(rng).unwrap()).to_owned(),
            1 => (rng.random::<i64>() >> rng.random_range(0..64)).to_string(),
            2 => format!("{:01$}", rng.random::<u8>(), rng.random_range(1..20)),
            _ => rng.random_range(0..2000).to_string(),
        };
        let line = |_| {
            let count = if rng.random_ratio(1, 30) { rng.random_range(0..4) } else { 2 };
            let values: Vec<_> = (0..count).map(|_| field(&mut rng)).collect();
            values.join(&char::from(format.delimiter).to_string())
        };
        let lines: Vec<_> = (0..5).map(line).collect();
        let [plain, general] = ["\n", "\r\n"].map(|ending| {
            let mut reader = Reader::new("t", &fields, format.clone(), Env::default());
            reader.feed((lines.join(ending) + ending).as_bytes())?;
            reader.finish().map(|loaded| loaded.batch)
        });
        assert_eq!(plain, general, "seed {SEED}, round {round}: {lines:?}");
        accepted += usize::from(plain.is_ok());
    }
    assert!(accepted > 500, "seed {SEED}: {accepted}");
}

#[test]
fn a_long_input_keeps_its_order_and_its_line_numbers() {
    let lines = |bad: usize| -> String {
        let line = |n: usize| match n {
            _ if n == bad => "x\ty\n".to_owned(),
            70_000 => format!("{n}\ta\\tb\n"),
            _ => format!("{n}\tname of some length\n"),
        };
        (1..=150_000).map(line).collect()
    };
    let loaded = load("", lines(0).as_bytes(), 8000).unwrap();
    assert!(loaded.batch.columns[0].words().iter().copied().eq(1..=150_000));
    assert_eq!(loaded.batch.columns[1].get(69_999), "a\tb".into());
    let error = load("", lines(123_456).as_bytes(), 8000).err().unwrap();
    assert!(error.context.as_deref().unwrap().contains("line 123456,"), "{error:?}");
}

#[test]
fn plain_numerics_are_read_as_padded_ones_are() {
    let read = |text: &str| {
        tidewell_functions::format::parse(text.as_bytes(), &Type::Numeric, &Env::default()).ok()
    };
    for text in ["0", "-0.00", "007.50", "5.", "-12.345", "9999999999999999", "1.2.3", "-", "1-"] {
        assert_eq!(read(text), read(&format!(" {text}")), "{text}");
    }
}
