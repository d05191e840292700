//! Reading compressed bodies. A body is forwarded as it came, still compressed, unless it is
//! edited.

use std::io::{self, ErrorKind, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::http::{HeaderMap, header};
use brotli_decompressor::DecompressorWriter as BrotliDecoder;
use bytes::Bytes;
use flate2::write::{MultiGzDecoder, ZlibDecoder};
use zstd::stream::write::Decoder as ZstdDecoder;

use crate::MAX_BODY_BYTES;
use crate::headers::list_items;

const BROTLI_BUFFER_BYTES: usize = 32 << 10;

type Writer = Box<dyn Write + Send>;

/// Undoes a body's `Content-Encoding`, piece by piece.
pub(crate) struct Decoder {
    /// The start of a chain that has one decoder for each coding. A plain body has no chain.
    input: Option<Writer>,
    output: Output,
}

/// The buffer at the end of the chain. The last decoder fills it, and [`Decoder::decode`] empties
/// it.
#[derive(Clone, Default)]
struct Output(Arc<Mutex<Vec<u8>>>);

impl Decoder {
    /// A decoder for the codings that `headers` names. An unknown coding is an error.
    pub fn new(headers: &HeaderMap) -> io::Result<Self> {
        let output = Output::default();
        let mut input: Option<Writer> = None;
        // The header lists the codings in the order in which they were applied, so each decoder
        // goes in front of the one before.
        for coding in list_items(headers, header::CONTENT_ENCODING) {
            let coding = coding.to_ascii_lowercase();
            if coding.is_empty() || coding == b"identity" {
                continue;
            }
            let next = input.unwrap_or_else(|| Box::new(output.clone()));
            input = Some(decoder_for(&coding, next)?);
        }
        Ok(Self { input, output })
    }

    /// The bytes that `piece` adds to the decoded body. If there are more than [`MAX_BODY_BYTES`],
    /// the error is [`ErrorKind::FileTooLarge`].
    pub fn decode(&mut self, piece: &Bytes) -> io::Result<Bytes> {
        let Some(input) = &mut self.input else {
            return Ok(piece.clone());
        };
        input.write_all(piece)?;
        input.flush()?;
        let decoded = std::mem::take(&mut *self.output.lock());
        Ok(decoded.into())
    }
}

/// A writer that undoes `coding`, and writes the result to `next`.
fn decoder_for(coding: &[u8], next: Writer) -> io::Result<Writer> {
    match coding {
        b"gzip" | b"x-gzip" => Ok(Box::new(MultiGzDecoder::new(next))),
        b"deflate" => Ok(Box::new(ZlibDecoder::new(next))),
        b"br" => Ok(Box::new(BrotliDecoder::new(next, BROTLI_BUFFER_BYTES))),
        b"zstd" => Ok(Box::new(ZstdDecoder::new(next)?)),
        _ => Err(ErrorKind::Unsupported.into()),
    }
}

impl Output {
    fn lock(&self) -> MutexGuard<'_, Vec<u8>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Write for Output {
    fn write(&mut self, more: &[u8]) -> io::Result<usize> {
        let mut buffer = self.lock();
        if buffer.len() + more.len() > MAX_BODY_BYTES {
            return Err(ErrorKind::FileTooLarge.into());
        }
        buffer.write(more)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use flate2::write::{GzEncoder, ZlibEncoder};

    use super::*;

    fn decoder(coding: &str) -> io::Result<Decoder> {
        let mut headers = HeaderMap::new();
        headers.insert(header::CONTENT_ENCODING, coding.parse().unwrap());
        Decoder::new(&headers)
    }

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    }

    fn deflate(bytes: &[u8]) -> Vec<u8> {
        let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    }

    fn zstd(bytes: &[u8]) -> Vec<u8> {
        zstd::encode_all(bytes, 1).unwrap()
    }

    #[test]
    fn every_coding_is_read_in_pieces_of_any_size() {
        let long = b"a body that is longer than any buffer\n".repeat(10_000);
        for (coding, encoded, plain) in [
            ("identity", long.clone(), &long[..]),
            ("deflate", deflate(&long), &long),
            ("zstd", zstd(&long), &long),
            ("gzip, zstd", zstd(&gzip(&long)), &long),
            ("GZIP", gzip(&long), &long),
            ("br", b"\x0b\x02\x80hello\x03".into(), b"hello"),
        ] {
            for size in [1, 100, encoded.len()] {
                let mut decoder = decoder(coding).unwrap();
                let mut decoded = Vec::new();
                for piece in encoded.chunks(size) {
                    decoded.extend(decoder.decode(&Bytes::copy_from_slice(piece)).unwrap());
                }
                assert!(decoded == plain, "{coding} in pieces of {size}");
            }
        }
        assert!(decoder("compress").is_err());
    }

    #[test]
    fn decoding_stops_at_the_maximum_size() {
        let frames = zstd(&vec![0; 1 << 20]).repeat(100_000);
        let error = decoder("zstd").unwrap().decode(&frames.into()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::FileTooLarge);
    }
}
