//! PostgreSQL's encodings, by name, and what their bytes mean.

use encoding_rs::{self as web, EncoderResult};
use tidewell_data::{Error, Result, SqlState};

/// Any but UTF-8. All of them leave ASCII as it is.
#[derive(Clone, Debug)]
pub(super) struct Encoding {
    pub(super) name: &'static str,
    pub(super) mapping: Mapping,
}

#[derive(Clone, Debug)]
pub(super) enum Mapping {
    /// The characters of the bytes from 0x80 on.
    SingleByte(Box<[Option<char>; 128]>),
    MultiByte(&'static web::Encoding),
}

/// PostgreSQL's name, its aliases, and the nearest encoding of the WHATWG standard.
static ENCODINGS: [(&str, &[&str], &web::Encoding); 35] = [
    ("LATIN1", &["iso88591"], web::WINDOWS_1252),
    ("LATIN2", &["iso88592"], web::ISO_8859_2),
    ("LATIN3", &["iso88593"], web::ISO_8859_3),
    ("LATIN4", &["iso88594"], web::ISO_8859_4),
    ("LATIN5", &["iso88599"], web::WINDOWS_1254),
    ("LATIN6", &["iso885910"], web::ISO_8859_10),
    ("LATIN7", &["iso885913"], web::ISO_8859_13),
    ("LATIN8", &["iso885914"], web::ISO_8859_14),
    ("LATIN9", &["iso885915"], web::ISO_8859_15),
    ("LATIN10", &["iso885916"], web::ISO_8859_16),
    ("ISO_8859_5", &[], web::ISO_8859_5),
    ("ISO_8859_6", &[], web::ISO_8859_6),
    ("ISO_8859_7", &[], web::ISO_8859_7),
    ("ISO_8859_8", &[], web::ISO_8859_8),
    ("WIN866", &["windows866", "alt"], web::IBM866),
    ("WIN874", &["windows874"], web::WINDOWS_874),
    ("WIN1250", &["windows1250"], web::WINDOWS_1250),
    ("WIN1251", &["windows1251", "win"], web::WINDOWS_1251),
    ("WIN1252", &["windows1252"], web::WINDOWS_1252),
    ("WIN1253", &["windows1253"], web::WINDOWS_1253),
    ("WIN1254", &["windows1254"], web::WINDOWS_1254),
    ("WIN1255", &["windows1255"], web::WINDOWS_1255),
    ("WIN1256", &["windows1256"], web::WINDOWS_1256),
    ("WIN1257", &["windows1257"], web::WINDOWS_1257),
    ("WIN1258", &["windows1258", "abc", "tcvn", "tcvn5712", "vscii"], web::WINDOWS_1258),
    ("KOI8R", &["koi8"], web::KOI8_R),
    ("KOI8U", &[], web::KOI8_U),
    ("SJIS", &["shiftjis", "mskanji", "win932", "windows932"], web::SHIFT_JIS),
    ("EUC_JP", &[], web::EUC_JP),
    ("GBK", &["win936", "windows936"], web::GBK),
    ("EUC_CN", &[], web::GBK),
    ("GB18030", &[], web::GB18030),
    ("BIG5", &["win950", "windows950"], web::BIG5),
    ("UHC", &["win949", "windows949"], web::EUC_KR),
    ("EUC_KR", &[], web::EUC_KR),
];

pub(super) const UTF16_CURE: &str =
    "Save it as UTF-8, or convert it with: iconv -f UTF-16 -t UTF-8";

impl Encoding {
    /// `None` if the text needs no conversion.
    pub(super) fn named(written: &str) -> Result<Option<Self>> {
        let key = |name: &str| name.replace(|c: char| !c.is_alphanumeric(), "").to_lowercase();
        let sought = key(written);
        let found = (ENCODINGS.iter())
            .find(|(name, aliases, _)| key(name) == sought || aliases.contains(&&*sought));
        match (found, &*sought) {
            (Some(&(name, _, near)), _) => Ok(Some(Self { name, mapping: mapping(name, near) })),
            // Input is checked to be UTF-8 all the same.
            (_, "utf8" | "unicode" | "sqlascii") => Ok(None),
            (_, "euctw" | "eucjis2004" | "shiftjis2004" | "johab" | "muleinternal") => {
                Err(Error::unsupported(format!("COPY in the encoding \"{written}\"")))
            }
            _ => {
                let message = "argument to option \"encoding\" must be a valid encoding name";
                let hint = if sought.starts_with("utf16") {
                    format!("COPY data cannot be in UTF-16. {UTF16_CURE}")
                } else {
                    "Common ones are UTF8, LATIN1 and WIN1252.".to_owned()
                };
                Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, message).with_hint(hint))
            }
        }
    }

    pub(super) fn encode(&self, text: &str, out: &mut Vec<u8>) -> Result<()> {
        for character in text.chars() {
            if character.is_ascii() {
                out.push(character as u8);
                continue;
            }
            let mut utf8 = [0; 4];
            let utf8 = character.encode_utf8(&mut utf8);
            let missing = || untranslatable(utf8.as_bytes(), "UTF8", self.name);
            match &self.mapping {
                Mapping::SingleByte(high) => {
                    let at = high.iter().position(|it| *it == Some(character));
                    out.push(0x80 + at.ok_or_else(missing)? as u8);
                }
                Mapping::MultiByte(encoding) => {
                    let (mut encoder, mut bytes) = (encoding.new_encoder(), [0; 8]);
                    match encoder.encode_from_utf8_without_replacement(utf8, &mut bytes, true) {
                        // The yen sign would become a backslash, and be read as an escape.
                        (EncoderResult::InputEmpty, _, length) if !bytes[0].is_ascii() => {
                            out.extend_from_slice(&bytes[..length]);
                        }
                        _ => return Err(missing()),
                    }
                }
            }
        }
        Ok(())
    }
}

/// The standard reads `latin1` as Windows-1252, and fills the gaps of code pages. PostgreSQL does
/// neither.
fn mapping(name: &str, near: &'static web::Encoding) -> Mapping {
    if !near.is_single_byte() {
        return Mapping::MultiByte(near);
    }
    let character = |byte: u8| match (name, byte) {
        ("LATIN1" | "LATIN5", ..0xA0) => Some(char::from(byte)),
        ("KOI8U", 0xAE) => Some('╝'),
        ("KOI8U", 0xBE) => Some('╬'),
        ("WIN1255", 0xCA) => None,
        _ => (near.decode_without_bom_handling_and_without_replacement(&[byte])?.chars().next())
            .filter(|it| !(name.starts_with("WIN") && it.is_control())),
    };
    Mapping::SingleByte(Box::new(std::array::from_fn(|at| character(0x80 + at as u8))))
}

pub(super) fn untranslatable(bytes: &[u8], from: &str, to: &str) -> Error {
    let message = format!(
        "character with byte sequence{} in encoding \"{from}\" has no equivalent in encoding \"{to}\"",
        spelled(bytes)
    );
    Error::new(SqlState::UNTRANSLATABLE_CHARACTER, message)
}

pub(super) fn invalid_bytes(bytes: &[u8], encoding: &str) -> Error {
    let message = format!("invalid byte sequence for encoding \"{encoding}\":{}", spelled(bytes));
    Error::new(SqlState::CHARACTER_NOT_IN_REPERTOIRE, message)
}

fn spelled(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!(" {byte:#04x}")).collect()
}
