//! Syntax trees to code in which every variable, procedure, built-in and type is resolved.

mod calls;
pub(crate) mod code;
mod expressions;
mod scope;
mod statements;

use std::sync::Arc;

use self::code::{Code, Routine};
use self::scope::{Compiler, Outline};
use crate::syntax::{self, Annotation, Literal};
use crate::{Error, Globals, Name, Result, Source};

/// Compiled modules. Cloning is cheap, and threads can share one.
#[derive(Clone)]
pub struct Program(pub(crate) Arc<Code>);

/// A procedure or function, for [`Interpreter::call`](crate::Interpreter::call).
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Procedure {
    /// Its name, whose place tells the module.
    pub name: Name,
    /// The annotations above it.
    pub annotations: Vec<Annotation>,
    /// How many parameters it has.
    pub parameters: usize,
    /// For each parameter, whether it is marked `Знач`.
    pub by_value: Vec<bool>,
    /// Whether it is marked `Экспорт`.
    pub exported: bool,
    pub(crate) routine: usize,
}

impl Program {
    /// Compiles modules. Each reaches what another exports as `Имя.Метод()` and `Имя.Переменная`,
    /// where `Имя` is that module's file name without folder and extension.
    pub fn compile(sources: &[Source], globals: impl Globals + 'static) -> Result<Self> {
        Self::compile_past(sources, globals, &mut |error| Err(error))
    }

    /// [`Self::compile`] that hands the error of each routine to `on_error`, and goes on if that
    /// gives `Ok`. A program that had errors can be looked at, and must not be run.
    pub fn compile_past(
        sources: &[Source],
        globals: impl Globals + 'static,
        on_error: &mut dyn FnMut(Error) -> Result<()>,
    ) -> Result<Self> {
        let trees = sources
            .iter()
            .zip(0..)
            .map(|(source, module)| syntax::parse(source, module));
        let trees = trees.collect::<Result<Vec<_>>>()?;
        let count = trees.iter().map(|tree| tree.routines.len()).sum();
        let mut code = Code {
            sources: sources.to_vec(),
            globals: Box::new(globals),
            instructions: Vec::new(),
            places: Vec::new(),
            statics: vec![Literal::Undefined],
            routines: Vec::from_iter((0..count + trees.len()).map(|_| Routine::default())),
            bodies: count..count + trees.len(),
            procedures: Vec::new(),
        };
        let outlines = trees
            .iter()
            .zip(sources)
            .map(|(tree, source)| Outline::new(tree, source, &mut code));
        let outlines = outlines.collect::<Result<Vec<_>>>()?;
        let mut is_whole = true;
        for (module, tree) in trees.iter().enumerate() {
            let (body, variables) = Compiler::new(&mut code, &outlines, module).body(&tree.body)?;
            code.routines[count + module] = body;
            for routine in &tree.routines {
                let index = outlines[module].routines[&routine.name].0;
                let compiled =
                    Compiler::new(&mut code, &outlines, module).routine(routine, &variables);
                is_whole &= compiled.is_ok();
                match compiled {
                    Ok(compiled) => code.routines[index] = compiled,
                    Err(error) => on_error(error)?,
                }
            }
        }
        if is_whole {
            code.specialise();
        }
        Ok(Self(Arc::new(code)))
    }

    /// The procedures and functions of all modules, in order.
    pub fn procedures(&self) -> &[Procedure] {
        &self.0.procedures
    }

    /// The modules, to which a [`Place`](crate::Place) refers.
    pub fn sources(&self) -> &[Source] {
        &self.0.sources
    }
}
