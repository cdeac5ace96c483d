//! The boundary to DeepStream: its structs, and its libraries, which load when first needed.

mod api;
mod batch;
mod event;
mod init_params;
mod layer;
mod layout;
#[cfg(feature = "python")]
pub mod lent;
mod packing;
mod release;
mod surface;
pub(crate) mod sys;
mod transform;
mod version;

pub(crate) use api::Api;
pub(crate) use batch::{LockedBatch, entries};
pub use batch::{has_batch_meta, stamp_input, stamp_output};
pub use event::{StreamEvent, parse_event};
pub use init_params::{DetectionParams, InitParams, InitValues, Text};
pub use layer::LayerInfo;
pub(crate) use layout::Layout;
pub use release::Version;
pub use surface::{Surface, SurfaceMemory, read_surfaces};
pub use transform::{Canvas, Copier, Kind, Opaque, OwnSurface, Shape, describe_surfaces, platform};
pub use version::{abi_version, describe};
