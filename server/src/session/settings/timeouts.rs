//! The settings that are lengths of time, in PostgreSQL's units.

use std::time::Duration;

use super::Settings;
use super::table::known;

/// Each with its milliseconds.
const UNITS: [(&str, f64); 6] =
    [("d", 864e5), ("h", 36e5), ("min", 6e4), ("s", 1e3), ("ms", 1.0), ("us", 1e-3)];

/// Each is `None` if it is turned off.
impl Settings {
    pub(crate) fn statement_timeout(&self) -> Option<Duration> {
        self.timeout(const { known("statement_timeout") })
    }

    pub(crate) fn lock_timeout(&self) -> Option<Duration> {
        self.timeout(const { known("lock_timeout") })
    }

    pub(crate) fn idle_in_transaction_timeout(&self) -> Option<Duration> {
        self.timeout(const { known("idle_in_transaction_session_timeout") })
    }

    pub(crate) fn idle_session_timeout(&self) -> Option<Duration> {
        self.timeout(const { known("idle_session_timeout") })
    }

    pub(crate) fn max_source_lag(&self) -> Option<Duration> {
        self.timeout(const { known("max_source_lag") })
    }

    fn timeout(&self, at: usize) -> Option<Duration> {
        match &*self.current.texts[at] {
            "0" => None,
            text => read(text).map(|milliseconds| Duration::from_millis(milliseconds as u64)),
        }
    }
}

/// Milliseconds. A fraction is rounded to the next smaller unit.
pub(super) fn read(text: &str) -> Option<i32> {
    let text = text.trim();
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = match &text[number.len()..] {
        "" => "ms",
        unit => unit,
    };
    let at = UNITS.iter().position(|it| it.0 == unit)?;
    let mut amount = number.trim_end().parse::<f64>().ok()? * UNITS[at].1;
    if let Some((_, smaller)) = UNITS.get(at + 1) {
        amount = (amount / smaller).round_ties_even() * smaller;
    }
    let amount = amount.round_ties_even();
    (f64::from(i32::MIN)..=f64::from(i32::MAX)).contains(&amount).then_some(amount as i32)
}

/// In the largest unit that keeps it whole.
pub(super) fn show(milliseconds: i32) -> String {
    let amount = f64::from(milliseconds);
    match UNITS.iter().find(|(_, size)| amount % size == 0.0) {
        Some((unit, size)) if milliseconds != 0 => format!("{}{unit}", amount / size),
        _ => "0".to_owned(),
    }
}
