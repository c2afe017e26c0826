//! What is kept of a password: enough to check a SCRAM-SHA-256 proof, and too little to make one.

use std::fmt;

use base64::prelude::{BASE64_STANDARD as BASE64, Engine};
use serde::{Deserialize, Serialize};
use tidewell_data::{Error, Result};
use tidewell_syntax::ast::Secret;

/// Its text is PostgreSQL's: `SCRAM-SHA-256$iterations:salt$stored key:server key`.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Verifier {
    pub iterations: u32,
    pub salt: Vec<u8>,
    pub stored_key: [u8; 32],
    pub server_key: [u8; 32],
}

impl Verifier {
    /// The password may be a verifier's text already, as that of psql's `\password` is.
    pub fn of(password: &Secret) -> Result<Self> {
        let text = password.reveal();
        let is_hash = |hex: &str| hex.len() == 32 && hex.bytes().all(|it| it.is_ascii_hexdigit());
        if text.strip_prefix("md5").is_some_and(is_hash) {
            return Err(Error::unsupported("an MD5 password").with_hint("Use SCRAM-SHA-256."));
        }
        Self::parse(text)
            .or_else(|| Self::parse(&postgres_protocol::password::scram_sha_256(text.as_bytes())))
            .ok_or_else(|| Error::internal("a password could not be hashed"))
    }

    fn parse(text: &str) -> Option<Self> {
        let (hashing, keys) = text.strip_prefix("SCRAM-SHA-256$")?.split_once('$')?;
        let ((iterations, salt), (stored, server)) =
            (hashing.split_once(':')?, keys.split_once(':')?);
        let key = |text| BASE64.decode(text).ok()?.try_into().ok();
        Some(Self {
            iterations: iterations.parse().ok()?,
            salt: BASE64.decode(salt).ok()?,
            stored_key: key(stored)?,
            server_key: key(server)?,
        })
    }
}

impl fmt::Debug for Verifier {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Verifier").finish_non_exhaustive()
    }
}

impl From<Verifier> for String {
    fn from(Verifier { iterations, salt, stored_key, server_key }: Verifier) -> Self {
        let [salt, stored, server] =
            [&salt[..], &stored_key, &server_key].map(|bytes| BASE64.encode(bytes));
        format!("SCRAM-SHA-256${iterations}:{salt}${stored}:{server}")
    }
}

impl TryFrom<String> for Verifier {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("a malformed password verifier")
    }
}
