//! The `exchange` workload: the encoding in which batches pass between processes, beside abomonation
//! and bincode on the same rows as a `Vec` of structs.

mod abomonated;
mod batches;
mod bincoded;
mod rows;

use std::hint::black_box;
use std::num::{NonZeroU64, NonZeroUsize};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use self::abomonated::Abomonated;
use self::batches::AsBytes;
use self::bincoded::Bincoded;
use self::rows::{Fields, Integers, Line, Row, Values};
use crate::harness::report::{Figures, Report, Table, Unit, counted};

/// Rows to handle between looks at the clock.
const ROWS_A_LAP: usize = 100_000;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The kinds of row
    #[arg(long, value_delimiter = ',', default_value = "integers,lineitem")]
    parts: Vec<Part>,
    /// Rows in a message
    #[arg(long, value_delimiter = ',', default_value = "1000,100000")]
    rows: Vec<NonZeroUsize>,
    /// How long each step is repeated for in a run
    #[arg(long, default_value = "0.3", value_parser = parse_seconds)]
    seconds: Duration,
    /// Runs of each; the median is shown
    #[arg(long, default_value = "3")]
    runs: NonZeroU64,
    /// Give a dictionary to each column of a batch that has few distinct strings
    #[arg(long)]
    coded: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Part {
    /// Four integers
    Integers,
    /// TPC-H's lineitem: integers and strings
    Lineitem,
}

/// One way to send a given set of rows. It holds the rows, and their encoding once it is made.
trait Codec {
    fn encode(&mut self) -> Result<()>;

    fn encoded_bytes(&self) -> usize;

    /// Decodes, and returns the wrapping sum of [`rows::digest`] over every field.
    fn read(&mut self) -> Result<u64>;

    /// Decodes into a form that can be compared.
    fn values(&mut self) -> Result<Vec<Values>>;
}

pub(crate) fn run(options: &Options) -> Result<Report> {
    let mut tables = Vec::new();
    for part in &options.parts {
        for count in options.rows.iter().map(|count| count.get()) {
            tables.push(match part {
                Part::Integers => compare(options, "integers", &rows::generate::<Integers>(count))?,
                Part::Lineitem => compare(options, "lineitem", &rows::generate::<Line>(count))?,
            });
        }
    }
    Ok(Report { title: "Encodings between workers, for each row".to_owned(), tables })
}

fn compare<R: Row>(options: &Options, name: &str, rows: &Vec<R>) -> Result<Table> {
    let mut batches = batches::of(rows);
    if options.coded {
        batches.iter_mut().for_each(batches::use_dictionaries);
    }
    let mut codecs: [(_, &mut dyn Codec, _); 3] = [
        ("batches", &mut AsBytes::new(&batches), Vec::new()),
        ("abomonation", &mut Abomonated::new(rows), Vec::new()),
        ("bincode", &mut Bincoded::new(rows), Vec::new()),
    ];
    let values: Vec<_> = rows.iter().map(Fields::values).collect();
    let digest = rows::digest_all(rows);
    for _ in 0..options.runs.get() {
        for (name, codec, runs) in &mut codecs {
            let time = |step: &mut dyn FnMut() -> _| nanoseconds(options.seconds, rows.len(), step);
            let encode = time(&mut || black_box(&mut **codec).encode())?;
            let read = time(&mut || {
                let found = black_box(&mut **codec).read()?;
                ensure!(found == digest, "WRONG ANSWER: {name} read other fields than were sent");
                Ok(())
            })?;
            ensure!(codec.values()? == values, "WRONG ANSWER: {name} changed the rows");
            let mut figures = Figures::default();
            figures.add("encode", Unit::Nanoseconds, encode);
            figures.add("decode and read", Unit::Nanoseconds, read);
            figures.add("both", Unit::Nanoseconds, encode + read);
            figures.add("size", Unit::Bytes, codec.encoded_bytes() as f64 / rows.len() as f64);
            runs.push(figures);
        }
    }
    let table = Table::new(format!("{name}, {}", counted(rows.len(), "row")));
    Ok(codecs
        .iter()
        .fold(table, |table, (name, _, runs)| table.column(*name, Figures::median(runs))))
}

/// The time that `step` takes for each of its `rows`, once its buffers have grown.
fn nanoseconds(
    duration: Duration,
    rows: usize,
    step: &mut dyn FnMut() -> Result<()>,
) -> Result<f64> {
    step()?;
    let (start, lap, mut steps) = (Instant::now(), ROWS_A_LAP.div_ceil(rows), 0);
    while steps == 0 || start.elapsed() < duration {
        (0..lap).try_for_each(|_| step())?;
        steps += lap;
    }
    Ok(start.elapsed().as_secs_f64() * 1e9 / (steps * rows) as f64)
}

fn parse_seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_returns_its_rows() {
        let rows = rows::generate::<Line>(tidewell_data::BATCH_ROWS + 1);
        let (seconds, runs) = (Duration::ZERO, NonZeroU64::MIN);
        let options = Options { parts: Vec::new(), rows: Vec::new(), seconds, runs, coded: true };
        compare(&options, "lineitem", &rows).unwrap();
    }
}
