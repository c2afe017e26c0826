//! Logs and checkpoints are sequences of checksummed frames. Frames form groups, and a group counts
//! only if all its frames are whole.

use tidewell_data::Result;

use crate::folder::{Handle, Name};

/// Where its group starts, its length and whether it ends the group, and two checksums.
const HEADER_BYTES: usize = 24;

/// A frame is written once it has this many bytes, and files are read in pieces of this size.
const FRAME_BYTES: usize = 1 << 20;

/// Appends frames to a file.
pub(crate) struct Writer {
    /// Room for a header, and then the payload so far.
    buffer: Vec<u8>,
    group: u64,
    end: u64,
}

/// Reads a file's groups in order.
pub(crate) struct Reader<'a> {
    file: &'a Handle,
    size: u64,
    /// The end of the last whole group.
    end: u64,
    window: Vec<u8>,
    window_start: u64,
}

#[derive(PartialEq)]
struct Header {
    group: u64,
    length: u64,
    is_last: bool,
    checksum: u32,
}

impl Writer {
    pub(crate) fn at(end: u64) -> Self {
        let mut buffer = Vec::with_capacity(256);
        buffer.resize(HEADER_BYTES, 0);
        Self { buffer, group: end, end }
    }

    /// Append whole items to it.
    pub(crate) fn payload(&mut self) -> &mut Vec<u8> {
        &mut self.buffer
    }

    pub(crate) fn is_full(&self) -> bool {
        self.buffer.len() >= FRAME_BYTES
    }

    /// Writes a frame that leaves its group open.
    pub(crate) fn spill(&mut self, file: &Handle) -> Result<()> {
        self.write(file, false)
    }

    /// Writes the last frame of the group, and returns its end.
    pub(crate) fn finish(&mut self, file: &Handle) -> Result<u64> {
        self.write(file, true)?;
        self.group = self.end;
        Ok(self.end)
    }

    fn write(&mut self, file: &Handle, is_last: bool) -> Result<()> {
        let (room, payload) = self.buffer.split_at_mut(HEADER_BYTES);
        let (length, checksum) = (payload.len() as u64, crc32fast::hash(payload));
        let header = Header { group: self.group, length, is_last, checksum };
        room.copy_from_slice(&header.encode(file.name, self.end));
        file.write(&self.buffer, self.end)?;
        self.end += self.buffer.len() as u64;
        self.buffer.truncate(HEADER_BYTES);
        Ok(())
    }
}

impl<'a> Reader<'a> {
    pub(crate) fn new(file: &'a Handle) -> Result<Self> {
        Ok(Self { file, size: file.size()?, end: 0, window: Vec::new(), window_start: 0 })
    }

    pub(crate) fn end(&self) -> u64 {
        self.end
    }

    pub(crate) fn size(&self) -> u64 {
        self.size
    }

    /// The payloads of the next group, unless what follows is not a whole one.
    pub(crate) fn next_group(&mut self) -> Result<Option<Vec<Vec<u8>>>> {
        let (mut payloads, mut offset, group) = (Vec::new(), self.end, self.end);
        while let Some(header) = self.header(offset)?.filter(|header| header.group == group) {
            offset += HEADER_BYTES as u64;
            let payload = self.bytes(offset, header.length)?;
            let Some(payload) = payload.filter(|it| crc32fast::hash(it) == header.checksum) else {
                break;
            };
            payloads.push(payload.to_vec());
            offset += header.length;
            if header.is_last {
                self.end = offset;
                return Ok(Some(payloads));
            }
        }
        Ok(None)
    }

    /// Whether some group starts beyond the one that is not whole. A group is begun only once the
    /// one before it is synced, so that one was then not torn by a crash.
    pub(crate) fn has_later_group(&mut self) -> Result<bool> {
        let mut from = self.end + 1;
        while from + HEADER_BYTES as u64 <= self.size {
            let length = (self.size - from).min(FRAME_BYTES as u64);
            let places = self.bytes(from, length)?.unwrap_or_default().windows(8).zip(from..);
            let found = places.filter(|(word, at)| **word == at.to_le_bytes()).map(|(_, at)| at);
            for at in found.collect::<Vec<_>>() {
                if self.header(at)?.is_some() {
                    return Ok(true);
                }
            }
            from += length - 7;
        }
        Ok(false)
    }

    fn header(&mut self, offset: u64) -> Result<Option<Header>> {
        let name = self.file.name;
        let bytes = self.bytes(offset, HEADER_BYTES as u64)?;
        Ok(bytes.and_then(|bytes| Header::decode(bytes, name, offset)))
    }

    /// `None` if the file ends first.
    fn bytes(&mut self, offset: u64, length: u64) -> Result<Option<&[u8]>> {
        if length > self.size - offset {
            return Ok(None);
        }
        let window_end = self.window_start + self.window.len() as u64;
        if offset < self.window_start || offset + length > window_end {
            let wanted = length.max(FRAME_BYTES as u64).min(self.size - offset);
            self.window.resize(wanted as usize, 0);
            self.window_start = offset;
            self.file.read(&mut self.window, offset)?;
        }
        Ok(Some(&self.window[(offset - self.window_start) as usize..][..length as usize]))
    }
}

impl Header {
    /// Its own checksum also covers its place, so a frame is whole only where it was written.
    fn encode(&self, file: Name, offset: u64) -> [u8; HEADER_BYTES] {
        let mut bytes = [0; HEADER_BYTES];
        bytes[..8].copy_from_slice(&self.group.to_le_bytes());
        bytes[8..16].copy_from_slice(&(self.length << 1 | u64::from(self.is_last)).to_le_bytes());
        bytes[16..20].copy_from_slice(&self.checksum.to_le_bytes());
        let number = match file {
            Name::Log(number) => number << 1,
            Name::Checkpoint(number) => number << 1 | 1,
            Name::Control | Name::NewControl => 0,
        };
        let mut checksum = crc32fast::Hasher::new();
        for part in [&number.to_le_bytes(), &offset.to_le_bytes(), &bytes[..20]] {
            checksum.update(part);
        }
        bytes[20..].copy_from_slice(&checksum.finalize().to_le_bytes());
        bytes
    }

    fn decode(bytes: &[u8], file: Name, offset: u64) -> Option<Self> {
        let (group, rest) = bytes.split_first_chunk()?;
        let (length, rest) = rest.split_first_chunk()?;
        let (group, length) = (u64::from_le_bytes(*group), u64::from_le_bytes(*length));
        let checksum = u32::from_le_bytes(*rest.first_chunk()?);
        let header = Self { group, length: length >> 1, is_last: length & 1 == 1, checksum };
        (header.encode(file, offset) == bytes).then_some(header)
    }
}
