//! Recognising a command's processes from another process. Process ids are reused, so an id alone
//! proves nothing.

use rustix::process::Pid;
use toolspool_records::{Record, ResultId};

use super::with_descendants;
use crate::platform::{self, Process};

/// Every command gets its id in this environment variable.
pub(crate) const ID_VARIABLE: &str = "TOOLSPOOL_COMMAND_ID";

/// Every supervisor gets a random name in this variable, which its commands do not inherit. A
/// command's record has that name, and a command with no record has it as its id.
pub(crate) const NAME_VARIABLE: &str = "TOOLSPOOL_SUPERVISOR_NAME";

/// The text for [`Record::leader`]: the leader's id and start stamp, and on a second line the name
/// of the supervisor.
pub(crate) fn leader_identity(leader: Pid, supervisor_name: &ResultId) -> String {
    let start_stamp = platform::start_stamp(leader).unwrap_or_default();
    format!("{} {start_stamp}\n{supervisor_name}", leader.as_raw_pid())
}

/// Returns the process id and the start stamp that [`leader_identity`] recorded.
pub(super) fn recorded_leader(record: &Record) -> Option<(Pid, &str)> {
    let first_line = record.leader.as_deref()?.lines().next()?;
    let (pid, start_stamp) = first_line.split_once(' ')?;
    let pid = Pid::from_raw(pid.parse().ok()?)?;
    Some((pid, start_stamp))
}

/// Returns the supervisor's name that [`leader_identity`] recorded.
pub(crate) fn recorded_supervisor(record: &Record) -> Option<&str> {
    record.leader.as_deref()?.lines().nth(1)
}

/// The supervisor with this name, if it is alive and this process can see it.
pub(crate) fn find_supervisor(name: &str) -> Option<Pid> {
    let assignment = format!("{NAME_VARIABLE}={name}");
    platform::processes()
        .into_iter()
        .find(|process| platform::has_variable(process.pid, &assignment))
        .map(|process| process.pid)
}

/// Whether a process has this command's id in its environment.
pub(super) fn is_marked(process: &Process, id: &ResultId) -> bool {
    platform::has_variable(process.pid, &format!("{ID_VARIABLE}={id}"))
}

/// The descendants that a process had at one moment, each with its start stamp.
pub(crate) struct Descendants(Vec<(Pid, Option<String>)>);

impl Descendants {
    pub fn of(ancestor: Pid) -> Self {
        let is_child = |process: &Process| process.parent == ancestor.as_raw_pid();
        let descendants = with_descendants(platform::processes(), is_child);
        let stamped = descendants
            .iter()
            .map(|process| (process.pid, platform::start_stamp(process.pid)));
        Self(stamped.collect())
    }

    pub fn count_alive(&self) -> u64 {
        let is_one_of_them = |process: &&Process| {
            let mut same_ids = self.0.iter().filter(|(pid, _)| *pid == process.pid);
            same_ids.any(|(pid, stamp)| platform::start_stamp(*pid) == *stamp)
        };
        platform::processes().iter().filter(is_one_of_them).count() as u64
    }
}
