//! The models that all cameras share. They stay loaded whether any camera is up or not.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use gst::prelude::*;
use parking_lot::Mutex;

use super::plan::{Placed, Recipe};
use crate::front::command::terminal;
use crate::front::flow::{Chain, properties};

pub struct Models {
    pub recipes: Vec<Recipe>,
    /// Sets these engines apart from those of the file's earlier versions.
    generation: String,
    /// What was said as they loaded, which each camera's elements would repeat.
    told: Arc<Mutex<HashSet<String>>>,
    keepers: Vec<Chain>,
}

impl Models {
    pub fn load(planned: &[Placed<Recipe>]) -> Result<Self> {
        let mut models = Self {
            recipes: planned.iter().map(|it| it.value.clone()).collect(),
            generation: glib::uuid_string_random().into(),
            told: Arc::default(),
            keepers: Vec::new(),
        };
        let mut ids = HashSet::new();
        for (index, model) in planned.iter().enumerate() {
            let mut load = || {
                let element = models.element(index)?;
                let id: u32 = element.property("unique-id");
                ensure!(
                    ids.insert(id),
                    "an earlier model has the id {id}. Give it a 'unique-id'"
                );
                let told = models.told.clone();
                let hear = move |message: &gst::Message| {
                    if let Some(text) = terminal::news(message) {
                        terminal::tell(&text);
                        told.lock().insert(text);
                    }
                };
                Chain::start(&[element], hear, drop)
            };
            let keeper = load().with_context(|| format!("line {}", model.line))?;
            models.keepers.push(keeper);
        }
        Ok(models)
    }

    pub fn element(&self, index: usize) -> Result<gst::Element> {
        let recipe = &self.recipes[index];
        recipe.make(|element| {
            element.set_property("live", true);
            element.set_property("model-instance-id", format!("{}-{index}", self.generation));
            if !recipe.has("config-file-path") {
                properties::place_in_cascade(element, index);
            }
        })
    }

    pub fn has_told(&self, text: &str) -> bool {
        self.told.lock().contains(text)
    }
}
