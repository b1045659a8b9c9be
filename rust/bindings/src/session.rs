//! The session that a Python processor works in.

use std::time::Duration;

use foldhash::HashMap;
use headrace_engine::model::{self, FlowFileId, Patch};
use headrace_engine::store::{Event, EventKind};
use headrace_engine::{Error, Item, Relationship, redact};
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyMapping, PyString, PyTuple};

use crate::columns;
use crate::convert::{self, type_error};
use crate::errors::{from_python, to_python};
use crate::flowfile::FlowFile;
use crate::interpreter::call_python;
use crate::provenance::event_kind;

/// Python holds versions of FlowFiles. Any of them stands for the latest, which is kept here.
#[pyclass(module = "headrace")]
pub struct Session {
    inner: Option<headrace_engine::Session>,
    open: HashMap<FlowFileId, Item>,
    /// Every FlowFile that it has had, so that one from elsewhere cannot become a parent.
    closed: HashMap<FlowFileId, model::FlowFile>,
    patch: Patch,
    /// The details of the last note and its event, which a batch with the same note then shares.
    noted: Option<(String, Event)>,
}

/// Lends a session to Python for one call. Whatever Python keeps of it is dead afterwards.
pub fn lend(
    session: &mut headrace_engine::Session,
    target: &Py<PyAny>,
    method: &str,
) -> headrace_engine::Result<()> {
    call_python(|py| {
        let lent = Bound::new(
            py,
            Session {
                inner: Some(session.lend()),
                open: HashMap::default(),
                closed: HashMap::default(),
                patch: Patch::default(),
                noted: None,
            },
        )?;
        let outcome = target.call_method1(py, method, (&lent,));
        if let Some(returned) = lent.try_borrow_mut()?.inner.take() {
            *session = returned;
        }
        outcome.map(drop)
    })
}

fn misuse(message: impl Into<String>) -> PyErr {
    to_python(Error::Usage(message.into()))
}

fn not_open(flowfile: &FlowFile) -> PyErr {
    misuse(format!(
        "FlowFile {} is not open in this session: it has left it, or is from another",
        flowfile.inner.uuid()
    ))
}

fn duration(value: &Bound<'_, PyAny>) -> PyResult<Duration> {
    value.py().import("headrace._units")?.call_method1("to_timedelta", (value,))?.extract()
}

impl Session {
    fn session(&mut self) -> PyResult<&mut headrace_engine::Session> {
        self.inner.as_mut().ok_or_else(|| misuse("a session cannot be used after its trigger has returned"))
    }

    fn with_state(&mut self, py: Python<'_>) -> PyResult<&mut headrace_engine::Session> {
        let session = self.session()?;
        if !session.has_state_turn() {
            py.detach(|| session.take_state_turn());
        }
        Ok(session)
    }

    fn hand_out(&mut self, item: Item) -> PyResult<FlowFile> {
        let version = FlowFile::new(model::FlowFile::clone(&item), self.session()?.contents());
        self.open.insert(item.id, item);
        Ok(version)
    }

    pub fn change(
        &mut self,
        flowfile: &FlowFile,
        change: impl FnOnce(&mut Item, &mut Patch, &headrace_engine::Session),
    ) -> PyResult<FlowFile> {
        self.session()?;
        let (Some(session), Some(item)) = (&self.inner, self.open.get_mut(&flowfile.inner.id)) else {
            return Err(not_open(flowfile));
        };
        change(item, &mut self.patch, session);
        Ok(FlowFile::new(model::FlowFile::clone(item), session.contents()))
    }

    fn close(&mut self, flowfile: &FlowFile) -> PyResult<(&mut headrace_engine::Session, Item)> {
        self.session()?;
        let item = self.open.remove(&flowfile.inner.id).ok_or_else(|| not_open(flowfile))?;
        if item.is_taken() {
            self.closed.insert(item.id, model::FlowFile::clone(&item));
        }
        Ok((self.session()?, item))
    }

    fn latest(&self, flowfile: &FlowFile) -> PyResult<model::FlowFile> {
        let id = &flowfile.inner.id;
        self.open
            .get(id)
            .map(|item| &**item)
            .or(self.closed.get(id))
            .cloned()
            .ok_or_else(|| not_open(flowfile))
    }

    /// Calls a function on each FlowFile of a batch, and has `settle` act on what it returns.
    /// `preview` is first shown the whole batch.
    fn for_each(
        &mut self,
        (function, preview): (&Bound<'_, PyAny>, Option<Bound<'_, PyAny>>),
        limit: usize,
        mut settle: impl FnMut(&mut Item, Bound<'_, PyAny>, &headrace_engine::Session) -> PyResult<Relationship>,
    ) -> PyResult<usize> {
        let (py, session) = (function.py(), self.session()?);
        let (failure, cancellation) =
            (session.relationship("failure").map_err(to_python)?, session.cancellation());
        let items = py.detach(|| session.get_sized(limit, 64 << 20)).map_err(to_python)?;
        let count = items.len();
        if let Some(preview) = preview {
            let version = |item: &Item| FlowFile::new(model::FlowFile::clone(item), session.contents());
            preview.call1((items.iter().map(version).collect::<Vec<_>>(),))?;
        }
        for mut item in items {
            cancellation.check().map_err(to_python)?;
            let returned =
                function.call1((FlowFile::new(model::FlowFile::clone(&item), session.contents()),));
            match returned.and_then(|returned| settle(&mut item, returned, session)) {
                Ok(relationship) => session.transfer(item, relationship),
                Err(error) if error.is_instance_of::<PyException>(py) => {
                    session.fail(item, from_python(py, error), failure)
                }
                Err(error) => return Err(error),
            }
            .map_err(to_python)?;
        }
        Ok(count)
    }
}

#[pymethods]
impl Session {
    #[pyo3(signature = (limit=1000, max_bytes=None))]
    fn get(&mut self, py: Python<'_>, limit: usize, max_bytes: Option<u64>) -> PyResult<Vec<FlowFile>> {
        let session = self.session()?;
        let items =
            py.detach(|| session.get_sized(limit, max_bytes.unwrap_or(u64::MAX))).map_err(to_python)?;
        self.open.reserve(items.len());
        self.closed.reserve(items.len());
        items.into_iter().map(|item| self.hand_out(item)).collect()
    }

    #[pyo3(signature = (contents, attributes=None, *, relationship="success", received_from=None))]
    fn emit(
        &mut self,
        contents: Bound<'_, PyAny>,
        attributes: Option<Bound<'_, PyAny>>,
        relationship: &str,
        received_from: Option<&str>,
    ) -> PyResult<()> {
        let session = self.session()?;
        let relationship = session.relationship(relationship).map_err(to_python)?;
        let rows = columns::rows(&contents, attributes.as_ref(), session.writes())?;
        let batch = rows.into_iter().map(|(content, attributes)| (content, attributes, relationship));
        let event =
            received_from.map_or(EventKind::Create.into(), |from| Event::new(EventKind::Receive, from));
        contents.py().detach(|| session.emit(&event, batch)).map_err(to_python)
    }

    #[pyo3(signature = (*parents, content=None, attributes=None))]
    fn create(
        &mut self,
        parents: &Bound<'_, PyTuple>,
        content: Option<Bound<'_, PyAny>>,
        attributes: Option<Bound<'_, PyAny>>,
    ) -> PyResult<FlowFile> {
        let listed =
            parents.iter().filter(|parent| !parent.is_none()).map(|parent| match parent.cast::<FlowFile>() {
                Ok(one) => Ok(vec![one.clone()]),
                Err(_) => parent.extract().map_err(|_| {
                    type_error("a parent must be a FlowFile (pass content by keyword)", &parent)
                }),
            });
        let parents = listed.collect::<PyResult<Vec<Vec<Bound<'_, FlowFile>>>>>()?.concat();
        let parents = parents.iter().map(|parent| self.latest(parent.get())).collect::<PyResult<Vec<_>>>()?;
        let content =
            content.map(|content| convert::content(&content, self.session()?.writes())).transpose()?;
        attributes.as_ref().map_or(Ok(()), |attributes| convert::fill_patch(&mut self.patch, attributes))?;
        let mut item = self.session()?.create(&parents.iter().collect::<Vec<_>>());
        item.content = content.unwrap_or_default();
        if attributes.is_some() {
            item.update(&mut self.patch);
        }
        self.hand_out(item)
    }

    #[pyo3(name = "clone")]
    fn clone_of(&mut self, flowfile: &FlowFile) -> PyResult<FlowFile> {
        let parent = self.latest(flowfile)?;
        let item = self.session()?.clone_of(&parent);
        self.hand_out(item)
    }

    fn write(&mut self, flowfile: &FlowFile, content: Bound<'_, PyAny>) -> PyResult<FlowFile> {
        let content = convert::content(&content, self.session()?.writes())?;
        self.change(flowfile, |item, _, _| item.content = content)
    }

    fn put_attributes(&mut self, flowfile: &FlowFile, attributes: Bound<'_, PyAny>) -> PyResult<FlowFile> {
        convert::fill_patch(&mut self.patch, &attributes)?;
        self.change(flowfile, |item, patch, _| item.update(patch))
    }

    #[pyo3(signature = (flowfile, duration=None))]
    fn penalize(&mut self, flowfile: &FlowFile, duration: Option<Bound<'_, PyAny>>) -> PyResult<FlowFile> {
        let duration = duration.as_ref().map(self::duration).transpose()?;
        self.change(flowfile, |item, _, session| session.penalize(item, duration))
    }

    #[pyo3(signature = (flowfile, event_type, details=""))]
    fn note(&mut self, flowfile: &FlowFile, event_type: &str, details: &str) -> PyResult<FlowFile> {
        let kind = event_kind(event_type)?;
        self.noted.take_if(|(earlier, event)| earlier != details || event.kind != kind);
        let new = || if details.is_empty() { kind.into() } else { Event::new(kind, redact(details)) };
        let event = self.noted.get_or_insert_with(|| (details.into(), new())).1.clone();
        self.change(flowfile, |item, _, _| item.note_public(event))
    }

    #[pyo3(signature = (flowfiles, relationship="success", *, attributes=None, sent_to=None))]
    fn transfer(
        &mut self,
        flowfiles: Bound<'_, PyAny>,
        relationship: &str,
        attributes: Option<Bound<'_, PyAny>>,
        sent_to: Option<&str>,
    ) -> PyResult<()> {
        let relationship = self.session()?.relationship(relationship).map_err(to_python)?;
        let (mut patch, sent) = (Patch::default(), sent_to.map(|to| Event::new(EventKind::Send, redact(to))));
        attributes.map_or(Ok(()), |attributes| convert::fill_patch(&mut patch, &attributes))?;
        each(&flowfiles, |flowfile| {
            let (session, mut item) = self.close(flowfile)?;
            if !patch.is_empty() {
                item.update(&mut patch);
            }
            sent.iter().for_each(|event| item.note_public(event.clone()));
            session.transfer(item, relationship).map_err(to_python)
        })
    }

    fn remove(&mut self, flowfiles: Bound<'_, PyAny>) -> PyResult<()> {
        each(&flowfiles, |flowfile| {
            let (session, item) = self.close(flowfile)?;
            session.remove(item).map_err(to_python)
        })
    }

    #[pyo3(signature = (flowfile, key=""))]
    fn park(&mut self, flowfile: &FlowFile, key: &str) -> PyResult<()> {
        let (session, item) = self.close(flowfile)?;
        session.park(item, key.as_bytes());
        Ok(())
    }

    #[pyo3(signature = (key=None, limit=None))]
    fn unpark(&mut self, py: Python<'_>, key: Option<&str>, limit: Option<usize>) -> PyResult<Vec<FlowFile>> {
        let session = self.session()?;
        let items = py
            .detach(|| session.unpark(key.map(str::as_bytes), limit.unwrap_or(usize::MAX)))
            .map_err(to_python)?;
        items.into_iter().map(|item| self.hand_out(item)).collect()
    }

    fn wake_after(&mut self, duration: Bound<'_, PyAny>) -> PyResult<()> {
        let wait = self::duration(&duration)?;
        self.with_state(duration.py())?.wake_after(wait);
        Ok(())
    }

    fn pause(&mut self, duration: Bound<'_, PyAny>) -> PyResult<()> {
        let wait = self::duration(&duration)?;
        self.with_state(duration.py())?.pause(wait);
        Ok(())
    }

    #[getter]
    fn has_input(&mut self) -> PyResult<bool> {
        Ok(self.session()?.has_input())
    }

    #[getter]
    fn room(&mut self) -> PyResult<usize> {
        Ok(self.session()?.room())
    }

    #[getter]
    fn woken(&mut self) -> PyResult<bool> {
        Ok(self.session()?.is_woken())
    }

    #[getter]
    fn scheduled(&mut self) -> PyResult<bool> {
        Ok(self.session()?.is_scheduled())
    }

    #[getter]
    fn running_time(&mut self) -> PyResult<f64> {
        Ok(self.session()?.running_ms() as f64 / 1000.0)
    }

    #[pyo3(signature = (wait=None))]
    fn expect_more(&mut self, wait: Option<Bound<'_, PyAny>>) -> PyResult<()> {
        let wait = wait.as_ref().map(duration).transpose()?;
        self.session()?.expect_more(wait.unwrap_or_default());
        Ok(())
    }

    fn on_durable(&mut self, callback: Py<PyAny>) -> PyResult<()> {
        self.session()?.on_durable(move || call_python(|py| callback.into_bound(py).call0().map(drop)));
        Ok(())
    }

    #[getter]
    fn state<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        static STATE: pyo3::sync::PyOnceLock<Py<PyAny>> = pyo3::sync::PyOnceLock::new();
        STATE.import(this.py(), "headrace._state", "State")?.call1((this,))
    }

    /// Sends a FlowFile to `failure` with the error in its attributes, unless the error is not its fault.
    fn _fail(&mut self, flowfile: &FlowFile, error: Bound<'_, PyAny>) -> PyResult<()> {
        let (session, item) = self.close(flowfile)?;
        let error = from_python(error.py(), PyErr::from_value(error));
        session
            .relationship("failure")
            .and_then(|failure| session.fail(item, error, failure))
            .map_err(to_python)
    }

    fn _is_terminated(&mut self, relationship: &str) -> PyResult<bool> {
        let session = self.session()?;
        Ok(session.relationship(relationship).is_ok_and(|found| session.is_terminated(found)))
    }

    fn _get_state<'py>(&mut self, py: Python<'py>, key: &str) -> PyResult<Option<Bound<'py, PyString>>> {
        Ok(self.with_state(py)?.state(key).map(|value| PyString::new(py, value)))
    }

    fn _set_state(&mut self, py: Python<'_>, key: &str, value: Option<String>) -> PyResult<()> {
        self.with_state(py)?.set_state(key, value);
        Ok(())
    }

    fn _state_keys(&mut self, py: Python<'_>) -> PyResult<Vec<String>> {
        Ok(self.with_state(py)?.state_entries().map(|pair| pair.0.to_owned()).collect())
    }

    fn _transform_each(
        &mut self,
        function: Bound<'_, PyAny>,
        preview: Option<Bound<'_, PyAny>>,
        limit: usize,
    ) -> PyResult<usize> {
        let (success, mut patch) =
            (self.session()?.relationship("success").map_err(to_python)?, Patch::default());
        self.for_each((&function, preview), limit, |item, returned, session| {
            let is_content =
                returned.is_instance_of::<pyo3::types::PyBytes>() || returned.is_instance_of::<PyString>();
            let (content, attributes) = match returned.cast::<PyTuple>() {
                Ok(pair) if pair.len() == 2 => pair.extract()?,
                _ if returned.is_none() => (None, None),
                _ if !is_content
                    && (returned.is_instance_of::<PyDict>() || returned.cast::<PyMapping>().is_ok()) =>
                {
                    (None, Some(returned))
                }
                _ => (Some(returned), None),
            };
            // Both are converted before either is applied, so that a failure leaves the FlowFile as it was.
            let is_itself = |content: &Bound<'_, PyAny>| {
                content.cast_exact::<FlowFile>().is_ok_and(|flowfile| flowfile.get().inner.id == item.id)
            };
            let content = content.filter(|content| !is_itself(content));
            let content = content.map(|content| convert::content(&content, session.writes())).transpose()?;
            if let Some(attributes) = attributes {
                convert::fill_patch(&mut patch, &attributes)?;
                item.update(&mut patch);
            }
            if let Some(content) = content {
                item.content = content;
            }
            Ok(success)
        })
    }

    fn _route_each(
        &mut self,
        function: Bound<'_, PyAny>,
        preview: Option<Bound<'_, PyAny>>,
        routes: Vec<String>,
        limit: usize,
    ) -> PyResult<usize> {
        let session = self.session()?;
        let outlet =
            |name: &str| session.relationship(name).map(|found| (found, Event::new(EventKind::Route, name)));
        let unmatched = outlet("unmatched").map_err(to_python)?;
        let routes = routes
            .iter()
            .map(|name| Ok((name.as_str(), outlet(name)?)))
            .collect::<Result<HashMap<_, _>, Error>>()
            .map_err(to_python)?;
        self.for_each((&function, preview), limit, |item, returned, _| {
            let name: Option<&str> =
                returned.extract().map_err(|_| type_error("a route must be str or None", &returned))?;
            let (relationship, event) = name.and_then(|name| routes.get(name)).unwrap_or(&unmatched);
            item.note(event.clone());
            Ok(*relationship)
        })
    }
}

/// Visits one FlowFile, or each of an iterable.
fn each(flowfiles: &Bound<'_, PyAny>, mut visit: impl FnMut(&FlowFile) -> PyResult<()>) -> PyResult<()> {
    match flowfiles.cast::<FlowFile>() {
        Ok(one) => visit(one.get()),
        Err(_) => flowfiles.try_iter()?.try_for_each(|flowfile| visit(flowfile?.cast::<FlowFile>()?.get())),
    }
}
