//! Who is refused: wrong passwords, missing grants, and other sites.

use std::net::Ipv4Addr;

use tidewell::{Config, Server};

use super::client::Site;

pub(super) const ROLES: &str = "CREATE TABLE t AS SELECT 1 AS n;
    CREATE MATERIALIZED VIEW open AS TABLE t;
    CREATE MATERIALIZED VIEW closed AS TABLE t;
    CREATE ROLE ann LOGIN PASSWORD 'tide';
    GRANT SELECT ON open TO ann;
    ALTER ROLE postgres PASSWORD 'well'";

/// `ann:tide`
const ANN: &str = "Authorization: Basic YW5uOnRpZGU=";

/// Each route that reaches data, with a body that it takes.
const ROUTES: [(&str, &str); 5] = [
    ("POST /sql", "DELETE FROM t"),
    ("POST /rows/t", r#"{"n": 2}"#),
    ("GET /subscribe/t", ""),
    ("POST /subscribe", "TABLE t"),
    ("GET /metrics", ""),
];

#[tokio::test]
async fn a_wrong_password_is_refused_on_both_ports() {
    let site = Site::with(ROLES).await;
    for (who, encoded) in [("ann:ebb", "YW5uOmViYg=="), ("bob:tide", "Ym9iOnRpZGU=")] {
        let error = site.server.log_in(who, "tidewell").await.err().unwrap();
        assert_eq!(error.code().code(), "28P01");
        check_refused(&site, &[&format!("Authorization: Basic {encoded}")], "401 28P01").await;
    }
    check_refused(&site, &[], "401 28P01").await;
    for malformed in ["Bearer YW5uOnRpZGU=", "Basic !", "Basic YW5u", "Basic OnRpZGU="] {
        check_refused(&site, &[&format!("Authorization: {malformed}")], "401 28000").await;
    }
    assert!(site.get("/metrics").await.head.contains("www-authenticate: basic"));
    let user = site.send("POST /sql", &[ANN], "SELECT current_user").await;
    assert!(user.text().await.contains(r#"[["ann"]]"#));
}

#[tokio::test]
async fn the_page_and_the_health_check_need_no_password() {
    let site = Site::with(ROLES).await;
    assert_eq!(site.get("/healthz").await.text().await, "ok");
    let page = site.get("/").await;
    assert!(page.head.contains("content-security-policy: default-src 'none';"), "{}", page.head);
    assert!(page.head.contains("frame-ancestors 'none'"), "{}", page.head);
    assert!(page.text().await.contains("<title>Tidewell</title>"));
}

#[tokio::test]
async fn a_missing_grant_is_refused_on_both_ports() {
    let site = Site::with(ROLES).await;
    let ann = site.server.log_in("ann:tide", "tidewell").await.unwrap();
    for sql in ["DELETE FROM t", "INSERT INTO t VALUES (2)", "SUBSCRIBE t"] {
        assert_eq!(ann.error(sql).await.code().code(), "42501", "{sql}");
    }
    // Metrics need only the right to connect.
    for (route, body) in ROUTES.into_iter().filter(|it| it.0 != "GET /metrics") {
        assert_eq!(site.send(route, &[ANN], body).await.refusal().await, "403 42501", "{route}");
    }
    site.admin.run("GRANT ALL ON t TO ann; REVOKE CONNECT ON DATABASE tidewell FROM PUBLIC").await;
    check_refused(&site, &[ANN], "403 42501").await;
    site.admin.run("GRANT CONNECT ON DATABASE tidewell TO ann").await;
    for (route, body) in ROUTES {
        assert_eq!(site.send(route, &[ANN], body).await.status, 200, "{route}");
    }
}

#[tokio::test]
async fn a_revoke_ends_the_events() {
    let site = Site::with(ROLES).await;
    let mut stream = site.send("GET /subscribe/open", &[ANN], "").await;
    assert_eq!(stream.events().await.0.len(), 2);
    site.admin.run("REVOKE SELECT ON open FROM ann").await;
    site.admin.run("INSERT INTO t VALUES (2)").await;
    let (events, id) = stream.events().await;
    assert!(events[0].starts_with(r#"error {"code":"42501""#) && id.is_none(), "{events:?}");
}

#[tokio::test]
async fn other_origins_and_hosts_are_refused() {
    let site = Site::with("CREATE TABLE t AS SELECT 1 AS n").await;
    let cases: [&[&str]; 9] = [
        &["Origin: http://site.example"],
        &["Origin: http://127.0.0.1:1"],
        &["Origin: null"],
        &["Sec-Fetch-Site: cross-site"],
        &["Sec-Fetch-Site: same-site", "Origin: http://127.0.0.1:1"],
        &["Host: site.example"],
        &["Host: localhost.site.example"],
        &["Host:"],
        &["Host: site.example", "Origin: http://site.example", "Sec-Fetch-Site: same-origin"],
    ];
    for headers in cases {
        check_refused(&site, headers, "403 42501").await;
    }
    let preflight = site.send("OPTIONS /sql", &["Origin: http://site.example"], "").await;
    assert!(preflight.status == 403 && !preflight.head.contains("access-control"), "{preflight:?}");
    assert_eq!(site.send("GET /", &["Host: site.example"], "").await.status, 403);
}

#[tokio::test]
async fn the_own_origin_and_links_to_the_page_are_let_in() {
    let site = Site::with("").await;
    for host in ["localhost:7480", "127.0.0.1", "[::1]:7480"] {
        let headers = [&*format!("Host: {host}"), &format!("Origin: http://{host}")];
        assert_eq!(site.send("POST /sql", &headers, "SELECT").await.status, 200, "{host}");
    }
    let proxied = ["Origin: https://site.example", "Sec-Fetch-Site: same-origin"];
    assert_eq!(site.send("POST /sql", &proxied, "SELECT").await.status, 200);
    assert_eq!(site.send("GET /", &["Sec-Fetch-Site: cross-site"], "").await.status, 200);
}

#[test]
fn http_is_served_only_on_loopback() {
    let http = Some((Ipv4Addr::UNSPECIFIED, 0).into());
    let error = Server::start(&Config { http, ..Config::default() }).err().unwrap();
    assert!(error.to_string().starts_with("refusing to serve HTTP"), "{error}");
}

async fn check_refused(site: &Site, headers: &[&str], expected: &str) {
    for (route, body) in ROUTES {
        let refusal = site.send(route, headers, body).await.refusal().await;
        assert_eq!(refusal, expected, "{route} {headers:?}");
    }
    assert_eq!(site.admin.rows("TABLE t").await, ["1"]);
}
