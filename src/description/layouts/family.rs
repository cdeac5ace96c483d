//! What each entry of the table of decoders holds.

use super::model::Model;
use super::reading::Reading;
use super::table::Table;
use super::training::Training;
use super::trial::Trial;
use crate::values::log::DECODE;

/// How much outputs of the right shapes look like those of a family's exporters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    Unlike,
    /// Nothing speaks against it, and nothing tells it from its look-alikes.
    Possible,
    /// Something tells it from its look-alikes, also from those that have no decoder.
    Evident,
}

impl Likeness {
    pub fn evident_if(is_told: bool) -> Self {
        if is_told {
            Self::Evident
        } else {
            Self::Possible
        }
    }
}

/// The models whose outputs are read in one way.
pub struct Family {
    /// Which they are, for somebody who must choose.
    pub models: &'static str,
    /// The outputs that it reads, in words.
    pub expects: &'static str,
    pub reader: Reader,
    pub training: fn(&Model) -> Training,
}

/// `read` describes outputs that have the right shapes. `recognise` is what `auto` goes by.
pub enum Reader {
    /// A table whose trial values cannot be right is `Unlike`, whatever `recognise` says.
    Table {
        read: fn(&Model) -> Option<Table>,
        recognise: fn(&Model, &Table, &Trial) -> Likeness,
    },
    /// A table for each stride. So many outputs of the right shapes are evidence enough.
    Pyramid(fn(&Model) -> Option<Vec<Table>>),
    Other {
        read: fn(&Model) -> Option<Reading>,
        recognise: fn(&Model, &Reading) -> Likeness,
    },
}

impl Family {
    pub fn read(&self, model: &Model) -> Option<Reading> {
        let adjust = |table| model.keys.adjust(table);
        match self.reader {
            Reader::Table { read, .. } => adjust(read(model)?).map(Reading::from),
            Reader::Pyramid(read) => {
                let tables: Option<_> = read(model)?.into_iter().map(adjust).collect();
                tables.map(Reading::Objects)
            }
            Reader::Other { read, .. } => read(model),
        }
    }

    pub fn likeness(&self, model: &Model, reading: &Reading) -> Likeness {
        let tables = match reading {
            Reading::Objects(tables) => &tables[..],
            _ => &[],
        };
        let trials: Vec<_> = tables.iter().map(|it| Trial::of(model, it)).collect();
        let likeness = match self.reader {
            Reader::Table { recognise, .. } => recognise(model, &tables[0], &trials[0]),
            Reader::Pyramid(_) => Likeness::Evident,
            Reader::Other { recognise, .. } => recognise(model, reading),
        };
        if likeness != Likeness::Unlike
            && let Some(fault) = trials.iter().find_map(Trial::fault)
        {
            gst::debug!(DECODE, "The model is not {}: {fault}", self.models);
            return Likeness::Unlike;
        }
        likeness
    }
}
