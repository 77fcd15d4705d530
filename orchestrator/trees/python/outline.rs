//! Divides a module's lines among its functions, so that two versions can be compared by function.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use ruff_python_ast::statement_visitor::{StatementVisitor, walk_stmt};
use ruff_python_ast::{Decorator, Stmt, StmtFunctionDef};
use ruff_text_size::{Ranged, TextSize};

/// A decorator with one of these in it, such as `@triton.jit`, is taken to compile its function.
const COMPILER_WORDS: [&str; 3] = ["jit", "compile", "script"];

/// A module's text, divided among its functions.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Outline {
    /// By qualified name. A name can have several definitions, as a property's has.
    pub functions: BTreeMap<String, Vec<Function>>,
    /// The code outside any function, without imports, comments and blank lines.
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

impl Outline {
    pub(super) fn of(source: &str, module: &[Stmt]) -> Self {
        let lines: Vec<_> = source.split_inclusive('\n').collect();
        let mut visitor = LineAssigner::new(source, &lines);
        visitor.visit_body(module);

        let mut outline = Self::default();
        let mut definitions = visitor.definitions;
        for (line, part) in lines.into_iter().zip(visitor.parts) {
            match part {
                Part::Function(index) => definitions[index].function.text += line,
                Part::TopLevel if is_code(line) => outline.top_level += line,
                Part::TopLevel | Part::Import => {}
            }
        }

        for Definition { name, function } in definitions {
            outline.functions.entry(name).or_default().push(function);
        }
        outline
    }

    /// Whether a definition of `name` has the same text as `function`, on whichever line.
    pub fn defines(&self, name: &str, function: &Function) -> bool {
        let Some(definitions) = self.functions.get(name) else {
            return false;
        };
        definitions.iter().any(|own| own.text == function.text)
    }
}

fn is_code(line: &str) -> bool {
    let line = line.trim_start();
    !line.is_empty() && !line.starts_with('#')
}

/// The part of a module that a line belongs to.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    TopLevel,
    /// An import outside any function.
    Import,
    /// With its index among the definitions.
    Function(usize),
}

struct Definition {
    /// Qualified, as in `Class.method`.
    name: String,
    function: Function,
}

/// Assigns each line to the innermost function around it.
struct LineAssigner<'a> {
    source: &'a str,
    /// Each line's offset in the source.
    line_starts: Vec<usize>,
    /// One for each line.
    parts: Vec<Part>,
    /// The names of the classes and functions around the statement that is being visited.
    scope: Vec<&'a str>,
    /// Their texts are left empty, since a line's part is not final until the visit ends.
    definitions: Vec<Definition>,
}

impl<'a> LineAssigner<'a> {
    fn new(source: &'a str, lines: &[&str]) -> Self {
        let mut line_starts = Vec::with_capacity(lines.len());
        let mut offset = 0;
        for line in lines {
            line_starts.push(offset);
            offset += line.len();
        }
        Self {
            source,
            line_starts,
            parts: vec![Part::TopLevel; lines.len()],
            scope: Vec::new(),
            definitions: Vec::new(),
        }
    }

    /// The indexes of a statement's lines, from 0.
    fn lines_of(&self, statement: &impl Ranged) -> RangeInclusive<usize> {
        self.line_at(statement.start())..=self.line_at(statement.end())
    }

    fn line_at(&self, offset: TextSize) -> usize {
        let offset = usize::from(offset);
        self.line_starts.partition_point(|start| *start <= offset) - 1
    }

    /// The function's name is the last in the scope already.
    fn add_function(&mut self, definition: &StmtFunctionDef) {
        let lines = self.lines_of(definition);
        let mut decorators = definition.decorator_list.iter();
        let function = Function {
            first_line: lines.start() + 1,
            text: String::new(),
            is_compiled: decorators.any(|decorator| self.is_compiler(decorator)),
        };

        self.parts[lines].fill(Part::Function(self.definitions.len()));
        self.definitions.push(Definition {
            name: self.scope.join("."),
            function,
        });
    }

    fn is_compiler(&self, decorator: &Decorator) -> bool {
        let text = &self.source[decorator.range()];
        COMPILER_WORDS.iter().any(|word| text.contains(word))
    }

    /// An import inside a function stays a part of that function.
    fn add_import(&mut self, statement: &Stmt) {
        let lines = self.lines_of(statement);
        if self.parts[*lines.start()] == Part::TopLevel {
            self.parts[lines].fill(Part::Import);
        }
    }
}

impl<'a> StatementVisitor<'a> for LineAssigner<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        let outer_depth = self.scope.len();
        match statement {
            Stmt::FunctionDef(function) => {
                self.scope.push(&function.name);
                self.add_function(function);
            }
            Stmt::ClassDef(class) => self.scope.push(&class.name),
            Stmt::Import(_) | Stmt::ImportFrom(_) => self.add_import(statement),
            _ => {}
        }
        walk_stmt(self, statement);
        self.scope.truncate(outer_depth);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trees::python::outline;

    #[test]
    fn lines_go_to_the_innermost_function() {
        let source = "import a\n# note\nX = 1\nclass C:\n    @triton.jit\n    \
                      def f(self):\n        def g():\n            pass\n        return 1\n";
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
}
