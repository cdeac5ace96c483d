//! The pictures that a family of models was trained on.

use serde::{Deserialize, Serialize};

/// The network gets `(scale * level - mean) / deviation`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub is_bgr: bool,
    pub scale: f32,
    pub mean: [f32; 3],
    pub deviation: [f32; 3],
    /// `None` stretches the picture.
    pub padding: Option<Padding>,
    /// As the key `centre-crop`.
    pub centre_crop: Option<f32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Padding {
    pub place: Place,
    pub level: u8,
}

/// Where a picture goes within its padding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Place {
    Corner,
    Centre,
    /// At the left and at full height, squeezed if it is then too wide.
    Line,
}

impl Recipe {
    /// Levels from 0 to 255.
    pub const LEVELS: Self = Self {
        is_bgr: false,
        scale: 1.0,
        mean: [0.0; 3],
        deviation: [1.0; 3],
        padding: None,
        centre_crop: None,
    };
    /// Levels from 0 to 1.
    pub const FRACTIONS: Self = Self {
        scale: 1.0 / 255.0,
        ..Self::LEVELS
    };
    /// Levels from -1 to 1.
    pub const SIGNED: Self = Self::FRACTIONS.normalised([0.5; 3], [0.5; 3]);
    pub const IMAGENET: Self =
        Self::FRACTIONS.normalised([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]);

    #[must_use]
    pub const fn normalised(self, mean: [f32; 3], deviation: [f32; 3]) -> Self {
        Self {
            mean,
            deviation,
            ..self
        }
    }

    #[must_use]
    pub const fn bgr(self) -> Self {
        Self {
            is_bgr: true,
            ..self
        }
    }

    /// Padded at the right or the bottom.
    #[must_use]
    pub const fn padded(mut self, level: u8) -> Self {
        let place = Place::Corner;
        self.padding = Some(Padding { place, level });
        self
    }

    #[must_use]
    pub const fn centred(mut self, level: u8) -> Self {
        let place = Place::Centre;
        self.padding = Some(Padding { place, level });
        self
    }

    #[must_use]
    pub const fn as_line(mut self, level: u8) -> Self {
        let place = Place::Line;
        self.padding = Some(Padding { place, level });
        self
    }

    /// The lines of a config that say the same. A grey input gets the values of green.
    pub fn lines(&self, is_grey: bool) -> Vec<String> {
        let list = |[a, b, c]: [f32; 3]| {
            if is_grey {
                b.to_string()
            } else {
                format!("{a};{b};{c}")
            }
        };
        let mut lines = vec![
            format!("net-scale-factor={}", self.scale),
            format!("input-mean={}", list(self.mean)),
        ];
        if self.deviation != Self::LEVELS.deviation {
            lines.push(format!("input-std={}", list(self.deviation)));
        }
        if is_grey {
            lines.push("model-color-format=2".into());
        } else if self.is_bgr {
            lines.push("model-color-format=1".into());
        }
        if let Some(Padding { place, level }) = self.padding {
            lines.push("maintain-aspect-ratio=1".into());
            match place {
                Place::Corner => {}
                Place::Centre => lines.push("symmetric-padding=1".into()),
                Place::Line => lines.push("fill-height=1".into()),
            }
            lines.push(format!("pad-value={level}"));
        }
        lines
    }
}

/// Recipes, each with the models that it is for.
pub type Choices = &'static [(&'static str, Recipe)];

/// What a family's outputs tell of its input.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Training {
    /// The config's defaults serve.
    Usual,
    Known(Recipe),
    /// Look-alikes need one of these, so the user must say which.
    Disputed(Choices),
    /// As `Disputed`, but only for a trained network that `model=` names without a word of it.
    Unknown(Choices),
}

impl Training {
    /// For the kinds of model that everybody trains in a way of their own.
    pub const ANY: Self = Self::Unknown(&[
        ("most models from PyTorch", Recipe::IMAGENET),
        ("levels from 0 to 1", Recipe::FRACTIONS),
        ("levels from -1 to 1", Recipe::SIGNED),
        ("levels from 0 to 255", Recipe::LEVELS),
    ]);
}
