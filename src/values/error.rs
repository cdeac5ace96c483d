//! The one error type, whose kind picks the GStreamer error domain.

use serde::{Deserialize, Serialize};

/// Who has to act on an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A config file or property is wrong.
    Config,
    /// A model, or a file that belongs to it, cannot be used.
    Model,
    /// A buffer or its metadata cannot be used.
    Input,
    /// A shared library is missing or unusable.
    Library,
    /// CUDA, an inference runtime or a parser failed.
    Runtime,
    /// The element is stopping or flushing; not worth a message.
    Cancelled,
    /// With `isolation=process`, the worker has ended. This batch has no results; later ones may.
    Lost,
}

/// An error with a complete message for the user: the cause, and what to do where that is known.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[error("{message}")]
#[non_exhaustive]
pub struct Error {
    /// Who has to act on it.
    pub kind: ErrorKind,
    /// The text that it also displays as.
    pub message: String,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: crate::values::address::hide_secrets(&message.into()),
        }
    }

    pub(crate) fn cancelled() -> Self {
        Self::new(ErrorKind::Cancelled, "cancelled")
    }

    /// Puts what was being done in front of the cause.
    #[must_use]
    pub(crate) fn during(self, stage: impl std::fmt::Display) -> Self {
        Self::new(self.kind, format!("{stage}: {}", self.message))
    }
}

/// `error!(Config, "format", ...)` makes an [`Error`] of that kind.
macro_rules! error {
    ($kind:ident, $($format:tt)+) => {
        $crate::values::error::Error::new($crate::values::error::ErrorKind::$kind, format!($($format)+))
    };
}

/// `bail!(Config, "format", ...)` returns an [`Error`] of that kind.
macro_rules! bail {
    ($($arguments:tt)+) => {
        return Err($crate::values::error::error!($($arguments)+))
    };
}

pub(crate) use {bail, error};
