//! `workspace_search`: the lines that match a regular expression, in drafts and in the files on
//! disk that have no draft.

mod file;

use file::{FileHits, MAX_STORED_HIT_BYTES, Search};
use serde::Serialize;
use toolspool_results::Answer;

use super::survey::{PassedOver, Selection, Survey};
use crate::mount::Mount;
use crate::outcome::{MAX_RETURNED_ITEMS, impl_into_answer};
use crate::reply::Reply;
use crate::{PathReason, Result, Workspace};

/// The outcome of [`Workspace::search`].
///
/// A search can match millions of lines, so `hits` has only the first 1,000. The stored original,
/// under the id in the answer's receipt, has a line for every hit, up to 32 MiB.
#[derive(Clone, Debug, Serialize)]
pub struct Searched {
    /// The answer for a model.
    pub answer: Answer,
    /// The first hits of the stored original, by mount, path and line.
    pub hits: Vec<Hit>,
    /// The number of lines that matched, including those not in `hits`.
    pub hit_count: usize,
    /// The number of files in which a line matched.
    pub file_count: usize,
    /// Whether there were too many hits to store them all. The counts are complete even so.
    pub is_truncated: bool,
    /// The number of files whose search ended at a NUL byte.
    pub binary: usize,
    /// The number of ignored paths that were passed over. A directory counts once.
    pub ignored: usize,
    /// The files, directories and mounts that could not be searched.
    pub incomplete: Vec<PathReason>,
    /// The files of an earlier call that a crash interrupted, and what became of each.
    pub interrupted: Vec<PathReason>,
}

impl_into_answer!(Searched);

/// A line that matched a search.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Hit {
    /// The file's path as `NAME/relative`.
    pub path: String,
    /// The line's number, counted from 1.
    pub line: u64,
    /// The line without its end, and with U+FFFD for bytes that are not UTF-8. Of a line that is
    /// over 400 bytes this is the part around the first match, with `[...]` where it was cut.
    pub text: String,
}

impl Workspace {
    /// Finds the lines that match a regular expression, in drafts and in the files that have no
    /// draft. The answer shows each as `path:line:text`.
    pub fn search(
        &self,
        pattern: &str,
        path: Option<&str>,
        glob: Option<&str>,
    ) -> Result<Searched> {
        let selection = Selection::new(path, glob)?;
        let search = Search::new(pattern)?;
        let mut text = Vec::new();
        let mut hits = Vec::new();
        let mut file_count = 0;
        let mut passed_over = PassedOver::default();
        for (mount, scope) in self.locate_all(path)? {
            let Some(survey) = selection.survey(self, mount, &scope, &mut passed_over)? else {
                continue;
            };
            for file in self.search_mount(&search, mount, &survey, &mut passed_over)? {
                file_count += 1;
                let room = MAX_RETURNED_ITEMS - hits.len();
                if room > 0 {
                    hits.extend(file.hits(mount).take(room));
                }
                text.extend(file.lines);
            }
        }

        let mut reply = Reply::new(&self.results, "workspace_search", Some(pattern));
        reply.count("matches", search.hit_count());
        reply.fact("files", file_count);
        reply.fact("binary", search.binary_files());
        if search.is_full() {
            reply.note(format_args!(
                "only {} MiB of matches were kept: narrow the search",
                MAX_STORED_HIT_BYTES >> 20
            ));
        }
        passed_over.add_to(&mut reply);
        let interrupted = self.take_interrupted();
        Ok(Searched {
            answer: reply.answer_with_view(&text, &interrupted),
            hits,
            hit_count: search.hit_count(),
            file_count,
            is_truncated: search.is_full(),
            binary: search.binary_files(),
            ignored: passed_over.ignored,
            incomplete: passed_over.into_incomplete(),
            interrupted,
        })
    }

    /// The files and drafts of one mount that have hits, in the order of their paths.
    fn search_mount(
        &self,
        search: &Search,
        mount: &Mount,
        survey: &Survey,
        passed_over: &mut PassedOver,
    ) -> Result<Vec<FileHits>> {
        let walked = survey.walk(passed_over, &|file| {
            search.search_file(&file.open()?, mount, file.path)
        })?;
        let mut files = walked.found;

        for (path, draft) in survey.drafts() {
            let Some(id) = draft.content else {
                continue;
            };
            let content = self.store.open_content(id)?;
            match search.search_file(&content, mount, path.clone()) {
                Ok(Some(file)) => files.push(file),
                Ok(None) => {}
                Err(cause) => {
                    let unreadable = PathReason::new(mount.full_path(path), cause);
                    passed_over.unreadable.push(unreadable);
                }
            }
        }
        files.sort_unstable_by(|one, other| one.path.cmp(&other.path));
        Ok(files)
    }
}
