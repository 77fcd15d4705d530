//! Reads Python source without running it.

mod names;

use std::collections::BTreeMap;
use std::path::Path;

use ruff_python_ast::Stmt;
use ruff_python_ast::statement_visitor::{StatementVisitor, walk_stmt};
use ruff_python_parser::parse_module;
use ruff_text_size::Ranged;

pub use self::names::Binding;
use crate::foundation::text::{self, MIB};

/// Larger files are left to Python itself.
const SIZE_LIMIT: usize = MIB;
const DEPTH_LIMIT: usize = 1000;
/// A chain such as `a + a + ...` nests as deep as it is long, and freeing it recurses.
const STACK: usize = 512 * MIB;

pub fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "py")
}

#[derive(Debug, PartialEq, Eq)]
pub enum Unparsed {
    /// With the line and the parser's message.
    Invalid(String),
    /// Not UTF-8, too large or too deep to say.
    Unknown,
}

/// A module's text, shared out among its functions.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Outline {
    /// By qualified name. A name can have several definitions, as a property's has.
    pub functions: BTreeMap<String, Vec<Function>>,
    /// The code outside any function, less imports, comments and blank lines.
    pub top_level: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    /// As Python's code object has it: the line of the first decorator, if there is one.
    pub first_line: usize,
    /// Its own lines, without those of the functions in it.
    pub text: String,
    /// A decorator hands it to a compiler, so Python may never run it.
    pub is_compiled: bool,
}

pub fn outline(source: &[u8]) -> Result<Outline, Unparsed> {
    examine(source, share_out)
}

pub fn module_names(source: &[u8]) -> Result<BTreeMap<String, Binding>, Unparsed> {
    examine(source, |_, module| names::bound_by(module))
}

/// Parses a module, and hands its text and statements to `read`.
fn examine<T: Send>(source: &[u8], read: fn(&str, &[Stmt]) -> T) -> Result<T, Unparsed> {
    let source = str::from_utf8(source)
        .ok()
        .filter(|source| is_within_limits(source))
        .ok_or(Unparsed::Unknown)?;
    let parse_and_read = || match parse_module(source) {
        Ok(parsed) => Ok(read(source, &parsed.syntax().body)),
        Err(error) => {
            let line = text::line_at(source.as_bytes(), error.location.start().into());
            Err(Unparsed::Invalid(format!("line {line}: {}", error.error)))
        }
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .stack_size(STACK)
            .spawn_scoped(scope, parse_and_read);
        thread
            .ok()
            .and_then(|thread| thread.join().ok())
            .unwrap_or(Err(Unparsed::Unknown))
    })
}

/// Brackets are counted wherever they stand, which is near enough: Python itself stops at a depth of 200.
fn is_within_limits(source: &str) -> bool {
    let step = |depth: usize, byte| match byte {
        b'(' | b'[' | b'{' => Some(depth + 1).filter(|depth| *depth < DEPTH_LIMIT),
        b')' | b']' | b'}' => Some(depth.saturating_sub(1)),
        _ => Some(depth),
    };
    source.len() <= SIZE_LIMIT && source.bytes().try_fold(0, step).is_some()
}

fn share_out(source: &str, module: &[Stmt]) -> Outline {
    let lines: Vec<_> = source.split_inclusive('\n').collect();
    let starts = lines
        .iter()
        .scan(0, |offset, line| {
            Some(std::mem::replace(offset, *offset + line.len()))
        })
        .collect();
    let mut sorter = Sorter {
        source,
        starts,
        owners: vec![Owner::Module; lines.len()],
        scope: Vec::new(),
        functions: Vec::new(),
    };
    sorter.visit_body(module);

    let mut outline = Outline::default();
    for (line, owner) in lines.into_iter().zip(sorter.owners) {
        match owner {
            Owner::Function(index) => sorter.functions[index].1.text += line,
            Owner::Module if !matches!(line.trim_start().chars().next(), None | Some('#')) => {
                outline.top_level += line
            }
            Owner::Module | Owner::Import => {}
        }
    }
    sorter
        .functions
        .into_iter()
        .for_each(|(name, function)| outline.functions.entry(name).or_default().push(function));
    outline
}

#[derive(Clone, Copy, PartialEq)]
enum Owner {
    Module,
    Import,
    Function(usize),
}

/// Gives each line to the innermost function around it.
struct Sorter<'a> {
    source: &'a str,
    /// Each line's offset.
    starts: Vec<usize>,
    owners: Vec<Owner>,
    scope: Vec<&'a str>,
    functions: Vec<(String, Function)>,
}

impl<'a> StatementVisitor<'a> for Sorter<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        let line = |offset: ruff_text_size::TextSize| {
            self.starts.partition_point(|start| *start <= offset.into()) - 1
        };
        let lines = line(statement.start())..=line(statement.end());
        let depth = self.scope.len();
        match statement {
            Stmt::FunctionDef(function) => {
                self.scope.push(&function.name);
                let compiles = |decorator: &str| {
                    ["jit", "compile", "script"]
                        .iter()
                        .any(|word| decorator.contains(word))
                };
                let is_compiled = function
                    .decorator_list
                    .iter()
                    .any(|decorator| compiles(&self.source[decorator.range()]));
                let found = Function {
                    first_line: lines.start() + 1,
                    text: String::new(),
                    is_compiled,
                };
                self.owners[lines].fill(Owner::Function(self.functions.len()));
                self.functions.push((self.scope.join("."), found));
            }
            Stmt::ClassDef(class) => self.scope.push(&class.name),
            Stmt::Import(_) | Stmt::ImportFrom(_)
                if self.owners[*lines.start()] == Owner::Module =>
            {
                self.owners[lines].fill(Owner::Import);
            }
            _ => {}
        }
        walk_stmt(self, statement);
        self.scope.truncate(depth);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_go_to_the_innermost_function() {
        let source = "import a\n# note\nX = 1\nclass C:\n    @triton.jit\n    def f(self):\n        def g():\n            pass\n        return 1\n";
        let outline = outline(source.as_bytes()).unwrap();
        assert_eq!(outline.top_level, "X = 1\nclass C:\n");
        let text = "    @triton.jit\n    def f(self):\n        return 1\n".into();
        assert_eq!(
            outline.functions["C.f"],
            [Function {
                first_line: 5,
                text,
                is_compiled: true
            }]
        );
        assert_eq!(outline.functions["C.f.g"][0].first_line, 7);
    }

    #[test]
    fn only_a_certain_error_is_an_error() {
        assert!(
            matches!(outline(b"x = 1\ndef f(:\n"), Err(Unparsed::Invalid(why)) if why.starts_with("line 2: "))
        );
        assert!(
            outline("\u{feff}match x:\r\n  case [*_]: print(f'{x!r:>{w}}')".as_bytes()).is_ok()
        );
        assert!(outline(b"").is_ok());
        assert_eq!(
            outline(b"# coding: latin-1\nx = '\xe9'"),
            Err(Unparsed::Unknown)
        );
        assert_eq!(
            outline(("(".repeat(100_000) + &")".repeat(100_000)).as_bytes()),
            Err(Unparsed::Unknown)
        );
        assert!(outline(("1+".repeat(200_000) + "1").as_bytes()).is_ok());
    }
}
