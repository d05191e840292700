//! The images that are sound in themselves, but that a request has no room for.

use super::{Block, BlockKind, Limits};
use crate::Api;

/// This much base64 holds the size of nearly any image, even after a JPEG's metadata.
const HEADER_BASE64_BYTES: usize = 128 << 10;

/// Counts the images of one request against the limits of its API.
pub struct ImageCount {
    limits: &'static Limits,
    count: usize,
    /// Whether an image was added that a crowded request cannot have.
    has_large_image: bool,
}

impl ImageCount {
    /// Starts from the `earlier` images of a request, which is to get at most `new` more. Returns
    /// `None` if so few cannot break a limit that `api` is known to have.
    pub fn after(api: Api, earlier: usize, new: usize) -> Option<Self> {
        let limits = api.dialect().limits.as_ref()?;
        if earlier + new <= limits.max_uncrowded_images {
            return None;
        }
        Some(Self {
            limits,
            count: earlier,
            has_large_image: false,
        })
    }

    /// Counts the block `json` if it is an image. If the provider would surely reject the request
    /// with it, it is not counted, and the error is a clause for the model that says why.
    pub fn add(&mut self, json: &str) -> Result<(), String> {
        let block = Block::read(json);
        if block.kind != BlockKind::Image {
            return Ok(());
        }
        let max_images = self.limits.max_images;
        if self.count >= max_images {
            return Err(format!("a request can have only {max_images} images"));
        }

        let max_uncrowded = self.limits.max_uncrowded_images;
        let max_pixels = self.limits.max_crowded_image_pixels;
        let is_large = longer_side(&block).is_some_and(|pixels| pixels > max_pixels);
        if self.count >= max_uncrowded && (is_large || self.has_large_image) {
            return Err(format!(
                "a request with an image over {max_pixels} pixels a side can have only {max_uncrowded} images"
            ));
        }
        self.count += 1;
        self.has_large_image |= is_large;
        Ok(())
    }
}

fn longer_side(image: &Block) -> Option<usize> {
    let header = image.start_of_data(HEADER_BASE64_BYTES)?;
    let size = imagesize::blob_size(&header).ok()?;
    Some(size.width.max(size.height))
}
