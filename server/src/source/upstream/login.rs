//! Logging in upstream, with the settings that make its text unambiguous.

use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256};
use postgres_protocol::message::frontend;
use tidewell_data::{Error, Result, SqlState};

use super::address::Address;
use super::link::{Link, Purpose};
use super::{disconnected, malformed};

/// They override whatever the server, the database or the role has.
const SETTINGS: &[(&str, &str)] = &[
    ("client_encoding", "UTF8"),
    ("DateStyle", "ISO, MDY"),
    ("IntervalStyle", "postgres"),
    ("TimeZone", "UTC"),
    ("extra_float_digits", "3"),
    ("bytea_output", "hex"),
    ("lc_monetary", "C"),
    ("search_path", "pg_catalog"),
    ("quote_all_identifiers", "off"),
    // Replication ignores policies, so a snapshot that one would thin must fail.
    ("row_security", "off"),
    ("statement_timeout", "0"),
    ("idle_session_timeout", "0"),
    ("idle_in_transaction_session_timeout", "0"),
    ("default_transaction_read_only", "off"),
    ("synchronous_commit", "local"),
    ("jit", "off"),
];

pub(super) fn log_in(link: &mut Link, address: &Address, purpose: Purpose) -> Result<()> {
    let silence = address.longest_silence.as_millis().to_string();
    let own = match purpose {
        // Upstream too must notice a dead connection, since that holds the slot.
        Purpose::Replication => {
            &[("replication", "database"), ("wal_sender_timeout", &silence), ("lock_timeout", "0")]
                [..]
        }
        Purpose::Queries => &[("lock_timeout", "100ms")],
    };
    let who = [
        ("user", &*address.user),
        ("database", &address.database),
        ("application_name", &address.application),
    ];
    let parameters = who.iter().chain(SETTINGS).chain(own).copied();
    link.send(|out| frontend::startup_message(parameters, out))?;
    authenticate(link, address).and_then(|()| link.rows().map(drop)).map_err(with_advice)
}

fn authenticate(link: &mut Link, address: &Address) -> Result<()> {
    let password = || {
        let missing = || Error::new(SqlState::INVALID_PASSWORD, "upstream asks for a password");
        address.password.as_ref().map(|it| it.reveal().as_bytes()).ok_or_else(missing)
    };
    let (method, data) = request(link)?;
    match (method, data.first_chunk()) {
        (0, _) => return Ok(()),
        (3, _) => {
            let password = password()?;
            link.send(|out| frontend::password_message(password, out))?;
        }
        (5, Some(&salt)) => {
            let hash = md5_hash(address.user.as_bytes(), password()?, salt);
            link.send(|out| frontend::password_message(hash.as_bytes(), out))?;
        }
        (10, _) => {
            let mut scram = ScramSha256::new(password()?, ChannelBinding::unsupported());
            link.send(|out| frontend::sasl_initial_response(SCRAM_SHA_256, scram.message(), out))?;
            scram.update(&expect(link, 11)?).map_err(disconnected)?;
            link.send(|out| frontend::sasl_response(scram.message(), out))?;
            scram.finish(&expect(link, 12)?).map_err(disconnected)?;
        }
        _ => {
            let error = Error::unsupported("upstream's method of authentication");
            return Err(error.with_hint("Use scram-sha-256 in upstream's pg_hba.conf."));
        }
    }
    expect(link, 0).map(drop)
}

/// The code of the next step of authentication, and its data.
fn request(link: &mut Link) -> Result<(u32, Vec<u8>)> {
    match link.message()? {
        (b'R', body) if let Some((code, data)) = body.split_first_chunk() => {
            Ok((u32::from_be_bytes(*code), data.to_vec()))
        }
        _ => Err(malformed("no request to log in")),
    }
}

fn expect(link: &mut Link, step: u32) -> Result<Vec<u8>> {
    let (code, data) = request(link)?;
    if code == step { Ok(data) } else { Err(malformed("the wrong step of a login")) }
}

fn with_advice(error: Error) -> Error {
    let hint = match error.state {
        SqlState::INVALID_PASSWORD => "Give the right user and password in the connection string.",
        SqlState::INVALID_AUTHORIZATION_SPECIFICATION => {
            "The user must exist upstream and have LOGIN, and pg_hba.conf must let it reach the \
             database from this machine."
        }
        SqlState::INVALID_CATALOG_NAME => "Give the right dbname in the connection string.",
        SqlState::INSUFFICIENT_PRIVILEGE => {
            "Upstream, run ALTER ROLE ... REPLICATION, and grant the role CONNECT on the database."
        }
        SqlState::TOO_MANY_CONNECTIONS => {
            "Upstream needs wal_level = logical, and room under max_wal_senders and max_connections."
        }
        SqlState::UNDEFINED_OBJECT => "A source needs PostgreSQL 15 or later.",
        _ => return error,
    };
    error.with_hint(hint)
}
