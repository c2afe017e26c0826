//! Turns input into UTF-8 with no byte-order mark, before anything looks for a delimiter in it.

use encoding_rs::DecoderResult;
use tidewell_data::{Error, Result};

use super::encoding::{Encoding, Mapping, UTF16_CURE, invalid_bytes, untranslatable};
use super::records::Input;

const UTF8_MARK: &[u8] = b"\xEF\xBB\xBF";

pub(super) struct Decoder {
    encoding: Option<Encoding>,
    /// Holds a character of several bytes that a chunk has cut.
    partial: Option<encoding_rs::Decoder>,
    /// The first bytes, while they are too few to tell whether they are a mark.
    start: Option<Vec<u8>>,
}

impl Decoder {
    pub(super) fn new(encoding: Option<Encoding>) -> Self {
        Self { encoding, partial: None, start: Some(Vec::new()) }
    }

    /// Appends to `out`. After an error, that has all the text before the bad bytes.
    pub(super) fn decode(&mut self, chunk: &[u8], input: Input, out: &mut Vec<u8>) -> Result<()> {
        let Some(mut start) = self.start.take() else { return self.convert(chunk, input, out) };
        start.extend_from_slice(chunk);
        if start.len() < UTF8_MARK.len() && input == Input::Continues {
            self.start = Some(start);
            return Ok(());
        }
        if let Some(rest) = start.strip_prefix(UTF8_MARK) {
            // The file knows its encoding better than the option does.
            self.encoding = None;
            return self.convert(rest, input, out);
        }
        // psql cuts each line of a text file at its first NUL, so UTF-16 cannot be trusted to arrive.
        if let Some(mark @ (b"\xFF\xFE" | b"\xFE\xFF")) = start.first_chunk() {
            let hint = format!("The data starts with the byte-order mark of UTF-16. {UTF16_CURE}");
            let name = self.encoding.as_ref().map_or("UTF8", |it| it.name);
            return Err(invalid_bytes(mark, name).with_hint(hint));
        }
        self.convert(&start, input, out)
    }

    fn convert(&mut self, chunk: &[u8], input: Input, out: &mut Vec<u8>) -> Result<()> {
        let Some(Encoding { name, mapping }) = &self.encoding else {
            out.extend_from_slice(chunk);
            return Ok(());
        };
        let doubted = |error: Error| {
            error.with_hint(format!("The data may be in another encoding than {name}."))
        };
        match mapping {
            Mapping::SingleByte(high) => chunk.iter().try_for_each(|&byte| {
                match byte.checked_sub(0x80).map(|at| high[usize::from(at)]) {
                    None => out.push(byte),
                    Some(Some(character)) => out.extend(character.encode_utf8(&mut [0; 4]).bytes()),
                    Some(None) => return Err(doubted(untranslatable(&[byte], name, "UTF8"))),
                }
                Ok(())
            }),
            Mapping::MultiByte(encoding) => {
                let decoder =
                    self.partial.get_or_insert_with(|| encoding.new_decoder_without_bom_handling());
                let room = decoder.max_utf8_buffer_length_without_replacement(chunk.len());
                let (start, is_last) = (out.len(), input == Input::Ends);
                out.resize(start + room.unwrap_or_default(), 0);
                let (outcome, read, written) =
                    decoder.decode_to_utf8_without_replacement(chunk, &mut out[start..], is_last);
                out.truncate(start + written);
                match outcome {
                    DecoderResult::InputEmpty => Ok(()),
                    DecoderResult::OutputFull => Err(Error::internal("no room for decoded text")),
                    DecoderResult::Malformed(length, after) => {
                        let end = read.saturating_sub(after.into());
                        let bad = &chunk[end.saturating_sub(length.into())..end];
                        Err(doubted(invalid_bytes(bad, name)))
                    }
                }
            }
        }
    }
}
