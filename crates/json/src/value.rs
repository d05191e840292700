//! One value of a document, and the ways to look into it.

use std::borrow::Cow;
use std::ops::Range;
use std::vec;

use crate::index::{self, Node};
use crate::string;

/// A value of a [`Document`](crate::Document), or the absence of one.
///
/// Looking into a value that is absent, or is of another type, finds nothing. Lookups can therefore
/// be chained without a check at each step.
///
/// `'i` is the lifetime of the document's index and `'a` that of its bytes. Text that is read from
/// a value borrows only the bytes, so it can outlive the document.
#[derive(Clone, Copy)]
pub struct Json<'i, 'a> {
    /// The bytes of the whole document.
    document: &'a [u8],
    node: Node,
    /// This is empty for a scalar, an empty container, and a container that was not indexed.
    descendants: &'i [Node],
}

/// A member of an object, or an item of an array.
#[derive(Clone, Copy)]
pub struct Child<'i, 'a> {
    /// The member's name. An item's name is absent.
    pub name: Json<'i, 'a>,
    /// The member's value, or the item.
    pub value: Json<'i, 'a>,
}

impl<'i, 'a> Json<'i, 'a> {
    /// The value that a lookup gives when it finds nothing.
    pub const ABSENT: Self = Self::new(&[], Node::leaf(0..0), &[]);

    pub(crate) const fn new(document: &'a [u8], node: Node, descendants: &'i [Node]) -> Self {
        Self {
            document,
            node,
            descendants,
        }
    }

    /// Where the value lies in the document's bytes. The span of an absent value is empty.
    pub fn span(self) -> Range<usize> {
        self.node.span()
    }

    /// The value exactly as it is written, with a string's quotes and escapes.
    #[inline]
    pub fn raw(self) -> &'a [u8] {
        &self.document[self.span()]
    }

    /// Whether the value is present. `null` is present.
    pub fn exists(self) -> bool {
        !self.span().is_empty()
    }

    /// Whether the value is present and is not `null`.
    pub fn is_set(self) -> bool {
        self.exists() && self.raw() != b"null"
    }

    /// Whether the value is the literal `true`.
    pub fn is_true(self) -> bool {
        self.raw() == b"true"
    }

    /// Whether the value is the literal `false`.
    pub fn is_false(self) -> bool {
        self.raw() == b"false"
    }

    /// Whether the value is a string, even an empty one.
    pub fn is_string(self) -> bool {
        self.raw().starts_with(b"\"")
    }

    /// Whether the value is an array, even an empty one.
    pub fn is_array(self) -> bool {
        self.raw().starts_with(b"[")
    }

    /// Whether the value is an object, even an empty one.
    pub fn is_object(self) -> bool {
        self.raw().starts_with(b"{")
    }

    /// Whether the value is a string that is not empty.
    pub fn has_text(self) -> bool {
        self.is_string() && self.raw() != b"\"\""
    }

    /// Whether the value is a string that decodes to `text`.
    #[inline]
    pub fn is(self, text: &str) -> bool {
        string::equals(self.raw(), text)
    }

    /// The value as a count. Anything but a whole number that fits a `u64` gives zero.
    pub fn count(self) -> u64 {
        let digits = str::from_utf8(self.raw()).unwrap_or_default();
        digits.parse().unwrap_or(0)
    }

    /// A string's decoded content, in which a lone surrogate takes three bytes. Any other value
    /// gives no bytes.
    pub fn bytes(self) -> Cow<'a, [u8]> {
        string::decode(self.raw())
    }

    /// [`Self::bytes`] as text, with U+FFFD in place of whatever is not UTF-8.
    pub fn text(self) -> Cow<'a, str> {
        match self.bytes() {
            Cow::Borrowed(bytes) => String::from_utf8_lossy(bytes),
            Cow::Owned(bytes) => Cow::Owned(String::from_utf8_lossy(&bytes).into_owned()),
        }
    }

    /// A string's decoded content, or the JSON of any other value.
    pub fn bytes_or_raw(self) -> Cow<'a, [u8]> {
        if self.is_string() {
            self.bytes()
        } else {
            Cow::Borrowed(self.raw())
        }
    }

    /// This value if it is set, and otherwise `other`.
    pub fn or(self, other: Self) -> Self {
        if self.is_set() { self } else { other }
    }

    /// The value of the object's member `name`. If the name occurs twice, the last one counts.
    pub fn get(self, name: &str) -> Self {
        let mut found = Self::ABSENT;
        for member in self.members() {
            if member.name.is(name) {
                found = member.value;
            }
        }
        found
    }

    /// The items of an array. Any other value has none.
    #[inline]
    pub fn items(self) -> impl Iterator<Item = Self> + use<'i, 'a> {
        let array = if self.is_array() { self } else { Self::ABSENT };
        array.children().map(|item| item.value)
    }

    /// The members of an object. Any other value has none.
    #[inline]
    pub fn members(self) -> Children<'i, 'a> {
        let object = if self.is_object() { self } else { Self::ABSENT };
        object.children()
    }

    /// The members of an object, or the items of an array. Any other value has none.
    #[inline]
    pub fn children(self) -> Children<'i, 'a> {
        let has_contents = (self.is_object() || self.is_array()) && self.span().len() > "[]".len();
        let scanned = if has_contents && self.descendants.is_empty() {
            self.scan_children()
        } else {
            Vec::new()
        };
        Children {
            document: self.document,
            has_names: self.is_object(),
            indexed: self.descendants,
            scanned: scanned.into_iter(),
        }
    }

    /// Finds the children of a container that was not indexed. A malformed container has none.
    fn scan_children(self) -> Vec<Node> {
        let span = self.span();
        let bytes = &self.document[..span.end];
        let Some(mut nodes) = index::build(bytes, span.start, |_name, depth| depth == 0) else {
            return Vec::new();
        };
        // The first node is the container's own.
        nodes.remove(0);
        nodes
    }
}

/// The iterator over the children of an array or object, in the order in which they are written.
pub struct Children<'i, 'a> {
    document: &'a [u8],
    has_names: bool,
    /// The remaining children, each followed by its descendants, if the container was indexed.
    indexed: &'i [Node],
    /// The remaining children, if the container was not indexed.
    scanned: vec::IntoIter<Node>,
}

impl<'i, 'a> Children<'i, 'a> {
    #[inline]
    fn next_name_or_value(&mut self) -> Option<Json<'i, 'a>> {
        let Some((&node, rest)) = self.indexed.split_first() else {
            let node = self.scanned.next()?;
            return Some(Json::new(self.document, node, &[]));
        };
        let (descendants, siblings) = rest.split_at(node.descendants());
        self.indexed = siblings;
        Some(Json::new(self.document, node, descendants))
    }
}

impl<'i, 'a> Iterator for Children<'i, 'a> {
    type Item = Child<'i, 'a>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let name = if self.has_names {
            self.next_name_or_value()?
        } else {
            Json::ABSENT
        };
        let value = self.next_name_or_value()?;
        Some(Child { name, value })
    }
}
