//! Compiling and running a regular expression within the limits.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use fancy_regex::{Captures, Expr, Input, Regex, RegexBuilder, RegexInput};

use crate::error::fail;
use crate::limits::time::{self, Interrupt};
use crate::{Charge, Error, Result, Text};

const LONGEST: usize = 64 << 10;
const MAX_BACKTRACKS: usize = 20_000_000;
/// The longest that the engine takes for one element of a pattern at one byte of a text.
const WORST_STEP_NANOSECONDS: usize = 10;
const CACHED: usize = 16;

thread_local! {
    /// The patterns that the running call used last.
    static RECENT: RefCell<Vec<Rc<Pattern>>> = const { RefCell::new(Vec::new()) };
}

pub(crate) fn forget_patterns() {
    RECENT.take();
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Options {
    pub ignore_case: bool,
    pub multiline: bool,
    /// Whether a match must cover the whole text.
    pub whole: bool,
    /// Whether the text ends with a line break.
    pub final_break: bool,
}

pub(super) struct Pattern {
    written: Text,
    options: Options,
    regex: Regex,
    /// How many elements it has, with counted repeats written out.
    elements: usize,
    _charge: Charge,
}

/// The bytes of a match and then of each group, if the group took part.
pub(super) type Groups = Vec<Option<Range<usize>>>;

/// Sums over the elements of a pattern, with counted repeats written out.
fn weigh(pattern: &Expr, weight: fn(&Expr) -> usize) -> usize {
    let times = match *pattern {
        Expr::Repeat {
            lo, hi: usize::MAX, ..
        } => lo.max(1),
        Expr::Repeat { hi, .. } => hi,
        _ => 1,
    };
    (pattern.children_iter().map(|child| weigh(child, weight)))
        .fold(0, usize::saturating_add)
        .saturating_mul(times)
        .saturating_add(weight(pattern))
}

/// About how much memory an element takes when compiled. Classes of all letters are large.
fn compiled_size(element: &Expr) -> usize {
    match element {
        Expr::Delegate { inner, .. }
            if ["\\w", "\\W", "\\p", "\\P"]
                .iter()
                .any(|class| inner.contains(class)) =>
        {
            64 << 10
        }
        Expr::Delegate { .. } | Expr::Any { .. } | Expr::LookAround(..) => 4 << 10,
        _ => 256,
    }
}

fn invalid(cause: fancy_regex::Error) -> Error {
    Error::new(format!("Ошибка в регулярном выражении: {cause}"))
}

/// The pattern with a `$` that also matches before the final line break, as the platform's does.
/// The engine has no such option, and look-ahead makes it backtrack, so other texts do without.
fn with_lenient_end(pattern: &str) -> String {
    let (mut result, mut rest, mut classes) = (String::new(), pattern, 0_usize);
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '\\' => rest.ceil_char_boundary(2),
            '[' if rest.starts_with("[]") => 2,
            '[' if rest.starts_with("[^]") => 3,
            '(' if classes == 0 && rest.starts_with("(?#") => rest.find(')').unwrap_or(1),
            _ => first.len_utf8(),
        };
        let (token, after) = rest.split_at(length);
        classes = (classes + usize::from(first == '[')).saturating_sub(usize::from(first == ']'));
        result += match token {
            "$" if classes == 0 => r"(?:$|(?m:$)(?=\r?\n?\z))",
            _ => token,
        };
        rest = after;
    }
    result
}

impl Pattern {
    pub fn compile(written: Text, options: Options) -> Result<Rc<Self>> {
        let is_same = |known: &&Rc<Self>| known.written == written && known.options == options;
        if let Some(known) = RECENT.with_borrow(|recent| recent.iter().find(is_same).cloned()) {
            return Ok(known);
        }
        let source = match options.final_break && written.len() <= LONGEST {
            true => with_lenient_end(&written),
            false => written.to_string(),
        };
        if source.len() > LONGEST {
            fail!("Регулярное выражение длиннее {} КиБ", LONGEST >> 10);
        }
        let tree = Expr::parse_tree(&source).map_err(invalid)?.expr;
        let size = weigh(&tree, compiled_size).saturating_add(32 << 10);
        Charge::check(size)?;
        let regex = RegexBuilder::new(&match options.whole {
            // The line break ends a comment of the pattern's; without one, `(?x)` ignores it.
            true => format!("\\A(?:{source}(?x)\n)\\z"),
            false => source,
        })
        .case_insensitive(options.ignore_case)
        .multi_line(options.multiline)
        .crlf(true)
        .backtrack_limit(MAX_BACKTRACKS)
        .delegate_size_limit(size.max(10 << 20))
        .build()
        .map_err(invalid)?;
        let pattern = Rc::new(Self {
            written,
            options,
            regex,
            elements: weigh(&tree, |element| element.is_leaf_node().into()),
            _charge: Charge::new(size),
        });
        RECENT.with_borrow_mut(|recent| {
            recent.truncate(CACHED - 1);
            recent.insert(0, pattern.clone());
        });
        Ok(pattern)
    }

    /// How many groups it has, the whole match included.
    pub fn groups(&self) -> usize {
        self.regex.captures_len()
    }

    pub fn group_named(&self, name: &str) -> Option<usize> {
        self.regex.capture_names().position(|own| own == Some(name))
    }

    /// Fails unless the limits leave room for the worst scan of this text, which nothing interrupts.
    pub fn admit(&self, text: &str) -> Result<()> {
        let worst =
            (self.elements.saturating_mul(text.len())).saturating_mul(WORST_STEP_NANOSECONDS);
        time::require(Duration::from_nanos(worst as u64))
            .map_err(|error| error.hint("для строки такой длины нужно выражение попроще"))?;
        // The engine keeps up to a million places to go back to.
        Charge::check(32 * text.len().min(1_000_000))
    }

    /// The first match that starts at this byte or, unless `anchored`, after it.
    pub fn find(&self, text: &str, from: usize, anchored: bool) -> Result<Option<Groups>> {
        let groups = |found: Captures<'_, Watched<'_>>| {
            (0..found.len()).map(|group| found.get(group)).collect()
        };
        let found = time::interruptible(|interrupt| {
            let text = Watched { text, interrupt };
            let input = RegexInput::new(&text).from_pos(from).anchored(anchored);
            let found = self.regex.captures_input(input);
            found.map(|found| found.map(groups))
        })?;
        found.map_err(|_| {
            Error::new("Регулярное выражение перебирает слишком много вариантов")
                .hint("уберите вложенные повторы, такие как (а+)+")
        })
    }

    /// The matches from this byte on, which do not overlap.
    pub fn matches(&self, text: &str, from: usize) -> impl Iterator<Item = Result<Groups>> {
        let mut next = Some(from);
        std::iter::from_fn(move || {
            let found = self.find(text, next.take()?, false).transpose()?;
            next = found.as_ref().ok().map(whole).and_then(|found| {
                // The next match after an empty one starts a character later.
                let empty = usize::from(found.is_empty());
                (found.end + empty <= text.len())
                    .then(|| text.ceil_char_boundary(found.end + empty))
            });
            Some(found)
        })
    }
}

pub(super) fn whole(groups: &Groups) -> Range<usize> {
    groups[0].clone().unwrap_or_default()
}

/// A text that ends the search at the deadline, when the engine next reads it.
struct Watched<'a> {
    text: &'a str,
    interrupt: Interrupt,
}

impl Input for Watched<'_> {
    type Match<'t>
        = Range<usize>
    where
        Self: 't;

    fn len(&self) -> usize {
        self.as_bytes().len()
    }

    fn as_bytes(&self) -> &[u8] {
        self.interrupt.poll();
        self.text.as_bytes()
    }

    fn is_char_boundary(&self, at: usize) -> bool {
        self.text.is_char_boundary(at)
    }

    fn is_ascii(&self) -> bool {
        self.text.is_ascii()
    }

    fn prev_codepoint_ix(&self, at: usize) -> usize {
        self.text.prev_codepoint_ix(at)
    }

    fn make_match(&self, start: usize, end: usize) -> Range<usize> {
        start..end
    }

    fn advance_position(&self, at: usize) -> usize {
        self.text.advance_position(at)
    }
}
