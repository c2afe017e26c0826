//! Who must give a password, and the exchange in which it is checked.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use tidewell_data::{Error, Result, SqlState};
use tidewell_planner::{Cluster, RoleId, Verifier};

use super::decode::sasl_start;
use super::outbox::Authentication;
use super::scram::{self, Exchange, MECHANISM};
use super::{Channel, Inbox, Outbox, violation};
use crate::server::Shared;

/// How often a login looks whether the roles have been read from the data folder.
const ROLES_POLL: Duration = Duration::from_millis(5);

/// Returns the role of a client that has shown itself to be `user`.
pub(super) fn log_in<'a>(
    user: &str,
    inbox: &mut Inbox<&'a Channel<'a>>,
    outbox: &mut Outbox<'_>,
    shared: &Shared,
) -> Result<RoleId> {
    let refuse = |message| Err(Error::new(SqlState::INVALID_AUTHORIZATION_SPECIFICATION, message));
    let channel = inbox.channel();
    if shared.tls.is_some() && !channel.is_encrypted() && !channel.is_local() {
        return refuse("connections from other machines must use TLS".to_owned());
    }
    let cluster = cluster(shared)?;
    let role = cluster.role_named(user).ok();
    let is_trusted = match role {
        Some(role) => role.verifier().is_none() && !cluster.superuser_has_password(),
        None => !cluster.has_password(),
    };
    if !(is_trusted && channel.is_loopback()) {
        let verifier = role.and_then(|role| role.verifier().cloned()).unwrap_or_else(|| {
            let secret = cluster.roles().find_map(|it| Some(it.verifier()?.server_key));
            scram::decoy(user, &secret.unwrap_or_default())
        });
        check_password(user, &verifier, inbox, outbox)?;
    }
    match role {
        Some(role) if !role.login => refuse(format!("role \"{user}\" is not permitted to log in")),
        role => Ok(role.map_or(RoleId::SUPERUSER, |role| role.id)),
    }
}

fn cluster(shared: &Shared) -> Result<Arc<Cluster>> {
    loop {
        shared.clients.check_running()?;
        match shared.databases.cluster() {
            Some(cluster) => return Ok(cluster),
            None => thread::sleep(ROLES_POLL),
        }
    }
}

fn check_password(
    user: &str,
    verifier: &Verifier,
    inbox: &mut Inbox<&Channel<'_>>,
    outbox: &mut Outbox<'_>,
) -> Result<()> {
    let mut body = Vec::new();
    outbox.authentication(Authentication::Sasl, &format!("{MECHANISM}\0\0"));
    outbox.flush()?;
    inbox.read_password(&mut body)?;
    let (MECHANISM, first) = sasl_start(&body)? else {
        return Err(violation("client selected an invalid SASL authentication mechanism"));
    };
    let exchange = Exchange::begin(verifier, first, &scram::new_nonce()?)?;
    outbox.authentication(Authentication::SaslContinue, &exchange.challenge);
    outbox.flush()?;
    inbox.read_password(&mut body)?;
    let proof = exchange.finish(&body)?.ok_or_else(|| {
        let message = format!("password authentication failed for user \"{user}\"");
        Error::new(SqlState::INVALID_PASSWORD, message)
    })?;
    outbox.authentication(Authentication::SaslFinal, &proof);
    Ok(())
}
