//! Tying a ledger to one bucket.
//!
//! Replicas that wrote to different buckets could not read each other's originals. So the first
//! replica claims a bucket: it records the URL in the ledger, and puts a marker object in the
//! bucket. Every later replica checks that its own bucket has that marker.

use object_store::ObjectStoreExt;
use toolspool_records::Durability;

use super::bucket::{Bucket, Settings, parse_url};
use crate::error::{Error, Result};
use crate::ledger::Ledger;
use crate::ledger::value::params;
use crate::network::runtime::block_on;
use crate::tenant::Tenant;

/// The bucket of `ledger`. It is claimed if the ledger has none yet, and checked otherwise.
pub(super) fn find_bucket(ledger: &Ledger, settings: &Settings, tenant: &Tenant) -> Result<Bucket> {
    let mut row = ledger
        .query("SELECT id, objects FROM format", &[])?
        .remove(0);
    let ledger_id: String = row.take()?;
    let recorded_url: Option<String> = row.take()?;

    let url = if let Some(url) = &settings.url {
        url.clone()
    } else if let Some(url) = &recorded_url {
        parse_url(url)?
    } else {
        return Err(Error::Setting(
            "a new store or tenant needs --objects URL for its originals".into(),
        ));
    };
    let bucket = settings.bucket(url, tenant, &ledger_id)?;

    if let Some(recorded_url) = recorded_url {
        check_marker(&bucket, &recorded_url)?;
        return Ok(bucket);
    }
    if claim(ledger, &bucket, ledger_id)? {
        return Ok(bucket);
    }
    // Another replica has claimed a bucket in the meantime, so this time the marker is checked.
    find_bucket(ledger, settings, tenant)
}

/// Makes `bucket` the ledger's. This returns false if the ledger already has one.
fn claim(ledger: &Ledger, bucket: &Bucket, ledger_id: String) -> Result<bool> {
    ledger.transaction(Durability::Synced, |session| {
        let sql = "UPDATE format SET objects = ?1 WHERE objects IS NULL";
        if session.execute(sql, params![bucket.url.as_str()])? == 0 {
            return Ok(false);
        }
        bucket.make_private()?;
        let marker = bucket.marker_key();
        block_on(bucket.client.put(&marker, ledger_id.into()))
            .map_err(|error| bucket.error(error))?;
        Ok(true)
    })
}

fn check_marker(bucket: &Bucket, recorded_url: &str) -> Result<()> {
    let marker = bucket.marker_key();
    // This is a GET because the response to a HEAD has no body to say why it was refused.
    match block_on(bucket.client.get(&marker)) {
        Ok(_) => Ok(()),
        Err(object_store::Error::NotFound { .. }) => Err(Error::Setting(format!(
            "{} does not hold this store's originals: it has no {marker}. \
             They were first put in {recorded_url}",
            bucket.url
        ))),
        Err(error) => Err(bucket.error(error)),
    }
}
