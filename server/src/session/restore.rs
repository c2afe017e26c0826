//! Plans a stored view as its creator's session did.

use std::sync::Arc;

use tidewell_data::{Env, Result};
use tidewell_dataflow::{Cancel, ViewSpec};
use tidewell_plan::{ArrangementId, Contents, Layout, Mode, Query};
use tidewell_planner::{Catalog, CatalogStorage, StoredSettings};

use super::{Session, Settings};
use crate::database::Database;

/// A query, the catalog to plan it with, and what is in the relations there.
type Unplanned<'a> = (Query, &'a Catalog, &'a dyn Fn(ArrangementId) -> Contents);

pub(crate) fn env_of(stored: &StoredSettings) -> Result<Env> {
    settings(stored).map(|settings| settings.env())
}

pub(crate) fn view_spec(
    database: &Arc<Database>,
    stored: &StoredSettings,
    name: String,
    layout: Arc<Layout>,
    (query, catalog, contents): Unplanned<'_>,
) -> Result<ViewSpec> {
    let session = Session::new(Arc::clone(database), settings(stored)?, Cancel::default());
    let plan =
        session.optimize_over(query, Mode::Maintained, &CatalogStorage { catalog, contents });
    Ok(ViewSpec { name, plan: Arc::new(plan), layout, env: session.settings.env() })
}

fn settings(stored: &StoredSettings) -> Result<Settings> {
    Settings::new("", stored.values.iter().map(|(name, text)| (name.as_str(), text.as_str())))
}
