//! A spec that takes little memory until it is looked at.

use std::ops::{Deref, DerefMut};
use std::sync::OnceLock;

use serde::{Deserialize, Serialize, Serializer};

use super::PackageSourceSpec;

/// An index lists every version, and a cluster needs a few. The rest stay as JSON.
#[derive(Debug, Clone, Deserialize)]
#[serde(from = "PackageSourceSpec")]
pub struct PackedSpec {
    /// It counts only while `spec` is empty.
    json: Box<[u8]>,
    spec: OnceLock<Box<PackageSourceSpec>>,
}

impl PackedSpec {
    pub(crate) fn pack(&mut self) {
        let json = serde_json::to_vec(&**self).expect("its keys are all text");
        (self.json, self.spec) = (json[..].into(), OnceLock::new());
    }

    /// A copy of the spec.
    pub fn unpacked(&self) -> PackageSourceSpec {
        PackageSourceSpec::clone(self)
    }
}

impl From<PackageSourceSpec> for PackedSpec {
    fn from(spec: PackageSourceSpec) -> Self {
        Self {
            json: Box::default(),
            spec: Box::new(spec).into(),
        }
    }
}

impl Deref for PackedSpec {
    type Target = PackageSourceSpec;

    fn deref(&self) -> &PackageSourceSpec {
        self.spec.get_or_init(|| {
            // `pack` wrote it, from YAML that nests less deeply than JSON may.
            serde_json::from_slice(&self.json).expect("it is a spec's own JSON")
        })
    }
}

impl DerefMut for PackedSpec {
    fn deref_mut(&mut self) -> &mut PackageSourceSpec {
        let _ = &**self;
        self.spec.get_mut().expect("it has just been unpacked")
    }
}

impl PartialEq for PackedSpec {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for PackedSpec {}

impl Serialize for PackedSpec {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (**self).serialize(serializer)
    }
}
