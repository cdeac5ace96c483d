//! What a model infers on. An item keeps its memory alive.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::inference::preprocess::{Placement, Preprocessor};
use crate::values::image::Picture;
use crate::values::results::{Mapping, Rect};
use crate::values::tensor::Shared;

/// One entry of a batch: a picture, or a part of one.
#[derive(Clone)]
pub struct Item(pub(super) Content);

#[derive(Clone)]
pub(super) enum Content {
    Picture(Picture, Part),
    Tensors(TensorRows, Mapping),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Part {
    Whole,
    Upright(Rect),
    Turned { rect: Rect, angle: f32 },
}

impl Part {
    /// `None` where it has no pixels of a frame of this size.
    pub fn placed(self, preprocessor: &Preprocessor, frame: [u32; 2]) -> Option<Placement> {
        match self {
            Self::Whole => preprocessor.place(frame, None),
            Self::Upright(rect) => preprocessor.place(frame, Some(rect)),
            Self::Turned { rect, angle } => preprocessor.place_turned(frame, rect, angle),
        }
    }
}

impl Item {
    /// The whole picture.
    pub fn whole(picture: &Picture) -> Self {
        Self(Content::Picture(picture.clone(), Part::Whole))
    }

    /// A box of the picture, cut to its edges. Results are still in the picture's pixels.
    pub fn crop(picture: &Picture, rect: Rect) -> Self {
        Self(Content::Picture(picture.clone(), Part::Upright(rect)))
    }

    /// A box that is turned about its centre, as a [`Detection`](crate::Detection)'s `angle` says.
    /// The network sees it upright.
    pub fn turned(picture: &Picture, rect: Rect, angle: f32) -> Self {
        Self(Content::Picture(
            picture.clone(),
            Part::Turned { rect, angle },
        ))
    }

    /// Tensors that need no preprocessing. Results return through `mapping`.
    pub(crate) fn tensors(rows: TensorRows, mapping: Mapping) -> Self {
        Self(Content::Tensors(rows, mapping))
    }

    pub(super) fn owner(&self) -> &Arc<dyn Send + Sync> {
        match &self.0 {
            Content::Picture(picture, _) => picture.owner(),
            Content::Tensors(rows, _) => &rows.owner,
        }
    }
}

/// One item's data for one of the model's inputs, in host or device memory.
#[derive(Clone, Copy)]
pub struct TensorRow {
    /// The index in the signature's inputs.
    pub input: usize,
    pub address: u64,
    pub bytes: usize,
}

#[derive(Clone)]
pub struct TensorRows {
    pub(super) rows: SmallVec<[TensorRow; 1]>,
    owner: Arc<dyn Send + Sync>,
}

impl TensorRows {
    /// # Safety
    /// Each row's memory must stay readable while `owner` lives.
    pub unsafe fn from_raw(
        rows: impl IntoIterator<Item = TensorRow>,
        owner: Arc<dyn Send + Sync>,
    ) -> Self {
        Self {
            rows: rows.into_iter().collect(),
            owner,
        }
    }

    /// The same bytes for each of these inputs, which may need fewer.
    pub fn on_host(inputs: impl IntoIterator<Item = usize>, data: Shared<u8>) -> Self {
        let address = data.as_ptr() as u64;
        let bytes = data.len();
        let row = |input| TensorRow {
            input,
            address,
            bytes,
        };
        // SAFETY: the view keeps its bytes alive.
        unsafe { Self::from_raw(inputs.into_iter().map(row), Arc::new(data)) }
    }
}
