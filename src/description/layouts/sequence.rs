//! A line of text as CTC writes it: for each step along the line, a character or a blank.

use serde::{Deserialize, Serialize};

use super::field::Field;
use super::model::Model;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sequence {
    pub steps: usize,
    pub symbols: Symbols,
}

/// Each field has a row for each step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Symbols {
    /// A score for each symbol.
    Scores(Field),
    /// The best symbol, and perhaps its probability.
    Chosen { symbol: Field, score: Option<Field> },
}

/// Which of the symbols stands for no character.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Blank {
    First,
    Last,
}

impl Sequence {
    /// Where the trial run puts the blank: its picture has no text, so that blanks abound.
    pub fn likely_blank(&self, model: &Model) -> Option<Blank> {
        let (symbols, last) = match self.symbols {
            Symbols::Scores(field) => (self.best_symbols(model, field)?, field.columns - 1),
            Symbols::Chosen { symbol, .. } => {
                let chosen = model.tried(symbol)?;
                let symbols = Vec::from_iter((0..self.steps).map(|it| chosen.get(it, 0) as usize));
                let highest = *symbols.iter().max()?;
                (symbols, highest.max(1))
            }
        };
        let count = |symbol| symbols.iter().filter(|&&it| it == symbol).count();
        match count(0).cmp(&count(last)) {
            std::cmp::Ordering::Greater => Some(Blank::First),
            std::cmp::Ordering::Less => Some(Blank::Last),
            std::cmp::Ordering::Equal => None,
        }
    }

    fn best_symbols(&self, model: &Model, field: Field) -> Option<Vec<usize>> {
        let scores = model.tried(field)?;
        let best = |step| {
            let higher =
                |a: &usize, b: &usize| scores.get(step, *b).total_cmp(&scores.get(step, *a));
            (0..field.columns).min_by(higher)
        };
        (0..self.steps).map(best).collect()
    }
}
