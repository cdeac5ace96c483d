//! What each entry of the table of decoders holds.

use super::model::Model;
use super::reading::Reading;
use super::table::Table;

/// The models whose outputs are read in one way.
pub struct Family {
    /// The outputs that it reads, in words.
    pub expects: &'static str,
    pub reader: Reader,
}

/// `read` describes outputs that have the right shapes. `recognise` says whether they also look
/// like those of the family's exporters, which is what `auto` goes by.
pub enum Reader {
    Table {
        read: fn(&Model) -> Option<Table>,
        recognise: fn(&Model, &Table) -> bool,
    },
    Other {
        read: fn(&Model) -> Option<Reading>,
        recognise: fn(&Model) -> bool,
    },
}

impl Family {
    pub fn read(&self, model: &Model) -> Option<Reading> {
        match self.reader {
            Reader::Table { read, .. } => read(model).map(Reading::Objects),
            Reader::Other { read, .. } => read(model),
        }
    }

    pub fn recognises(&self, model: &Model) -> bool {
        match self.reader {
            Reader::Table { read, recognise } => {
                read(model).is_some_and(|table| recognise(model, &table))
            }
            Reader::Other { read, recognise } => read(model).is_some() && recognise(model),
        }
    }
}
