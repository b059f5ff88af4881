//! UTF-16 with a byte order mark, in which Windows PowerShell saves text.

/// The byte order of such a text.
#[derive(Debug, Clone, Copy)]
pub enum Utf16 {
    LittleEndian,
    BigEndian,
}

impl Utf16 {
    /// `None` if `bytes` do not start with the mark.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [0xff, 0xfe, ..] => Some(Utf16::LittleEndian),
            [0xfe, 0xff, ..] => Some(Utf16::BigEndian),
            _ => None,
        }
    }

    /// The text, with its mark.
    pub fn decode(self, bytes: &[u8]) -> String {
        let units = bytes.as_chunks().0.iter().map(|pair| match self {
            Utf16::LittleEndian => u16::from_le_bytes(*pair),
            Utf16::BigEndian => u16::from_be_bytes(*pair),
        });
        String::from_utf16_lossy(&Vec::from_iter(units))
    }

    pub fn encode(self, text: &str) -> Vec<u8> {
        let pairs = text.encode_utf16().map(|unit| match self {
            Utf16::LittleEndian => unit.to_le_bytes(),
            Utf16::BigEndian => unit.to_be_bytes(),
        });
        pairs.flatten().collect()
    }
}
