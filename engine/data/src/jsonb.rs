//! The stored form of `jsonb`, and its key.

pub(crate) fn write_key(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(bytes);
}
