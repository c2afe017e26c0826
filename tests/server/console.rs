//! The console in headless Chromium, and the HTTP API under it.
//!
//! The browser's scripts are in `tests/console`, and `make browser` installs what they need.

#[path = "../console/access.rs"]
mod access;
#[path = "../console/api.rs"]
mod api;
#[path = "../console/client.rs"]
mod client;

use std::path::Path;

use tokio::process::Command;

use self::client::Site;
use crate::support::patiently;

#[tokio::test]
async fn a_view_made_in_the_console_is_seen_to_change() {
    browse("views.js", "").await;
}

#[tokio::test]
async fn the_editor_runs_follows_and_stops() {
    browse("editor.js", "").await;
}

#[tokio::test]
async fn plans_are_drawn_as_graphs() {
    browse("plans.js", "").await;
}

#[tokio::test]
async fn markup_stays_text() {
    browse("markup.js", "").await;
}

#[tokio::test]
async fn another_page_cannot_drive_the_server() {
    browse("foreign.js", "").await;
}

#[tokio::test]
async fn the_console_acts_as_the_role_that_logs_in() {
    browse("login.js", access::ROLES).await;
}

async fn browse(script: &str, setup: &str) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("console");
    assert!(folder.join("node_modules").exists(), "the driver is missing; run `make browser`");
    let site = Site::with(setup).await;
    let mut node = Command::new("node");
    node.arg(folder.join(script)).arg(format!("http://{}", site.address())).kill_on_drop(true);
    let output = patiently(script, node.output()).await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
