"""Living in someone else's process: exit, forks, Ctrl-C, the interpreter lock, notebooks and logs."""

import contextlib
import gc
import itertools
import logging
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import headrace as hr
import pytest
from harness import (
    DEADLINE,
    command,
    drained,
    killed_after,
    line,
    raising,
    run,
    wait_until,
)
from headrace.processors import ListenHTTP, LogMessage, RouteLines


def exit_during_callbacks(state, ending):
    entered = threading.Semaphore(0)

    def forever(work):
        def callback(*arguments):
            entered.release()
            while True:
                work(*arguments)

        return callback

    def nap(*arguments):
        time.sleep(0.001)

    def chunks(flowfile):
        yield forever(nap)()

    class Stateful(hr.Processor):
        relationships = ("success",)
        on_trigger = forever(lambda self, session: session.state.get("key"))

    steps = [
        hr.Transform(forever(lambda flowfile: None)),
        hr.Transform(chunks),
        hr.Sink(forever(nap)),
        RouteLines(lambda text: forever(nap)()),
        Stateful(),
    ]
    sys.setswitchinterval(0.0005)
    flow = line()
    for number, step in enumerate(steps):
        flow.add(f"step{number}", step)
        flow.connect("in", f"step{number}")
    engine = hr.Engine(state, flow)
    engine.send("in", b"committed")
    threading.Thread(target=engine.send_many, args=("in", chunks(None)), daemon=True).start()
    engine.start()
    for _ in range(len(steps) + 1):
        entered.acquire()
    sys.exit(7) if ending == "exit" else 1 / 0


def test_a_script_ends_with_its_own_exit_code_while_callbacks_never_return(tmp_path):
    def end(number, ending):
        line = command(exit_during_callbacks, tmp_path / str(number), ending)
        return subprocess.run(line, capture_output=True, text=True, timeout=DEADLINE)

    with ThreadPoolExecutor(2) as pool:
        raised, exited = pool.map(end, range(2), ["raise", "exit"])
    assert (raised.returncode, raised.stderr.splitlines()[-1]) == (1, "ZeroDivisionError: division by zero")
    assert (exited.returncode, exited.stderr) == (7, "")
    flow = line()
    for number in range(5):
        flow.add(f"step{number}", hr.Transform(len))
        flow.connect("in", f"step{number}")
    with hr.Engine(tmp_path / "0", flow) as engine:
        assert drained(engine) == [b"committed"]
        assert [len(engine.queue(f"in-step{number}")) for number in range(5)] == [1] * 5


def fork(state):
    def in_child(work):
        if (child := os.fork()) == 0:
            work()
            sys.exit(0)
        assert os.waitpid(child, 0)[1] == 0

    def use_the_engine():
        for call in (
            engine.status,
            engine.start,
            lambda: engine.send("in", b"x"),
            lambda: engine.drain("out"),
        ):
            with raising(hr.UsageError):
                call()
        engine.close()
        with hr.Engine(f"{state}-own", line()) as own:
            own.send("in", b"its own")

    def fork_midway():
        yield b"big" * 1_000_000
        in_child(lambda: None)

    engine = hr.Engine(state, line(hr.Transform(lambda one: None)), start=True)
    engine.send("in", b"before")
    in_child(use_the_engine)
    with engine.receive("out", timeout=DEADLINE):
        in_child(lambda: None)
    engine.send_many("in", fork_midway())
    with raising(hr.StoreLockedError):
        hr.Engine(state, line())

    reading, writing = os.pipe()
    if os.fork() == 0:
        os.close(writing)
        os.read(reading, 1)
        os._exit(0)
    engine.close()
    with hr.Engine(state, line(hr.Transform(lambda one: None))) as engine:
        engine.run_until_idle()
        assert drained(engine) == [b"big" * 1_000_000]


def test_a_forked_child_cannot_use_harm_or_keep_its_parents_store(state):
    run(fork, state)


def fork_a_pool(state):
    global use

    def use(_):
        try:
            engine.send("in", b"from a child")
        except hr.UsageError as error:
            return str(error)

    engine = hr.Engine(state, line(), start=True)
    with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
        assert all("fork" in refusal for refusal in pool.map(use, range(4)))
    engine.send("in", b"from the parent")
    print("the pool has ended")
    time.sleep(DEADLINE)


def test_a_pool_of_forks_is_told_why_it_cannot_send_and_its_end_leaves_the_store_locked(state):
    with killed_after(fork_a_pool, state) as parent:
        assert parent.stdout.readline() == "the pool has ended\n"
        with pytest.raises(hr.StoreLockedError, match=f"process {parent.pid} on "):
            hr.Engine(state, line())
    with hr.Engine(state, line()) as engine:
        assert drained(engine) == [b"from the parent"]


def interrupt_each_wait(state):
    def interrupted(call):
        timer = threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT))
        with raising(KeyboardInterrupt):
            timer.start()
            call()

    def stall(flowfile):
        entered.set()
        release.wait()

    entered, release, handler = threading.Event(), threading.Event(), signal.default_int_handler
    signal.signal(signal.SIGINT, handler)
    engine = hr.Engine(state, line(hr.Transform(stall), max_count=1))
    interrupted(lambda: engine.send_many("in", itertools.repeat(b"endless")))
    interrupted(lambda: engine.receive("out", timeout=None).__enter__())
    interrupted(lambda: hr.Engine(state, line(), lock_timeout=None))
    engine.send("in", b"item")
    engine.start()
    entered.wait()
    interrupted(lambda: engine.send("in", b"held back"))
    interrupted(engine.run_until_idle)
    interrupted(lambda: engine.clear_state("step"))
    interrupted(lambda: engine.update(line(hr.Transform(len)), timeout=None))
    interrupted(engine.stop)
    release.set()
    status = engine.run_until_idle()
    assert (drained(engine), status.healthy, status.processors["step"].errors) == ([b"item"], True, 0)
    assert signal.getsignal(signal.SIGINT) is handler

    entered.clear(), release.clear()
    engine.send("in", b"open at close")
    engine.start()
    entered.wait()
    interrupted(lambda: engine.close(timeout=None))
    with hr.Engine(state, line(hr.Transform(lambda one: None))) as engine:
        engine.run_until_idle()
        assert drained(engine) == [b"open at close"]
    release.set()


def test_ctrl_c_ends_every_wait_and_leaves_the_engine_usable(state):
    run(interrupt_each_wait, state)


def interrupt_a_start(state):
    class Slow(hr.Processor):
        def on_start(self):
            if not release.is_set():
                os.kill(os.getpid(), signal.SIGINT)
                release.wait()

        def on_trigger(self, session):
            session.transfer(session.get())

    release = threading.Event()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with hr.Engine(state, line(Slow())) as engine:
        engine.send("in", b"first")
        with raising(KeyboardInterrupt):
            engine.start()
        release.set()
        engine.run_until_idle()
        assert drained(engine) == [b"first"] and engine.status().healthy


def test_ctrl_c_ends_the_wait_for_a_processor_to_start(state):
    run(interrupt_a_start, state)


def compare_signal_handlers(state):
    def handled():
        lines = Path("/proc/self/status").read_text().splitlines()
        # The C library keeps signals above these for its own threads.
        return [int(one.split()[1], 16) % (1 << 31) for one in lines if one.startswith(("SigIgn", "SigCgt"))]

    heard = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: heard.append(number))
    before, flow = handled(), line(hr.Transform(lambda one: None))
    flow.add("listen", ListenHTTP(0))
    with hr.Engine(state, flow, start=True) as engine:
        engine.serve()
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGTERM)
        engine.send("in", b"x")
        engine.run_until_idle()
        assert (handled(), heard, drained(engine)) == (before, [signal.SIGINT, signal.SIGTERM], [b"x"])


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_the_hosts_signal_handlers_stay_in_charge(state):
    run(compare_signal_handlers, state)


def test_an_engine_runs_off_the_main_thread(state):
    def work():
        with hr.Engine(state, line(hr.Transform(lambda one: one.read().upper()))) as engine:
            engine.send("in", b"x")
            engine.run_until_idle()
            return drained(engine)

    with ThreadPoolExecutor() as pool:
        assert pool.submit(work).result(DEADLINE) == [b"X"]


def test_a_callback_can_ask_for_the_status_and_is_refused_a_wait_for_itself(state, caplog):
    caplog.set_level(logging.DEBUG, "headrace")

    def meddle(flowfile):
        for call in (engine.stop, engine.close, engine.run_until_idle, lambda: engine.update(line())):
            with pytest.raises(hr.UsageError, match="would wait"):
                call()
        return engine.status().processors["step"].state

    with hr.Engine(state, line(hr.Transform(meddle))) as engine:
        engine.send("in", b"x")
        engine.run_until_idle(DEADLINE)
        assert drained(engine) == [b"running"]


def stop_and_close_while_busy(state):
    class Curious(logging.Handler):
        def emit(self, record):
            with contextlib.suppress(hr.EngineClosedError):
                engine.status()

    def step(flowfile):
        entered.set()
        logging.getLogger("headrace").debug("in a callback")
        sum(range(20_000))

    entered, flow = threading.Event(), line(hr.Transform(step), outputs=())
    flow.add("log", LogMessage(log_message="in the engine"))
    flow.connect("step", "log")
    flow.connect("log", "step")
    engine = hr.Engine(state, flow)
    logging.basicConfig(level=logging.DEBUG, handlers=[Curious()])
    engine.send_many("in", [b"x"] * 20)
    for end in [engine.stop] * 5 + [engine.close]:
        entered.clear()
        engine.start()
        entered.wait()
        end(timeout=None)
    logging.root.handlers.clear()
    with hr.Engine(state, flow) as engine:
        assert sum(queue.count for queue in engine.status().queues.values()) == 20


def test_stop_and_close_return_while_callbacks_and_log_handlers_need_the_interpreter(state):
    run(stop_and_close_while_busy, state)


def collect_a_busy_engine(state):
    def step(flowfile):
        logging.getLogger("headrace").debug("in a callback")
        if where == "callback":
            ready.wait()
            holder.clear()
            gc.collect()
        entered.set()
        sum(range(20_000))

    def reopens():
        with hr.Engine(f"{state}/{where}", line(hr.Transform(len)), lock_timeout=DEADLINE) as engine:
            return len(engine.queue("in-step")) + len(engine.queue("out")) == 500

    logging.basicConfig(level=logging.DEBUG, filename=os.devnull)
    for where in ("caller", "callback"):
        ready, entered = threading.Event(), threading.Event()
        holder = [hr.Engine(f"{state}/{where}", line(hr.Transform(step)), start=True)]
        holder[0].send_many("in", [b"x"] * 500)
        ready.set()
        entered.wait()
        holder.clear()
        gc.collect()
        assert reopens()


def test_collecting_a_busy_engine_frees_its_directory_from_any_thread(state):
    run(collect_a_busy_engine, state)


def test_a_callback_that_outlives_its_engine_cannot_touch_the_next_engines_files(state):
    entered, release, ended = threading.Event(), threading.Event(), threading.Event()

    class Late(hr.Processor):
        relationships = ("success",)

        def on_trigger(self, session):
            entered.set()
            release.wait()
            try:
                for _ in range(3):
                    session.create(content=b"old" * 500_000)
            finally:
                ended.set()

    with hr.Engine(state, line(Late())) as old:
        old.send("in", b"first")
        old.start()
        entered.wait()
        old.close(timeout=0)
        with hr.Engine(state, line(hr.Transform(lambda one: None))) as new:
            new.send("in", b"new" * 500_000)
            release.set()
            ended.wait()
            new.run_until_idle()
            assert drained(new) == [b"first", b"new" * 500_000]


def run_a_cell_twice(state):
    os.environ["IPYTHONDIR"] = f"{state}-ipython"
    from IPython.core.interactiveshell import InteractiveShell

    shell = InteractiveShell.instance()
    cell = (
        "import headrace as hr, harness\n"
        "def edited(flowfile):\n    return flowfile.read().{}()\n"
        f"engine = hr.Engine({state!r}, harness.line(hr.Transform(edited)), start=True)\n"
        "engine"
    )
    shell.run_cell(cell.format("lower"), store_history=True).raise_error()
    old = shell.user_ns["engine"]
    old.stop("step")
    old.send("in", b"Queued")
    shell.run_cell(cell.format("upper"), store_history=True).raise_error()
    with shell.user_ns["engine"].receive("out", timeout=DEADLINE) as batch:
        assert [one.read() for one in batch] == [b"QUEUED"]
    with raising(hr.EngineClosedError):
        old.send("in", b"x")


def test_running_a_cell_again_takes_over_with_the_new_code_and_the_queued_data(state):
    pytest.importorskip("IPython")
    run(run_a_cell_twice, state)


def hold_the_store(state):
    engine = hr.Engine(state, line())
    engine.send("in", b"left behind")
    if os.fork() == 0:
        print(os.getpid())
        os.close(1)
        time.sleep(DEADLINE)
        os._exit(0)
    time.sleep(DEADLINE)


def test_a_second_process_is_told_who_holds_the_store_until_that_dies_even_if_its_child_lives(state):
    with killed_after(hold_the_store, state) as holder:
        child = int(holder.stdout.readline())
        with pytest.raises(hr.StoreLockedError, match=f"process {holder.pid} on "):
            hr.Engine(state, line())
    try:
        with hr.Engine(state, line()) as engine:
            assert drained(engine) == [b"left behind"]
    finally:
        os.kill(child, 9)


class Broken(hr.Processor):
    relationships = ("success",)

    def on_trigger(self, session):
        for flowfile in session.get(1):
            raise LookupError(f"no luck with {flowfile.size} bytes")


def test_a_background_failure_shows_in_the_status_with_its_traceback_and_item(state, caplog):
    with hr.Engine(state, line(Broken()), start=True) as engine:
        engine.send_many("in", [b"one", b"two"])
        wait_until(lambda: len(engine.queue("step.error")) == 2)
        engine.stop()
        status = engine.status()
        error = status.processors["step"].last_error
        assert not status.healthy
        assert (error.message, error.count) == ("LookupError: no luck with 3 bytes", 6)
        assert "in on_trigger" in error.traceback
        for _ in range(2):
            held = engine.queue("step.error").peek()
            assert [one.read() for one in held] == [b"one", b"two"]
        assert held[0].attributes["error.traceback"] == error.traceback
    assert wait_until(lambda: caplog.text.count("failed: LookupError: no luck")) == 1


def fail_in_the_background():
    with hr.Engine(None, line(hr.Transform(lambda one: 1 / 0)), start=True) as engine:
        engine.send("in", b"x")
        wait_until(lambda: engine.status().processors["step"].errors)


def test_a_background_failure_prints_nothing():
    ended = subprocess.run(command(fail_in_the_background), capture_output=True, timeout=DEADLINE)
    assert (ended.returncode, ended.stdout, ended.stderr) == (0, b"", b"")
