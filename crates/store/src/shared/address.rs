//! A `postgres://` URL, read as `psql` reads it. No error repeats it, since it may hold a password.

use std::collections::BTreeMap;
use std::path::PathBuf;

use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};

use super::postgres::Check;
use crate::{Error, Result, Tenant};

pub(super) struct Address {
    pub config: Config,
    pub check: Check,
    /// The certificates to trust, in place of the system's.
    pub roots: Option<PathBuf>,
    pub tenant: Tenant,
    /// The URL up to its query, and the query's pairs, with no password and no tenant.
    shown: (String, Vec<String>),
}

impl Address {
    pub fn parse(url: &str, variables: &BTreeMap<String, String>) -> Result<Self> {
        let bad = |problem: &str| Error::Setting(format!("the store's URL {problem}"));
        let variable = |name: &str| {
            variables
                .get(name)
                .filter(|value| !value.is_empty())
                .cloned()
        };
        let rest = url
            .trim()
            .split_once("://")
            .filter(|(scheme, _)| crate::is_postgres(scheme));
        let (_, rest) = rest.ok_or_else(|| bad("does not start with postgres://"))?;
        let (login, rest) = rest.split_once('@').unwrap_or(("", rest));
        // With one of these unescaped, part of a password would be taken for a host or a database, and be shown.
        if rest.contains('@') || login.contains(['/', '?']) {
            return Err(bad(
                "has an @, / or ? in a name or a password: write them as %40, %2F and %3F",
            ));
        }
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));

        let (mut mode, mut roots, mut tenant) = (
            variable("PGSSLMODE"),
            variable("PGSSLROOTCERT"),
            Tenant::default(),
        );
        let (mut port, mut passed, mut shown) = (variable("PGPORT"), Vec::new(), Vec::new());
        for pair in query.split('&') {
            let Some((key, value)) = url::form_urlencoded::parse(pair.as_bytes()).next() else {
                continue;
            };
            match &*key {
                "sslmode" => mode = Some(value.into()),
                "sslrootcert" => roots = Some(value.into()),
                "tenant" => tenant = value.parse()?,
                "port" => port = Some(value.into()),
                _ => passed.push(pair),
            }
            shown.extend((!matches!(&*key, "password" | "tenant")).then(|| pair.to_owned()));
        }
        let at = |login: &str| {
            if login.is_empty() {
                String::new()
            } else {
                format!("{login}@")
            }
        };
        let target = port.map_or_else(|| format!("{place}?"), |port| with_port(place, &port));
        let config =
            format!("postgres://{}{target}{}", at(login), passed.join("&")).parse::<Config>();
        let mut config = config.map_err(|error| {
            let cause = std::error::Error::source(&error)
                .map(ToString::to_string)
                .unwrap_or_default();
            // Only a query's key is ever quoted, but an unescaped & makes one of a password's end.
            bad(&format!(
                "is not valid: {}",
                if query.contains("password") {
                    "look at its query"
                } else {
                    &cause
                }
            ))
        })?;
        fill_in(&mut config, variable).ok_or_else(|| bad("names no host"))?;

        let by_roots = if roots.is_some() {
            Check::Issuer
        } else {
            Check::Nothing
        };
        let (ssl, check) = match mode.map(|mode| mode.to_ascii_lowercase()).as_deref() {
            Some("disable") => (SslMode::Disable, Check::Nothing),
            // Anyone can have a certificate that the system trusts, so only its name says anything.
            None | Some("require" | "verify-ca") if roots.as_deref() == Some("system") => {
                (SslMode::Require, Check::IssuerAndName)
            }
            None | Some("allow" | "prefer") => (SslMode::Prefer, by_roots),
            Some("require") => (SslMode::Require, by_roots),
            Some("verify-ca") if roots.is_none() => {
                return Err(bad("has sslmode=verify-ca, which needs sslrootcert"));
            }
            Some("verify-ca") => (SslMode::Require, Check::Issuer),
            Some("verify-full") => (SslMode::Require, Check::IssuerAndName),
            Some(_) => {
                return Err(bad(
                    "has an sslmode other than disable, prefer, require, verify-ca or verify-full",
                ));
            }
        };
        config.ssl_mode(ssl);
        let shown = (
            format!(
                "postgres://{}{place}",
                at(login.split(':').next().unwrap_or_default())
            ),
            shown,
        );
        Ok(Self {
            config,
            check,
            roots: roots.filter(|roots| roots != "system").map(Into::into),
            tenant,
            shown,
        })
    }

    /// A URL that leads to one tenant's store, for whoever has the password in `PGPASSWORD`.
    pub fn without_secrets(&self, tenant: &Tenant) -> String {
        let (base, pairs) = &self.shown;
        let tenant = (*tenant != Tenant::default()).then(|| format!("tenant={tenant}"));
        let query = Vec::from_iter(pairs.iter().cloned().chain(tenant)).join("&");
        if query.is_empty() {
            base.clone()
        } else {
            format!("{base}?{query}")
        }
    }

    /// The first host, for messages.
    pub fn server(&self) -> String {
        let port = self.config.get_ports().first().unwrap_or(&5432);
        match self.config.get_hosts().first() {
            Some(Host::Tcp(host)) => format!("{host}:{port}"),
            Some(Host::Unix(directory)) => directory.display().to_string(),
            None => format!("port {port}"),
        }
    }
}

/// `HOSTS/DATABASE` and the start of a query, with `port` for each host that has none. The library would give it 5432.
fn with_port(place: &str, port: &str) -> String {
    let (hosts, database) = place.split_once('/').unwrap_or((place, ""));
    if hosts.is_empty() {
        return format!("/{database}?port={port}&");
    }
    let complete = |host: &str| {
        if host.contains(':') && !host.ends_with(']') {
            host.into()
        } else {
            format!("{host}:{port}")
        }
    };
    format!(
        "{}/{database}?",
        Vec::from_iter(hosts.split(',').map(complete)).join(",")
    )
}

/// Takes from the usual variables what the URL leaves out. Gives nothing if there is still no host.
fn fill_in(config: &mut Config, variable: impl Fn(&str) -> Option<String>) -> Option<()> {
    if let Some(user) = variable("PGUSER").filter(|_| config.get_user().is_none()) {
        config.user(user);
    }
    if let Some(password) = variable("PGPASSWORD").filter(|_| config.get_password().is_none()) {
        config.password(password);
    }
    if let Some(database) = variable("PGDATABASE").filter(|_| config.get_dbname().is_none()) {
        config.dbname(database);
    }
    if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
        config.host(variable("PGHOST")?);
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(url: &str) -> Result<Address> {
        Address::parse(url, &[("PGPASSWORD".into(), "from-variable".into())].into())
    }

    #[test]
    fn a_password_is_used_and_never_shown() {
        for (url, password, shown) in [
            (
                "postgres://me:se%40same@db:6432/app",
                "se@same",
                "postgres://me@db:6432/app",
            ),
            (
                "POSTGRESQL://db/app?password=sesame&sslmode=require",
                "sesame",
                "postgres://db/app?sslmode=require",
            ),
            (
                " postgres://me@a,b/app?tenant=Acme\r\n",
                "from-variable",
                "postgres://me@a,b/app?tenant=acme",
            ),
        ] {
            let address = parse(url).unwrap();
            assert_eq!(address.config.get_password(), Some(password.as_bytes()));
            assert_eq!(address.without_secrets(&address.tenant), shown);
        }
    }

    #[test]
    fn a_bad_url_is_not_repeated() {
        for url in [
            "postgres://me:ses@ame@db/app",
            "postgres://me:ses/ame@db/app",
            "postgres://me:ses?ame@db/app",
            "postgres://db/app?password=ses&ame=1",
            "postgres://me:sesame@db:port/app",
            "postgres://me:sesame@db/app?sslmode=sometimes",
            "postgres://me:sesame@/app",
            "mysql://me:sesame@db/app",
        ] {
            let message = parse(url).err().expect(url).to_string().replace("name", "");
            assert!(
                message.starts_with("the store's URL") && !message.contains("ame"),
                "{message}"
            );
        }
    }
}
