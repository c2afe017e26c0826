//! The settings as a statement's expressions see them, on whichever thread.

use std::borrow::Cow;
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use tidewell_data::Result;

use super::table::find;
use super::{Settings, Values};

#[derive(Debug)]
pub(in crate::session) struct Snapshot {
    texts: Vec<Cow<'static, str>>,
    pub(in crate::session) search_path: Vec<String>,
}

/// The latest snapshot, and the values of which it is one.
#[derive(Default)]
pub(in crate::session) struct Snapshots(RefCell<Option<(Rc<Values>, Arc<Snapshot>)>>);

impl Snapshot {
    pub(in crate::session) fn get(&self, name: &str) -> Result<String> {
        Ok(self.texts[find(&name.to_ascii_lowercase())?].to_string())
    }
}

impl Snapshots {
    pub(in crate::session) fn of(&self, Settings { current, .. }: &Settings) -> Arc<Snapshot> {
        let mut latest = self.0.borrow_mut();
        latest.take_if(|(values, _)| !Rc::ptr_eq(values, current));
        let (_, snapshot) = latest.get_or_insert_with(|| {
            let (texts, search_path) =
                (current.texts.clone(), current.planning.search_path.clone());
            (Rc::clone(current), Arc::new(Snapshot { texts, search_path }))
        });
        Arc::clone(snapshot)
    }
}
