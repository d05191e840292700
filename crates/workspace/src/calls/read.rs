//! `workspace_read`.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use toolspool_records::drafts::{Change, Conflict, ContentId, Draft, News, Seen, Version};
use toolspool_results::{Answer, LineRange, range_of, show};
use toolspool_view::{Source, bytes_of};

use crate::disk::Found;
use crate::plan::{self, Clash, MAX_TEXT_BYTES};
use crate::reply::Reply;
use crate::visit::{Snapshot, Standing, Terms, Visit};
use crate::{Error, Result, Workspace};

/// A read from the start stores the whole file, up to [`MAX_TEXT_BYTES`]. A read of a part does so only up to this
/// size, or paging through a file would copy it once for every page.
const STORED_WITH_ANY_PAGE: u64 = 256 << 10;

/// Providers take 5 MB of base64.
const MAX_IMAGE_BYTES: u64 = 3_750_000;

/// As much as git looks at to call a file binary.
const SAMPLE_BYTES: u64 = 8000;

const CLASHES_NAMED: usize = 10;

/// The formats that models take, by how they start. A `?` stands for any byte.
const IMAGES: [(&[u8], &str); 5] = [
    (b"\x89PNG\r\n\x1a\n", "image/png"),
    (b"\xff\xd8\xff", "image/jpeg"),
    (b"GIF87a", "image/gif"),
    (b"GIF89a", "image/gif"),
    (b"RIFF????WEBP", "image/webp"),
];

pub struct Reading {
    pub answer: Answer,
    pub image: Option<Image>,
}

pub struct Image {
    pub media_type: &'static str,
    pub bytes: Vec<u8>,
}

/// An answer that is ready but for being stored.
struct Shown {
    data: Vec<u8>,
    answer: Answer,
    /// The media type, if the data is an image to hand over.
    image: Option<&'static str>,
    /// The bytes that a page shows, unless they are all.
    part: Option<Range<u64>>,
}

/// What a read pages through.
enum Content {
    Held(Vec<u8>),
    Large { file: File, len: u64 },
}

impl Workspace {
    /// A page of a file as it is now: its draft, brought up to date with disk, or else disk. The version that it
    /// comes from becomes the base of this reader's next write, but for changes since their last read that the page
    /// does not show.
    pub fn read(
        &self,
        path: &str,
        lines: Option<LineRange>,
        offset: Option<u64>,
    ) -> Result<Reading> {
        let (mount, asked) = self.locate(path)?;
        let visit = Visit::start(self, mount, Terms::default())?;
        let standing = visit.standing(visit.scope(&asked)?.0)?;
        let (seen, mut changes) = (visit.seen(&standing.path)?, visit.record(&standing)?);
        let (spelled, disk, conflict) = (
            mount.spell(&standing.path),
            standing.disk.version(),
            standing.conflict(),
        );
        let version = standing.draft.map_or(disk, |draft| draft.content);
        if version.is_none() && conflict.is_none() {
            if let Found::Obstacle(what) = standing.disk {
                return Err(mount.refuse(&standing.path, what));
            }
            changes.push(visit.saw(&standing.path, None, disk, false));
            visit.commit(if seen.is_some() || standing.recorded.is_some() {
                &changes
            } else {
                &[]
            })?;
            return Err(if standing.draft.is_some() {
                Error::PendingDeletion(spelled)
            } else {
                Error::NotFound(spelled)
            });
        }
        if !standing.path.is_in_git() {
            changes.push(Change::Track {
                path: standing.path.to_vec(),
                news: News::Found(disk),
            });
        }
        if let Some(snapshot) = standing
            .disk
            .snapshot()
            .filter(|_| mount.protects(&standing.path).is_none())
        {
            visit.keep_as_base(snapshot)?;
        }

        let mut reply = Reply::new(self, "workspace_read", Some(path));
        let is_part = lines.is_some() || offset.is_some();
        reply.fact(
            "state",
            standing.draft.map(|_| {
                if conflict.is_some() {
                    "conflict"
                } else {
                    "draft"
                }
            }),
        );
        reply.fact(
            "changed_since_read",
            is_part && seen.as_ref().is_some_and(|seen| seen.content != version),
        );
        let (path, has_draft) = (standing.path.clone(), standing.draft.is_some());
        let (content, clashes) = visit.content(standing, &mut reply)?;
        let Shown {
            data,
            answer,
            image,
            part,
        } = self
            .present(&mut reply, &content, lines, offset)
            .map_err(|error| match error {
                toolspool_results::Error::Original(cause) => mount.unseen(&path)(cause),
                other => other.into(),
            })?;
        let in_mind = match (seen, part) {
            // A page of a conflict that has no clash on it shows nothing of what a write would settle.
            (_, Some(part)) if conflict.is_some() => {
                let is_shown =
                    |Clash { bytes, .. }: &Clash| bytes.start < part.end && part.start < bytes.end;
                clashes.iter().any(is_shown).then_some((version, disk))
            }
            (Some(seen), Some(part)) => Some(match visit.known_after(&seen, version, part)? {
                None => (version, disk),
                known => (known, if has_draft { seen.base } else { known }),
            }),
            _ => Some((version, disk)),
        };
        changes.extend(
            in_mind.map(|(content, base)| visit.saw(&path, content, base, conflict.is_some())),
        );
        visit.commit(&changes)?;
        drop(visit);
        Ok(Reading {
            answer: reply.page(&data, answer),
            image: image.map(|media_type| Image {
                media_type,
                bytes: data,
            }),
        })
    }

    fn present(
        &self,
        reply: &mut Reply,
        content: &Content,
        lines: Option<LineRange>,
        offset: Option<u64>,
    ) -> toolspool_results::Result<Shown> {
        let len = content.len();
        reply.fact("bytes", len);
        let is_from_start = lines.is_none() && offset.unwrap_or(0) == 0;
        let stores_whole = len
            <= if is_from_start {
                MAX_TEXT_BYTES
            } else {
                STORED_WITH_ANY_PAGE
            };
        reply.fact("stored", (!stores_whole).then_some("page"));
        let data = |page| bytes_of(content, if stores_whole { 0..len } else { page });
        let start = bytes_of(content, 0..len.min(SAMPLE_BYTES))?;
        let starts = |magic: &[u8]| {
            start.len() >= magic.len()
                && magic
                    .iter()
                    .zip(&start)
                    .all(|(want, is)| want == is || *want == b'?')
        };
        let media_type = IMAGES
            .iter()
            .find(|(magic, _)| starts(magic))
            .map(|&(_, media_type)| media_type);
        let is_binary =
            !plan::is_text(&start) || (media_type.is_some() && str::from_utf8(&start).is_err());
        if is_binary && lines.is_none() && offset.is_none() {
            reply.fact("type", media_type.unwrap_or("binary"));
            let image = media_type.filter(|_| len <= MAX_IMAGE_BYTES);
            if image.is_none() {
                let what = if media_type.is_some() {
                    "this image is too large for a model"
                } else {
                    "this file is binary or UTF-16"
                };
                reply.say(format_args!(
                    "{what}, and is not shown; read it with an offset to see its bytes"
                ));
            }
            let notes = reply.notes();
            let mut answer = Answer::new(reply.receipt_so_far(), &notes);
            if image.is_some() && stores_whole {
                answer.shown.ranges.push(0..len);
            }
            return Ok(Shown {
                data: data(0..0)?,
                answer,
                image,
                part: None,
            });
        }

        let (range, notes) = (range_of(content, lines, offset)?, reply.notes());
        let budget = self.results.budget();
        let mut answer = show::page(
            content,
            range.clone(),
            reply.receipt_so_far(),
            &notes,
            budget,
        )?;
        let page = range.start..answer.receipt.next_offset.unwrap_or(len);
        if !stores_whole {
            // The stored original is only this page.
            for shown in &mut answer.shown.ranges {
                *shown = 0..shown.end - shown.start;
            }
        }
        let part = (page != (0..len)).then(|| page.clone());
        Ok(Shown {
            data: data(page)?,
            answer,
            image: None,
            part,
        })
    }
}

impl Visit<'_> {
    /// What a reader has in mind after a part of `version`, if there are changes that they have still not seen. Taking
    /// `version` for it would let their next whole write erase those.
    fn known_after(
        &self,
        seen: &Seen,
        version: Version,
        part: Range<u64>,
    ) -> Result<Option<ContentId>> {
        let versions = seen
            .content
            .zip(version)
            .filter(|(known, now)| known != now && self.descends_from(seen));
        let Some((known, now)) = versions else {
            return Ok(None);
        };
        let Some((known, now)) = self.text(known)?.zip(self.text(now)?) else {
            return Ok(None);
        };
        let known = plan::with_changes_in(&known, &now, part.start as usize..part.end as usize);
        Ok((known != now)
            .then(|| self.workspace.store.put_content(&known))
            .transpose()?)
    }

    fn content(&self, standing: Standing, reply: &mut Reply) -> Result<(Content, Vec<Clash>)> {
        let Standing {
            path, disk, draft, ..
        } = standing;
        if let Some(
            draft @ Draft {
                conflict: Some(conflict),
                ..
            },
        ) = draft
        {
            return self
                .both_sides(draft, conflict, &disk, reply)
                .map(|(text, clashes)| (Content::Held(text), clashes));
        }
        let file = match (draft.and_then(|draft| draft.content), disk) {
            (Some(id), _) => self.workspace.store.open_content(id)?,
            (
                None,
                Found::File(Snapshot {
                    bytes: Some(bytes), ..
                }),
            ) => return Ok((Content::Held(bytes), Vec::new())),
            (None, Found::File(Snapshot { file, .. })) => file,
            (None, _) => return Err(Error::NotFound(self.mount.spell(&path))),
        };
        Ok((
            Content::Large {
                len: file.metadata().map_err(self.mount.unseen(&path))?.len(),
                file,
            },
            Vec::new(),
        ))
    }

    fn both_sides(
        &self,
        draft: Draft,
        conflict: Conflict,
        disk: &Found<Snapshot>,
        reply: &mut Reply,
    ) -> Result<(Vec<u8>, Vec<Clash>)> {
        let stored = |id: Option<ContentId>| id.map(|id| self.text(id)).transpose();
        let on_disk = disk
            .snapshot()
            .map(|snapshot| snapshot.bytes.clone().filter(|bytes| plan::is_text(bytes)));
        let sides = [stored(draft.content)?, on_disk];
        let are_texts = sides.iter().all(|side| matches!(side, Some(Some(_))));
        let base = if are_texts {
            stored(draft.base)?.flatten().unwrap_or_default()
        } else {
            Vec::new()
        };
        let [ours, theirs] = sides.map(|side| match side {
            Some(Some(text)) => text,
            Some(None) => format!("[binary, or over {} MiB]\n", MAX_TEXT_BYTES >> 20).into_bytes(),
            None => b"[no file]\n".to_vec(),
        });
        let (text, clashes) = plan::both_sides(&base, [&ours, &theirs]);
        let named: Vec<_> = clashes
            .iter()
            .take(CLASHES_NAMED)
            .map(|clash| clash.first_line.to_string())
            .collect();
        reply.fact("clashes", clashes.len());
        reply.say(format_args!(
            "conflict: {}. Both sides are between markers, from line {}. To end it, read them and write the file as it \
             should be, or sync with discard (disk wins), or materialize with force (the workspace wins)",
            plan::explain(conflict),
            named.join(", ")
        ));
        Ok((text, clashes))
    }
}

impl Source for Content {
    fn len(&self) -> u64 {
        match self {
            Self::Held(bytes) => Source::len(bytes),
            Self::Large { len, .. } => *len,
        }
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Held(bytes) => bytes.read_at(offset, buffer),
            Self::Large { file, .. } => file.read_at(buffer, offset),
        }
    }
}
