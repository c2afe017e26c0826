//! The exchange that opens a connection.

use std::net::TcpStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tidewell_data::{Error, Result, SqlState};
use tidewell_syntax::MAX_IDENTIFIER_BYTES;

use super::decode::Opening;
use super::login::log_in;
use super::outbox::Authentication;
use super::{Channel, Inbox, Outbox, violation};
use crate::clients::Admission;
use crate::server::Shared;
use crate::session::{Login, Session, Settings};

/// A client is greeted once the tables are loaded, or after this long. So it is seldom let in by a
/// server that is about to refuse its folder.
const GREETING_DELAY: Duration = Duration::from_millis(500);

/// One for TLS and one for GSSAPI.
const MAX_ENCRYPTION_REQUESTS: usize = 2;

/// Returns `None` for a cancel request, which gets no answer.
pub(super) fn greet<'a, 'c>(
    socket: &Arc<TcpStream>,
    inbox: &mut Inbox<&'c Channel<'c>>,
    outbox: &mut Outbox<'_>,
    shared: &'a Arc<Shared>,
) -> Result<Option<(Admission<'a>, Session)>> {
    let mut body = Vec::new();
    for _ in 0..=MAX_ENCRYPTION_REQUESTS {
        inbox.read_opening(&mut body)?;
        match Opening::decode(&body)? {
            Opening::Tls
                if let Some(tls) = &shared.tls
                    && !inbox.channel().is_encrypted() =>
            {
                // Someone on the way could have added them.
                if inbox.has_more() {
                    return Err(violation("received unencrypted data after SSL request"));
                }
                outbox.answer_encryption(true)?;
                inbox.channel().encrypt(tls)?;
            }
            Opening::Tls | Opening::GssEncryption => outbox.answer_encryption(false)?,
            Opening::Cancel(key) => {
                shared.clients.cancel(key);
                return Ok(None);
            }
            Opening::Startup { minor_version, parameters } => {
                let names = parameters.iter().map(|&(name, _)| name);
                let extensions: Vec<&str> = names.filter(|name| is_extension(name)).collect();
                if minor_version > 0 || !extensions.is_empty() {
                    outbox.negotiate_version(&extensions);
                }
                let user = user_of(&parameters)?;
                let login = Login { role: log_in(user, inbox, outbox, shared)?, name: user.into() };
                outbox.authentication(Authentication::Ok, "");
                let admission = shared.clients.admit(Arc::clone(socket))?;
                let mut session = open_session(login, &parameters, &admission, shared)?;
                session.settings().report(|name, value| outbox.parameter_status(name, value));
                outbox.cancel_key(admission.key());
                outbox.ready(session.block());
                outbox.flush()?;
                return Ok(Some((admission, session)));
            }
        }
    }
    Err(violation("too many requests for encryption"))
}

/// As in PostgreSQL, a name is cut to the length of an identifier.
fn user_of<'a>(parameters: &[(&str, &'a str)]) -> Result<&'a str> {
    let user = parameters.iter().rfind(|it| it.0 == "user").filter(|it| !it.1.is_empty());
    user.map(|it| identifier(it.1)).ok_or_else(|| {
        let message = "no user name specified in startup packet";
        Error::new(SqlState::INVALID_AUTHORIZATION_SPECIFICATION, message)
    })
}

fn identifier(name: &str) -> &str {
    &name[..name.floor_char_boundary(MAX_IDENTIFIER_BYTES)]
}

fn open_session(
    login: Login,
    parameters: &[(&str, &str)],
    admission: &Admission<'_>,
    shared: &Arc<Shared>,
) -> Result<Session> {
    let (user, mut database, mut options, mut settings) =
        (&*login.name, "", Vec::new(), Vec::new());
    for &(name, value) in parameters {
        match name {
            "user" => {}
            "database" => database = identifier(value),
            "options" => options = parse_options(value)?,
            "replication" if crate::options::boolean(value) == Some(false) => {}
            "replication" => return Err(Error::unsupported("a replication connection")),
            _ if is_extension(name) => {}
            _ => settings.push((name, value)),
        }
    }
    let database =
        shared.databases.find(if database.is_empty() { user } else { database }, user)?;
    if let Some(storage) = &database.storage {
        storage.wait_until_loaded(Some(Instant::now() + GREETING_DELAY), admission.cancel())?;
    }
    let options = options.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let settings = Settings::new(user, options.chain(settings))?;
    Session::new(database, settings, admission.cancel().clone()).of_client(login, shared, admission)
}

fn is_extension(name: &str) -> bool {
    name.starts_with("_pq_.")
}

/// Reads `-c name=value` and `--name=value`. A backslash keeps a space within a word.
fn parse_options(text: &str) -> Result<Vec<(String, String)>> {
    let (mut words, mut word, mut characters) = (Vec::new(), String::new(), text.chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' => word.extend(characters.next()),
            space if space.is_ascii_whitespace() => words.push(std::mem::take(&mut word)),
            other => word.push(other),
        }
    }
    words.push(word);
    let mut words = words.iter().map(String::as_str).filter(|word| !word.is_empty());
    let mut settings = Vec::new();
    while let Some(word) = words.next() {
        let assignment = match word {
            "-c" => words.next(),
            _ => word.strip_prefix("-c").or_else(|| word.strip_prefix("--")),
        };
        let (name, value) = assignment.and_then(|text| text.split_once('=')).ok_or_else(|| {
            let message = format!("invalid command-line argument for server process: {word}");
            Error::new(SqlState::SYNTAX_ERROR, message).with_hint("Write -c name=value.")
        })?;
        settings.push((name.replace('-', "_"), value.to_owned()));
    }
    Ok(settings)
}

#[cfg(test)]
mod tests {
    use super::parse_options;

    #[test]
    fn reads_each_spelling_of_an_option() {
        let settings = parse_options(r" -c a=1  -cb=x\ y --c-d=e=f").unwrap();
        let expected = [("a", "1"), ("b", "x y"), ("c_d", "e=f")];
        assert_eq!(settings, expected.map(|(name, value)| (name.to_owned(), value.to_owned())));
        assert_eq!(parse_options("-c").unwrap_err().state.code(), "42601");
    }
}
