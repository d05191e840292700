//! The envelope of a message, which lets two versions of toolspool see that they differ.
//!
//! | Bytes | Content |
//! |---|---|
//! | 4 | the length of all that follows, little-endian |
//! | 5 | [`MARKER`] |
//! | 4 | the sender's [`VERSION`], little-endian |
//! | the rest | the request's number and the message, in postcard |
//!
//! The first three rows must never change. The first release of toolspool spoke an *unversioned*
//! protocol, whose frames have only the first row and the last.

use std::io::{self, ErrorKind, Read};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::VERSION;

const LENGTH_BYTES: usize = size_of::<u32>();

/// No frame is longer. Four bytes of text always spell a greater length, so the output of a program
/// that is no supervisor is refused at once.
const MAX_CONTENT_BYTES: usize = 1 << 27;

/// An unversioned frame has a `u32` in postcard at this place, and these bytes are not a valid
/// one. So an unversioned peer rejects every frame that has the marker, and never sends one.
const MARKER: [u8; 5] = [0xff; 5];

/// The user of an unversioned server reads this text. That server adds advice to every refusal,
/// about stopping other commands, which does not apply here.
const UNVERSIONED_REFUSAL: &str = "the command was not started: toolspool was upgraded while \
    this server was running. Restart the server, and ignore the rest of this message";

/// A frame came from another version of toolspool, and was not decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Mismatch {
    #[error("the peer speaks the unversioned protocol, and this process speaks version {VERSION}")]
    Unversioned,
    #[error("the peer speaks protocol version {0}, and this process speaks version {VERSION}")]
    Version(u32),
}

impl Mismatch {
    /// The mismatch that made [`read`] fail, if that was the cause.
    pub fn behind(error: &io::Error) -> Option<Self> {
        error.get_ref()?.downcast_ref().copied()
    }

    /// The frame with which a supervisor tells such a peer that their versions differ.
    pub fn refusal(self) -> io::Result<Vec<u8>> {
        match self {
            // The peer will read no further than the version.
            Self::Version(_) => encode(0, &()),
            // An unversioned peer cannot read a version, so it gets a refusal in its own encoding.
            Self::Unversioned => {
                const FIRST_REQUEST: u32 = 1;
                const REFUSED_VARIANT: u32 = 1;
                let reply = (FIRST_REQUEST, REFUSED_VARIANT, UNVERSIONED_REFUSAL);
                with_length(&[], &reply)
            }
        }
    }
}

/// Whether [`read`] failed because the frame came from another version.
pub(crate) fn is_mismatch(error: &io::Error) -> bool {
    Mismatch::behind(error).is_some()
}

/// Makes the frame for a message that belongs to the request with this number.
pub(crate) fn encode(number: u32, message: &impl Serialize) -> io::Result<Vec<u8>> {
    with_length(&[&MARKER, &VERSION.to_le_bytes()], &(number, message))
}

/// Reads one frame, and returns its request number and its message. A frame of another version is
/// read to its end, so that its sender can finish writing, and fails with a [`Mismatch`].
pub(crate) fn read<T: DeserializeOwned>(mut source: impl Read) -> io::Result<(u32, T)> {
    let mut length = [0; LENGTH_BYTES];
    source.read_exact(&mut length)?;
    let length = u32::from_le_bytes(length) as usize;
    if length > MAX_CONTENT_BYTES {
        return Err(io::Error::other("what it wrote is not a message"));
    }
    let mut content = vec![0; length];
    source.read_exact(&mut content)?;

    match check_version(&content) {
        Ok(message) => postcard::from_bytes(message).map_err(io::Error::other),
        Err(mismatch) => Err(io::Error::new(ErrorKind::InvalidData, mismatch)),
    }
}

/// Returns what follows the version, if the version is this one.
fn check_version(content: &[u8]) -> Result<&[u8], Mismatch> {
    let after_marker = content.strip_prefix(&MARKER);
    let Some((version, message)) = after_marker.and_then(<[u8]>::split_first_chunk) else {
        return Err(Mismatch::Unversioned);
    };
    match u32::from_le_bytes(*version) {
        VERSION => Ok(message),
        other => Err(Mismatch::Version(other)),
    }
}

/// Joins the fields of a header and an encoded body, and puts their total length in front.
fn with_length(header: &[&[u8]], body: &impl Serialize) -> io::Result<Vec<u8>> {
    // Most requests fit in this space, so their frame is allocated once.
    let mut frame = Vec::with_capacity(64);
    frame.extend([0; LENGTH_BYTES]);
    for field in header {
        frame.extend_from_slice(field);
    }
    let mut frame = postcard::to_extend(body, frame).map_err(io::Error::other)?;

    let length = u32::try_from(frame.len() - LENGTH_BYTES).map_err(io::Error::other)?;
    frame[..LENGTH_BYTES].copy_from_slice(&length.to_le_bytes());
    Ok(frame)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::Request;

    fn mismatch_of(frame: &[u8]) -> Option<Mismatch> {
        let error = read::<Request>(frame).err()?;
        Mismatch::behind(&error)
    }

    #[test]
    fn the_envelope_never_changes() {
        let frame = encode(7, &Request::Stop).unwrap();
        assert_eq!(frame[..4], (frame.len() as u32 - 4).to_le_bytes());
        assert_eq!(frame[4..9], [0xff; 5]);
        assert_eq!(frame[9..13], VERSION.to_le_bytes());
        assert!(matches!(read(&frame[..]), Ok((7, Request::Stop))));
    }

    #[test]
    fn an_unversioned_peer_cannot_decode_even_the_number() {
        let frame = encode(1, &Request::Stop).unwrap();
        let number = postcard::from_bytes::<u32>(&frame[LENGTH_BYTES..]);
        assert_eq!(number, Err(postcard::Error::DeserializeBadVarint));
    }

    #[test]
    fn an_unversioned_frame_is_recognised_whatever_its_number() {
        for number in [0, 1, 0x7f, 0xff, 0x0fff_ffff, u32::MAX] {
            let frame = with_length(&[], &(number, Request::Signal(i32::MIN))).unwrap();
            assert_eq!(mismatch_of(&frame), Some(Mismatch::Unversioned));
        }
    }

    #[test]
    fn a_frame_of_another_version_is_refused_although_it_would_decode() {
        let other = VERSION + 1;
        let frame = with_length(&[&MARKER, &other.to_le_bytes()], &(1_u32, Request::Stop)).unwrap();
        assert_eq!(mismatch_of(&frame), Some(Mismatch::Version(other)));
    }
}
