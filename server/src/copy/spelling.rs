//! Guesses why a value could not be read, by finding a spelling or a setting under which it can.

use tidewell_data::calendar::DateOrder;
use tidewell_data::{Env, Type};
use tidewell_functions::format::parse;

use super::format::CopyFormat;

const NULL_WORDS: [&str; 9] = ["null", "na", "n/a", "#n/a", "none", "nil", "nan", "-", "\\n"];

/// No longer value is a number, a date or a word for NULL.
const LONGEST: usize = 100;

pub(super) fn guess(value: &[u8], ty: &Type, format: &CopyFormat, env: &Env) -> Option<String> {
    let text = str::from_utf8(value).ok().filter(|text| text.len() <= LONGEST)?;
    let reads = |text: &str| parse(text.as_bytes(), ty, env).is_ok();
    if text.is_empty() && format.csv.is_some() && format.null.is_empty() {
        Some("A quoted empty value is not NULL. The option FORCE_NULL (column) makes it so.".into())
    } else if text.is_empty() || NULL_WORDS.contains(&&*text.to_lowercase()) {
        Some(format!("If the value stands for NULL, say so with the option NULL '{text}'."))
    } else if text.trim().is_empty() {
        Some("The value is only spaces, which is not NULL. Remove them.".into())
    } else if text.starts_with('#') {
        Some("The value looks like an error in a spreadsheet's cell. Correct or empty it.".into())
    } else if text.contains(|c: char| c.is_numeric() && !c.is_ascii()) {
        Some("The value has digits other than ASCII's 0 to 9.".into())
    } else if text.contains('\u{A0}') && reads(text.trim()) {
        Some("The value has a no-break space around it. Remove that.".into())
    } else if text.contains(['"', '\'']) && reads(text.trim_matches(['"', '\'', '=', ' '])) {
        let hint = "The quotes are read as part of the value. Only FORMAT csv removes quotes, and \
            only the character of the option QUOTE.";
        Some(hint.into())
    } else if ty.is_integer() || has_fraction(ty) {
        number(text.trim(), ty, env).map(String::from)
    } else if matches!(ty, Type::Date | Type::Timestamp | Type::TimestampTz) {
        date(text, ty, env)
    } else {
        None
    }
}

pub(super) fn has_fraction(ty: &Type) -> bool {
    matches!(ty, Type::Numeric | Type::Float4 | Type::Float8)
}

fn number(text: &str, ty: &Type, env: &Env) -> Option<&'static str> {
    const GROUPERS: [char; 7] = [',', '.', ' ', '\'', '’', '\u{A0}', '\u{202F}'];
    let is_number = |text: &str| parse(text.as_bytes(), &Type::Numeric, env).is_ok();
    if is_number(text) {
        let is_fraction = ty.is_integer() && text.contains(['.', 'e', 'E']);
        return is_fraction.then_some(
            "The column takes only whole numbers, with no point, exponent or thousands separator.",
        );
    }
    if !is_number(&text.replace(GROUPERS, "")) {
        let is_sign = |c: char| "$€£¥%()−".contains(c);
        let is_marked = (text.contains(is_sign) || text.ends_with('-'))
            && text.contains(|c: char| c.is_ascii_digit());
        return is_marked.then_some(
            "A number takes no currency sign, percent sign or parentheses, and its minus is a \
            hyphen in front.",
        );
    }
    let after_comma = text.rsplit_once(',').map(|(_, after)| after);
    let decimals = after_comma.filter(|it| !it.contains('.') && text.matches(',').count() == 1);
    Some(match decimals {
        Some(digits) if digits.len() == 3 && !text.contains('.') => {
            "The comma is a decimal comma or a thousands separator. Write numbers as in 1234.5."
        }
        Some(_) => "The number seems to have a decimal comma. Write numbers as in 1234.5.",
        None => "The number seems to have thousands separators. Write numbers as in 1234.5.",
    })
}

fn date(text: &str, ty: &Type, env: &Env) -> Option<String> {
    const ORDERS: [(DateOrder, &str, &str); 3] = [
        (DateOrder::Dmy, "day", "DMY"),
        (DateOrder::Mdy, "month", "MDY"),
        (DateOrder::Ymd, "year", "YMD"),
    ];
    let reads_in = |order: DateOrder| {
        let mut env = env.clone();
        env.calendar.date_order = order;
        parse(text.as_bytes(), ty, &env).is_ok()
    };
    if let Some((_, first, name)) = ORDERS.iter().find(|(order, ..)| reads_in(*order)) {
        return Some(format!(
            "The date seems to have the {first} first. Set the date order before COPY, with SET \
            DateStyle = 'ISO, {name}'."
        ));
    }
    text.trim().parse::<f64>().is_ok().then(|| {
        "The value may be a spreadsheet's day number or a Unix time. Write dates as in 2024-12-31."
            .into()
    })
}
