//! Access to the PostgreSQL, PgBouncer and S3 servers that `.ci/services start` runs on loopback.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use crate::{Ran, process, wait};

pub const PASSWORD: &str = "pg-dummy-password";
pub const S3_KEY: &str = "s3-dummy-key";
pub const S3_SECRET: &str = "s3-dummy-secret";

/// A new database and a new prefix in the bucket, for one test. Dropping this value drops the database.
///
/// A test must hold only one at a time. A second would queue behind [`Services::alone`], which waits for the first.
pub struct Services {
    /// The name of both the database and the prefix.
    pub name: String,
    pub postgres_port: u16,
    pub s3_port: u16,
    /// Most tests share this lock. A test that crashes PostgreSQL holds it exclusively.
    _lock: File,
}

impl Services {
    /// Shares the servers with other tests.
    pub fn new() -> Self {
        Self::with_lock(lock_shared)
    }

    /// Waits for the tests that are using the servers now. Tests that come later wait until this value is dropped.
    pub fn alone() -> Self {
        Self::with_lock(lock_exclusive)
    }

    fn with_lock(acquire: fn(&Path) -> File) -> Self {
        let postgres_port = read_port("postgres.port");
        let s3_port = read_port("s3.port");
        let lock = acquire(&state_directory());

        let services = Self {
            name: format!("test_{:x}", fastrand::u64(..)),
            postgres_port,
            s3_port,
            _lock: lock,
        };
        let create = format!("CREATE DATABASE {}", services.name);
        services.psql("postgres", &create).ok();
        services
    }

    /// Returns the database's URL, including the password. `port` is that of the server or of a relay to it.
    pub fn url(&self, port: u16) -> String {
        database_url(port, &self.name)
    }

    /// Returns the database's URL through PgBouncer, which pools its two connections by transaction.
    pub fn pooled_url(&self) -> String {
        self.url(read_port("pgbouncer.port"))
    }

    /// Returns the environment variables that point the binary at these servers. They include an S3 key and an
    /// endpoint, so the S3 client does not look for either anywhere else.
    pub fn variables(&self) -> BTreeMap<String, String> {
        let s3_url = format!("http://127.0.0.1:{}", self.s3_port);
        let variables = [
            ("TOOLSPOOL_STORE", self.url(self.postgres_port)),
            ("TOOLSPOOL_OBJECTS", format!("s3://toolspool/{}", self.name)),
            ("AWS_ENDPOINT_URL", s3_url),
            ("AWS_ACCESS_KEY_ID", S3_KEY.into()),
            ("AWS_SECRET_ACCESS_KEY", S3_SECRET.into()),
        ];
        variables
            .into_iter()
            .map(|(name, value)| (name.to_owned(), value))
            .collect()
    }

    /// Returns the path of a CA certificate. The one named `authority` signed the server's certificate for
    /// `localhost`, and the one named `stranger` did not.
    pub fn certificate(&self, name: &str) -> String {
        let path = state_directory().join(name).with_extension("pem");
        path.display().to_string()
    }

    /// Runs SQL in the test's database, and returns the rows with `|` between their columns.
    #[track_caller]
    pub fn sql(&self, sql: &str) -> String {
        self.psql(&self.name, sql).ok().stdout.trim_end().to_owned()
    }

    /// Does what [`Self::sql`] does, through PgBouncer.
    #[track_caller]
    pub fn pooled_sql(&self, sql: &str) -> String {
        psql(&self.pooled_url(), sql)
            .ok()
            .stdout
            .trim_end()
            .to_owned()
    }

    /// Crashes PostgreSQL, and returns when it has recovered.
    pub fn crash_postgres(&self) {
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../.ci/services");
        let mut child = process::command(script)
            .arg("crash-postgres")
            .spawn()
            .unwrap();
        assert!(wait::for_exit(&mut child).success());
    }

    #[track_caller]
    fn psql(&self, database: &str, sql: &str) -> Ran {
        psql(&database_url(self.postgres_port, database), sql)
    }
}

#[track_caller]
fn psql(url: &str, sql: &str) -> Ran {
    let mut psql = process::command("psql");
    psql.args(["-XAtq", "-v", "ON_ERROR_STOP=1", "-c", sql, url]);
    Ran::of(psql.stdin(Stdio::null()))
}

impl Default for Services {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Services {
    fn drop(&mut self) {
        let statement = format!("DROP DATABASE {} WITH (FORCE)", self.name);
        self.psql("postgres", &statement);
    }
}

/// Takes a shared lock on the directory, after any test that is already waiting for an exclusive one.
fn lock_shared(directory: &Path) -> File {
    let turnstile = open_turnstile(directory);
    wait::for_call(
        "queueing behind a test that needs the servers alone",
        move || {
            turnstile.lock_shared().unwrap();
            turnstile.unlock().unwrap();
        },
    );

    let lock = File::open(directory).unwrap();
    wait::for_call(
        "waiting for the test that has the servers alone",
        move || {
            lock.lock_shared().unwrap();
            lock
        },
    )
}

/// Takes an exclusive lock on the directory, and stops new shared locks while it waits.
fn lock_exclusive(directory: &Path) -> File {
    let turnstile = open_turnstile(directory);
    let lock = File::open(directory).unwrap();
    wait::for_call("waiting for other tests to leave the servers", move || {
        turnstile.lock().unwrap();
        lock.lock().unwrap();
        turnstile.unlock().unwrap();
        lock
    })
}

/// Opens the file that every test locks before it locks the directory.
///
/// The kernel grants new shared locks even while an exclusive lock is waiting, so overlapping tests could delay the
/// exclusive lock for a whole run. The waiting test therefore holds this file's lock, which stops the others.
fn open_turnstile(directory: &Path) -> File {
    File::create(directory.join("turnstile.lock")).unwrap()
}

fn database_url(port: u16, database: &str) -> String {
    format!("postgres://toolspool:{PASSWORD}@127.0.0.1:{port}/{database}?sslmode=disable")
}

fn read_port(file_name: &str) -> u16 {
    let path = state_directory().join(file_name);
    let text = fs::read_to_string(path).expect("run `.ci/services start` first");
    text.trim().parse().unwrap()
}

/// Returns the directory in which `.ci/services` puts the ports and the certificates.
fn state_directory() -> PathBuf {
    match std::env::var_os("TOOLSPOOL_TEST_SERVICES") {
        Some(directory) => directory.into(),
        None => "/tmp/toolspool-services".into(),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::channel;
    use std::thread;
    use std::time::{Duration, Instant};

    use super::*;

    #[test]
    fn a_waiting_exclusive_lock_comes_before_later_shared_locks() {
        let state = tempfile::tempdir().unwrap();
        let directory = state.path();
        let earlier = [lock_shared(directory), lock_shared(directory)];

        let (sender, holders) = channel();
        thread::scope(|scope| {
            scope.spawn(|| {
                let _lock = lock_exclusive(directory);
                sender.send("exclusive").unwrap();
            });
            let deadline = Instant::now() + process::TIMEOUT;
            while open_turnstile(directory).try_lock_shared().is_ok() {
                assert!(Instant::now() < deadline, "the turnstile was never locked");
                thread::sleep(Duration::from_millis(1));
            }

            scope.spawn(|| {
                let _lock = lock_shared(directory);
                sender.send("shared").unwrap();
            });
            assert!(holders.recv_timeout(Duration::from_millis(100)).is_err());
            drop(earlier);
        });

        let order: Vec<_> = holders.try_iter().collect();
        assert_eq!(order, ["exclusive", "shared"]);
    }
}
