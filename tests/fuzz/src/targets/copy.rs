//! The input is a byte that picks the columns, a byte for the size of chunks, a line with the options
//! of `COPY`, and the data.
//!
//! The outcome must not depend on the chunks, and rows that were read must survive being written
//! and read again, under the same options and as `TAIL` writes them.

use tidewell_data::{Batch, Env, Error, Fault, Result, SqlState, Type};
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
    // The reader would take the start of such a first value for a byte-order mark.
    if !rows.0.is_empty() && rows.0.row(0).take(1).any(|a| a.bytes().starts_with(b"\xEF\xBB\xBF")) {
        return Ok(());
    }
    // In the text format a value may be spelled like NULL, as in PostgreSQL.
    let is_named = |name| list.iter().any(|option| option.name.name == name);
    let is_csv = list.iter().any(|option| options::text(option) == Ok("csv"));
    let is_exact = is_csv || !(is_named("null") || is_named("delimiter"));
    let same = CopyFormat::new(list, fields, CopyDirection::To).ok();
    // An encoding may lack a character that an escape gave, or spell two alike.
    let is_exact = is_exact && !is_named("encoding");
    if let Some(format) = same.as_ref().filter(|_| !is_exact) {
        Verdict::of(write(format, fields, &rows.0));
    }
    let same = same.filter(|_| is_exact);
    let tails = [TailFormat::Text, TailFormat::Csv].map(|to| CopyFormat::tail(to, fields.len()));
    for format in tails.into_iter().chain(same) {
        let written = write(&format, fields, &rows.0).expect("UTF-8 has every character");
        let again = read(&format, fields, &written, chunk).map(|(batch, _)| batch);
        assert_eq!(again.as_ref(), Ok(&rows.0), "{format:?}: {}", written.escape_ascii());
    }
    Ok(())
}

/// The rows that are not skipped, and then the line of each and the notices.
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
    let mut loaded = reader.finish()?;
    let lengths: Vec<_> = loaded.batch.columns.iter().map(|column| column.len()).collect();
    assert_eq!(lengths, vec![loaded.batch.len(); width]);
    let mut said: Vec<_> = misfit(&mut loaded, fields).into_iter().collect();
    let kept = loaded.settle().unwrap_or_else(|| (0..loaded.batch.len() as u32).collect());
    said.extend(kept.iter().map(|&row| loaded.places.row(row as usize)));
    said.extend(loaded.notices.iter().map(|notice| format!("{notice:?}")));
    Ok((loaded.batch.gather(&kept), said))
}

/// Treats the first value of the third row as too long for its column, as the session may.
fn misfit(loaded: &mut Loaded, fields: &[Field]) -> Option<String> {
    let field = fields.first().filter(|_| loaded.batch.len() > 2)?;
    let error = Error::new(SqlState::STRING_DATA_RIGHT_TRUNCATION, "value too long");
    let fault = loaded.misfit(Fault { row: 2, error }, 0, field, &Env::default())?;
    loaded.locate(fault).context.clone()
}

fn write(format: &CopyFormat, fields: &[Field], batch: &Batch) -> Result<Vec<u8>> {
    let (mut writer, mut out) = (Writer::new(format.clone(), Env::default()), Vec::new());
    if writer.has_header() {
        writer.header(fields, &mut out)?;
    }
    (0..batch.len()).try_for_each(|row| writer.row(fields, batch, row, &mut out))?;
    if writer.has_trailer() {
        writer.trailer(&mut out);
    }
    Ok(out)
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
        (0, "CSV\n\u{FEFF}1,a\n"),
        (2, "(ON_ERROR ignore)\n1\t2\t3\n4\tx\t6\n7\t8\t9\n1,5\n"),
        (4, "(FORMAT csv, ON_ERROR ignore, LOG_VERBOSITY verbose)\nt,31/12/2020,1,\"1,5\"\nf,,,\n"),
    ];
    let not_utf8: [(u8, &[u8]); 5] = [
        (0, b"CSV ENCODING 'latin1'\n1,\xE9\x80\n"),
        (0, b"(ENCODING 'win1252')\n1\t\x80\n2\t\x93a\x94\n"),
        (1, b"(ENCODING 'sjis')\n\x95\x5C\n\x83\x5C\n"),
        (0, b"BINARY\nPGCOPY\n\xFF\r\n\0\0\0\0\0\0\0\0\x01x\0\x02\0\0\0\x04\0\0\0\x07\0\0\0\x01a\xFF\xFF"),
        (4, b"BINARY\nPGCOPY\n\xFF\r\n\0\0\0\0\0\0\0\0\0\0\x04\0\0\0\x01\x01\0\0\0\x04\0\0\0\x09\0\0\0\x02\x011\xFF\xFF\xFF\xFF"),
    ];
    let seeds = seeds.map(|(table, text)| (table, text.as_bytes())).into_iter().chain(not_utf8);
    seeds.map(|(table, bytes)| [&[table, 2], bytes].concat()).collect()
}
