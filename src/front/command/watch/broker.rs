//! Where the MQTT broker is, and how to log in to it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rumqttc::{MqttOptions, TlsConfiguration, Transport};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_saphyr::Spanned;

use super::file::{self, Text, at, check_name, expanded, read_password};

const USUAL_TOPIC: &str = "rsinfer";
const USUAL_QUEUE: usize = 10_000;
const LONGEST_QUEUE: usize = 1_000_000;
const KEEP_ALIVE: Duration = Duration::from_secs(10);
const PEM_LIMIT_MIB: u64 = 4;
pub const LARGEST_MESSAGE: usize = 1 << 20;

#[derive(Clone, PartialEq)]
pub struct Broker {
    pub host: String,
    pub port: u16,
    login: Option<(String, String)>,
    tls: Option<Tls>,
    topic: String,
    /// The most events that wait for it.
    pub queue: usize,
    pub takes_results: bool,
}

/// The contents of the PEM files.
#[derive(Clone, PartialEq)]
struct Tls {
    ca: Option<Vec<u8>>,
    certificate_and_key: Option<(Vec<u8>, Vec<u8>)>,
}

impl Broker {
    pub fn read(place: &Spanned<file::Mqtt>, folder: &Path) -> Result<Self> {
        let mqtt = &place.value;
        let (host, port, is_secure) = at(&mqtt.url, |url| address(&expanded(url)?))?;
        let text = |text: &Option<Text>| {
            text.as_ref()
                .map(|it| at(it, |it| expanded(it)))
                .transpose()
        };
        let pem = |name: &String| {
            ensure!(is_secure, "a certificate needs mqtts:// in 'url'");
            let path = folder.join(expanded(name)?);
            let bytes = crate::foreign::file::read(&path, PEM_LIMIT_MIB);
            bytes.with_context(|| format!("cannot read {}", path.display()))
        };
        let pem = |text: &Option<Text>| text.as_ref().map(|it| at(it, pem)).transpose();
        let (ca, certificate, key) = (pem(&mqtt.ca)?, pem(&mqtt.certificate)?, pem(&mqtt.key)?);
        let (username, password) = (
            text(&mqtt.username)?,
            read_password(mqtt.password.as_ref())?,
        );
        let topic = text(&mqtt.topic)?.unwrap_or(USUAL_TOPIC.into());
        let queue = mqtt.queue.as_ref().map_or(USUAL_QUEUE, |it| it.value);
        at(place, |_| {
            ensure!(
                certificate.is_some() == key.is_some(),
                "give both 'certificate' and 'key'"
            );
            ensure!(
                username.is_some() || password.is_none(),
                "'password' needs 'username'"
            );
            ensure!(
                (1..=LONGEST_QUEUE).contains(&queue),
                "'queue' is 1 to {LONGEST_QUEUE}"
            );
            ensure!(
                rumqttc::valid_topic(&topic),
                "'topic' cannot have a + or a #"
            );
            check_name(&topic)?;
            let broker = Self {
                host,
                port,
                login: username.map(|name| (name, password.unwrap_or_default())),
                tls: is_secure.then_some(Tls {
                    ca,
                    certificate_and_key: certificate.zip(key),
                }),
                topic: topic.trim_end_matches('/').into(),
                queue,
                takes_results: mqtt.results,
            };
            broker.options().map(|_| broker)
        })
    }

    /// The camera's name is one level, whatever is in it.
    pub fn topic(&self, camera: &str, kind: &str) -> String {
        let escape = |letter: char| match letter {
            '/' | '+' | '#' | '%' => format!("%{:02X}", letter as u8),
            _ => letter.to_string(),
        };
        let level: String = camera.chars().map(escape).collect();
        format!("{}/{level}/{kind}", self.topic)
    }

    pub fn options(&self) -> Result<MqttOptions> {
        // Every broker takes an id of up to 23 letters and digits.
        let id = format!(
            "rsinfer{:08x}{:08x}",
            glib::random_int(),
            glib::random_int()
        );
        let mut options = MqttOptions::new(id, &self.host, self.port);
        options.set_keep_alive(KEEP_ALIVE);
        options.set_max_packet_size(LARGEST_MESSAGE, 2 * LARGEST_MESSAGE);
        if let Some((username, password)) = &self.login {
            options.set_credentials(username, password);
        }
        if let Some(tls) = &self.tls {
            let config = TlsConfiguration::Rustls(Arc::new(tls.config()?));
            options.set_transport(Transport::Tls(config));
        }
        Ok(options)
    }
}

/// The host, the port, and whether it takes TLS.
fn address(url: &str) -> Result<(String, u16, bool)> {
    const FORM: &str = "'url' is as in mqtt://host:1883 or mqtts://host:8883";
    ensure!(
        !url.contains('@'),
        "give the broker's login as 'username' and 'password'"
    );
    let url: axum::http::Uri = url.parse().context(FORM)?;
    let (usual_port, is_secure) = match url.scheme_str() {
        Some("mqtt") => (1883, false),
        Some("mqtts") => (8883, true),
        _ => bail!(FORM),
    };
    let host = url.host().context(FORM)?;
    let has_no_port = url.authority().is_some_and(|it| it == host);
    let port = url.port_u16().or(has_no_port.then_some(usual_port));
    ensure!(url.path() == "/", "'url' has no path. Give that as 'topic'");
    Ok((host.into(), port.context(FORM)?, is_secure))
}

impl Tls {
    fn config(&self) -> Result<rustls::ClientConfig> {
        let certificates = |pem| CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>();
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(match &self.ca {
            Some(pem) => certificates(pem).context("'ca' is not PEM")?,
            None => rustls_native_certs::load_native_certs().certs,
        });
        ensure!(
            !roots.is_empty(),
            "there is no certificate to trust. Name a PEM file in 'ca'"
        );
        #[expect(deprecated, reason = "the other provider takes minutes to build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let builder = rustls::ClientConfig::builder_with_provider(provider);
        let builder = builder
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots);
        let Some((certificate, key)) = &self.certificate_and_key else {
            return Ok(builder.with_no_client_auth());
        };
        let key = PrivateKeyDer::from_pem_slice(key).context("'key' is no unencrypted PEM key")?;
        let chain = certificates(certificate).context("'certificate' is not PEM")?;
        let config = builder.with_client_auth_cert(chain, key);
        config.context("'certificate' and 'key' cannot be used")
    }
}
