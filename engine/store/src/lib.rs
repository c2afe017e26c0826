//! The data folder: a log of commits, a checkpoint of what came before it, and a control file that
//! says how long both are. `docs/storage.md` gives the format.
//!
//! | Module | Job |
//! |---|---|
//! | `store` | Appends commits to the log, and undoes a write that fails |
//! | `checkpoint` | Replaces the older files |
//! | `recover`, `contents` | Read a folder, and tell a torn tail from damage |
//! | `backup` | Copies a folder that is in use |
//! | `control`, `frame`, `item`, `rows` | The format, from the outside in |
//! | `disk`, `folder` | All access to files |
//!
//! The store knows tables only as numbers and widths, and the catalog only as named values.

mod backup;
mod checkpoint;
mod contents;
mod control;
mod disk;
mod folder;
mod frame;
mod item;
mod record;
mod recover;
mod rows;
mod store;

pub use backup::back_up;
pub use checkpoint::Checkpoint;
pub use contents::{Contents, StoredTable, StoredValue};
pub use disk::{Access, Disk, File, FileSystem, Point};
pub use record::{Effect, Entry, Part, Record};
pub use recover::Claim;
pub use rows::{from_bytes, to_bytes};
pub use store::Store;
