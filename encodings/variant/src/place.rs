//! One value of one row, wherever its parts are stored. This is the only definition of how shredded columns
//! and raw bytes combine: a valid shredded value wins, and an object is the merge of both.

use crate::Step;
use crate::binary::{Encoder, List, Malformed, Metadata, NULL_VALUE, Object, Value, deeper, first_value};
use crate::leaf::Leaf;
use crate::path::Finder;
use crate::tree::{Content, Node};

type Result<T> = std::result::Result<T, Malformed>;

/// A value's bytes, which may run on past its end, and its row's metadata.
#[derive(Clone, Copy)]
pub(crate) struct Raw<'a> {
    pub(crate) metadata: &'a [u8],
    pub(crate) value: &'a [u8],
}

#[derive(Clone, Copy)]
pub(crate) enum Place<'a> {
    Raw(Raw<'a>),
    /// A valid row of a typed node, and what the raw bytes hold at the same path.
    Typed(&'a Content, usize, Option<Raw<'a>>),
}

impl<'a> Place<'a> {
    const NULL: Self = Self::Raw(Raw { metadata: Metadata::EMPTY, value: NULL_VALUE });

    /// The value in `row` of `node`, or else `raw`.
    #[inline(always)]
    pub(crate) fn at(mut node: Option<&'a Node>, row: usize, mut raw: Option<Raw<'a>>) -> Option<Self> {
        let mut is_present = false;
        while let Some(Node { valid, content }) = node
            && valid.as_ref().is_none_or(|valid| valid.value(row))
        {
            let Content::Variant { raw: column, typed, .. } = content else {
                return Some(Self::Typed(content, row, raw));
            };
            (node, raw, is_present) =
                (typed.as_deref(), column.as_ref().and_then(|column| column.get(row)), true);
        }
        raw.map(Self::Raw).or(is_present.then_some(Self::NULL))
    }

    /// The value at the finder's path in `row` of `root`.
    #[inline(always)]
    pub(crate) fn find(root: &'a Node, row: usize, finder: &mut Finder) -> Result<Option<Self>> {
        let (mut place, mut done) = (Self::at(Some(root), row, None), 0);
        while done < finder.len() {
            let (content, row, raw) = match place {
                Some(Self::Typed(content, row, raw)) => (content, row, raw),
                Some(Self::Raw(raw)) => return Ok(finder.follow(raw, done..finder.len())?.map(Self::Raw)),
                None => break,
            };
            let raw = raw.map(|raw| finder.follow(raw, done..done + 1)).transpose()?.flatten();
            place = match (content, finder.step(done)) {
                // Only the field on the path was loaded.
                (Content::Object(fields), _) => Self::at(fields.first().map(|field| &field.1), row, raw),
                (Content::List(offsets, elements), &Step::Index(index)) => {
                    let element = (offsets[row] as usize..offsets[row + 1] as usize).nth(index);
                    element.map(|element| Self::element(elements, element, raw))
                }
                _ => None,
            };
            done += 1;
        }
        Ok(place)
    }

    /// A list has no gaps, so an element that is nowhere is a Variant null.
    fn element(elements: &'a Node, row: usize, raw: Option<Raw<'a>>) -> Self {
        Self::at(Some(elements), row, raw).unwrap_or(Self::NULL)
    }

    /// The value, if it is a scalar. An object or a list may come back as a null.
    #[inline]
    pub(crate) fn scalar(self) -> Result<Value<'a>> {
        match self {
            Self::Raw(raw) => Value::read(raw.value),
            Self::Typed(Content::Leaf(leaf), row, _) => leaf.get(row),
            Self::Typed(..) => Ok(Value::Null),
        }
    }

    pub(crate) fn type_name(self) -> Result<&'static str> {
        match self {
            Self::Typed(Content::Unread(name), ..) => Ok(name),
            _ => self.scalar().map(|value| value.type_name()),
        }
    }

    /// Calls `work` with each field of a shredded object, in the order of their keys.
    pub(crate) fn for_each_field(
        fields: &'a [(String, Node)],
        row: usize,
        raw: Option<Raw<'a>>,
        mut work: impl FnMut(&'a [u8], Self) -> Result<()>,
    ) -> Result<()> {
        let mut shredded = fields.iter().map(|(key, node)| (key.as_bytes(), node)).peekable();
        let mut visit = |key, node, raw| Self::at(node, row, raw).map_or(Ok(()), |place| work(key, place));
        if let Some(raw) = raw
            && let Some(object) = Object::try_read(raw.value)?
        {
            for field in object.fields(&Metadata::read(raw.metadata)?) {
                let field = field?;
                while let Some((key, node)) = shredded.next_if(|(key, _)| *key < field.key) {
                    visit(key, Some(node), None)?;
                }
                let node = shredded.next_if(|(key, _)| *key == field.key).map(|(_, node)| node);
                visit(field.key, node, Some(Raw { value: field.value, ..raw }))?;
            }
        }
        shredded.try_for_each(|(key, node)| visit(key, Some(node), None))
    }

    /// Calls `work` with each element of a shredded list.
    pub(crate) fn for_each_element(
        elements: &'a Node,
        mut rows: std::ops::Range<u32>,
        raw: Option<Raw<'a>>,
        mut work: impl FnMut(Self) -> Result<()>,
    ) -> Result<()> {
        let mut originals = raw.map(|raw| List::try_read(raw.value)).transpose()?.flatten().map(List::iter);
        rows.try_for_each(|row| {
            let original = originals.as_mut().and_then(Iterator::next).transpose()?;
            work(Self::element(
                elements,
                row as usize,
                raw.zip(original).map(|(raw, value)| Raw { value, ..raw }),
            ))
        })
    }

    /// The metadata and the bytes of the whole value.
    #[inline]
    pub(crate) fn bytes(self, encoder: &'a mut Encoder) -> Result<(&'a [u8], &'a [u8])> {
        if let Self::Raw(Raw { metadata, value }) = self {
            let value = first_value(value)?;
            return Ok((
                if crate::binary::Kinds::of(value).may_have_keys() { metadata } else { Metadata::EMPTY },
                value,
            ));
        }
        encoder.clear();
        self.write(encoder, 0)?;
        encoder.finish()
    }

    fn write(self, out: &mut Encoder, depth: usize) -> Result<()> {
        match self {
            Self::Raw(raw) => out.copy(&Metadata::read(raw.metadata)?, Value::read(raw.value)?, depth),
            Self::Typed(Content::Object(fields), row, raw) => {
                let (open, depth) = (out.open(), deeper(depth)?);
                Self::for_each_field(fields, row, raw, |key, field| {
                    out.key(key);
                    field.write(out, depth)
                })?;
                out.close_object(open)
            }
            Self::Typed(Content::List(offsets, elements), row, raw) => {
                let (open, depth) = (out.open(), deeper(depth)?);
                Self::for_each_element(elements, offsets[row]..offsets[row + 1], raw, |element| {
                    out.element();
                    element.write(out, depth)
                })?;
                out.close_list(open)
            }
            Self::Typed(Content::Leaf(Leaf::Strings(strings)), row, _) => out.string(strings.get(row)),
            Self::Typed(..) => out.copy(&Metadata::NO_KEYS, self.scalar()?, depth),
        }
    }
}
