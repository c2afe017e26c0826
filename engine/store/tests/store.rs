//! The store alone: what is written comes back, and no damage goes unseen.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use tidewell_data::{Batch, Column, Datum, Result, Value};
use tidewell_store::{Claim, Contents, Effect, Entry, FileSystem, Record, Store, back_up};

const TABLE: u64 = 7;
const SEED: u64 = 1;

type Rows = Vec<(u64, Vec<Value>, i64)>;

fn open(path: &Path) -> Result<(Store, Contents)> {
    Claim::new(Arc::new(FileSystem), path)?.open(|_, _| {})
}

fn listed(time: u64, rows: &Batch) -> Rows {
    let row = |at| (time, rows.row(at).map(Datum::to_value).collect(), rows.diffs[at]);
    (0..rows.len()).map(row).collect()
}

fn read(path: &Path) -> Result<Rows> {
    let parts = open(path)?.1.tables.remove(&TABLE).unwrap().into_parts();
    Ok(parts.collect::<Result<Vec<_>>>()?.iter().flat_map(|it| listed(it.time, &it.rows)).collect())
}

fn commit(store: &Store, time: u64, entry: Entry) {
    store.write(vec![Record { time, entries: vec![entry] }]).unwrap();
}

fn insert(store: &Store, time: u64) {
    let rows = Batch::new([Column::from_words(vec![time as i64])], vec![1]);
    commit(store, time, Entry::Rows { table: TABLE, effect: Effect::Grow, rows });
}

/// A checkpoint with one row, a closed log with two and an open one with three.
fn three_files(path: &Path) -> Store {
    let (store, _) = open(path).unwrap();
    commit(&store, 1, Entry::Create { table: TABLE, width: 1 });
    insert(&store, 2);
    drop(store);
    let (store, mut contents) = open(path).unwrap();
    let mut checkpoint = store.cut().unwrap();
    checkpoint.write_table(TABLE, 1, contents.tables.remove(&TABLE).unwrap().into_parts()).unwrap();
    checkpoint.finish().unwrap();
    (3..5).for_each(|time| insert(&store, time));
    drop(store.cut().unwrap());
    (5..8).for_each(|time| insert(&store, time));
    store
}

fn files(path: &Path) -> BTreeMap<String, Vec<u8>> {
    let entries = fs::read_dir(path).unwrap().map(Result::unwrap);
    entries
        .map(|it| (it.file_name().into_string().unwrap(), fs::read(it.path()).unwrap()))
        .collect()
}

fn times(path: &Path) -> Result<Vec<u64>> {
    Ok(read(path)?.iter().map(|row| row.0).collect())
}

#[test]
fn rows_of_every_shape_come_back() {
    println!("seed {SEED}");
    let (folder, mut random) = (tempfile::tempdir().unwrap(), StdRng::seed_from_u64(SEED));
    let (store, _) = open(folder.path()).unwrap();
    commit(&store, 1, Entry::Create { table: TABLE, width: 2 });
    let mut expected = Rows::new();
    for (time, count) in (2..).zip([1, 2, 7, 8, 9, 100, 40_000].repeat(4)) {
        let (shift, nulls) = (random.random_range(0..64), [0.0, 0.3, 1.0][time as usize % 3]);
        let (mut words, mut texts, mut diffs) = (Column::default(), Column::default(), Vec::new());
        for _ in 0..count {
            let text = vec![random.random(); random.random_range(0..60)];
            let word = Datum::Word(random.random::<i64>() >> shift);
            words.push(if random.random_bool(nulls) { Datum::Null } else { word });
            texts.push(if random.random_bool(nulls) { Datum::Null } else { Datum::Bytes(&text) });
            diffs.push([1, -1, i64::MAX][random.random_range(0..3)]);
        }
        let rows = Batch::new([words, texts], diffs);
        expected.extend(listed(time, &rows));
        commit(&store, time, Entry::Rows { table: TABLE, effect: Effect::Shrink, rows });
    }
    commit(&store, 99, Entry::Widen { table: TABLE, value: Value::Word(-5) });
    expected.iter_mut().for_each(|row| row.1.push(Value::Word(-5)));
    drop(store);
    assert!(read(folder.path()).unwrap() == expected);
}

#[test]
fn any_flipped_byte_cut_or_missing_file_is_named() {
    let folder = tempfile::tempdir().unwrap();
    three_files(folder.path()).close().unwrap();
    let whole = files(folder.path());
    assert_eq!(whole.len(), 4);
    for (name, bytes) in &whole {
        let path = folder.path().join(name);
        let is_named = || read(folder.path()).is_err_and(|error| error.message.contains(name));
        for at in 0..bytes.len() {
            let mut flipped = bytes.clone();
            flipped[at] ^= 1 << (at % 8);
            for damaged in [&flipped[..], &bytes[..at]] {
                fs::write(&path, damaged).unwrap();
                assert!(is_named(), "{name} at {at}");
            }
        }
        fs::remove_file(&path).unwrap();
        assert!(is_named(), "{name}");
        fs::write(&path, bytes).unwrap();
        assert_eq!(files(folder.path()), whole, "a refusal changes nothing");
    }
    assert_eq!(times(folder.path()).unwrap(), [2, 3, 4, 5, 6, 7]);
}

#[test]
fn only_the_last_commit_beyond_the_mark_can_be_torn() {
    let folder = tempfile::tempdir().unwrap();
    let store = three_files(folder.path());
    let [before, middle, after] = [0, 8, 9].map(|time| {
        (time > 0).then(|| insert(&store, time));
        store.close().unwrap();
        files(folder.path())
    });
    drop(store);
    let name = "log-00000003";
    let (log, [eight, nine]) = (&after[name], [&before, &middle].map(|it| it[name].len()));
    let with = |log: &[u8]| {
        fs::write(folder.path().join("control"), &before["control"]).unwrap();
        fs::write(folder.path().join(name), log).unwrap();
        times(folder.path()).map(|times| times.last().copied())
    };
    assert_eq!(with(log), Ok(Some(9)));
    assert_eq!(with(&[log, &b"garbage".repeat(9)[..]].concat()), Ok(Some(9)));
    for at in eight..log.len() {
        assert_eq!(with(&log[..at]), Ok(Some(if at < nine { 7 } else { 8 })));
        let mut flipped = log.clone();
        flipped[at] ^= 0x10;
        assert_eq!(with(&flipped).ok(), (at >= nine).then_some(Some(8)), "{at}");
    }
}

#[test]
fn a_backup_takes_every_log_and_needs_an_empty_folder() {
    let (folder, copy) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let store = three_files(folder.path());
    let back_up = |from: &Path, to: &Path| back_up(Arc::new(FileSystem), from, to);
    assert!(back_up(copy.path(), &folder.path().join("x")).is_err());
    back_up(folder.path(), copy.path()).unwrap();
    insert(&store, 8);
    assert!(back_up(folder.path(), copy.path()).unwrap_err().message.ends_with("is not empty"));
    assert_eq!(times(copy.path()).unwrap(), [2, 3, 4, 5, 6, 7]);
}
