//! `webinst`, and the reading of what it writes: Apache's configuration and `default.vrd`.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use quick_xml::escape::{escape, unescape};

use crate::options::{BadOption, Options};
use crate::wire::with_port;

const DESCRIPTOR: &str = "ManagedApplicationDescriptor";

#[derive(Debug, PartialEq, Eq)]
pub struct Publication {
    /// Such as `/buh`; empty for the root.
    pub base: String,
    /// The cluster's address.
    pub server: String,
    pub infobase: String,
}

pub fn publish(words: &[String]) -> anyhow::Result<()> {
    let mut options = Options::short(words, &["publish", "apache24"]);
    options.flag("publish");
    ensure!(options.flag("apache24"), BadOption("apache24".into()));
    let (name, folder): (String, String) = (options.required("wsdir")?, options.required("dir")?);
    let connection: String = options.required("connstr")?;
    let configuration: PathBuf = options.required("confpath")?;
    options.finish()?;
    for (option, value) in [("wsdir", &name), ("dir", &folder)] {
        let breaks_out = |c: char| c == '"' || c.is_control();
        ensure!(!value.contains(breaks_out), BadOption(option.into()));
    }
    let (base, folder) = (name.trim_matches('/'), folder.trim_end_matches('/'));
    let mut text = fs_err::read_to_string(&configuration)?;
    let descriptor = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n\
         <point xmlns=\"http://v8.1c.ru/8.2/virtual-resource-system\"\n\
         \t\tbase=\"/{}\"\n\t\tib=\"{}\">\n</point>\n",
        escape(base),
        escape(&connection)
    );
    userfiles::write_atomic(format!("{folder}/default.vrd"), descriptor)?;
    let section = format!(
        "\n# 1c publication\nAlias \"/{base}\" \"{folder}/\"\n<Directory \"{folder}/\">\n    \
         AllowOverride All\n    Options None\n    Require all granted\n    \
         SetHandler 1c-application\n    {DESCRIPTOR} \"{folder}/default.vrd\"\n</Directory>\n"
    );
    if !text.contains(&section) {
        text += &section;
        userfiles::write_atomic(configuration, text)?;
    }
    println!("Публикация выполнена");
    Ok(())
}

/// The port and the publications in Apache's configuration.
pub fn read(configuration: &Path) -> anyhow::Result<(u16, Vec<Publication>)> {
    let text = fs_err::read_to_string(configuration)?;
    let values = |directive: &'static str| {
        (text.lines())
            .filter_map(move |line| line.trim().strip_prefix(directive)?.strip_prefix(' '))
            .map(|value| value.trim().trim_matches('"'))
    };
    let port = values("Listen").find_map(|address| address.rsplit(':').next()?.parse().ok());
    let port = port.with_context(|| format!("В {} нет Listen", configuration.display()))?;
    let publication = |file| {
        described(&fs_err::read_to_string(file)?)
            .with_context(|| format!("В {file} нет base или ib со Srvr и Ref"))
    };
    let publications: anyhow::Result<_> = values(DESCRIPTOR).map(publication).collect();
    Ok((port, publications?))
}

fn described(descriptor: &str) -> Option<Publication> {
    let attribute = |name: &str| {
        let (_, rest) = descriptor.split_once(&format!("{name}=\""))?;
        unescape(rest.split_once('"')?.0).ok()
    };
    let connection = attribute("ib")?;
    let part = |name: &str| {
        let mut parts = connection
            .split(';')
            .filter_map(|part| part.split_once('='));
        let (_, value) = parts.find(|(key, _)| key.trim().eq_ignore_ascii_case(name))?;
        Some(value.trim().trim_matches('"'))
    };
    Some(Publication {
        base: attribute("base")?.trim_end_matches('/').into(),
        server: with_port(part("Srvr")?, 1541),
        infobase: part("Ref")?.into(),
    })
}
