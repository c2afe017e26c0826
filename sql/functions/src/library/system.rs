//! Functions of the server, not of their arguments.

use tidewell_data::Volatility;

use super::Library;
use crate::lift::Lift;

pub(super) fn register(library: &mut Library) {
    library.scalar("version", || {
        concat!("PostgreSQL 15.0 (Tidewell ", env!("CARGO_PKG_VERSION"), ")")
    });
    let mut random = rand::random::<f64>.lift();
    random.volatility = Volatility::Volatile;
    library.define("random", random);
}
