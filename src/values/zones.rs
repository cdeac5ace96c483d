//! What `rsinferzones` says of a frame.

use std::sync::Arc;

use serde::Serialize;

/// An area or a line, with its counts since the start.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Zone {
    /// What the user called it.
    pub name: Arc<str>,
    /// Its corners, in the frame's pixels. A line has two.
    pub points: Vec<[f32; 2]>,
    /// The objects in an area now.
    pub inside: u64,
    /// The objects that have entered an area, or crossed a line inwards.
    pub r#in: u64,
    /// Those that have left it, or crossed it outwards.
    pub out: u64,
}

impl Zone {
    /// Whether objects cross it, rather than stay in it.
    pub fn is_line(&self) -> bool {
        self.points.len() == 2
    }
}

/// What an object did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::EnumString, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum EventKind {
    /// It came into an area.
    Enter,
    /// It left an area, or was lost there.
    Leave,
    /// It has been in an area for the `dwell` time.
    Dwell,
    /// It crossed a line inwards.
    CrossIn,
    /// It crossed a line outwards.
    CrossOut,
}

/// Something that a tracked object did at a zone.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Event {
    /// What it did.
    #[serde(rename = "event")]
    pub kind: EventKind,
    /// The zone's name.
    pub zone: Arc<str>,
    /// The object's track.
    pub track: u64,
    /// The number of its class.
    pub class_id: i32,
    /// The name of its class.
    pub label: Option<Arc<str>>,
    /// How long it has been in the area, on leaving and dwelling.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f64>,
}
