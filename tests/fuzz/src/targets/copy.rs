//! The input is a byte that picks the columns, a byte for the size of chunks, a line with the options
//! of `COPY`, and the data.
//!
//! The outcome must not depend on the chunks, and rows that were read must survive being written
//! and read again, under the same options and as `TAIL` writes them.

use tidewell_data::{Batch, Env, Result, Type};
use tidewell_functions::format::utf8;
use tidewell_syntax::ast::{CopyDirection, NamedOption, StatementKind};

use crate::copy::{CopyFormat, Loaded, Reader, Writer};
use crate::{Field, TailFormat, Target, Verdict, options};

pub(crate) const TARGET: Target = Target { name: "copy", check, seeds };

const TABLES: [&[Type]; 6] = [
    &[Type::Int4, Type::Text],
    &[Type::Text],
    &[Type::Int8, Type::Int2, Type::Int8],
    &[Type::Varchar, Type::Bytea, Type::Text],
    &[Type::Bool, Type::Date, Type::Jsonb, Type::Numeric],
    &[],
];

fn check(input: &[u8]) -> Verdict {
    let [table, chunk, rest @ ..] = input else { return Verdict::Refused };
    let types = TABLES[usize::from(*table) % TABLES.len()];
    let field = |(name, ty): (char, &Type)| Field { name: name.into(), ty: ty.clone() };
    let fields: Vec<_> = ('a'..).zip(types).map(field).collect();
    let mut parts = rest.splitn(2, |&byte| byte == b'\n');
    let (line, data) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    Verdict::of(parse(line).and_then(|list| copy(&list, &fields, data, usize::from(*chunk) + 1)))
}

fn parse(line: &[u8]) -> Result<Vec<NamedOption>> {
    let statements = tidewell_syntax::parse(&format!("COPY t FROM STDIN {}", utf8(line)?))?;
    let StatementKind::Copy(copy) = &statements[0].kind else { panic!("not a COPY") };
    for text in copy.options.iter().filter_map(|option| options::text(option).ok()) {
        options::duration(text);
    }
    Ok(copy.options.clone())
}

fn copy(list: &[NamedOption], fields: &[Field], data: &[u8], chunk: usize) -> Result<()> {
    let format = CopyFormat::new(list, fields, CopyDirection::From)?;
    let whole = read(&format, fields, data, data.len() + 1);
    let in_chunks = read(&format, fields, data, chunk);
    assert_eq!(whole.as_ref().ok(), in_chunks.as_ref().ok(), "in chunks of {chunk}");
    let rows = whole?;
    // PostgreSQL would not refuse such a first value, but the reader does.
    if !rows.0.is_empty() && rows.0.row(0).take(1).any(|a| a.bytes().starts_with(b"\xEF\xBB\xBF")) {
        return Ok(());
    }
    // In the text format a value may be spelled like NULL, as in PostgreSQL.
    let is_named = |name| list.iter().any(|option| option.name.name == name);
    let is_csv = list.iter().any(|option| options::text(option) == Ok("csv"));
    let is_exact = is_csv || !(is_named("null") || is_named("delimiter"));
    let same = CopyFormat::new(list, fields, CopyDirection::To).ok().filter(|_| is_exact);
    let tails = [TailFormat::Text, TailFormat::Csv].map(|to| CopyFormat::tail(to, fields.len()));
    for format in tails.into_iter().chain(same) {
        let written = write(&format, fields, &rows.0);
        let again = read(&format, fields, &written, chunk).map(|(batch, _)| batch);
        assert_eq!(again.as_ref(), Ok(&rows.0), "{format:?}: {}", written.escape_ascii());
    }
    Ok(())
}

/// The rows, and the line of each.
fn read(
    format: &CopyFormat,
    fields: &[Field],
    data: &[u8],
    chunk: usize,
) -> Result<(Batch, Vec<String>)> {
    let mut reader = Reader::new("t", fields, format.clone(), Env::default());
    let width = fields.len();
    assert_eq!(reader.is_binary(), format.is_binary());
    data.chunks(chunk).try_for_each(|chunk| reader.feed(chunk))?;
    let Loaded { batch, places } = reader.finish()?;
    let lengths: Vec<_> = batch.columns.iter().map(|column| column.len()).collect();
    assert_eq!(lengths, vec![batch.len(); width]);
    let lines = (0..batch.len()).map(|row| places.row(row)).collect();
    Ok((batch, lines))
}

fn write(format: &CopyFormat, fields: &[Field], batch: &Batch) -> Vec<u8> {
    let (mut writer, mut out) = (Writer::new(format.clone(), Env::default()), Vec::new());
    if writer.has_header() {
        writer.header(fields, &mut out);
    }
    (0..batch.len()).for_each(|row| writer.row(fields, batch, row, &mut out));
    if writer.has_trailer() {
        writer.trailer(&mut out);
    }
    out
}

fn seeds() -> Vec<Vec<u8>> {
    let seeds = [
        (0, "\n1\ta\\tb\\\\\n2\t\\N\n4\t\\101\\x42\\\n!\n\\.\n"),
        (0, "CSV HEADER\na,b\r\n1,\"a,\"\"b\"\"\r\n\"\r\n2,\r\n"),
        (0, "(FORMAT csv, HEADER match, FORCE_NULL (b), FORCE_NOT_NULL (b))\na,b\n1,\"\"\n2,é\n"),
        (1, "CSV QUOTE '''' ESCAPE '\\'\n'a\\'b'\r'\\.'\r"),
        (1, "(NULL 'none', ENCODING 'utf8', FREEZE)\nnone\nsome\n"),
        (2, "(DELIMITER '|', NULL '7')\n-9223372036854775808|32767|12345678\n7|+1| 2\n"),
        (2, "CSV DELIMITER ';'\n1234567890123456;-1;\n1;2;3"),
        (3, "\nx\t\\\\x00ff\t\\b\\f\\v\n"),
        (3, "CSV NULL 'N'\n\"N\",\\001,N\n"),
        (4, "CSV\nt,2020-02-29,\"{\"\"a\"\": [1, null]}\",1.50\n"),
        (5, "\n\n\n"),
    ];
    seeds.map(|(table, text)| [&[table, 2], text.as_bytes()].concat()).into()
}
