//! The manual's pages, as far as the tests read them.

use std::fs;
use std::path::PathBuf;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::support::folder::in_repository;

#[derive(Default)]
pub struct Page {
    pub path: PathBuf,
    pub blocks: Vec<Block>,
    /// Where its links and pictures point.
    pub links: Vec<String>,
    pub headings: Vec<String>,
    /// The code within its sentences and tables.
    pub spans: Vec<String>,
}

pub struct Block {
    pub language: String,
    pub text: String,
}

pub fn pages() -> Vec<Page> {
    let entries = fs::read_dir(in_repository("docs")).unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|suffix| suffix == "md"));
    paths.sort();
    paths.extend(["README.md", "CHANGELOG.md"].map(in_repository));
    paths.into_iter().map(Page::read).collect()
}

impl Page {
    pub fn read(path: PathBuf) -> Self {
        let markdown = fs::read_to_string(&path).unwrap();
        let mut page = Self {
            path,
            ..Self::default()
        };
        let mut language = String::new();
        let mut text = String::new();
        for event in Parser::new_ext(&markdown, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::End(TagEnd::Heading(_)) => page.headings.push(text.clone()),
                Event::Start(Tag::CodeBlock(kind)) => {
                    text.clear();
                    language = match kind {
                        CodeBlockKind::Fenced(name) => name.to_string(),
                        CodeBlockKind::Indented => String::new(),
                    };
                }
                Event::End(TagEnd::CodeBlock) => page.blocks.push(Block {
                    language: language.clone(),
                    text: text.clone(),
                }),
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.to_string());
                }
                Event::Code(code) => {
                    text.push_str(&code);
                    page.spans.push(code.to_string());
                }
                Event::Text(words) => text.push_str(&words),
                _ => {}
            }
        }
        page
    }

    pub fn name(&self) -> &str {
        self.path.file_name().unwrap().to_str().unwrap()
    }
}

impl Block {
    pub fn is_shell(&self) -> bool {
        self.language == "sh"
    }

    /// It needs something that the tests lack, or builds, which is slow.
    pub fn is_exempt(&self) -> bool {
        let mut words = self.text.split_whitespace();
        self.text.starts_with("# Needs ") || words.any(|word| ["make", "cargo"].contains(&word))
    }

    /// The name in a first line such as `# boxes.py`.
    pub fn file_name(&self) -> Option<&str> {
        let comment = self.text.lines().next()?.strip_prefix("# ")?;
        let is_name = comment.contains('.') && !comment.contains(' ');
        (is_name && !self.is_shell()).then_some(comment)
    }
}
