//! Writing PEM (RFC 7468).

use base64::prelude::{BASE64_STANDARD, Engine};

/// RFC 7468, section 2, asks for lines of 64 characters, which hold 48 bytes.
const LINE_LENGTH: usize = 64;
const BYTES_PER_LINE: usize = 48;

/// One PEM block, with its lines joined by `separator` and no separator at the end.
pub fn pem(label: &str, der: &[u8], separator: &str) -> String {
    let (mut text, end) = (format!("-----BEGIN {label}-----{separator}"), format!("-----END {label}-----"));
    let lines = der.chunks(BYTES_PER_LINE);
    // A string that grew later would leave parts of a private key in freed memory.
    text.reserve(lines.len() * (LINE_LENGTH + separator.len()) + end.len());
    for line in lines {
        BASE64_STANDARD.encode_string(line, &mut text);
        text.push_str(separator);
    }
    text + &end
}
