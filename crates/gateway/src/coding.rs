//! Reading compressed bodies. What is forwarded stays compressed unless it is edited.

use std::io::{self, ErrorKind, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::http::{HeaderMap, header};
use bytes::Bytes;
use flate2::write::{MultiGzDecoder, ZlibDecoder};

use crate::MAX_BODY_BYTES;

const BROTLI_BUFFER: usize = 32 << 10;

/// Undoes a body's `Content-Encoding`, piece by piece.
pub(crate) struct Decoder {
    /// Absent for a body that is not encoded.
    input: Option<Box<dyn Write + Send>>,
    output: Output,
}

/// The end of a chain of decoders, shared with whoever takes from it.
#[derive(Clone, Default)]
struct Output(Arc<Mutex<Vec<u8>>>);

impl Decoder {
    /// Fails for an unknown coding.
    pub fn new(headers: &HeaderMap) -> io::Result<Self> {
        let (output, mut input) = (Output::default(), None);
        let codings = headers
            .get_all(header::CONTENT_ENCODING)
            .iter()
            .flat_map(|list| list.as_bytes().split(|&byte| byte == b','));
        for coding in codings.map(|coding| coding.trim_ascii().to_ascii_lowercase()) {
            let mut next = || {
                input
                    .take()
                    .unwrap_or_else(|| Box::new(output.clone()) as Box<dyn Write + Send>)
            };
            input = Some(match &*coding {
                b"" | b"identity" => continue,
                b"gzip" | b"x-gzip" => Box::new(MultiGzDecoder::new(next())),
                b"deflate" => Box::new(ZlibDecoder::new(next())),
                b"br" => Box::new(brotli_decompressor::DecompressorWriter::new(
                    next(),
                    BROTLI_BUFFER,
                )),
                b"zstd" => Box::new(zstd::stream::write::Decoder::new(next())?),
                _ => return Err(ErrorKind::Unsupported.into()),
            });
        }
        Ok(Self { input, output })
    }

    /// All that `piece` adds to the body. More than [`MAX_BODY_BYTES`] is [`ErrorKind::FileTooLarge`].
    pub fn decode(&mut self, piece: &Bytes) -> io::Result<Bytes> {
        let Some(input) = &mut self.input else {
            return Ok(piece.clone());
        };
        input.write_all(piece)?;
        input.flush()?;
        Ok(std::mem::take(&mut *self.output.bytes()).into())
    }
}

impl Output {
    fn bytes(&self) -> MutexGuard<'_, Vec<u8>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Write for Output {
    fn write(&mut self, more: &[u8]) -> io::Result<usize> {
        let mut bytes = self.bytes();
        if bytes.len() + more.len() > MAX_BODY_BYTES {
            Err(ErrorKind::FileTooLarge.into())
        } else {
            bytes.write(more)
        }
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
        Decoder::new(&HeaderMap::from_iter([(
            header::CONTENT_ENCODING,
            coding.parse().unwrap(),
        )]))
    }

    fn zstd(bytes: &[u8]) -> Vec<u8> {
        zstd::encode_all(bytes, 1).unwrap()
    }

    #[test]
    fn every_coding_is_read_in_pieces_of_any_size() {
        let long = b"a body that is longer than any buffer\n".repeat(10_000);
        let (mut gzip, mut deflate) = (
            GzEncoder::new(vec![], Compression::fast()),
            ZlibEncoder::new(vec![], Compression::fast()),
        );
        gzip.write_all(&long).and(deflate.write_all(&long)).unwrap();
        let gzip = gzip.finish().unwrap();
        for (coding, encoded, plain) in [
            ("identity", long.clone(), &long[..]),
            ("deflate", deflate.finish().unwrap(), &long),
            ("zstd", zstd(&long), &long),
            ("gzip, zstd", zstd(&gzip), &long),
            ("GZIP", gzip, &long),
            ("br", b"\x0b\x02\x80hello\x03".into(), b"hello"),
        ] {
            for size in [1, 100, encoded.len()] {
                let mut decoder = decoder(coding).unwrap();
                let pieces = encoded
                    .chunks(size)
                    .map(|piece| decoder.decode(&Bytes::copy_from_slice(piece)).unwrap());
                assert!(
                    Vec::from_iter(pieces).concat() == plain,
                    "{coding} in pieces of {size}"
                );
            }
        }
        assert!(decoder("compress").is_err());
    }

    #[test]
    fn decoding_stops_at_the_limit() {
        let frames = zstd(&vec![0; 1 << 20]).repeat(100_000);
        assert_eq!(
            decoder("zstd")
                .unwrap()
                .decode(&frames.into())
                .unwrap_err()
                .kind(),
            ErrorKind::FileTooLarge
        );
    }
}
