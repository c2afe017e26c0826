//! The values of `TimeZone`, `DateStyle` and `IntervalStyle`.

use tidewell_data::calendar::{
    Calendar, DateOrder, DateStyle, IntervalStyle, MAX_OFFSET, Zone, offset_text,
};
use tidewell_data::{Env, Type};
use tidewell_functions::format;

pub(super) const INTERVAL_STYLES: [&str; 4] =
    ["postgres", "postgres_verbose", "sql_standard", "iso_8601"];

const STYLES: [(&str, DateStyle); 4] = [
    ("ISO", DateStyle::Iso),
    ("SQL", DateStyle::Sql),
    ("Postgres", DateStyle::Postgres),
    ("German", DateStyle::German),
];

const ORDERS: [(&str, DateOrder); 3] =
    [("MDY", DateOrder::Mdy), ("DMY", DateOrder::Dmy), ("YMD", DateOrder::Ymd)];

/// Takes values that have been accepted.
pub(super) fn calendar(zone: &str, date_style: &str, interval_style: &str) -> Calendar {
    use IntervalStyle::{Iso8601, Postgres, PostgresVerbose, SqlStandard};
    let interval_styles =
        INTERVAL_STYLES.into_iter().zip([Postgres, PostgresVerbose, SqlStandard, Iso8601]);
    let (style, order) = date_style.split_once(", ").unwrap_or_default();
    Calendar {
        zone: Zone::named(zone).unwrap_or_default(),
        date_style: meaning(STYLES, style),
        date_order: meaning(ORDERS, order),
        interval_style: meaning(interval_styles, interval_style),
    }
}

/// A style, an order or both. What is left out stays as it is in `current`.
pub(super) fn date_style(text: &str, current: &str) -> Option<String> {
    let (mut style, mut order) = (None, None);
    for word in text.to_ascii_uppercase().split(',').map(str::trim) {
        let (slot, name) = match word {
            "" | "DEFAULT" => continue,
            "MDY" | "US" | "NONEURO" | "NONEUROPEAN" => (&mut order, "MDY"),
            "DMY" | "EURO" | "EUROPEAN" => (&mut order, "DMY"),
            "YMD" => (&mut order, "YMD"),
            "POSTGRESQL" => (&mut style, "Postgres"),
            _ => (&mut style, STYLES.iter().find(|it| it.0.eq_ignore_ascii_case(word))?.0),
        };
        if *slot.get_or_insert(name) != name {
            return None;
        }
    }
    let resets = text.to_ascii_uppercase().contains("DEFAULT");
    let (old_style, old_order) = if resets { ("ISO", "MDY") } else { current.split_once(", ")? };
    let order = order.unwrap_or(if style == Some("German") { "DMY" } else { old_order });
    Some(format!("{}, {order}", style.unwrap_or(old_style)))
}

/// Hours or an interval east of Greenwich become a POSIX rule, which counts to the west.
pub(super) fn time_zone(text: &str) -> Option<String> {
    let upper = text.to_ascii_uppercase();
    let seconds = if let Some(quoted) = upper.strip_prefix("INTERVAL") {
        let interval = quoted.trim().strip_prefix('\'')?.strip_suffix('\'')?;
        let value = format::parse(interval.as_bytes(), &Type::Interval, &Env::default()).ok()?;
        let (micros, days_and_months) = value.datum().bytes().split_first_chunk()?;
        (days_and_months == [0; 8]).then(|| i64::from_be_bytes(*micros) / 1_000_000)?
    } else if let Ok(hours) = text.parse::<f64>() {
        hours.is_finite().then_some((hours * 3600.0) as i64)?
    } else {
        return Some(Zone::named(text)?.name().map_or(upper, str::to_owned));
    };
    let west = |seconds: i64| if seconds == 0 { "-00".into() } else { offset_text(-seconds) };
    (-MAX_OFFSET..=MAX_OFFSET)
        .contains(&seconds)
        .then(|| format!("<{}>{}", offset_text(seconds), west(seconds)))
}

fn meaning<T: Default>(names: impl IntoIterator<Item = (&'static str, T)>, name: &str) -> T {
    names.into_iter().find(|it| it.0 == name).map(|it| it.1).unwrap_or_default()
}
