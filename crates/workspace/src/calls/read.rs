//! `workspace_read`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use toolspool_results::{Answer, LineRange, Receipt, bytes_of};
use toolspool_store::drafts::{Change, Conflict, ContentId, Draft, News};
use toolspool_view::{Source, page};

use crate::disk::Found;
use crate::plan::{self, MAX_TEXT_BYTES};
use crate::reply::Reply;
use crate::visit::{Snapshot, Standing, Terms, Visit};
use crate::{Error, Result, Workspace};

/// A read stores a file of up to this size whole. Of a larger one it stores the page, or paging through the file
/// would copy it once for every page.
const STORED_WHOLE: u64 = 256 << 10;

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
    body: String,
    /// The media type, if the data is an image to hand over.
    image: Option<&'static str>,
}

/// What a read pages through.
enum Content {
    Held(Vec<u8>),
    Large { file: File, len: u64 },
}

impl Workspace {
    /// A page of a file as it is now: its draft, brought up to date with disk, or else disk. The version that it
    /// comes from becomes the base of this reader's next write.
    pub fn read(&self, path: &str, lines: Option<LineRange>, offset: Option<u64>) -> Result<Reading> {
        let (mount, asked) = self.locate(path)?;
        let visit = Visit::start(self, mount, Terms::default())?;
        let standing = visit.standing(visit.scope(&asked)?.0)?;
        let (seen, mut changes) = (visit.seen(&standing.path)?, visit.record(&standing)?);
        let (spelled, disk, conflict) = (mount.spell(&standing.path), standing.disk.version(), standing.conflict());
        let version = standing.draft.map_or(disk, |draft| draft.content);
        changes.push(visit.saw(&standing.path, version, disk, conflict.is_some()));
        if version.is_none() && conflict.is_none() {
            if let Found::Obstacle(what) = standing.disk {
                return Err(mount.refuse(&standing.path, what));
            }
            visit.commit(if seen.is_some() || standing.recorded.is_some() { &changes } else { &[] })?;
            return Err(if standing.draft.is_some() {
                Error::PendingDeletion(spelled)
            } else {
                Error::NotFound(spelled)
            });
        }
        if !standing.path.is_in_git() {
            changes.push(Change::Track { path: standing.path.to_vec(), news: News::Found(disk) });
        }
        if let Some(snapshot) = standing.disk.snapshot().filter(|_| mount.protects(&standing.path).is_none()) {
            visit.keep_as_base(snapshot)?;
        }

        let mut reply = Reply::new(self, "workspace_read", Some(path));
        let is_part = lines.is_some() || offset.is_some();
        reply.fact("state", standing.draft.map(|_| if conflict.is_some() { "conflict" } else { "draft" }));
        reply.fact("changed_since_read", is_part && seen.is_some_and(|seen| seen.content != version));
        let path = standing.path.clone();
        let content = visit.content(standing, &mut reply)?;
        let Shown { data, body, image } =
            self.present(&mut reply, &content, lines, offset).map_err(|error| match error {
                toolspool_results::Error::Original(cause) => mount.unseen(&path)(cause),
                other => other.into(),
            })?;
        visit.commit(&changes)?;
        drop(visit);
        Ok(Reading {
            answer: reply.page(&data, &body),
            image: image.map(|media_type| Image { media_type, bytes: data }),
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
        let whole = bytes_of(content, 0..if len <= STORED_WHOLE { len } else { 0 })?;
        let start = bytes_of(content, 0..len.min(SAMPLE_BYTES))?;
        let starts = |magic: &[u8]| {
            start.len() >= magic.len() && magic.iter().zip(&start).all(|(want, is)| want == is || *want == b'?')
        };
        let media_type = IMAGES.iter().find(|(magic, _)| starts(magic)).map(|&(_, media_type)| media_type);
        let is_binary = !plan::is_text(&start) || (media_type.is_some() && str::from_utf8(&start).is_err());
        if is_binary && lines.is_none() && offset.is_none() {
            reply.fact("type", media_type.unwrap_or("binary"));
            let image = media_type.filter(|_| len <= MAX_IMAGE_BYTES);
            if image.is_none() {
                let what = if media_type.is_some() {
                    "this image is too large for a model"
                } else {
                    "this file is binary or UTF-16"
                };
                reply.say(format_args!("{what}, and is not shown; read it with an offset to see its bytes"));
            }
            let data = if image.is_some() { bytes_of(content, 0..len)? } else { whole };
            return Ok(Shown { data, body: reply.notes(), image });
        }

        let range = content.select(lines, offset)?;
        let first_line = content.line_at(range.start)?;
        let describe = |receipt, end: u64, last_line: u64, lossy| {
            Receipt { from: Some(range.start), next_offset: (end < len).then_some(end), lossy, ..receipt }
                .with("lines", (end > range.start).then(|| format!("{first_line}-{last_line}")))
        };
        let (notes, budget) = (reply.notes(), self.results.budget());
        let longest = describe(reply.receipt_so_far(), len, first_line + budget.lines() as u64, true);
        let room = budget.after(&Receipt { next_offset: Some(len), ..longest }.line()).after(&notes);
        let page = page(content, range.clone(), room)?;
        let last_line = first_line + page.text.lines().count().saturating_sub(1) as u64;
        reply.receipt = describe(reply.receipt_so_far(), page.end, last_line, page.lossy);
        let data = if len <= STORED_WHOLE { whole } else { bytes_of(content, range.start..page.end)? };
        Ok(Shown { data, body: notes + &page.text, image: None })
    }
}

impl Visit<'_> {
    fn content(&self, standing: Standing, reply: &mut Reply) -> Result<Content> {
        let Standing { path, disk, draft, .. } = standing;
        if let Some(draft @ Draft { conflict: Some(conflict), .. }) = draft {
            return self.both_sides(draft, conflict, &disk, reply).map(Content::Held);
        }
        let file = match (draft.and_then(|draft| draft.content), disk) {
            (Some(id), _) => self.workspace.store.open_content(id)?,
            (None, Found::File(Snapshot { bytes: Some(bytes), .. })) => return Ok(Content::Held(bytes)),
            (None, Found::File(Snapshot { file, .. })) => file,
            (None, _) => return Err(Error::NotFound(self.mount.spell(&path))),
        };
        Ok(Content::Large { len: file.metadata().map_err(self.mount.unseen(&path))?.len(), file })
    }

    fn both_sides(
        &self,
        draft: Draft,
        conflict: Conflict,
        disk: &Found<Snapshot>,
        reply: &mut Reply,
    ) -> Result<Vec<u8>> {
        let stored = |id: Option<ContentId>| id.map(|id| self.text(id)).transpose();
        let on_disk = disk.snapshot().map(|snapshot| snapshot.bytes.clone().filter(|bytes| plan::is_text(bytes)));
        let sides = [stored(draft.content)?, on_disk];
        let are_texts = sides.iter().all(|side| matches!(side, Some(Some(_))));
        let base = if are_texts { stored(draft.base)?.flatten().unwrap_or_default() } else { Vec::new() };
        let [ours, theirs] = sides.map(|side| match side {
            Some(Some(text)) => text,
            Some(None) => format!("[binary, or over {} MiB]\n", MAX_TEXT_BYTES >> 20).into_bytes(),
            None => b"[no file]\n".to_vec(),
        });
        let (text, clashes) = plan::both_sides(&base, [&ours, &theirs]);
        let named: Vec<_> = clashes.iter().take(CLASHES_NAMED).map(usize::to_string).collect();
        reply.fact("clashes", clashes.len());
        reply.say(format_args!(
            "conflict: {}. Both sides are below, between markers from line {}. To end it, write the file as it should \
             be, or sync with discard (disk wins), or materialize with force (the workspace wins)",
            plan::explain(conflict),
            named.join(", ")
        ));
        Ok(text)
    }
}

impl Content {
    fn select(&self, lines: Option<LineRange>, offset: Option<u64>) -> toolspool_results::Result<Range<u64>> {
        use toolspool_results::Error::PastEnd;
        let len = self.len();
        let mut range = match (lines, self) {
            (None, _) => 0..len,
            (Some(lines), Self::Held(bytes)) => span(&bytes[..], lines, len)?,
            (Some(lines), Self::Large { file, .. }) => {
                (&*file).rewind()?;
                span(BufReader::with_capacity(STORED_WHOLE as usize, file), lines, len)?
            }
        };
        if let Some(LineRange { first: asked @ 2.., .. }) = lines.filter(|_| range.start == len) {
            return Err(PastEnd { unit: "line", asked, last: self.line_at(len.saturating_sub(1))? });
        }
        if let Some(asked) = offset.filter(|&offset| offset > len) {
            return Err(PastEnd { unit: "offset", asked, last: len });
        }
        range.start = offset.unwrap_or(0).clamp(range.start, range.end);
        Ok(range)
    }
}

/// Where some lines are in a text of `len` bytes.
fn span(mut text: impl BufRead, lines: LineRange, len: u64) -> io::Result<Range<u64>> {
    let mut offset = 0;
    let mut skip = |count: u64| {
        for _ in 0..count {
            match text.skip_until(b'\n')? {
                0 => break,
                skipped => offset += skipped as u64,
            }
        }
        io::Result::Ok(offset.min(len))
    };
    Ok(skip(lines.first - 1)?..if lines.last == u64::MAX { len } else { skip(lines.last - lines.first + 1)? })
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
