//! What the server's decoders import from the planner and from the rest of the server.

use tidewell_data::Type;

#[derive(Clone)]
pub(crate) struct Field {
    pub(crate) name: String,
    pub(crate) ty: Type,
}

#[derive(Clone, Copy)]
pub(crate) enum TailFormat {
    Text,
    Csv,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Format {
    Text,
    Binary,
}

#[derive(Debug, PartialEq)]
pub(crate) struct CancelKey {
    pub(crate) id: u32,
    pub(crate) secret: u32,
}
