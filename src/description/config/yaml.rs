//! YAML into a document, with bounds on nesting and on what aliases expand to.

use std::collections::HashMap;
use std::rc::Rc;

use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::TScalarStyle;

use super::document::{Document, Entry, Raw, Remark, quoted};

const MAX_DEPTH: usize = 32;
const MAX_EXPANDED_MIB: usize = 2;

struct Node {
    line: usize,
    /// About the length of its text, with aliases written out.
    size: usize,
    depth: usize,
    content: Content,
}

enum Content {
    Scalar(String),
    Sequence(Vec<Rc<Node>>),
    /// Keys and values in turn.
    Map(Vec<Rc<Node>>),
}

impl Node {
    fn scalar(&self) -> Option<&str> {
        match &self.content {
            Content::Scalar(text) => Some(text),
            _ => None,
        }
    }

    /// The line, key and value of each entry of a map.
    fn pairs(&self) -> impl Iterator<Item = (usize, &str, &Node)> {
        let nodes = match &self.content {
            Content::Map(nodes) => nodes.as_slice(),
            _ => &[],
        };
        nodes
            .chunks_exact(2)
            .filter_map(|pair| Some((pair[0].line, pair[0].scalar()?, &*pair[1])))
    }

    fn raw(&self) -> Raw {
        match &self.content {
            Content::Scalar(text) => Raw::Scalar(text.clone()),
            Content::Sequence(items) => items
                .iter()
                .map(|item| item.scalar().map(str::to_owned))
                .collect::<Option<_>>()
                .map_or(Raw::Nested, Raw::List),
            Content::Map(_) => Raw::Nested,
        }
    }
}

struct Reader<'a> {
    parser: Parser<std::str::Chars<'a>>,
    anchors: HashMap<usize, Rc<Node>>,
}

impl Reader<'_> {
    /// The next node, or `None` at the end of the enclosing one.
    fn node(&mut self, level: usize) -> Result<Option<Rc<Node>>, Remark> {
        let (event, mark) = self.parser.next_token().map_err(|error| {
            Remark::new(error.marker().line(), format!("bad YAML: {}", error.info()))
        })?;
        let line = mark.line();
        let too_deep = || Remark::new(line, format!("YAML is nested over {MAX_DEPTH} deep"));
        let (anchor, wrap): (_, fn(_) -> _) = match event {
            Event::StreamStart | Event::DocumentStart => return self.node(level),
            Event::Alias(anchor) => {
                let node = self.anchors.get(&anchor).cloned();
                let fault = || Remark::new(line, "a YAML alias stands inside its own anchor");
                return node.map(Some).ok_or_else(fault);
            }
            Event::Scalar(mut text, style, anchor, _) => {
                if style == TScalarStyle::Plain && matches!(text.as_str(), "~" | "null") {
                    text.clear();
                }
                let node = Node {
                    line,
                    size: text.len() + 1,
                    depth: 0,
                    content: Content::Scalar(text),
                };
                return Ok(Some(self.keep(anchor, node)));
            }
            Event::SequenceStart(anchor, _) => (anchor, Content::Sequence),
            Event::MappingStart(anchor, _) => (anchor, Content::Map),
            _ => return Ok(None),
        };
        if level >= MAX_DEPTH {
            return Err(too_deep());
        }
        let (mut children, mut size, mut depth) = (Vec::new(), 1, 1);
        while let Some(child) = self.node(level + 1)? {
            size += child.size;
            depth = depth.max(child.depth + 1);
            if depth > MAX_DEPTH {
                return Err(too_deep());
            }
            if size > MAX_EXPANDED_MIB << 20 {
                let message = format!("YAML aliases expand to over {MAX_EXPANDED_MIB} MiB");
                return Err(Remark::new(line, message));
            }
            children.push(child);
        }
        let node = Node {
            line,
            size,
            depth,
            content: wrap(children),
        };
        Ok(Some(self.keep(anchor, node)))
    }

    fn keep(&mut self, anchor: usize, node: Node) -> Rc<Node> {
        let node = Rc::new(node);
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        node
    }
}

/// Reads the first YAML document of `text`.
pub fn parse(text: &str) -> Result<Document, Remark> {
    read(text).map_err(|mut remark| {
        let is_odd = |character: char| character.is_whitespace() && !character.is_ascii();
        let mut lines = (1..).zip(text.lines());
        if let Some((line, _)) = lines.find(|(_, content)| content.contains(is_odd)) {
            remark.message += &format!("; line {line} has a no-break or other odd space");
        }
        remark
    })
}

fn read(text: &str) -> Result<Document, Remark> {
    let mut reader = Reader {
        parser: Parser::new_from_str(text),
        anchors: HashMap::new(),
    };
    let mut document = Document::default();
    let Some(root) = reader.node(0)? else {
        return Ok(document);
    };
    for (line, name, group) in root.pairs() {
        let is_ours = name == "property" || name.starts_with("class-attrs-");
        if is_ours && !matches!(group.content, Content::Map(_)) && group.scalar() != Some("") {
            let message = format!("{} must hold 'key: value' lines", quoted(name));
            return Err(Remark::new(line, message));
        }
        let at = document.open(name, line);
        let entries = group.pairs().map(|(line, key, value)| Entry {
            line,
            key: key.to_owned(),
            value: value.raw(),
        });
        document.groups[at].entries.extend(entries);
    }
    Ok(document)
}
