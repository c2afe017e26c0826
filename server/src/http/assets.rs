//! The console's files. They hold no data, so they need no password.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

use super::WireAddress;

const SCRIPT: &str = "text/javascript; charset=utf-8";

const FILES: [(&str, &str, &str); 13] = [
    ("/", "text/html; charset=utf-8", include_str!("console/index.html")),
    ("/style.css", "text/css; charset=utf-8", include_str!("console/style.css")),
    ("/icon.svg", "image/svg+xml", include_str!("console/icon.svg")),
    ("/api.js", SCRIPT, include_str!("console/api.js")),
    ("/dom.js", SCRIPT, include_str!("console/dom.js")),
    ("/editor.js", SCRIPT, include_str!("console/editor.js")),
    ("/live.js", SCRIPT, include_str!("console/live.js")),
    ("/main.js", SCRIPT, include_str!("console/main.js")),
    ("/plan.js", SCRIPT, include_str!("console/plan.js")),
    ("/table.js", SCRIPT, include_str!("console/table.js")),
    ("/units.js", SCRIPT, include_str!("console/units.js")),
    ("/view.js", SCRIPT, include_str!("console/view.js")),
    ("/views.js", SCRIPT, include_str!("console/views.js")),
];

pub(super) fn router() -> Router<WireAddress> {
    FILES.into_iter().fold(Router::new(), |router, (path, ty, text)| {
        router.route(path, get(([(CONTENT_TYPE, ty)], text)))
    })
}
