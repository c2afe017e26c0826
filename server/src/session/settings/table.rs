//! Every setting, and the values that it accepts: only those that the server would honour.

use tidewell_data::{Error, Result, SqlState};

use self::Rule::{Any, Choice, DateStyle, Encoding, Fixed, Flag, Integer, Names, Only};
use self::Rule::{Memory, Real, TimeZone, Timeout};
use super::{calendar, timeouts};
use crate::options;

pub(super) struct Setting {
    pub(super) name: &'static str,
    pub(super) default: &'static str,
    pub(super) description: &'static str,
    /// Clients are told its value without asking.
    pub(super) reported: bool,
    rule: Rule,
}

#[rustfmt::skip]
pub(super) const SETTINGS: &[Setting] = &[
    new("application_name", "", Any, "The client's name for itself.").reported(),
    new("bytea_output", "hex", one_of(&["hex", "escape"]), "How bytea values print."),
    new("check_function_bodies", "on", Flag, "Whether CREATE FUNCTION checks the body."),
    new("client_encoding", "UTF8", Encoding, "The encoding of the client's text.").reported(),
    new("client_min_messages", "notice", LEVEL, "The least severe message that is sent."),
    new("DateStyle", "ISO, MDY", DateStyle, "How dates are written and read.").reported(),
    new("default_transaction_deferrable", "off", Flag, "Whether transactions start DEFERRABLE."),
    new("default_transaction_isolation", "read committed", ISOLATION, "The isolation that transactions start with."),
    new("default_transaction_read_only", "off", Flag, "Whether transactions start READ ONLY.").reported(),
    new("extra_float_digits", "1", Integer { least: -15, most: 3 }, "Above 0, floats print in their shortest exact form."),
    new("idle_in_transaction_session_timeout", "0", Timeout, "How long a transaction may sit idle."),
    new("idle_session_timeout", "0", Timeout, "How long a connection may sit idle outside a transaction."),
    new("in_hot_standby", "off", Fixed, "Whether this server is a standby.").reported(),
    new("integer_datetimes", "on", Fixed, "Whether times are stored as integers.").reported(),
    new("IntervalStyle", "postgres", INTERVAL_STYLE, "How intervals are written.").reported(),
    new("is_superuser", "on", Fixed, "Whether the user may do everything.").reported(),
    new("lattice_paths", "on", Flag, "Whether new views may run on lattices and fixed-point kernels."),
    new("lc_collate", "C", Fixed, "The order of text."),
    new("lc_ctype", "C", Fixed, "The classes of characters."),
    new("lock_timeout", "0", Timeout, "How long a statement may wait for a lock."),
    new("max_identifier_length", "63", Fixed, "The bytes of a name that are kept."),
    new("max_index_keys", "32", Fixed, "The columns that an index may have."),
    new("max_source_lag", "0", Timeout, "How far behind a source may be when it is read."),
    new("optimizer", "on", Flag, "Whether plans are optimized. The rows are the same either way."),
    new("password_encryption", "scram-sha-256", Only, "How passwords are stored."),
    new("recursion_limit", "100000", Integer { least: 1, most: 10_000_000 }, "The rounds after which a recursive query fails."),
    new("role", "none", Any, "The role whose privileges count, if not the user's own."),
    new("row_security", "on", Flag, "Whether row security policies apply."),
    new("search_path", "\"$user\", public", Names, "The schemas in which names are sought."),
    new("server_encoding", "UTF8", Fixed, "The encoding of stored text.").reported(),
    new("server_version", VERSION, Fixed, "The version of PostgreSQL that is spoken.").reported(),
    new("server_version_num", "150000", Fixed, "The same version, as a number."),
    new("session_authorization", "", Any, "The user's name.").reported(),
    new("standard_conforming_strings", "on", Only, "Whether a backslash in '...' is a plain character.").reported(),
    new("statement_timeout", "0", Timeout, "How long a statement may run."),
    new("TimeZone", "UTC", TimeZone, "The zone in which times are written and read.").reported(),
    new("transaction_deferrable", "off", Flag, "Whether this transaction is DEFERRABLE."),
    new("transaction_isolation", "read committed", ISOLATION, "The isolation of this transaction."),
    new("transaction_read_only", "off", Flag, "Whether this transaction is READ ONLY."),
    inert("constraint_exclusion", "partition", one_of(&["partition", "on", "off"])),
    inert("cpu_index_tuple_cost", "0.005", Real),
    inert("cpu_operator_cost", "0.0025", Real),
    inert("cpu_tuple_cost", "0.01", Real),
    inert("cursor_tuple_fraction", "0.1", Real),
    inert("default_statistics_target", "100", COUNT),
    inert("default_table_access_method", "heap", Only),
    inert("default_tablespace", "", Only),
    inert("effective_cache_size", "4GB", BLOCKS),
    inert("effective_io_concurrency", "1", COUNT),
    inert("enable_async_append", "on", Flag),
    inert("enable_bitmapscan", "on", Flag),
    inert("enable_gathermerge", "on", Flag),
    inert("enable_hashagg", "on", Flag),
    inert("enable_hashjoin", "on", Flag),
    inert("enable_incremental_sort", "on", Flag),
    inert("enable_indexonlyscan", "on", Flag),
    inert("enable_indexscan", "on", Flag),
    inert("enable_material", "on", Flag),
    inert("enable_memoize", "on", Flag),
    inert("enable_mergejoin", "on", Flag),
    inert("enable_nestloop", "on", Flag),
    inert("enable_parallel_append", "on", Flag),
    inert("enable_parallel_hash", "on", Flag),
    inert("enable_partition_pruning", "on", Flag),
    inert("enable_partitionwise_aggregate", "off", Flag),
    inert("enable_partitionwise_join", "off", Flag),
    inert("enable_seqscan", "on", Flag),
    inert("enable_sort", "on", Flag),
    inert("enable_tidscan", "on", Flag),
    inert("escape_string_warning", "on", Flag),
    inert("force_parallel_mode", "off", one_of(&["off", "on", "regress"])),
    inert("from_collapse_limit", "8", COUNT),
    inert("geqo", "on", Flag),
    inert("geqo_threshold", "12", COUNT),
    inert("hash_mem_multiplier", "2", Real),
    inert("jit", "on", Flag),
    inert("jit_above_cost", "100000", Real),
    inert("jit_inline_above_cost", "500000", Real),
    inert("jit_optimize_above_cost", "500000", Real),
    inert("join_collapse_limit", "8", COUNT),
    inert("maintenance_work_mem", "64MB", KILOBYTES),
    inert("max_parallel_maintenance_workers", "2", COUNT),
    inert("max_parallel_workers", "8", COUNT),
    inert("max_parallel_workers_per_gather", "2", COUNT),
    inert("max_stack_depth", "2MB", KILOBYTES),
    inert("min_parallel_index_scan_size", "512kB", BLOCKS),
    inert("min_parallel_table_scan_size", "8MB", BLOCKS),
    inert("parallel_leader_participation", "on", Flag),
    inert("parallel_setup_cost", "1000", Real),
    inert("parallel_tuple_cost", "0.1", Real),
    inert("plan_cache_mode", "auto", one_of(&["auto", "force_generic_plan", "force_custom_plan"])),
    inert("random_page_cost", "4", Real),
    inert("seq_page_cost", "1", Real),
    inert("synchronize_seqscans", "on", Flag),
    inert("synchronous_commit", "on", one_of(&["on", "off", "local", "remote_write", "remote_apply"])),
    inert("temp_buffers", "8MB", BLOCKS),
    inert("work_mem", "4MB", KILOBYTES),
    inert("xmloption", "content", one_of(&["content", "document"])),
];

/// The position of a setting that a client names.
pub(super) fn find(name: &str) -> Result<usize> {
    position(name).ok_or_else(|| {
        let message = format!("unrecognized configuration parameter \"{name}\"");
        Error::new(SqlState::UNDEFINED_OBJECT, message)
    })
}

/// The position of a setting that the server reads. Call it at compile time.
pub(super) const fn known(name: &str) -> usize {
    position(name).expect("the setting is in the table")
}

/// Splits a list of identifiers, each perhaps quoted.
pub(super) fn names(list: &str) -> Option<Vec<String>> {
    let mut quoted = false;
    let parts = list.split(|character| {
        quoted ^= character == '"';
        character == ',' && !quoted
    });
    let name = |part: &str| match part.strip_prefix('"') {
        Some(rest) => rest.strip_suffix('"').map(|name| name.replace("\"\"", "\"")),
        None => (!part.contains([' ', '"'])).then(|| part.to_ascii_lowercase()),
    };
    parts.map(str::trim).filter(|part| !part.is_empty()).map(name).collect()
}

impl Setting {
    /// Returns the value as `SHOW` prints it.
    pub(super) fn accept(&self, text: &str, current: &str) -> Result<String> {
        let Self { name, default, .. } = *self;
        let lower = text.trim().to_ascii_lowercase();
        let invalid = || {
            let message = format!("invalid value for parameter \"{name}\": \"{text}\"");
            Error::new(SqlState::INVALID_PARAMETER_VALUE, message)
        };
        let refused = || Error::unsupported(format!("{name} \"{text}\""));
        let flag = options::boolean(&lower).map(|on| if on { "on" } else { "off" });
        match self.rule {
            Any => Ok(text.to_owned()),
            Fixed => {
                let message = format!("parameter \"{name}\" cannot be changed");
                Err(Error::new(SqlState::CANT_CHANGE_RUNTIME_PARAM, message))
            }
            Only if flag.unwrap_or(&lower) == default => Ok(default.to_owned()),
            Only => Err(refused()),
            Flag => flag.map(str::to_owned).ok_or_else(invalid),
            Integer { least, most } => match lower.parse::<i64>().map_err(|_| invalid())? {
                number if (least..=most).contains(&number) => Ok(number.to_string()),
                number => Err(invalid().with_message(format!(
                    "{number} is outside the valid range for parameter \"{name}\" ({least} .. {most})"
                ))),
            },
            Choice { honoured, .. } if honoured.contains(&lower.as_str()) => Ok(lower),
            Choice { lacking, .. } if lacking.contains(&lower.as_str()) => Err(refused()),
            Choice { honoured, .. } => {
                Err(invalid().with_hint(format!("Available values: {}.", honoured.join(", "))))
            }
            Timeout => match timeouts::read(text) {
                Some(milliseconds @ 0..) => Ok(timeouts::show(milliseconds)),
                Some(negative) => Err(invalid().with_message(format!(
                    "{negative} ms is outside the valid range for parameter \"{name}\" (0 .. {})", i32::MAX
                ))),
                None => Err(invalid().with_hint("The units are us, ms, s, min, h and d.")),
            },
            Names => names(text).map(|_| text.to_owned()).ok_or_else(invalid),
            // As in PostgreSQL, SQL_ASCII asks for no conversion.
            Encoding => match lower.replace(|c: char| !c.is_ascii_alphanumeric(), "").as_str() {
                "utf8" | "unicode" => Ok("UTF8".into()),
                "sqlascii" => Ok("SQL_ASCII".into()),
                _ => Err(refused().with_hint("Use UTF8, for example with PGCLIENTENCODING=UTF8.")),
            },
            DateStyle => calendar::date_style(text, current).ok_or_else(invalid),
            TimeZone => calendar::time_zone(text).ok_or_else(invalid),
            Real => (lower.parse::<f64>().ok().filter(|it| (0.0..=f64::MAX).contains(it) || *it == -1.0))
                .map(|number| number.to_string())
                .ok_or_else(invalid),
            Memory { kilobytes } => memory(text, kilobytes).ok_or_else(invalid),
        }
    }

    /// Who may set it, its type, and its choices, as `pg_settings` has them.
    pub(super) fn kind(&self) -> (&'static str, &'static str, Option<&'static [&'static str]>) {
        match self.rule {
            Fixed => ("internal", "string", None),
            Flag => ("user", "bool", None),
            Integer { .. } => ("user", "integer", None),
            Real => ("user", "real", None),
            Choice { honoured, .. } => ("user", "enum", Some(honoured)),
            _ => ("user", "string", None),
        }
    }

    const fn reported(self) -> Self {
        Self { reported: true, ..self }
    }
}

#[derive(Clone, Copy)]
enum Rule {
    Any,
    /// It cannot be set.
    Fixed,
    /// It can be set, but only to its default.
    Only,
    Flag,
    Integer {
        least: i64,
        most: i64,
    },
    Choice {
        honoured: &'static [&'static str],
        lacking: &'static [&'static str],
    },
    Timeout,
    Names,
    Encoding,
    DateStyle,
    TimeZone,
    /// Not negative, or -1 to turn something off.
    Real,
    /// A number with no unit counts in so many kilobytes.
    Memory {
        kilobytes: u64,
    },
}

const VERSION: &str = concat!("15.0 (Tidewell ", env!("CARGO_PKG_VERSION"), ")");

const ISOLATION: Rule = Choice {
    honoured: &["read committed", "read uncommitted", "repeatable read"],
    lacking: &["serializable"],
};

const INTERVAL_STYLE: Rule = Choice { honoured: &calendar::INTERVAL_STYLES, lacking: &[] };

const COUNT: Rule = Integer { least: 0, most: i32::MAX as i64 };
const KILOBYTES: Rule = Memory { kilobytes: 1 };
const BLOCKS: Rule = Memory { kilobytes: 8 };

const fn one_of(honoured: &'static [&'static str]) -> Rule {
    Choice { honoured, lacking: &[] }
}

const LEVEL: Rule = Choice {
    honoured: &[
        "debug5", "debug4", "debug3", "debug2", "debug1", "debug", "log", "info", "notice",
        "warning", "error",
    ],
    lacking: &[],
};

const fn new(
    name: &'static str,
    default: &'static str,
    rule: Rule,
    description: &'static str,
) -> Setting {
    Setting { name, default, description, reported: false, rule }
}

/// One that tunes PostgreSQL's planner or storage, and so can change no result.
const fn inert(name: &'static str, default: &'static str, rule: Rule) -> Setting {
    new(name, default, rule, "Accepted, with no effect.")
}

/// An amount of memory, in the largest unit that keeps it whole.
fn memory(text: &str, kilobytes: u64) -> Option<String> {
    const UNITS: [(&str, u64); 4] = [("TB", 1 << 30), ("GB", 1 << 20), ("MB", 1 << 10), ("kB", 1)];
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let scale = match unit.trim() {
        "" => kilobytes,
        unit => UNITS.iter().find(|it| it.0 == unit)?.1,
    };
    let amount = (number.trim().parse::<f64>().ok().filter(|it| *it >= 0.0)? * scale as f64) as u64;
    let (unit, scale) = UNITS.into_iter().find(|it| amount.is_multiple_of(it.1))?;
    Some(if amount == 0 { "0".into() } else { format!("{}{unit}", amount / scale) })
}

const fn position(name: &str) -> Option<usize> {
    let mut at = 0;
    while at < SETTINGS.len() {
        if SETTINGS[at].name.eq_ignore_ascii_case(name) {
            return Some(at);
        }
        at += 1;
    }
    None
}
