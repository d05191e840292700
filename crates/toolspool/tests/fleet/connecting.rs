//! Connecting to PostgreSQL: its address, TLS, and the schema that the first connection creates.

use toolspool_testkit::Ran;
use toolspool_testkit::relay::Relay;
use toolspool_testkit::services::PASSWORD;

use crate::Rig;

#[test]
#[ignore = "needs .ci/services"]
fn the_port_may_be_in_the_query_or_a_variable() {
    let mut rig = Rig::s3();
    let port = rig.services().postgres_port.to_string();
    let database = rig.services().name.clone();
    rig.set("PGHOST", "127.0.0.1");

    let mut assert_connects = |address: String, port_variable: &str| {
        rig.set("PGPORT", port_variable);
        let url = format!("postgres://toolspool:{PASSWORD}@{address}");
        rig.run(&["--store", &url, "list"]).ok();
    };
    assert_connects(format!("127.0.0.1/{database}"), &port);
    assert_connects(format!("/{database}"), &port);

    // The variable is not read when the URL has a port, so it may be invalid.
    for address in [
        format!("127.0.0.1/{database}?port={port}&sslmode=disable"),
        format!("127.0.0.1:{port}/{database}"),
        format!("/{database}?port={port}&application_name=test"),
    ] {
        assert_connects(address, "none");
    }
}

/// How an attempt to connect ends.
enum Connection {
    Plain,
    Encrypted,
    /// The error message has these words.
    Fails(&'static str),
}

#[test]
#[ignore = "needs .ci/services"]
fn sslmode_checks_what_it_names() {
    use Connection::{Encrypted, Fails, Plain};

    // The server's certificate is for the name, and not for the address.
    const NAME: &str = "localhost";
    const ADDRESS: &str = "127.0.0.1";
    const UNKNOWN_ISSUER: Connection = Fails("UnknownIssuer");
    const WRONG_NAME: Connection = Fails("not valid for name");
    const UNREADABLE_ROOT: Connection = Fails("cannot read sslrootcert");

    let rig = Rig::s3();
    let relay = Relay::to(rig.services().postgres_port);
    let plain_url = rig.services().url(relay.port);
    for (host, mode, root_certificate, expected) in [
        (ADDRESS, "disable", None, Plain),
        (ADDRESS, "prefer", None, Encrypted),
        (ADDRESS, "require", None, Encrypted),
        (ADDRESS, "require", Some("stranger"), UNKNOWN_ISSUER),
        (ADDRESS, "verify-ca", Some("authority"), Encrypted),
        (ADDRESS, "verify-ca", Some("stranger"), UNKNOWN_ISSUER),
        (ADDRESS, "verify-full", Some("authority"), WRONG_NAME),
        (NAME, "verify-full", Some("authority"), Encrypted),
        (NAME, "verify-full", Some("postgres/server"), Encrypted),
        (NAME, "verify-full", None, UNKNOWN_ISSUER),
        (NAME, "verify-full", Some("absent"), UNREADABLE_ROOT),
    ] {
        let mut url = plain_url.replace(ADDRESS, host).replace("disable", mode);
        if let Some(name) = root_certificate {
            url += &format!("&sslrootcert={}", rig.services().certificate(name));
        }

        let ran = rig.run(&["--store", &url, "list"]);
        let sql_was_readable = String::from_utf8_lossy(&relay.take().bytes).contains("SELECT");
        match expected {
            Plain => {
                ran.ok();
                assert!(sql_was_readable, "{mode}");
            }
            Encrypted => {
                ran.ok();
                assert!(!sql_was_readable, "{mode}");
            }
            Fails(cause) => {
                ran.fails_with(cause);
            }
        }
    }
}

#[test]
#[ignore = "needs .ci/services"]
fn replicas_create_the_schema_together_and_refuse_a_newer_one() {
    let mut rig = Rig::s3();
    let objects = rig.variables.remove("TOOLSPOOL_OBJECTS").unwrap();
    Ran::of(&mut rig.gateway_command(&["--tenant", "new"])).fails_with("needs --objects");

    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                rig.gateway(&["--objects", &objects]);
            });
        }
    });
    let services = rig.services();
    let rows = services.sql("SELECT objects FROM toolspool_default.format WHERE version > 1");
    assert_eq!(rows, objects);

    services.sql("UPDATE toolspool_default.format SET version = 99");
    rig.run(&["list"]).fails_with("use a newer toolspool");
}

#[test]
#[ignore = "needs .ci/services"]
fn a_command_that_stores_nothing_creates_no_tenant() {
    let rig = Rig::files();
    rig.run(&["view", "--tenant", "acme"]).ok();

    let mistyped_url = format!("{}&tenant=acne", rig.database_url());
    for command in [
        "list",
        "read last",
        "stats",
        "report",
        "guard log",
        "verify",
        "prune",
        "purge --all",
        "mcp --tools read",
    ] {
        for choice in [["--tenant", "acne"], ["--store", &mistyped_url]] {
            let arguments: Vec<&str> = command.split(' ').chain(choice).collect();
            rig.run(&arguments)
                .fails_with("no such tenant: it has acme");
        }
    }
    let schemas = "SELECT nspname FROM pg_namespace WHERE nspname LIKE 'toolspool%'";
    assert_eq!(rig.services().sql(schemas), "toolspool_acme");
}
