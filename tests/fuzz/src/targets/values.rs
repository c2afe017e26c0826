//! The input is a byte that picks a type, a byte that picks the format and the settings, and a value.
//!
//! A value that is accepted must come back from its own text and from its own binary form.

use std::sync::LazyLock;

use tidewell_data::calendar::{Calendar, DateOrder, DateStyle, IntervalStyle, Zone};
use tidewell_data::{Column, EnumType, Env, NamedType, RecordType, Result, Type, key};
use tidewell_functions::format::{read_binary, read_text, write_binary, write_text};
use tidewell_functions::types::{ALL, NO_MODIFIER, modifier};

use crate::{Target, Verdict};

pub(crate) const TARGET: Target = Target { name: "values", check, seeds };

static TYPES: LazyLock<Vec<Type>> = LazyLock::new(|| {
    let named = |name: &str, oid, modifiers| NamedType { name: name.into(), oid, modifiers };
    let labels = vec!["sad".into(), "so so".into(), String::new()];
    let mood = Type::Enum(EnumType { named: named("mood", 20_000, Vec::new()), labels }.into());
    let record = |name, oid, fields: [(Type, &[i32]); 3]| {
        let modifiers = fields.iter().map(|(ty, written)| modifier(ty, written).unwrap());
        let named = Some(named(name, oid, modifiers.collect()));
        let fields = ('a'..).zip(fields).map(|(name, (ty, _))| (name.into(), ty)).collect();
        Type::Record(RecordType { named, fields }.into())
    };
    let fields = [(Type::Numeric, &[6, 2][..]), (Type::Bpchar, &[3]), (Type::Timestamp, &[1])];
    let inner = record("inner", 20_002, fields);
    let outer = record(
        "outer",
        20_004,
        [(inner.clone(), &[]), (Type::Text.array(), &[]), (Type::Int4, &[])],
    );
    let plain = || ALL.iter().cloned().chain([mood.clone(), inner.clone(), outer.clone()]);
    plain().chain(plain().map(Type::array)).collect()
});

/// The first is the default.
static SETTINGS: LazyLock<[Env; 5]> = LazyLock::new(|| {
    let env = |zone, date_style, date_order, interval_style| {
        let zone = Zone::named(zone).unwrap();
        let calendar = Calendar { zone, date_style, date_order, interval_style };
        Env { calendar, escapes_bytea: true, ..Env::default() }
    };
    let rounding = Env { dropped_float_digits: Some(3), ..Env::default() };
    [
        Env::default(),
        env("America/New_York", DateStyle::Sql, DateOrder::Dmy, IntervalStyle::SqlStandard),
        env("Asia/Kathmandu", DateStyle::German, DateOrder::Ymd, IntervalStyle::Iso8601),
        env("AAA-13:30BBB", DateStyle::Postgres, DateOrder::Mdy, IntervalStyle::PostgresVerbose),
        rounding,
    ]
});

type Read = fn(&[u8], &Type, &Env, &mut Column) -> Result<()>;

fn check(input: &[u8]) -> Verdict {
    let [ty, mode, bytes @ ..] = input else { return Verdict::Refused };
    let ty = &TYPES[usize::from(*ty) % TYPES.len()];
    let env = &SETTINGS[usize::from(mode / 2) % SETTINGS.len()];
    let value = read(if mode % 2 == 0 { read_text } else { read_binary }, bytes, ty, env);
    Verdict::of(value.map(|value| check_value(&value, ty, env)))
}

fn check_value(value: &Column, ty: &Type, env: &Env) {
    let plain = &SETTINGS[0];
    let text = text_of(value, ty, plain);
    let same = |again: Result<Column>, form: &str| {
        let again = again.unwrap_or_else(|error| panic!("{ty} {text} by {form}: {error}"));
        assert_eq!(text_of(&again, ty, plain), text, "{ty} by {form}");
        assert_eq!(key::canonical(&again, ty), key::canonical(value, ty), "{ty} {text} by {form}");
    };
    same(read(read_text, text.as_bytes(), ty, plain), "text");
    same(read(read_binary, &binary_of(value, ty), ty, plain), "binary");
    // The other settings of dates and floats lose something, such as the meaning of an abbreviation.
    let styled = text_of(value, ty, env);
    let again = read(read_text, styled.as_bytes(), ty, env);
    if matches!(ty.element().unwrap_or(ty), Type::Interval | Type::Bytea) {
        same(again, &styled);
    }
}

fn read(read: Read, bytes: &[u8], ty: &Type, env: &Env) -> Result<Column> {
    let mut column = Column::default();
    let outcome = read(bytes, ty, env, &mut column);
    assert_eq!(column.len(), usize::from(outcome.is_ok()));
    outcome.map(|()| column)
}

fn text_of(value: &Column, ty: &Type, env: &Env) -> String {
    let mut text = Vec::new();
    write_text(value.get(0), ty, env, &mut text);
    String::from_utf8(text).unwrap()
}

fn binary_of(value: &Column, ty: &Type) -> Vec<u8> {
    let mut bytes = Vec::new();
    write_binary(value.get(0), ty, &SETTINGS[0], &mut bytes);
    bytes
}

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for (number, ty) in (0..).zip(&*TYPES) {
        for text in examples(ty) {
            let value = read(read_text, text.as_bytes(), ty, &SETTINGS[0]).expect(&text);
            seeds.push([&[number, 0], text.as_bytes()].concat());
            seeds.push([vec![number, 1], binary_of(&value, ty)].concat());
        }
        for bytes in extremes(ty) {
            let modes = (0..SETTINGS.len() as u8).map(|settings| 2 * settings + 1);
            seeds.extend(modes.map(|mode| [&[number, mode], &bytes[..]].concat()));
        }
    }
    seeds
}

/// In binary. Mutation is slow to reach them, since all their bytes matter.
fn extremes(ty: &Type) -> Vec<Vec<u8>> {
    let interval = |(time, count): (i64, i32)| {
        [&time.to_be_bytes()[..], &count.to_be_bytes(), &count.to_be_bytes()].concat()
    };
    match ty {
        Type::Interval => {
            let (least, most) = (i64::MIN, i64::MAX);
            [(least, i32::MIN), (most, i32::MAX), (least, 1), (least, 0), (most, i32::MIN)]
                .map(interval)
                .into()
        }
        Type::Timestamp | Type::TimestampTz => {
            let (first, last) = (-211_813_488_000_000_000_i64, 9_223_371_331_199_999_999);
            [first, last].map(|time| time.to_be_bytes().into()).into()
        }
        _ => Vec::new(),
    }
}

fn examples(ty: &Type) -> Vec<String> {
    let examples: &[&str] = match ty {
        Type::Bool => &["t", " OFF"],
        Type::Int2 | Type::Int4 | Type::Oid => &["-32768", " +12 "],
        Type::Int8 => &["-9223372036854775808", "1234567890"],
        Type::Float4 | Type::Float8 => &["1.5e-30", "-Infinity", "NaN", "-0", "123456.789"],
        Type::Numeric => &["-12.3400", "1e40", "NaN", "inf", "123456789012345678901234567890.1e-9"],
        Type::Text | Type::Varchar | Type::Bpchar | Type::Name | Type::Unknown => &["é a ", "NULL"],
        Type::RegType => &["int4[]", "timestamp(3) with time zone", "25"],
        Type::Reg(_) => &["1259", "-"],
        Type::Char => &["a", r"\351"],
        Type::Int2Vector | Type::OidVector => &["1 2 3", ""],
        Type::Void => &[""],
        Type::Bytea => &[r"\x00 ff", r"a\\\001"],
        Type::Uuid => &["{a0eebc99-9c0b4ef8-bb6d6bb9-bd380a11}"],
        Type::Lsn => &["0/16B3748", "FFFFFFFF/ffffffff"],
        Type::Date => &["2020-02-29", "January 8, 99 BC", "J2451187", "1999.008", "5874897-12-31"],
        Type::Time => &["24:00", "04:05:06.789 PM", "040506-08", "allballs"],
        Type::Timestamp | Type::TimestampTz => &[
            "1999-01-08T04:05:06.5+05:30",
            "Fri Jan 8 04:05:06 1999 PST",
            "2021-11-07 01:30 America/New_York",
            "4714-11-24 00:00 BC",
            "294276-12-31 23:59:59.999999",
            "19990108 040506 zulu",
            "-infinity",
            "epoch",
        ],
        Type::Interval => &[
            "1 year -2.5 mons 3 days 04:05:06.7",
            "@ 1 millennium 2 decades 3 weeks 4 ms ago",
            "-1-2 +3 -4:05",
            "P1Y2M3.5DT4H5M6S",
            "P0001-02-03T04:05:06",
            "P00010203T040506",
            "178956970 years 2147483647 days 2562047788:00:54",
        ],
        Type::Json | Type::Jsonb => {
            &[r#"{"b": [1.50e2, true, null], "a": "\ud83d\ude00\n", "a": {}}"#]
        }
        Type::TsVector => &[r"'it''s':1A,3 a\ b fat:16384c"],
        Type::Enum(_) => &["so so"],
        Type::Record(of) if of.named.iter().all(|of| of.modifiers[0] == NO_MODIFIER) => {
            &[r#"("(1,a,)","{a,""b c""}",7)"#]
        }
        Type::Record(_) => &[r#"(1.005,"a ",2020-01-01 00:00:00.25)"#, "(,,)"],
        Type::Array(element) => {
            let first = format!("{:?}", examples(element)[0]);
            return vec![
                format!("{{{first}, NULL}}"),
                format!("[0:1][-1:-1]={{{{{first}}},{{null}}}}"),
            ];
        }
    };
    examples.iter().map(|&text| text.into()).collect()
}
