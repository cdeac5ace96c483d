//! Which of the data set's classes a result is of. A wrong guess here would give a low figure
//! that looks like the model's fault, so what is in doubt is an error.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Result, bail};

use super::data_set::{DataSet, Format};
use crate::front::command::difference::Finding;

/// The most names that an error lists.
const MOST_NAMED: usize = 8;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Matching {
    /// By name, in any case. A class that the model lacks counts as missed
    Name,
    /// The model's class 17 is the one that has the number 17, as with COCO's 91 ids
    Number,
    /// The model's first class is the one with the least number, or the first folder
    Order,
}

pub enum Classes {
    ByName(HashMap<String, usize>),
    ByNumber(HashMap<i64, usize>),
}

/// `Traffic_Light` is `traffic light`.
fn plain(name: &str) -> String {
    name.trim().to_lowercase().replace(['_', '-'], " ")
}

impl Classes {
    /// `names` are the model's.
    pub fn pair(set: &DataSet, names: &[Arc<str>], asked: Option<Matching>) -> Result<Self> {
        let have_names = !names.is_empty() && set.classes.iter().all(|it| it.name.is_some());
        let is_numbered_in_order = (0..)
            .zip(&set.classes)
            .all(|(place, it)| it.number == Some(place));
        let matching = match asked {
            Some(Matching::Name) if !have_names => {
                bail!(
                    "--match-classes name needs names in the data set, and the model's in --labels"
                )
            }
            Some(matching) => matching,
            None if have_names => {
                require_all(set, names)?;
                Matching::Name
            }
            None if is_numbered_in_order && set.format != Format::Coco => Matching::Number,
            None => bail!(
                "the model's classes have no names to pair with the data set's. Give them with \
                 --labels, or pass --match-classes order (as for COCO's 80 classes, or \
                 ImageNet's folders) or --match-classes number (as for COCO's 91 ids)"
            ),
        };
        let classes = set.classes.iter().zip(0..);
        Ok(match matching {
            Matching::Name => Self::ByName(by_name(set)?),
            Matching::Order => {
                Self::ByNumber(classes.map(|(_, index)| (index as i64, index)).collect())
            }
            Matching::Number => {
                let numbered = classes.map(|(class, index)| Some((class.number?, index)));
                let Some(numbers) = numbered.collect() else {
                    bail!("--match-classes number needs folders whose names are numbers");
                };
                Self::ByNumber(numbers)
            }
        })
    }

    /// `None` for a class that the data set has not.
    pub fn of(&self, finding: &Finding) -> Option<usize> {
        match self {
            Self::ByName(names) => names.get(&plain(finding.name.as_deref()?)).copied(),
            Self::ByNumber(numbers) => numbers.get(&finding.class_id).copied(),
        }
    }
}

/// The classes that any picture has.
fn in_use(set: &DataSet) -> BTreeSet<usize> {
    let truths = set.pictures.iter().flat_map(|picture| &picture.truths);
    truths.map(|truth| truth.class).collect()
}

fn by_name(set: &DataSet) -> Result<HashMap<String, usize>> {
    let name = |index: usize| plain(&set.classes[index].title());
    let mut names = HashMap::new();
    for index in in_use(set) {
        if names.insert(name(index), index).is_some() {
            bail!(
                "two of the data set's classes are named '{}'. Pass --match-classes order or \
                 --match-classes number",
                name(index)
            );
        }
    }
    for index in 0..set.classes.len() {
        names.entry(name(index)).or_insert(index);
    }
    Ok(names)
}

fn require_all(set: &DataSet, names: &[Arc<str>]) -> Result<()> {
    let known: HashSet<_> = names.iter().map(|name| plain(name)).collect();
    let titles = in_use(set)
        .into_iter()
        .map(|index| set.classes[index].title());
    let mut missing = Vec::from_iter(titles.filter(|title| !known.contains(&plain(title))));
    if missing.len() > MOST_NAMED {
        let others = missing.split_off(MOST_NAMED).len();
        missing.push(format!("and {others} more"));
    }
    if !missing.is_empty() {
        bail!(
            "the model has no class of these names: {}. Give it --labels with the data set's \
             names, or pass --match-classes order or --match-classes number if only the names \
             differ. --match-classes name counts those classes as missed",
            missing.join(", ")
        );
    }
    Ok(())
}
