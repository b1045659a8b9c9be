//! Builds components, and starts and stops them with the services that they name.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use headrace_model::declaration::{self, Declaration, Kind};
use headrace_model::parameters::Parameters;
use headrace_model::{Name, Patch};
use parking_lot::Mutex;

use super::flatten::FlatComponent;
use crate::error::without_panic;
use crate::property::Values;
use crate::{
    Built, Catalog, ComponentType, Config, Endpoint, Native, Processor, Relationship, Result, Service,
    Session,
};

/// All that a component is built from.
#[derive(Clone)]
pub(crate) struct Recipe {
    pub kind: Arc<dyn ComponentType>,
    values: Values,
    parameters: Arc<Parameters>,
    /// By the name that its properties use.
    pub services: Vec<(String, Arc<Instance>)>,
}

impl Recipe {
    pub fn build(self, name: Name) -> Result<Arc<Instance>, Vec<String>> {
        let service =
            |(name, instance): &(String, Arc<Instance>)| Some((name.clone(), instance.service()?.clone()));
        let services: Vec<_> = self.services.iter().filter_map(service).collect();
        let (declaration, values, parameters) = (self.kind.declaration(), &self.values, &*self.parameters);
        let endpoints = Endpoint::all_of(declaration, values)?;
        let built = self.kind.build(&Config {
            declaration,
            values,
            parameters,
            services: &services,
            function: None,
            endpoints: &endpoints,
            keyword: "",
        })?;
        Ok(Arc::new(Instance {
            name,
            recipe: self,
            endpoints,
            built,
            is_in_use: false.into(),
            users: Mutex::default(),
        }))
    }

    /// Whether both would build the same thing, on the very same services.
    pub fn is_same(&self, other: &Self) -> bool {
        let address = |pair: &(String, Arc<Instance>)| Arc::as_ptr(&pair.1);
        self.values == other.values
            && self.services.iter().map(address).eq(other.services.iter().map(address))
            && self.kind.is_same(&*other.kind)
    }
}

pub(crate) struct Instance {
    pub name: Name,
    pub recipe: Recipe,
    pub endpoints: Vec<Arc<Endpoint>>,
    built: Built,
    /// For a service, how many started components use it.
    users: Mutex<usize>,
    /// Apart from `users`, which stays locked while the service starts or stops.
    is_in_use: AtomicBool,
}

impl Instance {
    /// What ports and funnels run.
    pub fn pass_through() -> Arc<Self> {
        static SHARED: LazyLock<Arc<Instance>> = LazyLock::new(|| {
            let relationships =
                vec![declaration::Relationship { name: "success".into(), ..Default::default() }];
            let declaration = Declaration { relationships, brief: true, ..Declaration::default() };
            let kind =
                Arc::new(Native { declaration, build: |_| Ok(Built::Processor(Arc::new(PassThrough))) });
            let recipe =
                Recipe { kind, values: Values::default(), parameters: Arc::default(), services: Vec::new() };
            let built = Built::Processor(Arc::new(PassThrough));
            Arc::new(Instance {
                name: Name::new(""),
                recipe,
                endpoints: Vec::new(),
                built,
                users: Mutex::default(),
                is_in_use: false.into(),
            })
        });
        SHARED.clone()
    }

    pub fn declaration(&self) -> &Declaration {
        self.recipe.kind.declaration()
    }

    pub fn processor(&self) -> &dyn Processor {
        match &self.built {
            Built::Processor(processor) => &**processor,
            Built::Service(_) => &PassThrough,
        }
    }

    /// Whether the relationship at this position drops its FlowFiles if it is left unconnected.
    pub fn ends_by_default(&self, position: usize) -> bool {
        self.declaration().relationships.get(position).is_some_and(|declared| declared.ends_by_default)
            && !self.processor().carries_result(Relationship(position))
    }

    fn service(&self) -> Option<&Arc<dyn Service>> {
        match &self.built {
            Built::Service(service) => Some(service),
            Built::Processor(_) => None,
        }
    }

    /// Starts its services and then runs `start`. If anything fails, the services are let go again.
    pub fn with_services_started(&self, start: impl FnOnce() -> Result<()>) -> Result<()> {
        let mut started = 0;
        let outcome =
            self.recipe.services.iter().try_for_each(|pair| pair.1.acquire().map(|()| started += 1));
        outcome.and_then(|()| start()).inspect_err(|_| self.wind_down(started))
    }

    pub fn release_services(&self) {
        self.wind_down(self.recipe.services.len());
    }

    fn wind_down(&self, started_services: usize) {
        self.endpoints.iter().for_each(|endpoint| endpoint.forget_bound());
        self.recipe.services[..started_services].iter().for_each(|pair| pair.1.release());
    }

    /// Whether it is a service that is running.
    pub fn is_in_use(&self) -> bool {
        self.is_in_use.load(Relaxed)
    }

    fn acquire(&self) -> Result<()> {
        let mut users = self.users.lock();
        if let (0, Some(service)) = (*users, self.service()) {
            self.with_services_started(|| without_panic(|| service.on_start()))?;
        }
        *users += 1;
        self.is_in_use.store(true, Relaxed);
        Ok(())
    }

    fn release(&self) {
        let mut users = self.users.lock();
        *users -= 1;
        self.is_in_use.store(*users > 0, Relaxed);
        if let (0, Some(service)) = (*users, self.service()) {
            if let Err(error) = without_panic(|| service.on_stop()) {
                log::warn!("the controller service {:?} did not stop cleanly: {error}", self.name);
            }
            self.release_services();
        }
    }
}

struct PassThrough;

impl Processor for PassThrough {
    fn on_trigger(&self, session: &mut Session) -> Result<()> {
        session.forward(1000, &mut Patch::default(), Relationship(0))
    }
}

/// Builds the components of one flow, each service once and before whatever names it.
pub(crate) struct Builder<'a> {
    pub prefix: &'a str,
    pub catalog: &'a dyn Catalog,
    pub declared_services: &'a [FlatComponent<'a>],
    /// `None` for one that is not valid, or is being built.
    pub services: BTreeMap<Name, Option<Arc<Instance>>>,
    pub problems: &'a mut Vec<String>,
}

impl Builder<'_> {
    pub fn service(&mut self, component: &FlatComponent<'_>) -> Option<Arc<Instance>> {
        if !self.services.contains_key(&component.name) {
            self.services.insert(component.name, None);
            let instance = self.build(component, true);
            self.services.insert(component.name, instance);
        }
        self.services[&component.name].clone()
    }

    pub fn build(&mut self, component: &FlatComponent<'_>, is_service: bool) -> Option<Arc<Instance>> {
        let built = self.recipe(component, is_service).and_then(|recipe| recipe.build(component.name));
        let describe = |problem| format!("{:?}: {problem}", component.name);
        built.map_err(|problems| self.problems.extend(problems.into_iter().map(describe))).ok()
    }

    fn recipe(&mut self, component: &FlatComponent<'_>, is_service: bool) -> Result<Recipe, Vec<String>> {
        let FlatComponent { name, definition, parameters } = component;
        let kind = self
            .catalog
            .find(&name[self.prefix.len()..], &definition.r#type)
            .map_err(|problem| vec![problem])?;
        let (declaration, mut problems, mut services) = (kind.declaration(), Vec::new(), Vec::new());
        if declaration.is_service != is_service {
            problems.push(format!(
                "{} is not a {}",
                declaration.short_name(),
                if is_service { "controller service" } else { "processor" }
            ));
        }
        let values = Values::resolve(declaration, &definition.properties, parameters, &mut problems);
        for (property, value) in declaration.properties.iter().zip(&values.declared) {
            if let (Kind::Service, Some(value)) = (property.kind, value) {
                match self.named_service(name, value) {
                    Ok(service) => services.push((value.clone(), service)),
                    Err(problem) => problems.push(format!("{}: {problem}", property.keyword)),
                }
            }
        }
        if problems.is_empty() {
            Ok(Recipe { kind, values, parameters: parameters.clone(), services })
        } else {
            Err(problems)
        }
    }

    /// Looks in the user's own group, and then outwards.
    fn named_service(&mut self, user: &str, reference: &str) -> Result<Arc<Instance>, String> {
        let is_visible = |service: &&FlatComponent<'_>| {
            let group = &service.name[..service.name.len() - service.definition.name.len()];
            user.starts_with(group)
                && [&service.definition.name, &service.definition.identifier]
                    .iter()
                    .any(|name| *name == reference)
        };
        let nearest =
            self.declared_services.iter().filter(is_visible).max_by_key(|service| service.name.len());
        let nearest = nearest.ok_or_else(|| format!("there is no controller service {reference:?}"))?;
        self.service(nearest)
            .ok_or_else(|| format!("the controller service {reference:?} is not valid, or depends on itself"))
    }
}
