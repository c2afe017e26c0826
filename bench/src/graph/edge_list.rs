//! Reads an edge list as SNAP publishes it.
//!
//! A line holds two integer ids, apart by tabs or spaces, and perhaps further columns, which are
//! ignored. Lines that start with `#` or `%` are comments. The file may be gzipped, whatever its name.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result, bail};
use flate2::bufread::MultiGzDecoder;

use super::model::Graph;

const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];

pub(crate) fn read(path: &Path) -> Result<Graph> {
    let read = || Graph::from_ids(&parse(BufReader::new(File::open(path)?))?);
    read().with_context(|| format!("cannot read {}", path.display()))
}

fn parse(mut input: impl BufRead) -> Result<Vec<[i64; 2]>> {
    if input.fill_buf()?.starts_with(GZIP_MAGIC) {
        parse_text(BufReader::new(MultiGzDecoder::new(input)))
    } else {
        parse_text(input)
    }
}

fn parse_text(input: impl BufRead) -> Result<Vec<[i64; 2]>> {
    let mut pairs = Vec::new();
    let mut number = 0;
    for chunk in input.split(b'\n') {
        let chunk = chunk?;
        // Comments may be in any encoding.
        let text = String::from_utf8_lossy(&chunk);
        // A lone CR ends a line too; as a blank, it would turn all later edges into extra columns.
        for line in text.trim_end_matches('\r').split('\r') {
            number += 1;
            pairs.extend(parse_line(line).with_context(|| format!("line {number}"))?);
        }
    }
    Ok(pairs)
}

fn parse_line(line: &str) -> Result<Option<[i64; 2]>> {
    let line = line.trim_start_matches('\u{feff}').trim();
    if line.starts_with("%%MatrixMarket") {
        bail!(
            "this is a Matrix Market file, whose size line would pass for an edge; remove its header and that line"
        );
    }
    if line.is_empty() || line.starts_with(['#', '%']) {
        return Ok(None);
    }
    // Where tabs separate, a space inside a field is a mistake, as in "3 000", and not a new column.
    let separator = if line.contains('\t') { '\t' } else { ' ' };
    let mut fields = line.split(separator).map(str::trim).filter(|field| !field.is_empty());
    let mut id = || {
        let field = fields
            .next()
            .with_context(|| format!("{:?} is one id, and an edge needs two", excerpt(line)))?;
        field.parse::<i64>().ok().with_context(|| {
            format!(
                "{:?} is not a node id; a line holds two 64-bit integers apart by tabs or spaces, or starts with #",
                excerpt(field)
            )
        })
    };
    Ok(Some([id()?, id()?]))
}

fn excerpt(text: &str) -> String {
    format!("{text:.40}")
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn gzip(text: &str) -> Vec<u8> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    }

    #[test]
    fn spellings_of_one_graph_agree() {
        let spellings: [&[u8]; 7] = [
            b"# Nodes: 3\n1\t2\n2\t30\n",
            b"% caf\xe9\n\n  1   2  \n2 30",
            b"\xef\xbb\xbf1 2\r\n2 30\r\n",
            b"1 2\r2 30\r",
            b"1 2 0.5 1217567877\n2 30 # last\n",
            &gzip("1 2\n2 30\n"),
            &[gzip("1 2\n"), gzip("2 30\n")].concat(),
        ];
        for spelling in spellings {
            assert_eq!(parse(spelling).unwrap(), [[1, 2], [2, 30]], "{spelling:?}");
        }
    }

    #[test]
    fn a_bad_line_is_named_with_its_value() {
        for (text, expected) in [
            ("# c\r\n1 2\r\n3 x\r\n", "line 3: \"x\" is not a node id"),
            ("1 2.0\n", "line 1: \"2.0\" is not a node id"),
            ("1,200 3\n", "line 1: \"1,200\" is not a node id"),
            ("1 9223372036854775808\n", "line 1: \"9223372036854775808\" is not"),
            ("2\t3 000\n", "line 1: \"3 000\" is not a node id"),
            ("1 2\n7\n", "line 2: \"7\" is one id"),
            ("%%MatrixMarket matrix\n3 3 1\n1 2\n", "line 1: this is a Matrix Market"),
        ] {
            let message = format!("{:#}", parse(text.as_bytes()).unwrap_err());
            assert!(message.starts_with(expected), "{message}");
        }
    }

    #[test]
    fn a_truncated_download_is_an_error() {
        let bytes = gzip("1 2\n2 30\n");
        assert!(parse(&bytes[..bytes.len() - 4]).is_err());
    }
}
