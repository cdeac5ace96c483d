//! DeepStream's releases, and the families that share their structs.

use std::fmt;

use crate::values::error::{Result, bail};

pub(super) const OVERRIDE: &str = "RSINFER_DEEPSTREAM_VERSION";
pub(super) const SUPPORTED: &str = "6.3, 7.0, 7.1, 8.0, 9.0 and 9.1";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Version {
    V6,
    V7,
    V8,
    V9,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Release {
    pub major: u32,
    pub minor: u32,
}

impl Release {
    /// Reads `7.1` or `9.0.2`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.trim().split('.').map(|number| number.parse().ok());
        Some(Self {
            major: numbers.next()??,
            minor: numbers.next()??,
        })
    }

    pub fn family(self) -> Result<Version> {
        match (self.major, self.minor) {
            (6, 3) => Ok(Version::V6),
            (7, _) => Ok(Version::V7),
            (8, 0) => Ok(Version::V8),
            (9, _) => Ok(Version::V9),
            _ => bail!(
                Library,
                "DeepStream {self} is not supported: rsinfer knows the structs of {SUPPORTED}. \
                 If its headers match one of those, set {OVERRIDE} to that release"
            ),
        }
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}
