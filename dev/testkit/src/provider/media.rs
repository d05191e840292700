//! Images and PDFs for tests, in base64. The mock provider reads only their headers.

use data_encoding::BASE64;

pub(super) const PNG_SIGNATURE: &[u8] = b"\x89PNG\r\n\x1a\n";

/// The provider cannot process an image or a PDF that has these bytes, although its header is sound.
pub(super) const DAMAGE: &[u8] = b"mock-cannot-decode-this";

pub fn base64(bytes: &[u8]) -> String {
    BASE64.encode(bytes)
}

/// Returns a PNG that claims this size in pixels, and has `filler` bytes after its header.
pub fn png(width: u32, height: u32, filler: usize) -> String {
    base64(&[png_header(width, height), vec![0; filler]].concat())
}

/// Returns a PNG that only the provider knows to be broken.
pub fn damaged_png() -> String {
    base64(&[&png_header(64, 64), DAMAGE].concat())
}

pub fn pdf() -> String {
    base64(b"%PDF-1.7\n%%EOF\n")
}

/// Returns a PDF that only the provider knows to be broken.
pub fn damaged_pdf() -> String {
    base64(&[b"%PDF-1.7\n", DAMAGE].concat())
}

fn png_header(width: u32, height: u32) -> Vec<u8> {
    let size = [width.to_be_bytes(), height.to_be_bytes()].concat();
    [PNG_SIGNATURE, b"\0\0\0\x0dIHDR", &size, b"\x08\x02\0\0\0"].concat()
}
