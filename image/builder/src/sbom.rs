//! An image's bill of materials, in CycloneDX 1.6. It has no date, so equal images give equal bytes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use pricelist::image::{ImageRef, Manifest, PACKAGES_ANNOTATION};
use pricelist::seed::Chosen;
use pricelist::{BlobCache, Digest};
use serde_json::{Value, json};
use uuid::Uuid;
use wording::Message;

use crate::OwnFiles;

const LOCK_FILE: &str = include_str!("../../../Cargo.lock");
const APPLIANCE: &str = "appliance";
const PROGRAM: &str = "program:1sctl";

/// Where the bill of materials of the image at `image` is.
pub fn beside(image: &Path) -> PathBuf {
    image.with_added_extension("cdx.json")
}

/// What an image was made of.
pub struct Materials<'a> {
    pub distro: &'a str,
    pub disk: Uuid,
    /// Package URLs of what the root takes from Debian and conda-forge.
    pub root: Vec<String>,
    pub own: &'a OwnFiles,
    /// The digest of the layer that holds `own`.
    pub own_layer: Digest,
    /// Those that come with the node, and not with a package.
    pub images: &'a [ImageRef],
    pub packages: &'a [Chosen],
    /// Has every image's manifest.
    pub blobs: BlobCache,
}

/// Components by their references, and what each is made of or needs.
#[derive(Default)]
struct Bill {
    components: BTreeMap<String, Value>,
    parts: BTreeMap<String, BTreeSet<String>>,
}

impl Bill {
    fn link(&mut self, whole: &str, part: &str) {
        (self.parts.entry(whole.into()).or_default()).insert(part.into());
    }

    fn add(&mut self, whole: &str, id: &str, mut component: Value) {
        component["bom-ref"] = id.into();
        self.components.insert(id.into(), component);
        self.link(whole, id);
    }

    fn add_package(&mut self, whole: &str, url: &str, sha256: Option<&str>) {
        let (path, _) = url.split_once('?').unwrap_or((url, ""));
        let (path, version) = path.split_once('@').unwrap_or((path, ""));
        let mut component = json!({
            "type": "library",
            "name": path.rsplit('/').next(),
            "version": version.replace("%2B", "+"),
            "purl": url,
        });
        if let Some(sha256) = sha256 {
            component["hashes"] = hashes(sha256);
        }
        self.add(whole, url, component);
    }
}

fn hashes(sha256: &str) -> Value {
    json!([{"alg": "SHA-256", "content": sha256}])
}

/// The name, version and checksum of each crate that comes from a registry.
fn crates(lock_file: &str) -> impl Iterator<Item = [&str; 3]> {
    lock_file.split("[[package]]").filter_map(|entry| {
        let field = |name: &str| {
            let value = |line| str::strip_prefix(line, name)?.strip_prefix(" = \"");
            entry.lines().find_map(value)?.strip_suffix('"')
        };
        Some([field("name")?, field("version")?, field("checksum")?])
    })
}

impl Materials<'_> {
    pub fn cyclonedx(&self) -> Result<Value, Message> {
        let mut bill = Bill::default();
        for url in &self.root {
            bill.add_package(APPLIANCE, url, None);
        }
        self.add_program(&mut bill)?;

        let mut bought = pricelist::sbom::cyclonedx(self.packages);
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let items = |value: Value| serde_json::from_value::<Vec<Value>>(value);
        for component in items(bought["components"].take()).map_err(Message::quote)? {
            bill.add(APPLIANCE, &text(&component["bom-ref"]), component);
        }
        for mut entry in items(bought["dependencies"].take()).map_err(Message::quote)? {
            for part in items(entry["dependsOn"].take()).map_err(Message::quote)? {
                bill.link(&text(&entry["ref"]), &text(&part));
            }
        }
        let mut images = BTreeSet::from_iter(self.images.iter().map(ToString::to_string));
        for image in &images {
            let component = pricelist::sbom::container(image);
            bill.add(APPLIANCE, &format!("image:{image}"), component);
        }
        images.extend(self.packages.iter().flat_map(|one| one.spec.images.clone()));
        let mut unknown = Vec::new();
        for image in &images {
            let id = format!("image:{image}");
            self.add_contents(&mut bill, &id, image)?;
            unknown.extend((!bill.parts.contains_key(&id)).then_some(id));
        }

        let parts = |(whole, parts)| json!({"ref": whole, "dependsOn": parts});
        let tool =
            json!({"type": "application", "name": "1sctl", "version": env!("CARGO_PKG_VERSION")});
        Ok(json!({
            "bomFormat": "CycloneDX",
            "specVersion": "1.6",
            "serialNumber": self.disk.urn().to_string(),
            "version": 1,
            "metadata": {
                "component": {"bom-ref": APPLIANCE, "type": "platform", "name": self.distro},
                "tools": {"components": [tool]},
            },
            "components": Vec::from_iter(bill.components.values()),
            "dependencies": Vec::from_iter(bill.parts.iter().map(parts)),
            "compositions": [{"aggregate": "unknown", "dependencies": unknown}],
        }))
    }

    fn add_program(&self, bill: &mut Bill) -> Result<(), Message> {
        let version = env!("CARGO_PKG_VERSION");
        let program = json!({"type": "application", "name": "1sctl", "version": version});
        bill.add(APPLIANCE, PROGRAM, program);
        for [name, version, sha256] in crates(LOCK_FILE) {
            let url = format!("pkg:cargo/{name}@{}", version.replace('+', "%2B"));
            bill.add_package(PROGRAM, &url, Some(sha256));
        }
        for (place, source) in self.own.placed() {
            if source != self.own.executable {
                let digest = Digest::of(fs_err::read(source)?);
                let file = json!({"type": "file", "name": place, "hashes": hashes(&digest.hex())});
                bill.add(PROGRAM, &format!("file:{place}"), file);
            }
        }
        Ok(())
    }

    /// An image that was assembled from files names its layers' packages. Others stay closed.
    fn add_contents(&self, bill: &mut Bill, id: &str, image: &str) -> Result<(), Message> {
        let digest = image.parse::<ImageRef>()?.digest;
        let manifest = digest.map(|digest| self.blobs.read(&digest)).transpose()?;
        let manifest = manifest.flatten().map(|bytes| Manifest::parse(&bytes));
        for layer in manifest
            .transpose()
            .map_err(Message::quote)?
            .unwrap_or_default()
            .layers
        {
            if layer.digest == self.own_layer {
                bill.link(id, PROGRAM);
            }
            let urls = layer.annotations.get(PACKAGES_ANNOTATION);
            for url in urls.iter().flat_map(|urls| urls.split_whitespace()) {
                bill.add_package(id, url, None);
            }
        }
        Ok(())
    }
}
