//! What a line is for in the outline, as far as the line itself tells.

use bstr::ByteSlice;

/// What a line is for in the outline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Plain,
    /// The heading of a section, whatever the margins in it are.
    Title,
    /// A row of dashes or the like.
    Rule,
    /// A line that opens with `# `, which is a title if it stands alone.
    Hash,
    /// A comment or an attribute, which heads nothing.
    Comment,
    /// The definition of a function, whose body has no headings.
    Function,
    /// Any other definition.
    Definition,
    /// A line that opens with a closing bracket.
    Closer,
    /// An item of a list, such as `- image: shop`.
    Item,
    /// A field that names its parent, such as `name: shop`.
    Name,
    /// A line that a search matched.
    Hit,
}

impl Role {
    /// Reads the role of a trimmed line.
    pub fn of(text: &[u8], is_at_margin: bool) -> Role {
        let is_ruled = match text {
            [sign @ (b'=' | b'-' | b'_' | b'*' | b'#' | b'~'), b, c, ..] => [b, c] == [sign; 2],
            [b'+' | b'|', b'-' | b'=', b'-' | b'=', ..] => !text.contains(&b' '),
            // The same box-drawing character twice.
            [0xe2, b, c, 0xe2, e, f, ..] => (b, c) == (e, f),
            _ => false,
        };
        match text {
            _ if is_ruled && !text.iter().any(u8::is_ascii_alphanumeric) => Role::Rule,
            _ if is_ruled && is_at_margin => Role::Title,
            [b'#', b'#', b' ', ..] | [b'=', b'=', b'>' | b' ', ..] if is_at_margin => Role::Title,
            [b'd', b'i', b'f', b'f', b' ', b'-', ..] if is_at_margin => Role::Title,
            [b'#', b' ', ..] if is_at_margin => Role::Hash,
            [b'-' | b'+' | b'~', b' ', ..] | [b'-' | b'+', b'/', _, b' ', ..] => Role::Item,
            [b'/', b'/' | b'*', ..] | [b'*', b' ' | b'/', ..] => Role::Comment,
            [b'@', ..] | [b'#', b'[', ..] => Role::Comment,
            [b')' | b']' | b'}', ..] => Role::Closer,
            _ if is_name(text) => Role::Name,
            [b'a'..=b'z' | b'C' | b'#', ..] => definition_role(text, is_at_margin),
            _ => Role::Plain,
        }
    }

    pub fn is_definition(self) -> bool {
        matches!(self, Role::Function | Role::Definition)
    }
}

fn is_name(text: &[u8]) -> bool {
    let text = match text {
        [b'"' | b'<', rest @ ..] => rest,
        _ => text,
    };
    let length = text.iter().take_while(|it| it.is_ascii_alphabetic());
    let (key, rest) = text.split_at(length.count());
    let is_naming = matches!(
        key,
        b"name" | b"Name" | b"id" | b"ID" | b"title" | [.., b'I', b'd']
    );
    is_naming && matches!(rest.trim_ascii_start(), [b':' | b'=' | b'>' | b'"', _, ..])
}

/// Looks for a word that opens a definition in the common programming languages.
fn definition_role(text: &[u8], is_at_margin: bool) -> Role {
    let mut rest = text;
    while let Some(space) = rest.iter().take(12).position(|it| b" <".contains(it)) {
        let word = &rest[..space];
        rest = &rest[space + 1..];
        let role = match word {
            b"pub" | b"pub(crate)" | b"pub(super)" | b"export" | b"default" | b"async" => continue,
            b"unsafe" | b"abstract" | b"final" | b"static" | b"data" | b"override" => continue,
            b"def" | b"defp" | b"fn" | b"fun" | b"func" | b"function" => Role::Function,
            b"class" | b"struct" | b"enum" | b"trait" | b"impl" | b"interface" | b"type"
            | b"module" | b"defmodule" | b"mod" | b"namespace" | b"package" | b"public"
            | b"private" | b"protected" | b"CREATE" => Role::Definition,
            b"const" | b"var" | b"let" | b"#define" if is_at_margin => Role::Definition,
            _ => break,
        };
        // A sentence can start with such a word too, but it goes on in plain words.
        let is_plain = |word: &&[u8]| word.iter().all(u8::is_ascii_lowercase);
        let is_sentence = rest.split_str(" ").take_while(is_plain).count() >= 3;
        if is_sentence || rest.starts_with(b"=") {
            break;
        }
        return role;
    }
    Role::Plain
}
