//! The one error type for faults in a spec, a data file or the problem itself.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use std::fmt;

const STOPPED: &str = "the time limit or an interrupt stopped it";

/// Whether a time limit or an interrupt asks for the work to end. Once true, it stays so.
pub type Stopped<'a> = &'a (dyn Fn() -> bool + Sync);

/// Ends work that has nothing to show until it is complete.
pub fn proceed(stopped: Stopped) -> Result<(), Diagnostic> {
    if stopped() { Err(Diagnostic::stopped()) } else { Ok(()) }
}

/// A range of bytes in the spec's text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    /// From the start of this span to the end of `last`.
    pub fn to(self, last: Span) -> Span {
        Span { start: self.start, end: last.end }
    }

    /// The line of `text` that it starts on, counted from 1.
    pub fn line(self, text: &str) -> usize {
        1 + text.bytes().take(self.start).filter(|&byte| byte == b'\n').count()
    }
}

/// A fault in the user's terms: what is wrong, where, and what to try.
#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    pub message: String,
    pub span: Option<Span>,
    pub hints: Vec<String>,
}

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), span: None, hints: Vec::new() }
    }

    /// That of work which was given up on request. It is no fault of the problem's.
    pub fn stopped() -> Self {
        Self::new(STOPPED)
    }

    pub fn is_stop(&self) -> bool {
        self.message == STOPPED
    }

    pub fn at(self, span: Span) -> Self {
        Self { span: Some(span), ..self }
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hints.push(hint.into());
        self
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Diagnostic {}

/// Each fault with its line of `text`, a caret and its hints, as a terminal shows them.
pub fn render(diagnostics: &[Diagnostic], name: &str, text: &str, colour: bool) -> String {
    let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
    let render_one = |diagnostic: &Diagnostic| {
        let range = diagnostic.span.map(|span| span.start..span.end).filter(|range| text.get(range.clone()).is_some());
        let snippet =
            range.map(|range| Snippet::source(text).path(name).annotation(AnnotationKind::Primary.span(range)));
        let group = Group::with_title(Level::ERROR.primary_title(&diagnostic.message))
            .elements(snippet)
            .elements(diagnostic.hints.iter().map(|hint| Level::HELP.message(hint)));
        renderer.render(&[group]) + "\n"
    };
    diagnostics.iter().map(render_one).collect::<Vec<_>>().join("\n")
}

/// The candidate that `word` is most likely a slip for: one edit in three letters, or another case.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Comparing is quadratic, and nobody mistypes a longer word than this by hand.
    const LONGEST: usize = 64;
    let word = Some(word.to_lowercase()).filter(|word| word.len() <= LONGEST)?;
    let scored = candidates.into_iter().map(|name| (strsim::osa_distance(&word, &name.to_lowercase()), name));
    scored.filter(|(distance, _)| *distance <= word.chars().count() / 3).min().map(|(_, name)| name)
}
