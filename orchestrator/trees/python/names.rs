//! Finds the names that a module binds at its top level.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use ruff_python_ast::visitor::{Visitor, walk_expr, walk_stmt};
use ruff_python_ast::{Alias, Expr, Parameters, Stmt, StmtFunctionDef};

/// What a name stands for, as far as the source shows.
#[derive(Debug, PartialEq, Eq)]
pub enum Binding {
    /// A plain `def`.
    Function {
        /// How many positional arguments it can be called with.
        takes: RangeInclusive<usize>,
        uses_first_parameter: bool,
    },
    /// An import, a class, an assignment or a decorated function.
    Other,
}

/// `from module import *` gives the name `*`.
pub fn bound_by(module: &[Stmt]) -> BTreeMap<String, Binding> {
    let mut binder = Binder::default();
    binder.visit_body(module);
    binder.names
}

/// Visits the top level, and does not enter functions or classes. A name's last binding wins.
#[derive(Default)]
struct Binder {
    names: BTreeMap<String, Binding>,
}

impl Binder {
    fn bind(&mut self, name: &str, binding: Binding) {
        self.names.insert(name.into(), binding);
    }
}

impl<'a> Visitor<'a> for Binder {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::FunctionDef(function) => self.bind(&function.name, describe(function)),
            Stmt::ClassDef(class) => self.bind(&class.name, Binding::Other),
            _ => walk_stmt(self, statement),
        }
    }

    fn visit_alias(&mut self, alias: &'a Alias) {
        let name = alias.asname.as_ref().unwrap_or(&alias.name);
        self.bind(name, Binding::Other);
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Name(name) if name.ctx.is_store() => self.bind(&name.id, Binding::Other),
            _ => walk_expr(self, expression),
        }
    }
}

fn describe(function: &StmtFunctionDef) -> Binding {
    // A decorator can replace the function with anything.
    if !function.decorator_list.is_empty() {
        return Binding::Other;
    }
    Binding::Function {
        takes: positional_arguments(&function.parameters),
        uses_first_parameter: uses_first_parameter(function),
    }
}

fn positional_arguments(parameters: &Parameters) -> RangeInclusive<usize> {
    let positional = parameters.posonlyargs.iter().chain(&parameters.args);
    let least = positional
        .clone()
        .filter(|parameter| parameter.default.is_none())
        .count();
    let most = match parameters.vararg {
        Some(_) => usize::MAX,
        None => positional.count(),
    };
    least..=most
}

fn uses_first_parameter(function: &StmtFunctionDef) -> bool {
    let Some(first) = function.parameters.iter().next() else {
        return false;
    };
    let mut search = NameSearch {
        name: first.name(),
        is_found: false,
    };
    search.visit_body(&function.body);
    search.is_found
}

struct NameSearch<'a> {
    name: &'a str,
    is_found: bool,
}

impl<'a> Visitor<'a> for NameSearch<'_> {
    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Name(name) if name.id == self.name => self.is_found = true,
            _ => walk_expr(self, expression),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trees::python::module_names;

    #[test]
    fn a_name_is_found_however_it_is_bound() {
        let source = "from a import b as run\ntry:\n    same, other = f()\nexcept E:\n    pass\n\
                      def inputs(seed, size=2):\n    inner = size\n";
        let names = module_names(source.as_bytes()).unwrap();
        assert!(names.keys().eq(["inputs", "other", "run", "same"]));
        assert_eq!(
            names["inputs"],
            Binding::Function {
                takes: 1..=2,
                uses_first_parameter: false
            }
        );
    }
}
