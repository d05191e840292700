//! The PostgreSQL and the S3 server that `.ci/services start` runs on loopback.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Ran;

pub const PASSWORD: &str = "pg-dummy-password";
pub const S3_KEY: &str = "s3-dummy-key";
pub const S3_SECRET: &str = "s3-dummy-secret";

/// A new database and a new prefix in the bucket. Dropping it drops the database.
pub struct Services {
    pub name: String,
    pub postgres_port: u16,
    pub s3_port: u16,
    /// Held shared, and alone by a test that crashes the server.
    _lock: File,
}

impl Services {
    pub fn new() -> Self {
        Self::locked(File::lock_shared)
    }

    /// Waits until no other test uses the servers.
    pub fn alone() -> Self {
        Self::locked(File::lock)
    }

    fn locked(take: fn(&File) -> std::io::Result<()>) -> Self {
        let port = |name| {
            fs::read_to_string(directory().join(name)).expect("run `.ci/services start` first")
        };
        let [postgres_port, s3_port] =
            ["postgres.port", "s3.port"].map(|name| port(name).trim().parse().unwrap());
        let lock = File::open(directory()).unwrap();
        take(&lock).unwrap();
        let services = Self {
            name: format!("test_{:x}", fastrand::u64(..)),
            postgres_port,
            s3_port,
            _lock: lock,
        };
        services
            .psql("postgres", &format!("CREATE DATABASE {}", services.name))
            .ok();
        services
    }

    /// With the password, for a server or a relay on this port.
    pub fn url(&self, port: u16) -> String {
        format!(
            "postgres://toolspool:{PASSWORD}@127.0.0.1:{port}/{}?sslmode=disable",
            self.name
        )
    }

    /// What leads the binary to these servers. With a key and an endpoint, the S3 client looks nowhere else.
    pub fn variables(&self) -> BTreeMap<String, String> {
        let variables = [
            ("TOOLSPOOL_STORE", self.url(self.postgres_port)),
            ("TOOLSPOOL_OBJECTS", format!("s3://toolspool/{}", self.name)),
            (
                "AWS_ENDPOINT_URL",
                format!("http://127.0.0.1:{}", self.s3_port),
            ),
            ("AWS_ACCESS_KEY_ID", S3_KEY.into()),
            ("AWS_SECRET_ACCESS_KEY", S3_SECRET.into()),
        ];
        variables.map(|(name, value)| (name.into(), value)).into()
    }

    /// `authority` has signed the server's certificate for `localhost`, and `stranger` has not.
    pub fn certificate(&self, name: &str) -> String {
        directory()
            .join(name)
            .with_extension("pem")
            .display()
            .to_string()
    }

    /// The rows, with `|` between columns.
    #[track_caller]
    pub fn sql(&self, sql: &str) -> String {
        self.psql(&self.name, sql).ok().stdout.trim_end().to_owned()
    }

    /// Returns when it has recovered.
    pub fn crash_postgres(&self) {
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../.ci/services");
        assert!(
            Command::new(script)
                .arg("crash-postgres")
                .status()
                .unwrap()
                .success()
        );
    }

    fn psql(&self, database: &str, sql: &str) -> Ran {
        let url = self.url(self.postgres_port).replace(&self.name, database);
        Command::new("psql")
            .args(["-XAtq", "-v", "ON_ERROR_STOP=1", "-c", sql, &url])
            .output()
            .unwrap()
            .into()
    }
}

impl Default for Services {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Services {
    fn drop(&mut self) {
        self.psql(
            "postgres",
            &format!("DROP DATABASE {} WITH (FORCE)", self.name),
        );
    }
}

fn directory() -> PathBuf {
    std::env::var_os("TOOLSPOOL_TEST_SERVICES").map_or("/tmp/toolspool-services".into(), Into::into)
}
