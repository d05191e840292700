//! A store behind PgBouncer, which gives each transaction another connection to the server.

use toolspool_testkit::provider::POISON;

use crate::{Rig, is_stub, opening};

/// Whatever a session can leave behind for the next client of its connection. The pooler itself sets
/// `application_name` for each client.
const LEFTOVERS: &str = "
    SELECT name FROM pg_settings WHERE source = 'session' AND name <> 'application_name'
    UNION ALL SELECT statement FROM pg_prepared_statements
    UNION ALL SELECT locktype FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()";

#[test]
#[ignore = "needs .ci/services"]
fn tenants_share_pooled_connections_and_leave_nothing_in_them() {
    const TURNS: usize = 10;
    let rig = Rig::pooled();
    let tenants = ["acme", "beta", "gamma"];

    std::thread::scope(|scope| {
        for tenant in tenants {
            let rig = &rig;
            scope.spawn(move || {
                let gateway = rig.gateway(&["--tenant", tenant]);
                for turn in 0..TURNS {
                    let call = format!("call_{tenant}_{turn}");
                    let conversation = opening(&call).round(&[(&call, POISON)]);
                    gateway.client.ask(&conversation);
                }
            });
        }
    });
    assert!(is_stub(&rig.received()[0]));
    for tenant in tenants {
        assert_eq!(rig.guard_log(&["--tenant", tenant]).len(), TURNS);
        rig.run(&["verify", "--tenant", tenant]).ok();
    }

    // The pooler hands its two connections out in turn.
    for _ in 0..4 {
        assert_eq!(rig.services().pooled_sql(LEFTOVERS), "");
    }
}
