//! Says where in the input a row or a value was.

/// How much of a line or a value a message shows.
const SHOWN_CHARACTERS: usize = 100;

/// Tells which line a row came from.
pub(crate) struct Places {
    table: String,
    /// Each row that does not start on the line after its predecessor's start, and its line.
    jumps: Vec<(usize, u64)>,
}

impl Places {
    pub(super) fn new(table: &str) -> Self {
        Self { table: table.to_owned(), jumps: vec![(0, 1)] }
    }

    /// The context for an error in a row.
    pub(crate) fn row(&self, row: usize) -> String {
        self.line(self.line_of(row))
    }

    pub(super) fn jump(&mut self, row: usize, line: u64) {
        self.jumps.push((row, line));
    }

    pub(super) fn line_of(&self, row: usize) -> u64 {
        let (first, line) = self.jumps[self.jumps.partition_point(|&(first, _)| first <= row) - 1];
        line + (row - first) as u64
    }

    pub(super) fn line(&self, line: u64) -> String {
        format!("COPY {}, line {line}", self.table)
    }
}

pub(super) fn shown(bytes: &[u8]) -> String {
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(4 * SHOWN_CHARACTERS + 4)]);
    let mut characters = start.chars();
    let kept: String = characters.by_ref().take(SHOWN_CHARACTERS).collect();
    format!("\"{kept}{}\"", if characters.next().is_some() { "..." } else { "" })
}
