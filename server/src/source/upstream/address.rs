//! libpq's connection strings, as pairs or as a URL.
//!
//! No error quotes any part of one, since a misplaced quote can make a password look like anything.

use std::path::PathBuf;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tidewell_data::{Error, Result, SqlState};
use tidewell_syntax::ast::Secret;

const OPTIONS: &str = "The options are host, port, dbname, user, password, sslmode, sslrootcert, \
                       application_name, connect_timeout and tcp_user_timeout.";

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Address {
    pub(crate) host: String,
    pub(crate) port: u16,
    pub(crate) database: String,
    pub(super) user: String,
    pub(super) password: Option<Secret>,
    pub(super) application: String,
    pub(super) ssl_mode: SslMode,
    /// Without it, the system's authorities are trusted.
    pub(super) root_certificates: Option<PathBuf>,
    pub(super) connect_timeout: Duration,
    /// How long upstream may leave a question unanswered before the connection counts as dead.
    pub(in crate::source) longest_silence: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SslMode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl Address {
    pub(crate) fn parse(text: &Secret) -> Result<Self> {
        let text = text.reveal();
        let url = ["postgresql://", "postgres://"].iter().find_map(|it| text.strip_prefix(it));
        let mut address = Self {
            host: "localhost".into(),
            port: 5432,
            database: String::new(),
            user: "postgres".into(),
            password: None,
            application: "tidewell".into(),
            ssl_mode: SslMode::Prefer,
            root_certificates: None,
            connect_timeout: Duration::from_secs(10),
            longest_silence: Duration::from_secs(30),
        };
        let options = url.map_or_else(|| pairs(text), url_parts)?;
        // As in libpq, naming authorities asks for them to be used.
        let roots = options.iter().rfind(|(key, value)| key == "sslrootcert" && !value.is_empty());
        let least = roots.map(|(_, value)| match value.as_str() {
            "system" => SslMode::VerifyFull,
            _ => SslMode::VerifyCa,
        });
        for (key, value) in options.into_iter().filter(|(_, value)| !value.is_empty()) {
            address.set(&key, value)?;
        }
        if let Some(least) = least
            && (least == SslMode::VerifyFull || address.ssl_mode == SslMode::Require)
        {
            address.ssl_mode = least;
        }
        if address.database.is_empty() {
            address.database.clone_from(&address.user);
        }
        Ok(address)
    }

    fn set(&mut self, key: &str, value: String) -> Result<()> {
        let positive = || {
            let number = value.parse::<u32>().ok().filter(|it| (1..=i32::MAX as u32).contains(it));
            number.map(u64::from).ok_or_else(|| invalid(&format!("{key} is no positive integer")))
        };
        match key {
            _ if value.contains('\0') => return Err(invalid("it has a NUL")),
            "host" if value.starts_with(['/', '@']) || value.contains(',') => {
                let error = Error::unsupported("a Unix socket or a list of hosts for a source");
                return Err(error.with_hint("Give one host name or IP address."));
            }
            "host" => self.host = value,
            "port" => {
                self.port = positive()?.try_into().map_err(|_| invalid("port is above 65535"))?;
            }
            "dbname" => self.database = value,
            "user" => self.user = value,
            "password" => self.password = Some(Secret::new(value)),
            "application_name" => self.application = value,
            "sslrootcert" => self.root_certificates = (value != "system").then(|| value.into()),
            "connect_timeout" => self.connect_timeout = Duration::from_secs(positive()?),
            "tcp_user_timeout" => self.longest_silence = Duration::from_millis(positive()?),
            "sslmode" => {
                self.ssl_mode = match value.as_str() {
                    "disable" => SslMode::Disable,
                    "allow" | "prefer" => SslMode::Prefer,
                    "require" => SslMode::Require,
                    "verify-ca" => SslMode::VerifyCa,
                    "verify-full" => SslMode::VerifyFull,
                    _ => {
                        let hint = "Use disable, prefer, require, verify-ca or verify-full.";
                        return Err(invalid("sslmode is not recognized").with_hint(hint));
                    }
                }
            }
            _ => return Err(invalid("an option is not recognized").with_hint(OPTIONS)),
        }
        Ok(())
    }
}

/// `key=value key='a value'`.
fn pairs(mut text: &str) -> Result<Vec<(String, String)>> {
    let mut pairs = Vec::new();
    while !text.trim().is_empty() {
        let (key, rest) = text.split_once('=').ok_or_else(|| {
            invalid("an option has no \"=\"").with_hint("Write 'host=… dbname=… user=…', or a URL.")
        })?;
        let rest = rest.trim_start();
        let (is_quoted, mut value) = (rest.starts_with('\''), String::new());
        let mut characters = rest[usize::from(is_quoted)..].chars();
        loop {
            match characters.next() {
                None if is_quoted => return Err(invalid("a quote is not closed")),
                None => break,
                Some('\\') => value.extend(characters.next()),
                Some('\'') if is_quoted => break,
                Some(space) if space.is_ascii_whitespace() && !is_quoted => break,
                Some(other) => value.push(other),
            }
        }
        pairs.push((key.trim().to_owned(), value));
        text = characters.as_str();
    }
    Ok(pairs)
}

/// `user:password@host:port/dbname?key=value&…`, where any part may be missing.
fn url_parts(url: &str) -> Result<Vec<(String, String)>> {
    fn split(text: &str, separator: char) -> (&str, &str) {
        text.split_once(separator).unwrap_or((text, ""))
    }
    let (authority, rest) = url.split_at(url.find(['/', '?']).unwrap_or(url.len()));
    let ((path, query), (login, place)) =
        (split(rest, '?'), authority.rsplit_once('@').unwrap_or(("", authority)));
    // The rest of a password with a slash in it would be taken for a database, and be shown.
    if login.is_empty() && path.contains('@') {
        return Err(invalid("a URL has \"@\" after its host").with_hint("Write \"/\" as %2F."));
    }
    let (user, password) = split(login, ':');
    let (host, port) = match place.strip_prefix('[').and_then(|it| it.split_once(']')) {
        Some((host, port)) => (host, port.trim_start_matches(':')),
        None => split(place, ':'),
    };
    let database = path.trim_start_matches('/');
    let parts = [user, password, host, port, database];
    let parts = ["user", "password", "host", "port", "dbname"].into_iter().zip(parts);
    let options = query.split('&').filter(|it| !it.is_empty()).map(|it| split(it, '='));
    let decode = |(key, value): (&str, &str)| {
        let value = percent_decode_str(value).decode_utf8();
        Ok((key.to_owned(), value.map_err(|_| invalid("an escape is not UTF-8"))?.into_owned()))
    };
    parts.chain(options).map(decode).collect()
}

fn invalid(problem: &str) -> Error {
    Error::new(SqlState::SYNTAX_ERROR, format!("invalid connection string: {problem}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Address> {
        Address::parse(&Secret::new(text))
    }

    #[test]
    fn pairs_and_urls_say_the_same() {
        let pairs = r"host=::1 port = 6543 user=a\ b password='it\'s @/' dbname=é sslmode=require";
        let url = "postgres://a%20b:it's%20@%2F@[::1]:6543/%C3%A9?sslmode=require";
        let address = parse(pairs).unwrap();
        assert_eq!(address.password.as_ref().unwrap().reveal(), "it's @/");
        assert_eq!((&*address.host, address.port, &*address.user), ("::1", 6543, "a b"));
        assert_eq!(parse(url).unwrap(), address);
        assert_eq!(parse("user=shop").unwrap().database, "shop");
        assert_eq!(parse("sslmode=require sslrootcert=ca").unwrap().ssl_mode, SslMode::VerifyCa);
        assert_eq!(parse("sslrootcert=system").unwrap().ssl_mode, SslMode::VerifyFull);
    }

    #[test]
    fn no_error_shows_a_password() {
        for text in [
            "password=my secret",
            "password=my secret=1",
            "password='secret",
            "port=secret",
            "sslmode=secret",
            "postgres://user:secret/x@host/db",
            "postgres://user:1/secret@host/db",
            "postgres://user:secret%FF@host",
            "postgres://user:secret%00@host",
        ] {
            let error = parse(text).unwrap_err();
            assert_eq!(error.state, SqlState::SYNTAX_ERROR, "{text}");
            assert!(!format!("{error:?}").contains("secret"), "{error:?}");
        }
    }
}
