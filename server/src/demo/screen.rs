//! Redraws the board in place on a terminal, and elsewhere prints a line a second.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use super::board::Board;

const LINE_INTERVAL: Duration = Duration::from_secs(1);

const UP: &str = "\x1b[A";
const ERASE_BELOW: &str = "\x1b[J";
/// A line that wrapped would spoil the count of lines to go up by.
const WRAP_OFF: &str = "\x1b[?7l";
const WRAP_ON: &str = "\x1b[?7h";

pub(super) enum Screen {
    Terminal { lines_drawn: usize },
    Log { next_line: Instant },
}

impl Screen {
    pub(super) fn new() -> Self {
        if io::stdout().is_terminal() && std::env::var_os("TERM").is_some_and(|it| it != "dumb") {
            Self::Terminal { lines_drawn: 0 }
        } else {
            Self::Log { next_line: Instant::now() }
        }
    }

    pub(super) fn say(&self, text: &str) -> io::Result<()> {
        write(&format!("{text}\n"))
    }

    pub(super) fn draw(&mut self, board: &Board) -> io::Result<()> {
        match self {
            Self::Terminal { lines_drawn } => {
                let lines = board.lines();
                let up = UP.repeat(std::mem::replace(lines_drawn, lines.len()));
                write(&format!("\r{up}{ERASE_BELOW}{WRAP_OFF}{}\n{WRAP_ON}", lines.join("\n")))
            }
            Self::Log { next_line } if Instant::now() >= *next_line => {
                *next_line = Instant::now() + LINE_INTERVAL;
                self.say(&board.summary())
            }
            Self::Log { .. } => Ok(()),
        }
    }
}

/// Unlike `print!`, does not panic when the reader has gone.
fn write(text: &str) -> io::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_bytes())?;
    out.flush()
}
