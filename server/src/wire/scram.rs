//! The server's side of SCRAM-SHA-256 (RFC 5802 and 7677), without channel binding.

use base64::prelude::{BASE64_STANDARD as BASE64, Engine};
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};
use tidewell_data::{Error, Result};
use tidewell_planner::Verifier;

use super::violation;

pub(super) const MECHANISM: &str = "SCRAM-SHA-256";

/// As in the verifiers that the server makes.
const ITERATIONS: u32 = 4096;
const SALT_BYTES: usize = 16;

/// An exchange that waits for the client's proof.
pub(super) struct Exchange<'a> {
    verifier: &'a Verifier,
    /// How the client's last message must start, up to its proof.
    expected: String,
    client_first: String,
    pub(super) challenge: String,
}

impl<'a> Exchange<'a> {
    /// The user's name in the message is ignored, as in PostgreSQL.
    pub(super) fn begin(verifier: &'a Verifier, message: &[u8], own_nonce: &str) -> Result<Self> {
        let (header, rest) = text(message)?.split_at_checked(3).ok_or_else(malformed)?;
        let nonce = rest.strip_prefix("n=").and_then(|it| it.split(',').nth(1)?.strip_prefix("r="));
        let nonce = nonce.filter(|_| ["n,,", "y,,"].contains(&header)).ok_or_else(malformed)?;
        let (salt, iterations) = (BASE64.encode(&verifier.salt), verifier.iterations);
        Ok(Self {
            verifier,
            expected: format!("c={},r={nonce}{own_nonce}", BASE64.encode(header)),
            client_first: rest.to_owned(),
            challenge: format!("r={nonce}{own_nonce},s={salt},i={iterations}"),
        })
    }

    /// Returns the server's own proof, or nothing if the password is wrong.
    pub(super) fn finish(self, message: &[u8]) -> Result<Option<String>> {
        let (start, proof) = text(message)?.rsplit_once(",p=").ok_or_else(malformed)?;
        let proof = BASE64.decode(proof).ok().and_then(|it| <[u8; 32]>::try_from(it).ok());
        let mut key = proof.filter(|_| start == self.expected).ok_or_else(malformed)?;
        let signed = format!("{},{},{start}", self.client_first, self.challenge);
        let Verifier { stored_key, server_key, .. } = self.verifier;
        key.iter_mut().zip(sign(stored_key, &signed)).for_each(|(byte, mask)| *byte ^= mask);
        let mismatch =
            Sha256::digest(key).iter().zip(stored_key).fold(0, |all, (a, b)| all | a ^ b);
        Ok((mismatch == 0).then(|| format!("v={}", BASE64.encode(sign(server_key, &signed)))))
    }
}

pub(super) fn new_nonce() -> Result<String> {
    let mut bytes = [0; 18];
    getrandom::fill(&mut bytes).map_err(|error| Error::internal(error.to_string()))?;
    Ok(BASE64.encode(bytes))
}

/// For a user who has no password: no proof fits it, and its salt is the same each time.
pub(super) fn decoy(user: &str, secret: &[u8; 32]) -> Verifier {
    let salt = sign(secret, user)[..SALT_BYTES].to_vec();
    Verifier { iterations: ITERATIONS, salt, stored_key: [0; 32], server_key: [0; 32] }
}

fn sign(key: &[u8; 32], text: &str) -> [u8; 32] {
    let mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    mac.chain_update(text).finalize().into_bytes().into()
}

fn text(message: &[u8]) -> Result<&str> {
    str::from_utf8(message).map_err(|_| malformed())
}

fn malformed() -> Error {
    violation("malformed SCRAM message")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The example of RFC 7677, whose password is `pencil`.
    const VERIFIER: &str = "SCRAM-SHA-256$4096:W22ZaJ0SNY7soEsUEjb6gQ==$\
        WG5d8oPm3OtcPnkdi4Uo7BkeZkBFzpcXkuLmtbsT4qY=:wfPLwcE6nTWhTAmQ7tl2KeoiWGPlZqQxSrmfPwDl2dU=";
    const FIRST: &str = "n,,n=user,r=rOprNGfwEbeRWgbNEkqO";
    const NONCE: &str = "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0";
    const LAST: &str = "c=biws,r=rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0,\
        p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=";

    fn run(first: &str, last: &str) -> Result<Option<String>> {
        let verifier = Verifier::try_from(VERIFIER.to_owned()).unwrap();
        Exchange::begin(&verifier, first.as_bytes(), NONCE)?.finish(last.as_bytes())
    }

    #[test]
    fn accepts_only_the_right_proof() {
        let proof = "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=";
        assert_eq!(run(FIRST, LAST), Ok(Some(proof.to_owned())));
        assert_eq!(run(FIRST, &LAST.replace("p=dH", "p=eH")), Ok(None));
    }

    #[test]
    fn refuses_malformed_messages() {
        for first in ["", "né,", "p=tls-unique,,n=,r=x", "n,a=admin,n=,r=x", "n,,m=x,n=,r=x"] {
            assert_eq!(run(first, LAST), Err(malformed()), "{first}");
        }
        for (right, wrong) in [("biws", "eSws"), ("$k0", "$k1"), (",p=", ",q="), ("dVQ=", "")] {
            assert_eq!(run(FIRST, &LAST.replace(right, wrong)), Err(malformed()), "{wrong}");
        }
    }
}
