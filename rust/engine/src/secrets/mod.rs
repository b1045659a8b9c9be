//! Sensitive values: revealed for building components, and sealed for everything that is stored or shown.
//!
//! Besides plain text, a property or a parameter may be:
//! - `secret{env:NAME}`, which is read from the environment, and stored as it is;
//! - `secret{text:VALUE}`, which is sensitive wherever it is used, and never stored as it is;
//! - `enc{...}`, which is how a sensitive value is stored if there is a key.
//!
//! Without a key, `withheld{...}` is stored in its place. The digest in it shows a change, and cannot be
//! guessed at without a salt that only the journal has.

mod cipher;
mod recognition;
mod redaction;

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use headrace_model::Name;
use headrace_model::declaration::Declaration;
use headrace_model::definition::{Group, ParameterContext, Properties};
use headrace_store::{Store, Transaction};
use regex::Regex;

pub use self::cipher::SensitiveKey;
use self::cipher::keyed_digest;
use self::recognition::{is_reference, replace_literal_passwords, replace_passwords};
pub use self::recognition::{mentions_credential, sounds_sensitive};
pub(crate) use self::redaction::MASK;
pub use self::redaction::redact;
use self::redaction::register;
use crate::{Catalog, Connector, Flow};

const ENVIRONMENT: &str = "secret{env:";
const LITERAL: &str = "secret{text:";
const ENCRYPTED: &str = "enc{";
const WITHHELD: &str = "withheld{";

/// The state that holds the salt.
static SECRETS: LazyLock<Name> = LazyLock::new(|| Name::new(".secrets"));
const SALT: &str = "salt";
static NEW_SALT: LazyLock<String> = LazyLock::new(|| uuid::Uuid::new_v4().to_string());

static PARAMETER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(#+)(\{[^}]*\})").expect("it is valid"));

fn inside<'a>(text: &'a str, opening: &str) -> Option<&'a str> {
    text.strip_prefix(opening)?.strip_suffix('}')
}

/// Keeps a literal from being taken for a reference to a parameter.
fn escaped(literal: &str) -> String {
    if literal.contains("#{") { PARAMETER.replace_all(literal, "$1$1$2").into() } else { literal.into() }
}

fn parameters_in(text: &str) -> impl Iterator<Item = String> {
    let names = text.split("#{").skip(1).filter_map(|rest| rest.split_once('}'));
    names.map(|(name, _)| name.trim().trim_matches(['\'', '"']).to_owned())
}

/// Whether all of it stands for a sensitive value without giving that away.
pub(crate) fn is_sealed(text: &str) -> bool {
    [ENVIRONMENT, ENCRYPTED, WITHHELD].iter().any(|opening| inside(text, opening).is_some())
}

/// The name of a dynamic property counts only where its value goes to the outside, as a header does.
pub(crate) fn is_sensitive(declaration: &Declaration, name: &str) -> bool {
    match (declaration.properties.iter().find(|one| one.name == name), &declaration.dynamic) {
        (Some(declared), _) => declared.sensitive,
        (None, Some(dynamic)) => {
            dynamic.sensitive || (declaration.external_effects && sounds_sensitive(name))
        }
        (None, None) => false,
    }
}

/// The secrets in a value, or the references that stand in their place.
fn secrets_in(text: &str, is_sensitive: bool) -> Vec<String> {
    let mut found = Vec::from_iter(is_sensitive.then(|| text.to_owned()));
    replace_passwords(text, |password| {
        found.push(password.into());
        String::new()
    });
    found
}

/// The parameters that stand where a secret belongs.
pub fn sensitive_parameters(text: &str, is_sensitive: bool) -> Vec<String> {
    secrets_in(text, is_sensitive).iter().flat_map(|secret| parameters_in(secret)).collect()
}

/// A value as a file may hold it. `owner` is the component of a property; a parameter has none.
pub fn exported(
    owner: Option<&str>,
    name: &str,
    text: &str,
    is_sensitive: bool,
    key: Option<&SensitiveKey>,
) -> String {
    let mut text = text.to_owned();
    let place = Place { owner, name, is_sensitive, is_disabled: false };
    Secrets { key: key.cloned(), ..Secrets::default() }
        .close(&place, &mut text, &mut |_, _| format!("{WITHHELD}}}"));
    text
}

/// Whether a value is encrypted, and with another key than this.
pub fn needs_other_key(text: &str, key: &SensitiveKey) -> bool {
    inside(text, ENCRYPTED).is_some_and(|digits| key.decrypt(digits).is_none())
}

/// Where a value is.
struct Place<'a> {
    /// A component's path. A parameter has none.
    owner: Option<&'a str>,
    name: &'a str,
    is_sensitive: bool,
    is_disabled: bool,
}

impl Place<'_> {
    /// Only properties are searched for references to parameters.
    fn literal(&self, text: &str) -> String {
        if self.owner.is_some() { escaped(text) } else { text.into() }
    }
}

type Visitor<'a> = dyn FnMut(&Place<'_>, &mut String) + 'a;

fn visit_properties(group: &mut Group, prefix: &str, catalog: &dyn Catalog, visit: &mut Visitor<'_>) {
    for component in group.processors.iter_mut().chain(&mut group.controller_services) {
        let path = format!("{prefix}{}", component.name);
        let kind = catalog.find(&path, &component.r#type).ok();
        let is_disabled = component.scheduled_state.as_deref() == Some("DISABLED");
        for (name, text) in
            component.properties.iter_mut().filter_map(|(name, text)| Some((name, text.as_mut()?)))
        {
            let is_sensitive = kind.as_ref().is_some_and(|kind| is_sensitive(kind.declaration(), name));
            visit(&Place { owner: Some(&path), name, is_sensitive, is_disabled }, text);
        }
    }
    for child in &mut group.process_groups {
        let prefix = format!("{prefix}{}/", child.name);
        visit_properties(child, &prefix, catalog, visit);
    }
}

fn visit_parameters(flow: &mut Flow, sensitive: &BTreeSet<String>, visit: &mut Visitor<'_>) {
    for parameter in flow.parameter_contexts.iter_mut().flat_map(|context| &mut context.parameters) {
        let is_sensitive = parameter.sensitive == Some(true) || sensitive.contains(&parameter.name);
        if let Some(text) = &mut parameter.value {
            visit(&Place { owner: None, name: &parameter.name, is_sensitive, is_disabled: false }, text);
        }
    }
}

/// The secrets of one flow.
#[derive(Clone, Default)]
pub(crate) struct Secrets {
    key: Option<SensitiveKey>,
    /// The parameters that stand where a secret belongs, whatever they say of themselves.
    sensitive_parameters: BTreeSet<String>,
    used_parameters: BTreeSet<String>,
    /// Those of its Connector, which `build_flow` may have put into any value.
    handed_on: Vec<String>,
    masked: Vec<Arc<str>>,
}

impl Secrets {
    /// Also returns the flow with its secrets in the clear, which is only for building components.
    pub fn reveal(
        flow: &Flow,
        connector: &dyn Connector,
        prefix: &str,
        problems: &mut Vec<String>,
    ) -> (Self, Flow) {
        let own = connector.describe().1.into_values().flatten();
        let mut handed_on: Vec<String> =
            own.filter_map(|text| inside(&text, LITERAL).map(String::from)).collect();
        handed_on.retain(|secret| !secret.is_empty());
        let masked = handed_on.iter().flat_map(|secret| register(secret)).collect();
        let mut secrets = Self { key: connector.sensitive_key(), handed_on, masked, ..Self::default() };
        let (mut clear, mut used) = (flow.clone(), BTreeSet::new());
        visit_properties(&mut clear.group, "", &*flow.catalog, &mut |place, text| {
            let outcome = secrets.open(place, text);
            if !place.is_disabled {
                let owner = format!("{prefix}{}", place.owner.unwrap_or_default());
                problems.extend(outcome.err().map(|problem| format!("{owner:?}: {}: {problem}", place.name)));
                used.extend(parameters_in(text));
            }
        });
        // A parameter may stand for another.
        visit_parameters(&mut clear, &secrets.sensitive_parameters.clone(), &mut |place, text| {
            secrets.sensitive_parameters.extend(parameters_in(text).filter(|_| place.is_sensitive));
            used.extend(Vec::from_iter(parameters_in(text).filter(|_| used.contains(place.name))));
        });
        visit_parameters(&mut clear, &secrets.sensitive_parameters.clone(), &mut |place, text| {
            let problem = secrets.open(place, text).err().filter(|_| used.contains(place.name));
            problems.extend(problem.map(|problem| format!("the parameter {:?}: {problem}", place.name)));
        });
        (Self { used_parameters: used, ..secrets }, clear)
    }

    fn open(&mut self, place: &Place<'_>, text: &mut String) -> Result<(), String> {
        let literal = match inside(text, ENVIRONMENT) {
            Some(name) => {
                Some(std::env::var(name).map_err(|_| format!("the environment variable {name} is not set"))?)
            }
            None => inside(text, LITERAL).map(String::from),
        };
        if let Some(literal) = literal {
            self.masked.extend(register(&literal));
            *text = place.literal(&literal);
            return Ok(());
        }
        let is_encrypted = inside(text, ENCRYPTED).is_some();
        if let Some(digits) = inside(text, ENCRYPTED) {
            let key =
                self.key.as_ref().ok_or("it is encrypted. Set nifi.sensitive.props.key in properties=")?;
            *text =
                key.decrypt(digits).ok_or("nifi.sensitive.props.key and its algorithm do not decrypt it")?;
        } else if text.contains(WITHHELD) {
            return Err(
                "its secret was left out when the flow was stored. Give the engine its flow. To store \
                        secrets, use Secret(env=...) or set nifi.sensitive.props.key"
                    .into(),
            );
        }
        for secret in secrets_in(text, place.is_sensitive || is_encrypted) {
            self.sensitive_parameters.extend(parameters_in(&secret));
            if !is_reference(&secret) {
                self.masked.extend(register(&secret));
            }
        }
        Ok(())
    }

    /// A flow, and the properties of its Connector, as they may be stored. A dry run has no transaction.
    ///
    /// A parameter that was sealed in the `earlier` contexts is not bared just because nothing uses it any more.
    pub fn seal(
        &self,
        flow: &Flow,
        earlier: &[ParameterContext],
        properties: &mut Properties,
        store: &Store,
        transaction: Option<&mut Transaction>,
    ) -> Flow {
        let (stored_salt, mut is_salted) = (store.state(*SECRETS).get(SALT).cloned(), false);
        let salt = stored_salt.as_ref().unwrap_or(&NEW_SALT);
        let mut withhold = |name: &str, secret: &str| {
            is_salted = true;
            format!("{WITHHELD}{}}}", hex::encode(&keyed_digest(salt.as_bytes(), name, secret)[..8]))
        };
        let mut seal = |place: &Place<'_>, text: &mut String| self.close(place, text, &mut withhold);
        let mut sealed = flow.clone();
        visit_properties(&mut sealed.group, "", &*flow.catalog, &mut seal);
        let retired = earlier.iter().flat_map(|context| &context.parameters).filter(|one| {
            one.value.as_deref().is_some_and(is_sealed) && !self.used_parameters.contains(&one.name)
        });
        let sensitive = retired.map(|one| &one.name).chain(&self.sensitive_parameters).cloned().collect();
        visit_parameters(&mut sealed, &sensitive, &mut seal);
        for (name, text) in properties.iter_mut().filter_map(|(name, text)| Some((name, text.as_mut()?))) {
            seal(&Place { owner: None, name, is_sensitive: false, is_disabled: false }, text);
        }
        if let Some(transaction) = transaction.filter(|_| is_salted && stored_salt.is_none()) {
            transaction.set_state(*SECRETS, SALT.into(), Some(NEW_SALT.clone()));
        }
        sealed
    }

    fn close(&self, place: &Place<'_>, text: &mut String, withhold: &mut dyn FnMut(&str, &str) -> String) {
        if is_sealed(text) || text.contains(WITHHELD) || text.is_empty() || is_reference(text) {
            return;
        }
        let literal = inside(text, LITERAL).map(|literal| place.literal(literal));
        let is_whole = place.is_sensitive
            || literal.is_some()
            || self.handed_on.iter().any(|secret| text.contains(secret));
        let clear = literal.unwrap_or_else(|| text.clone());
        let hidden = if is_whole {
            withhold(place.name, &clear)
        } else {
            replace_literal_passwords(&clear, |found| withhold(place.name, found)).into_owned()
        };
        *text = match &self.key {
            Some(key) if hidden != clear => format!("{ENCRYPTED}{}}}", key.encrypt(place.name, &clear)),
            _ => hidden,
        };
    }
}
