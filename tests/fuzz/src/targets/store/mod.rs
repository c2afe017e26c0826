//! The input is a data folder, as `files` lays it out.
//!
//! It must be refused with the name of a file, or else open to rows that can all be read. It must
//! then take a commit of those same rows, and open again to both.

mod files;
mod memory;

use std::collections::BTreeMap;
use std::sync::Arc;

use tempfile::TempDir;
use tidewell_data::{Batch, Column, Datum, Result, SqlState, Value};
use tidewell_store::{Claim, Contents, Effect, Entry, Record, Store};

use crate::{Target, Verdict};
use memory::Memory;

pub(crate) const TARGET: Target = Target { name: "store", check, seeds };

/// A few bytes can stand for many equal rows, and looking at them all would only slow the search.
const MOST_VALUES: usize = 2000;

thread_local! {
    /// The store lists and locks a real folder. This file tells it that the folder is not new.
    static FOLDER: TempDir = {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("control"), "").unwrap();
        folder
    };
}

/// The rows of each table, with their counts.
type Tables = BTreeMap<u64, Vec<(Vec<Value>, i64)>>;

fn check(input: &[u8]) -> Verdict {
    let disk = Arc::new(files::lay_out(input));
    let (store, contents) = match open(&disk) {
        Ok(opened) => opened,
        Err(error) => {
            let folder = FOLDER.with(|folder| format!("{}/", folder.path().display()));
            assert_eq!(error.state, SqlState::DATA_CORRUPTED, "{error}");
            assert!(error.message.starts_with(&folder), "{error}");
            return Verdict::Refused;
        }
    };
    let (time, values) = (contents.last_time, contents.values.clone());
    let Some((mut tables, entries)) = read(contents, MOST_VALUES) else { return Verdict::Refused };
    store.write(vec![Record { time, entries }]).unwrap();
    drop(store);
    let (_, contents) = open(&disk).unwrap();
    assert_eq!(contents.values, values);
    tables.values_mut().for_each(|rows| rows.extend_from_within(..));
    assert_eq!(read(contents, 2 * MOST_VALUES).unwrap().0, tables);
    Verdict::Accepted
}

fn open(disk: &Arc<Memory>) -> Result<(Store, Contents)> {
    FOLDER.with(|folder| Claim::new(disk.clone(), folder.path()))?.open(|_, _| {})
}

/// The rows, and entries that add them again. `None` if they make no sense, or are too many.
fn read(contents: Contents, mut allowance: usize) -> Option<(Tables, Vec<Entry>)> {
    let (mut tables, mut entries) = (Tables::new(), Vec::new());
    for (table, stored) in contents.tables {
        let (width, all) = (stored.width(), tables.entry(table).or_default());
        for part in stored.into_parts() {
            let part = part.ok()?;
            assert_eq!(part.rows.width(), width);
            allowance = allowance.checked_sub(part.rows.len() * (width + 1))?;
            let row = |(at, &count)| (part.rows.row(at).map(Datum::to_value).collect(), count);
            all.extend(part.rows.diffs.iter().enumerate().map(row));
            entries.push(Entry::Rows { table, effect: part.effect, rows: part.rows });
        }
    }
    Some((tables, entries))
}

fn seeds() -> Vec<Vec<u8>> {
    let rows = |effect, words: [i64; 3]| {
        let texts: Column = ["one".into(), Datum::Null, "".into()].into_iter().collect();
        let rows = Batch::new([Column::from_words(words.into()), texts], vec![1, -1, 2]);
        Entry::Rows { table: 7, effect, rows }
    };
    let commits = [
        vec![Entry::Create { table: 7, width: 2 }, Entry::Put("key".into(), "value".into())],
        vec![rows(Effect::Grow, [1, 2, 3]), rows(Effect::Shrink, [-1000, 0, 1000])],
        vec![rows(Effect::Merge, [i64::MIN, 0, i64::MAX]), Entry::Delete("key".into())],
        [Value::Null, Value::Word(-5), Value::Bytes([1, 2].into())]
            .map(|value| Entry::Widen { table: 7, value })
            .into(),
        vec![Entry::Drop { table: 7 }],
    ];
    let disk = Arc::new(files::lay_out(&[]));
    let mut seeds = Vec::new();
    for (time, entries) in (1..).zip(commits) {
        let (store, _) = open(&disk).unwrap();
        store.write(vec![Record { time, entries }]).unwrap();
        store.close().unwrap();
        seeds.push(files::input_of([&[], &disk.get("log-00000001"), &[]]));
    }
    // A checkpoint holds the same items as a log.
    drop(open(&disk).unwrap().0.cut().unwrap());
    let [first, second] = ["log-00000001", "log-00000002"].map(|name| disk.get(name));
    seeds.push(files::input_of([&first, &first, &second]));
    seeds
}
