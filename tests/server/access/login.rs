//! Passwords.

use tidewell::{Config, Password, Server};

use super::refusal;
use crate::support::{TestServer, output, program};

#[tokio::test]
async fn passwords_close_the_server_step_by_step() {
    let (server, owner) = TestServer::with("CREATE ROLE open LOGIN; CREATE ROLE team").await;
    let log_in = async |who| server.log_in(who, "tidewell").await;
    let guest = log_in("guest").await.unwrap();
    assert_eq!(guest.rows("SELECT user, current_setting('is_superuser')").await, ["guest on"]);
    assert_eq!(refusal(log_in("team").await), "28000");

    owner.run("CREATE USER ada PASSWORD 'sésame'").await;
    assert_eq!(log_in("ada:s%C3%A9same").await.unwrap().rows("SELECT user").await, ["ada"]);
    assert_eq!(refusal(log_in("ada:wrong").await), "28P01");
    assert_eq!(refusal(log_in("guest:any").await), "28P01");
    assert!(log_in("open").await.is_ok());

    owner.run("ALTER ROLE postgres PASSWORD 'root'").await;
    assert_eq!(refusal(log_in("open:any").await), "28P01");
    assert_eq!(refusal(log_in("postgres:wrong").await), "28P01");
    let url = format!("postgresql://postgres:root@{}/tidewell", server.address());
    assert_eq!(output(program("psql", &["-XAtc", "SELECT user", &url])).await, "postgres\n");
}

#[tokio::test]
async fn roles_and_grants_outlast_a_restart_and_no_password_is_kept() {
    const SECRET: &str = "correct-horse";
    let folder = tempfile::tempdir().unwrap();
    let server = TestServer::open(folder.path(), 1);
    let (owner, watcher) = (server.connect().await, server.connect().await);
    owner.run("CREATE TABLE shown (); CREATE TABLE hidden (); CREATE ROLE team").await;
    owner.run("CREATE ROLE gone LOGIN; GRANT SELECT ON shown TO team").await;
    owner.run(&format!("DROP ROLE gone; CREATE USER ada PASSWORD '{SECRET}' IN ROLE team")).await;
    let catalog = "TABLE pg_roles; TABLE pg_user; TABLE pg_stat_activity; TABLE pg_settings";
    let mut seen = watcher.rows(catalog).await.concat();
    for sql in [
        format!("ALTER USER ada PASSWORD \"{SECRET}\""),
        format!("ALTER USER ada '{SECRET}'"),
        format!("ALTER USER ada PASSWORD '{SECRET}"),
    ] {
        seen += &format!("{:?}", owner.error(&sql).await);
    }
    assert!(!seen.contains(SECRET) && !seen.contains("SCRAM-SHA-256$"), "{seen}");
    drop(server);
    for file in folder.path().read_dir().unwrap() {
        let bytes = std::fs::read(file.unwrap().path()).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains(SECRET));
    }

    let server = TestServer::open(folder.path(), 1);
    let ada = server.log_in(&format!("ada:{SECRET}"), "tidewell").await.unwrap();
    assert_eq!(ada.rows("SELECT count(*) FROM shown").await, ["0"]);
    assert_eq!(ada.error("TABLE hidden").await.code().code(), "42501");
    assert_eq!(refusal(server.log_in("gone:any", "tidewell").await), "28P01");
}

#[tokio::test]
async fn the_password_given_at_start_takes_the_place_of_the_stored_one() {
    let folder = tempfile::tempdir().unwrap();
    let server = TestServer::open(folder.path(), 1);
    server.connect().await.run("ALTER ROLE postgres PASSWORD 'forgotten'").await;
    drop(server);
    let (data, password) = (Some(folder.path().to_owned()), Some(Password::new("fresh")));
    let config = Config { data, password, ..Config::default() };
    assert!(!format!("{config:?}").contains("fresh"));
    let server = TestServer::new(&config);
    assert_eq!(refusal(server.log_in("postgres:forgotten", "tidewell").await), "28P01");
    server
        .log_in("postgres:fresh", "tidewell")
        .await
        .unwrap()
        .run("ALTER ROLE postgres CREATEDB")
        .await;
    drop(server);
    let server = TestServer::open(folder.path(), 1);
    assert!(server.log_in("postgres:forgotten", "tidewell").await.is_ok());
}

/// Each is refused before any address is bound.
#[test]
fn listening_beyond_loopback_takes_a_password() {
    let folder = tempfile::tempdir().unwrap();
    for (data, password, cause) in [
        (None, None, "without a password"),
        (Some(folder.path().to_owned()), None, "without a password"),
        (None, Some(Password::new("")), "the password is empty"),
    ] {
        let config = Config { listen: ([0; 4], 0).into(), data, password, ..Config::default() };
        let error = Server::start(&config).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
