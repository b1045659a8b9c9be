//! One seed: a program that uses an engine, the faults that it meets, and what it may expect.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fastrand::Rng;
use headrace_engine::model::definition::DEFAULT_CONNECTOR;
use headrace_engine::model::{FlowFileId, Layer, Patch};
use headrace_engine::store::disk::{Fault, SimulatedDisk};
use headrace_engine::{Deployment, Engine, Error, Options, Patience, Result, Run, Update};

use crate::Tally;
use crate::flow::{Graph, pick, port};
use crate::model::{Message, Model, take};
use crate::steps::{Kind, text};

const FAULTS_PER_SEED: usize = 3;
const CALLS_PER_FAULT: usize = 8;
/// Only a hang or a loss waits this long.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// A call that has not returned success. It must have happened wholly or not at all.
enum Doubt {
    Send { key: String, messages: Vec<Message> },
    Receive { leaf: usize, first: FlowFileId, rest: Vec<Message> },
    Evolution(Graph),
}

struct World<'a> {
    random: Rng,
    disk: Arc<SimulatedDisk>,
    graph: Graph,
    model: Model,
    doubt: Option<Doubt>,
    tally: &'a mut Tally,
}

fn patience() -> Patience<'static> {
    Patience::at_most(LONGEST_WAIT)
}

fn deploy(engine: &Engine, graph: &Graph) -> Result<()> {
    let deployments = Deployment::of([(DEFAULT_CONNECTOR.to_owned(), Arc::new(graph.clone()) as _)])?;
    engine.update(&Update { deployments, ..Update::default() }, &patience()).map(drop)
}

/// It does not wait for timers, penalties or back-off, since the clock stands still.
fn run(engine: &Engine) -> Result<()> {
    engine.run_until_idle(Run { timers: false, ..Run::default() }, &patience())
}

pub fn simulate(seed: u64, tally: &mut Tally) -> Result<()> {
    let mut random = Rng::with_seed(seed);
    let graph = Graph::random(&mut random);
    let mut world =
        World { random, disk: Arc::default(), graph, model: Model::default(), doubt: None, tally };
    let mut engine = world.open()?;
    deploy(&engine, &world.graph)?;
    for _ in 0..FAULTS_PER_SEED {
        engine = world.survive_a_fault(engine)?;
    }
    world.check_the_end(&engine)
}

impl World<'_> {
    fn count(&mut self, what: &'static str) {
        *self.tally.entry(what).or_default() += 1;
    }

    /// Small limits bring spills, staged commits and checkpoints within reach of a few FlowFiles.
    fn open(&mut self) -> Result<Engine> {
        let options = Options {
            disk: Some(self.disk.clone()),
            memory_bytes: Some(pick(&mut self.random, &[2_000, 20_000, 1 << 20])),
            retention_bytes: Some(pick(&mut self.random, &[1_000, 1 << 20])),
            has_manual_clock: true,
            ..Options::default()
        };
        Engine::open(options, &patience())
    }

    /// Makes calls until a fault ends one, and returns the engine that carries on.
    fn survive_a_fault(&mut self, engine: Engine) -> Result<Engine> {
        let fault = pick(&mut self.random, &[Fault::Halt, Fault::Halt, Fault::Full, Fault::FailedSync]);
        let (before, writes) = (self.disk.writes(), self.random.u64(..60));
        self.disk.fail_after(writes, fault);
        if let Err(error) = (0..CALLS_PER_FAULT).try_for_each(|_| self.call(&engine)) {
            let has_struck = self.disk.writes() > before + writes;
            let is_hang = matches!(error, Error::Timeout(_) | Error::Stuck(_));
            assert!(has_struck && !is_hang, "{fault:?} does not explain: {error}");
            self.count(match fault {
                Fault::Halt => "halt",
                Fault::Full => "full disk",
                Fault::FailedSync => "failed sync",
                Fault::Panic => "panic",
            });
        }
        if fault == Fault::Full && self.random.bool() {
            self.disk.mend();
            self.settle_doubt(&engine)?;
            return Ok(engine);
        }
        if self.random.u8(..4) == 0 {
            // The fault may be yet to come, and strike here.
            let _ = engine.close(&patience());
        }
        self.crash(engine);
        if self.random.u8(..4) == 0 {
            self.count("interrupted recovery");
            self.disk.fail_after(self.random.u64(..8), fault);
            let interrupted = self.open();
            self.crash(interrupted);
        }
        let engine = self.open()?;
        self.settle_version(&engine)?;
        deploy(&engine, &self.graph)?;
        self.settle_doubt(&engine)?;
        Ok(engine)
    }

    /// Ends the process, and most times the machine too.
    fn crash<T>(&mut self, process: T) {
        self.disk.fail_after(0, Fault::Halt);
        drop(process);
        if self.random.u8(..4) == 0 {
            self.count("kill");
            self.disk.mend();
        } else {
            self.count("power loss");
            let loss = if self.random.u8(..3) == 0 { 0 } else { self.random.u64(1..) };
            self.disk = Arc::new(self.disk.after_power_loss(loss));
        }
    }

    fn call(&mut self, engine: &Engine) -> Result<()> {
        let step = self.random.choice(self.graph.step_names());
        let (leaf, limit) = (pick(&mut self.random, &self.graph.leaves()), self.random.usize(1..12));
        match self.random.u8(..15) {
            0..4 => self.send(engine),
            4..7 => self.receive(engine, leaf, limit),
            7 => run(engine),
            8 => engine.start(None, &patience()),
            // One step alone, so that data waits in the middle of the flow.
            9 => engine.stop(step.as_deref(), &patience()),
            10 => engine.start(step.as_deref(), &patience()),
            11..13 => {
                engine.advance_clock(Duration::from_millis(self.random.u64(..2000)));
                Ok(())
            }
            _ => self.evolve(engine),
        }
    }

    fn message(&mut self, trail: String) -> Message {
        // In a file of its own, in a shared file, or inline.
        let size = match self.random.u16(..1000) {
            0 => 1_100_000,
            1..150 => self.random.usize(4_000..12_000),
            _ => self.random.usize(..300),
        };
        let mut content = vec![0; size];
        self.random.fill(&mut content);
        Message { trail, content: content.into(), ..Message::default() }
    }

    fn send(&mut self, engine: &Engine) -> Result<()> {
        let key = self.random.u64(..).to_string();
        let messages: Vec<_> =
            (0..self.random.usize(1..8)).map(|n| self.message(format!("{key}/{n}"))).collect();
        let mut sending = match engine.begin_send("in", &Patience::at_most(Duration::ZERO)) {
            Err(Error::Timeout(why)) if why.ends_with("is full") => {
                self.count("back pressure");
                return Ok(());
            }
            sending => sending?,
        };
        for Message { trail, content, .. } in &messages {
            let content = sending.writes().write(content)?;
            sending.push(content, Layer::from_encoded(Patch::default().set("trail", trail).encoded()));
        }
        if let Err(error) = sending.commit(Some(&key), String::new()) {
            self.doubt = Some(Doubt::Send { key, messages });
            return Err(error);
        }
        self.model.send(&self.graph, messages);
        Ok(())
    }

    fn receive(&mut self, engine: &Engine, leaf: usize, limit: usize) -> Result<()> {
        let Some(receipt) = engine.receive(&port(leaf), limit, &Patience::at_most(Duration::ZERO))? else {
            return Ok(());
        };
        let mut rest = self.model.owed.get(&leaf).cloned().unwrap_or_default();
        for flowfile in receipt.flowfiles() {
            let Message { trail, content, relays, version, .. } = take(&mut rest, &text(flowfile, "trail"));
            let found = engine.contents().read(&flowfile.content).expect("the content is lost");
            assert!(found == *content, "{trail:?} has the wrong content");
            if version == self.graph.version {
                assert_eq!(text(flowfile, "relays"), relays, "{trail:?} took the wrong way");
            }
        }
        let (first, count) = (receipt.flowfiles().next().unwrap().id, receipt.flowfiles().len());
        if let Err(error) = receipt.commit() {
            self.doubt = Some(Doubt::Receive { leaf, first, rest });
            return Err(error);
        }
        self.model.owed.insert(leaf, rest);
        *self.tally.entry("received").or_default() += count as u64;
        Ok(())
    }

    fn evolve(&mut self, engine: &Engine) -> Result<()> {
        let next = self.graph.evolved(&mut self.random);
        deploy(engine, &next).inspect_err(|_| self.doubt = Some(Doubt::Evolution(next.clone())))?;
        self.count("evolution");
        self.graph = next;
        Ok(())
    }

    fn settle_version(&mut self, engine: &Engine) -> Result<()> {
        let found = engine.stored_flow()?.expect("the flow is lost").connectors[0].version;
        if let Some(Doubt::Evolution(next)) = self.doubt.take_if(|doubt| matches!(doubt, Doubt::Evolution(_)))
        {
            self.count("failed evolution");
            if found == next.version {
                self.graph = next;
            }
        }
        assert_eq!(found, self.graph.version, "the stored flow has the wrong version");
        Ok(())
    }

    /// Takes the engine's word on one detail of the call. The model then holds it to all the rest.
    fn settle_doubt(&mut self, engine: &Engine) -> Result<()> {
        self.settle_version(engine)?;
        match self.doubt.take() {
            Some(Doubt::Send { key, messages }) => {
                self.count("failed send");
                if engine.earlier_answer("in", &key)?.is_some() {
                    self.model.send(&self.graph, messages);
                }
            }
            Some(Doubt::Receive { leaf, first, rest }) => {
                self.count("failed receive");
                if engine.peek(&port(leaf), usize::MAX)?.iter().all(|one| one.id != first) {
                    self.model.owed.insert(leaf, rest);
                }
            }
            Some(Doubt::Evolution(_)) | None => {}
        }
        Ok(())
    }

    /// Lets time pass until nothing is left but what must stay parked.
    fn empty_the_flow(&mut self, engine: &Engine) -> Result<()> {
        let began = Instant::now();
        engine.start(None, &patience())?;
        loop {
            engine.advance_clock(Duration::from_secs(1000));
            run(engine)?;
            let is_empty = |queue: &String| engine.depth(queue).unwrap().count == 0;
            let left: Vec<_> = self.graph.queues().filter(|queue| !is_empty(queue)).collect();
            if left.is_empty() {
                return Ok(());
            }
            assert!(began.elapsed() < LONGEST_WAIT, "FlowFiles are left in {left:?}");
            self.graph.leaves().into_iter().try_for_each(|leaf| self.receive(engine, leaf, usize::MAX))?;
        }
    }

    fn check_the_end(&mut self, engine: &Engine) -> Result<()> {
        self.empty_the_flow(engine)?;
        let missing: Vec<_> = self.model.owed.values().flatten().map(|one| &one.trail).collect();
        assert!(missing.is_empty(), "these never came out: {missing:?}");
        for (index, node) in self.graph.nodes.iter().enumerate() {
            let state = engine.state(&node.name())?;
            let counts: BTreeMap<_, u64> =
                state.iter().map(|(lane, count)| (lane.clone(), count.parse().unwrap())).collect();
            let expected = self.model.counts.remove(&index).unwrap_or_default();
            assert_eq!(counts, expected, "the state of {} is wrong", node.name());
            if node.kind == Kind::Swap {
                let parked = self.model.parked.keys().filter(|key| key.0 == index).count();
                assert_eq!(engine.depth(&node.parked())?.count, parked as u64, "in {}", node.parked());
            }
        }
        engine.close(&patience())
    }
}
