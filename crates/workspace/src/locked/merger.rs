//! Merging contents that are in the store.

use toolspool_records::drafts::{Conflict, ContentId, Draft};

use super::LockedMount;
use crate::plan::{self, MAX_TEXT_BYTES, Merged, Merger};
use crate::{Error, Result};

/// Merges the text of a whole write, whose writer may have known the other side's changes.
pub(crate) struct WriteMerger<'a>(pub &'a LockedMount<'a>);

impl LockedMount<'_> {
    /// The bytes of a stored content, if it is a text that can be merged.
    pub fn stored_text(&self, id: ContentId) -> Result<Option<Vec<u8>>> {
        let bytes = self.workspace.store.content(id, MAX_TEXT_BYTES)?;
        Ok(bytes.filter(|bytes| plan::is_text(bytes)))
    }

    /// The three texts of a merge, if all of them can be merged.
    fn stored_texts(&self, ids: [ContentId; 3]) -> Result<Option<[Vec<u8>; 3]>> {
        let mut texts = Vec::new();
        for id in ids {
            texts.extend(self.stored_text(id)?);
        }
        Ok(texts.try_into().ok())
    }

    fn store_draft(&self, text: &[u8], base: ContentId) -> Result<Draft> {
        Ok(Draft {
            content: Some(self.workspace.store.put_content(text)?),
            base: Some(base),
            conflict: None,
        })
    }
}

impl Merger for LockedMount<'_> {
    type Error = Error;

    fn merge_texts(
        &self,
        base: ContentId,
        ours: ContentId,
        theirs: ContentId,
    ) -> Result<Merged<Draft>> {
        let Some([base_text, our_text, their_text]) = self.stored_texts([base, ours, theirs])?
        else {
            return Ok(Err(Conflict::Unmergeable));
        };
        let Some(rebased) = plan::rebase(&base_text, &our_text, &their_text) else {
            return Ok(Err(Conflict::SamePlace));
        };
        let new_base = match rebased.base {
            Some(text) => self.workspace.store.put_content(&text)?,
            None => theirs,
        };
        Ok(Ok(self.store_draft(&rebased.merged, new_base)?))
    }
}

impl Merger for WriteMerger<'_> {
    type Error = Error;

    fn merge_texts(
        &self,
        base: ContentId,
        ours: ContentId,
        theirs: ContentId,
    ) -> Result<Merged<Draft>> {
        let Self(locked) = self;
        let Some([base_text, our_text, their_text]) = locked.stored_texts([base, ours, theirs])?
        else {
            return Ok(Err(Conflict::Unmergeable));
        };
        match plan::merge_written(&base_text, &our_text, &their_text) {
            Some(merged) => Ok(Ok(locked.store_draft(&merged, theirs)?)),
            None => Ok(Err(Conflict::SamePlace)),
        }
    }
}
