//! TensorRT's releases, and what each can do.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Release {
    pub rtx: bool,
    pub major: u32,
    pub minor: u32,
}

impl Release {
    /// Whether builder flags choose the precision; otherwise the ONNX file does.
    pub fn is_weakly_typed(self) -> bool {
        !self.rtx && self.major < 11
    }

    pub fn is_before_10(self) -> bool {
        !self.rtx && self.major < 10
    }

    pub(super) fn is_supported(self) -> bool {
        self.rtx || (self.major, self.minor) >= (8, 5)
    }

    /// Within a major version TensorRT only appends to its interfaces, and the adapter uses
    /// nothing that a major version's first release lacks. The nearest older headers come first.
    pub(super) fn pick(self, offered: impl Iterator<Item = Self>) -> Option<Self> {
        offered
            .filter(|headers| (headers.rtx, headers.major) == (self.rtx, self.major))
            .min_by_key(|headers| {
                (
                    headers.minor > self.minor,
                    headers.minor.abs_diff(self.minor),
                )
            })
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "TensorRT{} {}.{}",
            if self.rtx { "-RTX" } else { "" },
            self.major,
            self.minor
        )
    }
}

/// A release with its patch level.
#[derive(Clone, Copy, Debug)]
pub struct Version {
    pub release: Release,
    patch: u32,
}

impl Version {
    /// `number` is from `getInferLibVersion`, which has one digit fewer before TensorRT 10.
    pub fn new(rtx: bool, number: i32) -> Self {
        let number = number as u32;
        let unit = if rtx || number >= 100_000 {
            10_000
        } else {
            1_000
        };
        let release = Release {
            rtx,
            major: number / unit,
            minor: number % unit / 100,
        };
        Self {
            release,
            patch: number % 100,
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.release, self.patch)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn release(major: u32, minor: u32) -> Release {
        Release {
            rtx: major == 1,
            major,
            minor,
        }
    }

    #[test]
    fn versions_of_both_numberings_are_read() {
        assert_eq!(Version::new(false, 8503).release, release(8, 5));
        assert_eq!(Version::new(false, 101_601).release, release(10, 16));
        assert_eq!(Version::new(true, 10_400).release, release(1, 4));
    }

    #[test]
    fn the_nearest_headers_of_the_same_major_version_are_picked() {
        let offered = [
            release(1, 4),
            release(10, 3),
            release(10, 16),
            release(11, 4),
        ];
        let pick = |major, minor| release(major, minor).pick(offered.into_iter());
        assert_eq!(pick(10, 16), Some(release(10, 16)));
        assert_eq!(pick(10, 15), Some(release(10, 3)));
        assert_eq!(pick(11, 0), Some(release(11, 4)));
        assert_eq!(pick(8, 6), None);
    }
}
