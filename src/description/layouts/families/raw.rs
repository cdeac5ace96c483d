//! Any model, with its outputs left as they are.

use super::{Family, Likeness, Reader, Reading, Training};

pub const FAMILY: Family = Family {
    models: "a model whose outputs stay undecoded",
    expects: "any outputs",
    reader: Reader::Other {
        read: |_| Some(Reading::Raw),
        recognise: |_, _| Likeness::Unlike,
    },
    training: |_| Training::ANY,
};
