//! Text with expressions in it: the crate's entry point.

use std::borrow::Cow;

use crate::error::{EvaluationError, error};
use crate::expression::{Expression, Scope};
use crate::parser::{self, Origin, Part};
use crate::value::Value;
use crate::{Subject, SyntaxError, limits};

/// Text with any number of `${...}`.
#[derive(Clone, Debug)]
pub struct Template {
    /// Two literals are never adjacent.
    parts: Vec<Part>,
}

/// A stretch of a template's result.
pub struct Piece<'a> {
    pub text: Cow<'a, str>,
    /// The expression that gave it, as it was written. Fixed text has none.
    pub source: Option<&'a str>,
}

impl Template {
    /// Compiles text that refers to no parameters inside its expressions.
    pub fn compile(text: &str) -> Result<Template, SyntaxError> {
        Self::compile_with(text, &|_| None)
    }

    /// Compiles text in which `#{name}` inside `${...}` stands for a parameter.
    ///
    /// The parameter's value is a string and is never parsed as code. A name for which `parameters` returns
    /// `None` is an error. A reference outside `${...}` stays as it is written.
    pub fn compile_with(
        text: &str,
        parameters: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Template, SyntaxError> {
        Self::compile_from(text, Origin::Flow(parameters))
    }

    pub(crate) fn compile_from(text: &str, origin: Origin) -> Result<Template, SyntaxError> {
        Ok(Self { parts: parser::parse(text, origin)? })
    }

    /// The whole text, if it holds no expression.
    pub fn constant(&self) -> Option<&str> {
        matches!(self.parts[..], [] | [Part::Literal(_)]).then(|| self.literal_prefix())
    }

    /// The fixed text before the first expression.
    pub fn literal_prefix(&self) -> &str {
        match self.parts.first() {
            Some(Part::Literal(text)) => text,
            _ => "",
        }
    }

    /// The text of its parts, which tells it from other templates.
    pub fn sources(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().map(|(Part::Literal(source) | Part::Expression { source, .. })| source.as_str())
    }

    /// Each stretch of fixed text and each expression by itself, for callers that treat the two differently.
    pub fn parts(&self) -> impl Iterator<Item = Template> {
        self.parts.iter().map(|part| Self { parts: vec![part.clone()] })
    }

    /// The text with each expression replaced by its value. Null becomes the empty string.
    pub fn evaluate<'a>(&'a self, subject: &'a dyn Subject) -> Result<Cow<'a, str>, EvaluationError> {
        let scope = Scope::new(subject);
        match self.only_expression() {
            Some(Expression::Condition(condition)) => {
                Ok(if condition.holds(&scope)? { "true" } else { "false" }.into())
            }
            _ => self.render(&scope, false),
        }
    }

    /// Like [`evaluate`](Self::evaluate), but an expression that yields null is an error that names it.
    pub fn evaluate_strict<'a>(&'a self, subject: &'a dyn Subject) -> Result<Cow<'a, str>, EvaluationError> {
        self.render(&Scope::new(subject), true)
    }

    /// The result in pieces, for callers that must tell the flow's own text from values that came from data.
    pub fn pieces<'a>(&'a self, subject: &'a dyn Subject) -> Result<Vec<Piece<'a>>, EvaluationError> {
        let scope = Scope::new(subject);
        let piece = |part: &'a Part| match part {
            Part::Literal(text) => Ok(Piece { text: text.into(), source: None }),
            Part::Expression { expression, source } => Ok(Piece {
                text: expression.evaluate(&scope)?.text().unwrap_or_default(),
                source: Some(source),
            }),
        };
        self.parts.iter().map(piece).collect()
    }

    /// Whether the result is `true`, in any case and with any spaces around it, as RouteOnAttribute judges.
    pub fn matches(&self, subject: &dyn Subject) -> Result<bool, EvaluationError> {
        let scope = Scope::new(subject);
        match self.only_expression() {
            Some(Expression::Condition(condition)) => condition.holds(&scope),
            _ => Ok(Value::Text(self.render(&scope, false)?).is_true()),
        }
    }

    fn only_expression(&self) -> Option<&Expression> {
        if let [Part::Expression { expression, .. }] = &self.parts[..] { Some(expression) } else { None }
    }

    pub(crate) fn render<'a>(
        &'a self,
        scope: &Scope<'a>,
        strict: bool,
    ) -> Result<Cow<'a, str>, EvaluationError> {
        let text_of = |part: &'a Part| match part {
            Part::Literal(text) => Ok(Cow::from(text)),
            Part::Expression { expression, source } => match expression.evaluate(scope)?.text() {
                None if strict => Err(error!("{source} has no value")),
                text => Ok(text.unwrap_or_default()),
            },
        };
        if let [only] = &self.parts[..] {
            return text_of(only);
        }
        // Room for a typical path or file name, so that it is built in one allocation.
        let mut text = String::with_capacity(64);
        for part in &self.parts {
            limits::append(&mut text, &text_of(part)?)?;
        }
        Ok(text.into())
    }
}
