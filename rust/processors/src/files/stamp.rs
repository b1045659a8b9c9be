//! The modification time and the permissions that a written file is given.

use std::fs::{File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use headrace_engine::model::FlowFile;
use headrace_engine::{Error, Expression, Result, Subject};
use jiff::Timestamp;

use super::{TIME_FORMAT, error_at};

pub struct Stamp {
    time: Option<Expression>,
    permissions: Option<Expression>,
}

fn parse_time(text: &str) -> Result<SystemTime, String> {
    let time = Timestamp::strptime(TIME_FORMAT, text).ok();
    let since = time.and_then(|time| u64::try_from(time.as_millisecond()).ok()).map(Duration::from_millis);
    since
        .map(|since| SystemTime::UNIX_EPOCH + since)
        .ok_or_else(|| format!("{text:?} is not a time such as 2026-01-31T12:00:00+0000"))
}

fn parse_permissions(text: &str) -> Result<Permissions, String> {
    let letters = text.chars().zip("rwxrwxrwx".chars()).try_fold(0, |mode, (given, letter)| {
        (given == letter || given == '-').then_some(mode << 1 | u32::from(given == letter))
    });
    let mode = if text.len() == 9 { letters } else { u32::from_str_radix(text, 8).ok() };
    // The file is opened again to be synced.
    let mode = mode.filter(|mode| (0o400..=0o777).contains(mode)).map(Permissions::from_mode);
    mode.ok_or_else(|| {
        format!("{text:?} is not permissions that let the owner read, such as rw-r----- or 640")
    })
}

impl Stamp {
    pub fn new(time: Option<Expression>, permissions: Option<Expression>) -> Result<Self, String> {
        time.as_ref().and_then(Expression::constant).map(parse_time).transpose()?;
        permissions.as_ref().and_then(Expression::constant).map(parse_permissions).transpose()?;
        Ok(Self { time, permissions })
    }

    pub fn is_empty(&self) -> bool {
        self.time.is_none() && self.permissions.is_none()
    }

    /// An expression that comes out empty sets nothing.
    pub fn apply(&self, flowfile: &FlowFile, path: &Path) -> Result<()> {
        let evaluate = |expression: &Option<Expression>| -> Result<Option<String>> {
            let Some(expression) = expression else { return Ok(None) };
            Ok(Some(expression.evaluate(&Subject(flowfile))?.trim().to_owned())
                .filter(|text| !text.is_empty()))
        };
        if let Some(text) = evaluate(&self.time)? {
            let time = parse_time(&text).map_err(Error::Processing)?;
            File::open(path).and_then(|file| file.set_modified(time)).map_err(error_at(path))?;
        }
        if let Some(text) = evaluate(&self.permissions)? {
            let permissions = parse_permissions(&text).map_err(Error::Processing)?;
            std::fs::set_permissions(path, permissions).map_err(error_at(path))?;
        }
        Ok(())
    }
}
