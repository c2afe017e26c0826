//! Rows as 32-bit units, so that equal rows have equal units and no row needs an allocation.
//!
//! A column takes one unit while its words lie within 32 bits of each other, and two once they do
//! not. Anything else is numbered. When a value does not fit, the table is built again with a wider codec.

use std::sync::Arc;

use tidewell_data::{Column, Datum};

use super::interner::Interner;

const NULL: u32 = u32::MAX;

/// Stands for NULL among wide words. A column that really holds it is numbered.
pub(super) const WIDE_NULL: i64 = i64::MIN + 0x5EED_0FF1;

pub(super) struct Codec {
    fields: Vec<Field>,
    width: usize,
    has_numbers: bool,
}

enum Field {
    /// It has held only NULLs, and may yet become either kind of one unit.
    Undecided,
    /// The distance from this word.
    Narrow(i64),
    Wide,
    Numbered(Box<Interner>),
}

/// The field that cannot hold a value, and whether two units could.
#[derive(Clone, Copy)]
pub(super) struct Misfit {
    field: usize,
    is_word: bool,
}

/// One field's place in rows that lie end to end.
struct Cells<'a> {
    units: &'a mut [u32],
    width: usize,
}

impl Codec {
    pub(super) fn new(columns: usize) -> Self {
        Self::of((0..columns).map(|_| Field::Undecided).collect())
    }

    /// An empty codec of the same kinds, but for the field that must change.
    pub(super) fn renewed(&self, misfit: Option<Misfit>) -> Self {
        let field = |(at, field): (usize, &Field)| match (misfit.filter(|it| it.field == at), field)
        {
            (Some(Misfit { is_word: true, .. }), Field::Undecided | Field::Narrow(_))
            | (None, Field::Wide) => Field::Wide,
            (Some(_), _) | (None, Field::Numbered(_)) => Field::Numbered(Box::default()),
            (None, Field::Undecided) => Field::Undecided,
            (None, &Field::Narrow(base)) => Field::Narrow(base),
        };
        Self::of(self.fields.iter().enumerate().map(field).collect())
    }

    /// The units in a row.
    #[inline]
    pub(super) fn width(&self) -> usize {
        self.width
    }

    pub(super) fn bytes(&self) -> usize {
        self.interners().map(Interner::bytes).sum()
    }

    /// A bound on the length of a row's strings.
    pub(super) fn longest(&self) -> usize {
        self.interners().map(Interner::longest).sum()
    }

    pub(super) fn is_sparse(&self) -> bool {
        self.interners().any(Interner::is_sparse)
    }

    /// The units of rows that are about to be stored, or to be taken back. Each has `spare` more.
    pub(super) fn encode(
        &mut self,
        columns: &[Arc<Column>],
        count: usize,
        spare: usize,
    ) -> Result<Vec<u32>, Misfit> {
        let width = self.width + spare;
        let (mut units, mut offset) = (vec![0; count * width], 0);
        for (at, (field, column)) in self.fields.iter_mut().zip(columns).enumerate() {
            field.decide(column);
            let cells = Cells::at(&mut units, offset, width);
            let mut fits = true;
            match field {
                Field::Numbered(values) => {
                    self.has_numbers = true;
                    cells.put_numbers(column, |value| Some(values.intern(value)), |_| {});
                }
                _ => field.put_words(column, cells, |_| fits = false),
            }
            if !fits {
                return Err(Misfit { field: at, is_word: column.nullable_words().is_some() });
            }
            offset += field.width();
        }
        Ok(units)
    }

    /// The units of rows that are only sought. `absent` is told those that cannot have been stored.
    pub(super) fn seek(
        &self,
        columns: &[Arc<Column>],
        count: usize,
        mut absent: impl FnMut(usize),
    ) -> Vec<u32> {
        let (mut units, mut offset) = (vec![0; count * self.width], 0);
        for (field, column) in self.fields.iter().zip(columns) {
            let cells = Cells::at(&mut units, offset, self.width);
            match field {
                Field::Numbered(values) => {
                    cells.put_numbers(column, |it| values.find(it), &mut absent)
                }
                _ => field.put_words(column, cells, &mut absent),
            }
            offset += field.width();
        }
        units
    }

    /// The columns of rows that start `stride` units apart.
    pub(super) fn decode(&self, units: &[u32], stride: usize) -> Vec<Arc<Column>> {
        let mut offset = 0;
        let column = |field: &Field| {
            let (at, rows) = (offset, units.chunks_exact(stride));
            offset += field.width();
            let cells = rows.clone().map(move |row| row[at]);
            Arc::new(match field {
                Field::Undecided => Column::repeat(Datum::Null, rows.len()),
                Field::Narrow(base) => {
                    let words = cells.map(|cell| base.wrapping_add(cell.into()));
                    nullable(words.collect(), base.wrapping_add(NULL.into()))
                }
                Field::Wide => {
                    let word = |row: &[u32]| i64::from(row[at]) << 32 | i64::from(row[at + 1]);
                    nullable(rows.map(word).collect(), WIDE_NULL)
                }
                Field::Numbered(values) => numbered(values, cells),
            })
        };
        self.fields.iter().map(column).collect()
    }

    /// Call it for each row that is stored.
    #[inline]
    pub(super) fn retain(&mut self, row: &[u32]) {
        if self.has_numbers {
            self.for_numbers(row, Interner::retain);
        }
    }

    #[inline]
    pub(super) fn retain_all(&mut self, rows: &[u32], stride: usize) {
        if self.has_numbers {
            rows.chunks_exact(stride).for_each(|row| self.for_numbers(row, Interner::retain));
        }
    }

    /// Call it for each stored row that goes.
    #[inline]
    pub(super) fn release(&mut self, row: &[u32]) {
        if self.has_numbers {
            self.for_numbers(row, Interner::release);
        }
    }

    /// Frees the numbers that no row uses. No units but stored ones are good afterwards.
    pub(super) fn sweep(&mut self) {
        for field in self.fields.iter_mut().filter(|_| self.has_numbers) {
            if let Field::Numbered(values) = field {
                values.sweep();
            }
        }
    }

    fn of(fields: Vec<Field>) -> Self {
        Self { width: fields.iter().map(Field::width).sum(), fields, has_numbers: false }
    }

    fn interners(&self) -> impl Iterator<Item = &Interner> {
        self.fields
            .iter()
            .filter_map(|it| if let Field::Numbered(it) = it { Some(&**it) } else { None })
    }

    fn for_numbers(&mut self, row: &[u32], action: impl Fn(&mut Interner, u32)) {
        let mut offset = 0;
        for field in &mut self.fields {
            if let Field::Numbered(values) = field
                && row[offset] != NULL
            {
                action(values, row[offset]);
            }
            offset += field.width();
        }
    }
}

impl Field {
    fn width(&self) -> usize {
        if matches!(self, Self::Wide) { 2 } else { 1 }
    }

    fn decide(&mut self, column: &Column) {
        let Self::Undecided = self else { return };
        let Some(first) = column.iter().find(|value| !value.is_null()) else { return };
        // The first window holds every `integer` but the greatest.
        *self = match (column.nullable_words(), i32::try_from(first.word())) {
            (None, _) => Self::Numbered(Box::default()),
            (_, Ok(_)) => Self::Narrow(i32::MIN.into()),
            (_, Err(_)) => Self::Narrow(first.word().wrapping_add(i32::MIN.into())),
        };
    }

    /// `misfit` is told the rows that it cannot hold.
    fn put_words(&self, column: &Column, mut cells: Cells<'_>, mut misfit: impl FnMut(usize)) {
        if let (Self::Narrow(base), Some(words)) = (self, column.dense_words()) {
            let mut excess = 0;
            let distances = words.iter().map(|word| word.wrapping_sub(*base) as u64);
            cells.put(distances.map(|distance| {
                excess |= distance | distance.wrapping_add(1);
                distance as u32
            }));
            if excess >> 32 == 0 {
                return;
            }
        }
        for (row, cell) in cells.units.chunks_mut(cells.width).enumerate() {
            match (self, column.get(row)) {
                (Self::Wide, Datum::Word(WIDE_NULL)) => misfit(row),
                (Self::Wide, value @ (Datum::Word(_) | Datum::Null)) => {
                    let word = if value.is_null() { WIDE_NULL } else { value.word() };
                    (cell[0], cell[1]) = ((word >> 32) as u32, word as u32);
                }
                (_, Datum::Null) => cell[0] = NULL,
                (Self::Narrow(base), Datum::Word(word)) => match word.wrapping_sub(*base) as u64 {
                    distance if distance < NULL.into() => cell[0] = distance as u32,
                    _ => misfit(row),
                },
                _ => misfit(row),
            }
        }
    }
}

impl<'a> Cells<'a> {
    /// There may be no rows.
    fn at(rows: &'a mut [u32], offset: usize, width: usize) -> Self {
        Self { units: rows.get_mut(offset..).unwrap_or_default(), width }
    }

    #[inline]
    fn put(&mut self, values: impl Iterator<Item = u32>) {
        if self.width == 1 {
            self.units.iter_mut().zip(values).for_each(|(cell, value)| *cell = value);
        } else {
            self.units.chunks_mut(self.width).zip(values).for_each(|(row, value)| row[0] = value);
        }
    }

    fn put_numbers(
        mut self,
        column: &Column,
        mut number_of: impl FnMut(Datum<'_>) -> Option<u32>,
        mut absent: impl FnMut(usize),
    ) {
        let mut number =
            |value: Datum<'_>| if value.is_null() { Some(NULL) } else { number_of(value) };
        let mut known = vec![None; column.codes().map_or(0, |(_, dictionary)| dictionary.len())];
        self.put((0..column.len()).map(|row| {
            let found = match column.codes() {
                Some((codes, _)) => {
                    *known[codes[row] as usize].get_or_insert_with(|| number(column.get(row)))
                }
                None => number(column.get(row)),
            };
            found.unwrap_or_else(|| {
                absent(row);
                NULL
            })
        }));
    }
}

fn nullable(words: Vec<i64>, null: i64) -> Column {
    if words.iter().fold(true, |none, &word| none & (word != null)) {
        return Column::from_words(words);
    }
    let nulls: Vec<bool> = words.iter().map(|&word| word == null).collect();
    Column::from_words(words).with_nulls(|row| nulls[row])
}

/// Where few values serve many rows, the column is coded.
fn numbered(values: &Interner, numbers: impl ExactSizeIterator<Item = u32>) -> Column {
    let value = |number| if number == NULL { Datum::Null } else { values.get(number) };
    if values.numbers() * 2 >= numbers.len() {
        return numbers.map(value).collect();
    }
    let (mut dictionary, mut known) = (Column::default(), vec![None; values.numbers() + 1]);
    let codes = numbers.map(|number| {
        *known[number.wrapping_add(1) as usize].get_or_insert_with(|| {
            dictionary.push(value(number));
            dictionary.len() as i64 - 1
        })
    });
    let codes = codes.collect();
    Column::coded(codes, &Arc::new(dictionary))
}
