//! Variables, slots and the emitting of instructions.

use indexmap::IndexMap;

use super::Procedure;
use super::code::{Code, Handler, Instruction, Mode, Op, Routine, Slot};
use crate::enumerations::enumeration;
use crate::syntax::{self, Literal, Statement};
use crate::{Error, Name, Place, Result, Role, Source, library};

pub(super) type Variables = IndexMap<Name, Slot>;

pub(super) fn offset(name: &Name) -> u32 {
    name.place().unwrap_or_default().offset
}

/// What a module declares.
pub(super) struct Outline<'a> {
    pub name: Name,
    /// With whether each is exported.
    pub variables: IndexMap<Name, (Slot, bool)>,
    pub routines: IndexMap<Name, (usize, &'a syntax::Routine)>,
}

impl<'a> Outline<'a> {
    pub fn new(tree: &'a syntax::Module, source: &Source, code: &mut Code) -> Result<Self> {
        let repeated = |what: &str, name: &Name| {
            Error::new(format!("{what} с указанным именем уже определена ({name})"))
                .at(source, offset(name))
        };
        let mut outline = Self {
            name: Name::new(&crate::compose(source.module_name())),
            variables: IndexMap::new(),
            routines: IndexMap::new(),
        };
        for (name, exported) in &tree.variables {
            if outline
                .variables
                .insert(
                    name.clone(),
                    (code.add_static(Literal::Undefined), *exported),
                )
                .is_some()
            {
                return Err(repeated("Переменная", name));
            }
        }
        for routine in &tree.routines {
            let index = code.procedures.len();
            if outline
                .routines
                .insert(routine.name.clone(), (index, routine))
                .is_some()
            {
                return Err(repeated("Процедура или функция", &routine.name));
            }
            code.procedures.push(Procedure {
                name: routine.name.clone(),
                annotations: routine.annotations.clone(),
                parameters: routine.parameters.len(),
                by_value: routine.parameters.iter().map(|own| own.by_value).collect(),
                exported: routine.exported,
                routine: index,
            });
        }
        Ok(outline)
    }
}

impl Code {
    fn add_static(&mut self, first_value: Literal) -> Slot {
        self.statics.push(first_value);
        Slot::new(Mode::Static, self.statics.len() - 1)
    }
}

/// The jumps of `Прервать` and `Продолжить` that wait for their targets.
#[derive(Default)]
pub(super) struct Loop {
    pub breaks: Vec<usize>,
    pub continues: Vec<usize>,
}

/// Compiles one routine.
pub(super) struct Compiler<'a> {
    pub code: &'a mut Code,
    pub outlines: &'a [Outline<'a>],
    pub module: usize,
    /// Absent in a module's body.
    pub routine: Option<&'a syntax::Routine>,
    variables: Variables,
    body_variables: Option<&'a Variables>,
    frame_size: usize,
    spare: Vec<Slot>,
    /// Statements that have begun since the last instruction.
    pub steps: u32,
    pub loops: Vec<Loop>,
    pub handlers: Vec<Handler>,
    /// The exceptions of the enclosing `Исключение` blocks.
    pub exceptions: Vec<Slot>,
    pub labels: IndexMap<Name, usize>,
    pub gotos: Vec<(Name, usize)>,
}

impl<'a> Compiler<'a> {
    pub fn new(code: &'a mut Code, outlines: &'a [Outline<'a>], module: usize) -> Self {
        let (variables, spare, loops, handlers, exceptions, labels, gotos) = Default::default();
        Self {
            code,
            outlines,
            module,
            routine: None,
            variables,
            body_variables: None,
            frame_size: 0,
            spare,
            steps: 0,
            loops,
            handlers,
            exceptions,
            labels,
            gotos,
        }
    }

    pub fn body(mut self, statements: &[Statement]) -> Result<(Routine, Variables)> {
        Ok((self.finish(statements)?, self.variables))
    }

    pub fn routine(
        mut self,
        routine: &'a syntax::Routine,
        body_variables: &'a Variables,
    ) -> Result<Routine> {
        (self.routine, self.body_variables) = (Some(routine), Some(body_variables));
        for parameter in &routine.parameters {
            let slot = self.frame_slot(if parameter.by_value {
                Mode::Local
            } else {
                Mode::Reference
            });
            self.bind(&parameter.name, slot)?;
        }
        Ok(Routine {
            name: Some(routine.name.clone()),
            by_value: routine
                .parameters
                .iter()
                .map(|parameter| parameter.by_value)
                .collect(),
            defaults: routine
                .parameters
                .iter()
                .map(|parameter| parameter.default.clone())
                .collect(),
            ..self.finish(&routine.body)?
        })
    }

    fn finish(&mut self, statements: &[Statement]) -> Result<Routine> {
        let entry = self.here();
        self.block(statements)?;
        let from = self.constant(Literal::Undefined);
        self.emit(
            statements.last().map_or(0, |last| last.at),
            Op::Return { from },
        );
        for (label, jump) in std::mem::take(&mut self.gotos) {
            let Some(&target) = self.labels.get(&label) else {
                return Err(self.unknown("Метка не определена", &label, self.labels.keys()));
            };
            self.aim(&[jump], target);
        }
        Ok(Routine {
            entry,
            frame_size: self.frame_size,
            handlers: std::mem::take(&mut self.handlers),
            ..Routine::default()
        })
    }

    pub fn error(&self, at: u32, message: impl Into<String>) -> Error {
        Error::new(message).at(&self.code.sources[self.module], at)
    }

    pub fn unknown<S: AsRef<str>>(
        &self,
        what: &str,
        name: &Name,
        known: impl IntoIterator<Item = S>,
    ) -> Error {
        self.error(offset(name), format!("{what} ({name})"))
            .suggest(name.as_str(), known)
    }

    pub fn here(&self) -> usize {
        self.code.instructions.len()
    }

    pub fn emit(&mut self, offset: u32, op: Op) -> usize {
        self.code.instructions.push(Instruction {
            op,
            steps: std::mem::take(&mut self.steps),
        });
        self.code.places.push(Place {
            module: self.module as u32,
            offset,
        });
        self.here() - 1
    }

    pub fn aim(&mut self, jumps: &[usize], at: usize) {
        for jump in jumps {
            if let Op::Jump { target }
            | Op::JumpIf { target, .. }
            | Op::JumpIfCompare { target, .. } = &mut self.code.instructions[*jump].op
            {
                *target = at as u32;
            }
        }
    }

    pub fn aim_here(&mut self, jumps: &[usize]) {
        self.aim(jumps, self.here());
    }

    pub fn constant(&mut self, literal: Literal) -> Slot {
        match literal {
            Literal::Undefined => Slot::new(Mode::Static, 0),
            literal => self.code.add_static(literal),
        }
    }

    pub fn frame_slot(&mut self, mode: Mode) -> Slot {
        self.frame_size += 1;
        Slot::new(mode, self.frame_size - 1)
    }

    /// Where a result goes: the slot that was asked for, or else a temporary one. The temporary
    /// slots among `operands` are free from here on.
    pub fn result(&mut self, wanted: Option<Slot>, operands: &[Slot]) -> Slot {
        self.free(operands);
        wanted
            .or_else(|| self.spare.pop())
            .unwrap_or_else(|| self.frame_slot(Mode::Temporary))
    }

    pub fn free(&mut self, slots: &[Slot]) {
        self.spare
            .extend(slots.iter().filter(|slot| slot.is(Mode::Temporary)));
    }

    fn bind(&mut self, name: &Name, slot: Slot) -> Result<Slot> {
        match self.variables.insert(name.clone(), slot) {
            Some(_) => Err(self.error(
                offset(name),
                format!("Переменная с указанным именем уже определена ({name})"),
            )),
            None => Ok(slot),
        }
    }

    pub fn declare(&mut self, name: &Name) -> Result<Slot> {
        let slot = match self.routine {
            Some(_) => self.frame_slot(Mode::Local),
            None => self.code.add_static(Literal::Undefined),
        };
        self.bind(name, slot)
    }

    fn declared(&self, name: &Name) -> Option<Slot> {
        let in_module = || {
            self.outlines[self.module]
                .variables
                .get(name)
                .map(|(slot, _)| *slot)
        };
        self.variables.get(name).copied().or_else(in_module)
    }

    /// The variable that reading this name reads.
    pub fn readable(&mut self, name: &Name) -> Option<Slot> {
        self.declared(name).or_else(|| {
            let slot = *self.body_variables?.get(name)?;
            self.variables.insert(name.clone(), slot);
            Some(slot)
        })
    }

    /// The variable that assigning to this name assigns, which is declared if need be. A procedure
    /// that stands above the body and assigns before it reads gets its own, as on the platform.
    pub fn writable(&mut self, name: &Name) -> Result<Slot> {
        let above = |(first, slot): (&Name, &Slot)| {
            self.routine
                .filter(|routine| offset(first) < offset(&routine.name))
                .map(|_| *slot)
        };
        if let Some(slot) = self
            .declared(name)
            .or_else(|| above(self.body_variables?.get_key_value(name)?))
        {
            return Ok(slot);
        }
        if self.is_global(name) && !enumeration(name).is_some_and(|found| found.may_be_hidden()) {
            return Err(self.error(
                offset(name),
                format!("Глобальное свойство недоступно для записи ({name})"),
            ));
        }
        self.declare(name)
    }

    pub fn is_global(&self, name: &Name) -> bool {
        enumeration(name).is_some() || self.code.globals.find(Role::Variable, name).is_some()
    }

    pub fn unknown_variable(&self, name: &Name) -> Error {
        let own = self
            .variables
            .keys()
            .chain(self.outlines[self.module].variables.keys());
        let own = own.chain(self.body_variables.into_iter().flat_map(Variables::keys));
        let own = own.chain(
            self.outlines
                .iter()
                .map(|outline| &outline.name)
                .filter(|_| self.outlines.len() > 1),
        );
        let constants = ["Истина", "Ложь", "Неопределено"].map(String::from);
        let known = own
            .map(Name::to_string)
            .chain(library::known_names(Role::Variable, &*self.code.globals))
            .chain(constants);
        self.unknown("Переменная не определена", name, known)
    }
}
