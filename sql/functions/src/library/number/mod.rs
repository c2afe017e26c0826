//! Functions of numbers beyond arithmetic.

mod picture;
mod read;
mod trigonometry;
mod whole;
mod write;

use super::Library;

pub(super) fn register(library: &mut Library) {
    library.scalar("to_number", read::to_number);
    trigonometry::register(library);
    whole::register(library);
    write::register(library);
}
