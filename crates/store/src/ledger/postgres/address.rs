//! A `postgres://` URL, read as `psql` reads it.
//!
//! No error repeats the URL, since it may hold a password.

use std::collections::BTreeMap;
use std::error::Error as _;
use std::path::PathBuf;

use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};

use super::tls::Check;
use crate::error::{Error, Result};
use crate::scheme::is_postgres;
use crate::tenant::Tenant;

/// The environment's variables, by name.
type Variables = BTreeMap<String, String>;

/// Everything that is needed to connect to a shared ledger.
pub(crate) struct Address {
    pub(super) config: Config,
    pub(super) check: Check,
    /// A file of certificates to trust in place of the system's.
    pub(super) roots: Option<PathBuf>,
    /// The tenant that the URL names, or else the default one.
    pub tenant: Tenant,
    /// The URL up to its query, without the password.
    public_base: String,
    /// The pairs of the query, without the password and the tenant.
    public_pairs: Vec<String>,
}

/// A URL of the form `postgres://LOGIN@PLACE?QUERY`. A part that the URL lacks is empty.
struct UrlParts<'a> {
    /// `USER` or `USER:PASSWORD`.
    login: &'a str,
    /// `HOSTS/DATABASE`.
    place: &'a str,
    query: &'a str,
}

/// The options in a URL's query, with defaults from the environment.
struct Options<'a> {
    ssl_mode: Option<String>,
    ssl_root_cert: Option<String>,
    port: Option<String>,
    tenant: Tenant,
    /// The other pairs, which the driver interprets.
    driver_pairs: Vec<&'a str>,
    /// Every pair except the password and the tenant.
    public_pairs: Vec<String>,
}

impl Address {
    /// Parses a URL. The `PG*` variables fill in what it leaves out.
    pub fn parse(url: &str, variables: &Variables) -> Result<Self> {
        let parts = UrlParts::split(url)?;
        let options = Options::parse(parts.query, variables)?;

        let mut config = driver_config(&parts, &options)?;
        fill_from_variables(&mut config, variables)?;
        let (ssl_mode, check) = options.tls()?;
        config.ssl_mode(ssl_mode);

        let user = parts.login.split(':').next().unwrap_or_default();
        let roots_file = options.ssl_root_cert.filter(|roots| roots != "system");
        Ok(Self {
            config,
            check,
            roots: roots_file.map(PathBuf::from),
            tenant: options.tenant,
            public_base: format!("{}{}", url_start(user), parts.place),
            public_pairs: options.public_pairs,
        })
    }

    /// The URL of one tenant's store. It works for whoever has the password in `PGPASSWORD`.
    pub fn without_secrets(&self, tenant: &Tenant) -> String {
        let mut pairs = self.public_pairs.clone();
        if *tenant != Tenant::default() {
            pairs.push(format!("tenant={tenant}"));
        }
        if pairs.is_empty() {
            return self.public_base.clone();
        }
        format!("{}?{}", self.public_base, pairs.join("&"))
    }

    /// The first host, for error messages.
    pub(super) fn server_name(&self) -> String {
        let port = self.config.get_ports().first().unwrap_or(&5432);
        match self.config.get_hosts().first() {
            Some(Host::Tcp(host)) => format!("{host}:{port}"),
            Some(Host::Unix(directory)) => directory.display().to_string(),
            None => format!("port {port}"),
        }
    }
}

impl<'a> UrlParts<'a> {
    fn split(url: &'a str) -> Result<Self> {
        let after_scheme = match url.trim().split_once("://") {
            Some((scheme, rest)) if is_postgres(scheme) => rest,
            _ => return Err(bad_url("does not start with postgres://")),
        };
        let (login, rest) = after_scheme.split_once('@').unwrap_or(("", after_scheme));

        // If one of these characters is not escaped, part of a password would be taken for a host
        // or a database, and would then appear in messages.
        if rest.contains('@') || login.contains(['/', '?']) {
            return Err(bad_url(
                "has an @, / or ? in a name or a password: write them as %40, %2F and %3F",
            ));
        }
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        Ok(Self {
            login,
            place,
            query,
        })
    }
}

impl<'a> Options<'a> {
    fn parse(query: &'a str, variables: &Variables) -> Result<Self> {
        let mut options = Self {
            ssl_mode: variable(variables, "PGSSLMODE"),
            ssl_root_cert: variable(variables, "PGSSLROOTCERT"),
            port: variable(variables, "PGPORT"),
            tenant: Tenant::default(),
            driver_pairs: Vec::new(),
            public_pairs: Vec::new(),
        };
        for pair in query.split('&') {
            let Some((key, value)) = url::form_urlencoded::parse(pair.as_bytes()).next() else {
                continue;
            };
            match &*key {
                "sslmode" => options.ssl_mode = Some(value.into()),
                "sslrootcert" => options.ssl_root_cert = Some(value.into()),
                "tenant" => options.tenant = value.parse()?,
                "port" => options.port = Some(value.into()),
                _ => options.driver_pairs.push(pair),
            }
            if key != "password" && key != "tenant" {
                options.public_pairs.push(pair.to_owned());
            }
        }
        Ok(options)
    }

    /// Whether to use TLS, and what to check of the server's certificate.
    fn tls(&self) -> Result<(SslMode, Check)> {
        let mode = self.ssl_mode.as_deref().map(str::to_ascii_lowercase);
        let roots = self.ssl_root_cert.as_deref();
        let default_check = match roots {
            Some(_) => Check::Issuer,
            None => Check::Nothing,
        };
        match mode.as_deref() {
            Some("disable") => Ok((SslMode::Disable, Check::Nothing)),
            // Anyone can get a certificate that the system trusts, so its name must be checked too.
            None | Some("require" | "verify-ca") if roots == Some("system") => {
                Ok((SslMode::Require, Check::IssuerAndName))
            }
            None | Some("allow" | "prefer") => Ok((SslMode::Prefer, default_check)),
            Some("require") => Ok((SslMode::Require, default_check)),
            Some("verify-ca") if roots.is_none() => {
                Err(bad_url("has sslmode=verify-ca, which needs sslrootcert"))
            }
            Some("verify-ca") => Ok((SslMode::Require, Check::Issuer)),
            Some("verify-full") => Ok((SslMode::Require, Check::IssuerAndName)),
            Some(_) => Err(bad_url(
                "has an sslmode other than disable, prefer, require, verify-ca or verify-full",
            )),
        }
    }
}

/// Lets the driver parse the URL, without the options that are handled here.
fn driver_config(parts: &UrlParts, options: &Options) -> Result<Config> {
    let place = match &options.port {
        Some(port) => place_with_port(parts.place, port),
        None => format!("{}?", parts.place),
    };
    let query = options.driver_pairs.join("&");
    let url = format!("{}{place}{query}", url_start(parts.login));

    url.parse::<Config>().map_err(|error| {
        // The driver quotes only keys of the query. But if a password has an unescaped `&`, the
        // rest of the password is taken for a key.
        if parts.query.contains("password") {
            return bad_url("is not valid: look at its query");
        }
        let cause = error.source().map(ToString::to_string).unwrap_or_default();
        bad_url(&format!("is not valid: {cause}"))
    })
}

/// The part of a URL that precedes its hosts.
fn url_start(login: &str) -> String {
    if login.is_empty() {
        "postgres://".to_owned()
    } else {
        format!("postgres://{login}@")
    }
}

/// `HOSTS/DATABASE` and the start of a query, with `port` added to each host that has none. The
/// driver would give such a host port 5432.
fn place_with_port(place: &str, port: &str) -> String {
    let (hosts, database) = place.split_once('/').unwrap_or((place, ""));
    if hosts.is_empty() {
        return format!("/{database}?port={port}&");
    }

    let mut hosts_with_ports = Vec::new();
    for host in hosts.split(',') {
        // An IPv6 address has colons of its own, inside its brackets.
        let has_port = host.contains(':') && !host.ends_with(']');
        if has_port {
            hosts_with_ports.push(host.to_owned());
        } else {
            hosts_with_ports.push(format!("{host}:{port}"));
        }
    }
    format!("{}/{database}?", hosts_with_ports.join(","))
}

/// Takes what the URL leaves out from the usual variables. This fails if there is still no host.
fn fill_from_variables(config: &mut Config, variables: &Variables) -> Result<()> {
    if config.get_user().is_none()
        && let Some(user) = variable(variables, "PGUSER")
    {
        config.user(user);
    }
    if config.get_password().is_none()
        && let Some(password) = variable(variables, "PGPASSWORD")
    {
        config.password(password);
    }
    if config.get_dbname().is_none()
        && let Some(database) = variable(variables, "PGDATABASE")
    {
        config.dbname(database);
    }
    if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
        let Some(host) = variable(variables, "PGHOST") else {
            return Err(bad_url("names no host"));
        };
        config.host(host);
    }
    Ok(())
}

/// The value of a variable. An empty variable counts as unset.
fn variable(variables: &Variables, name: &str) -> Option<String> {
    variables
        .get(name)
        .filter(|value| !value.is_empty())
        .cloned()
}

fn bad_url(problem: &str) -> Error {
    Error::Setting(format!("the store's URL {problem}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(url: &str) -> Result<Address> {
        let variables = BTreeMap::from([("PGPASSWORD".into(), "from-variable".into())]);
        Address::parse(url, &variables)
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
            let message = parse(url).err().expect(url).to_string();
            assert!(message.starts_with("the store's URL"), "{message}");
            // Every password ends in "ame", and so does the word "name" in the messages.
            assert!(!message.replace("name", "").contains("ame"), "{message}");
        }
    }
}
