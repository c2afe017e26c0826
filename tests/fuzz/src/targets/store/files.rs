//! Lays an input out as a data folder of format 1. Its checksums are right unless the input asks
//! otherwise, so that the fuzzer gets past them.
//!
//! The input is a byte for the control file's mark, and then pieces: a byte of flags, a byte of
//! length, and a payload. The flags' two lowest bits pick the file.

use super::memory::Memory;

/// Each with the number that its checksums cover.
const FILES: [(&str, u64); 3] =
    [("checkpoint-00000001", 3), ("log-00000001", 2), ("log-00000002", 4)];

const HEADER_BYTES: usize = 24;

/// The frame leaves its group open.
const OPEN: u8 = 1 << 2;
/// The payload goes into the file with no frame.
const RAW: u8 = 1 << 3;
/// The payload's first 16 bytes take the place of the header's group and length.
const FORGED: u8 = 1 << 4;

pub(super) fn lay_out(input: &[u8]) -> Memory {
    let (mark, mut rest) = input.split_first().unwrap_or((&0, &[]));
    let (mut files, mut groups) = (FILES.map(|_| Vec::<u8>::new()), [0; FILES.len()]);
    while let [flags, length, after @ ..] = rest {
        let payload;
        (payload, rest) = after.split_at(after.len().min(usize::from(*length)));
        let at = usize::from(flags & 3) % FILES.len();
        if flags & RAW != 0 {
            files[at].extend(payload);
            continue;
        }
        let length = (payload.len() as u64) << 1 | u64::from(flags & OPEN == 0);
        let honest = [groups[at], length].map(u64::to_le_bytes).concat();
        let forged = payload.split_at_checked(honest.len()).filter(|_| flags & FORGED != 0);
        let (start, payload) = forged.unwrap_or((&honest, payload));
        let header = [start, &checksum(&[payload])].concat();
        let place = [FILES[at].1, files[at].len() as u64].map(u64::to_le_bytes).concat();
        files[at].extend([&header[..], &checksum(&[&place, &header]), payload].concat());
        if flags & OPEN == 0 {
            groups[at] = files[at].len() as u64;
        }
    }
    let (checkpoint_bytes, log) = (files[0].len() as u64, 1 + u64::from(!files[2].is_empty()));
    let words = [1, checkpoint_bytes.min(1), checkpoint_bytes, log, u64::from(*mark)];
    let control = [&b"TIDEWELL"[..], &words.map(u64::to_le_bytes).concat()].concat();
    let disk = Memory::default();
    disk.put("control", [&control[..], &checksum(&[&control])].concat());
    FILES.iter().zip(files).for_each(|((name, _), bytes)| disk.put(name, bytes));
    disk
}

/// The input that is laid out as these files, each of which holds only whole groups of one frame.
pub(super) fn input_of(files: [&[u8]; FILES.len()]) -> Vec<u8> {
    let mut input = vec![HEADER_BYTES as u8];
    for (flags, mut rest) in (0..).zip(files) {
        while let Some(header) = rest.split_off(..HEADER_BYTES) {
            let length = u8::try_from(u16::from_le_bytes([header[8], header[9]]) >> 1).unwrap();
            input.extend([flags, length]);
            input.extend(rest.split_off(..usize::from(length)).unwrap());
        }
    }
    input
}

fn checksum(parts: &[&[u8]]) -> [u8; 4] {
    crc32fast::hash(&parts.concat()).to_le_bytes()
}
