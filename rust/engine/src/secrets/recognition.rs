//! Tells secrets that nobody has declared: by their place in an address, or by the name that they go under.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

const CREDENTIALS: [&str; 12] = [
    "accesskey",
    "apikey",
    "authkey",
    "authorization",
    "cookie",
    "jwt",
    "passphrase",
    "password",
    "secret",
    "secretkey",
    "subscriptionkey",
    "token",
];

/// Each form has what comes before the password, the password, and what comes after it.
static PASSWORD: LazyLock<Regex> = LazyLock::new(|| {
    let forms = r##"(?xi)
        # scheme://user:password@host. A slash may be part of the password, unless it follows a port.
          (:// (?: [$\#]\{[^}]*\} | [^/\s:"'{\[] )* :)
          ( [0-9]* [^0-9/\s"$\#{] [^/\s"]* / [^\s"?,]* | [^/\s"{] [^/\s"]* ) (@)
        # ?token=... among a URL's options.
        | ([?&;] [a-z0-9_.-]* (?:password|passwd|pwd|secret|token|api[_-]?key) =) ([^&;\s"'{] [^&;\s"']*) ()
        # host=db password=..., and Server=db;Pwd=...
        | ((?:host|server|source|dsn|dbname|database|user|uid) = [^\s;,]* [\ ;]+ (?: [a-z_\ ]+ = [^\s;,]* [\ ;]+ )*?
           (?:password|pwd) =) ('[^']*' | [^;\s"']+) ()"##;
    Regex::new(forms).expect("it is valid")
});

/// Puts what `replace` gives in the place of each password in a URL or a connection string.
pub(super) fn replace_passwords(text: &str, mut replace: impl FnMut(&str) -> String) -> Cow<'_, str> {
    let is_address = text.contains("://")
        || (text.contains('=') && ["password=", "pwd="].iter().any(|key| text.to_lowercase().contains(key)));
    if !is_address {
        return text.into();
    }
    PASSWORD.replace_all(text, |found: &Captures<'_>| {
        let (_, [before, password, after]) = found.extract();
        format!("{before}{}{after}", replace(password))
    })
}

/// Leaves `#{parameter}` and `${expression}`, which name a password and are none.
pub(super) fn replace_literal_passwords(text: &str, mut replace: impl FnMut(&str) -> String) -> Cow<'_, str> {
    replace_passwords(text, |found| {
        let is_named = found.starts_with("${") || is_reference(found);
        if is_named { found.into() } else { replace(found) }
    })
}

/// Whether all of it is `#{parameter}` or `${expression}`, perhaps after the scheme of an HTTP authorization.
pub(super) fn is_reference(text: &str) -> bool {
    let text =
        ["Bearer ", "Basic ", "Token "].iter().find_map(|scheme| text.strip_prefix(scheme)).unwrap_or(text);
    (text.starts_with("#{") || text.starts_with("${")) && text.find('}') == Some(text.len() - 1)
}

/// A name in lower case, without what parts its words.
fn letters(name: &str) -> String {
    name.replace(['-', '_', '.', ' '], "").to_lowercase()
}

/// Whether a name, such as that of a header or an environment variable, says that its value is a secret.
/// Only its end counts, since `Token Endpoint` names none.
pub fn sounds_sensitive(name: &str) -> bool {
    let letters = letters(name);
    CREDENTIALS.iter().any(|word| letters.ends_with(word))
}

/// The wider test, for names that strangers choose.
pub fn mentions_credential(name: &str) -> bool {
    let letters = letters(name);
    CREDENTIALS.iter().any(|word| letters.contains(word))
}
